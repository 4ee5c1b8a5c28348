"""Finds and ends the processes that we started, and no others."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

MARK = "LABREADY_PROCESS"
"""Inherited by descendants, so it finds those that left their parent and their session too."""


def members(mark: str, leaders: Iterable[int] = ()) -> "list[psutil.Process]":
    """Those that carry the mark, those in a session of `leaders`, and the descendants of both."""
    import psutil

    leaders = set(leaders)
    found: dict[int, psutil.Process] = {}
    children: dict[int, list[psutil.Process]] = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid == os.getpid() or not is_alive(process):
                continue
            children.setdefault(process.ppid(), []).append(process)
            session = process.pid if sys.platform == "win32" else os.getsid(process.pid)
            if session in leaders or _carries(process, mark):
                found[process.pid] = process
    waiting = list(found)
    while waiting:
        for child in children.pop(waiting.pop(), []):
            found[child.pid] = child
            waiting.append(child.pid)
    return list(found.values())


def _carries(process: "psutil.Process", mark: str) -> bool:
    """A child's mark is its run's, a dot, and its own part.

    Only a whole mark counts: marks are also read from files, and an empty or cut one must not find strangers.
    """
    carried = process.environ().get(MARK, "")
    return bool(mark) and mark in (carried, carried.partition(".")[0])


def is_alive(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def end(mark: str, leaders: Iterable[int] = (), grace_s: float = 2.0) -> int:
    """Asks them to stop, waits, then kills them. Returns how many there were."""
    import psutil

    leaders = list(leaders)
    targets = members(mark, leaders)
    count = len(targets)
    # The second kill is for what was forked meanwhile. A process stuck inside a driver outlasts all three.
    for force, wait_s in ((False, grace_s), (True, 1.0), (True, 1.0)):
        for process in targets:
            with suppress(psutil.Error):
                process.kill() if force else process.terminate()
        deadline = time.monotonic() + wait_s
        # Not psutil.wait_procs: it would reap a child that asyncio is waiting for.
        while (targets := [process for process in targets if is_alive(process)]) and time.monotonic() < deadline:
            time.sleep(0.02)
        targets = list({*targets, *members(mark, leaders)})
        if not targets:
            break
    return count
