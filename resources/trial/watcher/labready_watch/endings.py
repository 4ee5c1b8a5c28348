"""Notes how a process ends. A shell script goes on after a crash, so the command's exit code does not tell."""

import atexit
import faulthandler
import os
import signal
import sys
import time
import traceback
from contextlib import suppress
from typing import Any, Callable

from .hooks import after_import, wrap
from .notes import FOLDER, note, open_own_file
from .reads import is_users

MOST_CHARACTERS = 20_000


def _note_error(error: BaseException, is_fatal: bool) -> None:
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    first_line = str(error).strip().partition("\n")[0]
    facts = {
        "text": text[-MOST_CHARACTERS:],
        "line": f"{type(error).__name__}: {first_line[:300]}".rstrip(": "),
        "at": time.time(),
        "in_users_code": any(is_users(frame.filename) for frame in traceback.extract_tb(error.__traceback__)),
        "is_fatal": is_fatal,
    }
    note(error=facts)


def _is_a_failure(code: Any) -> bool:
    """A worker that is told to stop may exit from its signal handler, with 128 and the signal's number."""
    return isinstance(code, str) or (isinstance(code, int) and 0 < code < 128)


def _watch_run(worker_class: Any, starter: str) -> None:
    """A thread or a multiprocessing worker prints its error itself, and calls no hook."""

    @wrap(worker_class, starter)
    def start_worker(original: Any, worker: Any, *arguments: Any, **options: Any) -> Any:
        run = worker.run

        def watched_run() -> Any:
            try:
                return run()
            except Exception as error:
                _note_error(error, is_fatal=False)
                raise
            except SystemExit as error:
                if hasattr(worker, "exitcode") and _is_a_failure(error.code):
                    _note_error(error, is_fatal=False)
                raise

        worker.__dict__["run"] = watched_run
        try:
            return original(worker, *arguments, **options)
        finally:
            worker.__dict__.pop("run", None)


def _leave_exit_code_at_exit() -> bool:
    """Python tells no hook its exit code. glibc passes it to on_exit's function, and fputc writes it as one byte."""
    try:
        import ctypes

        libc = ctypes.CDLL(None)
        libc.fopen.restype = ctypes.c_void_p
        stream = libc.fopen(os.fsencode(os.path.join(FOLDER, f"{os.getpid()}.exit")), b"ae")
        return bool(stream) and libc.on_exit(libc.fputc, ctypes.c_void_p(stream)) == 0
    except (ImportError, OSError, AttributeError, TypeError):
        return False


def watch(before_the_end: Callable[[], None]) -> None:
    asked_code = 0

    def ending(code: int) -> None:
        before_the_end()
        note(exit=code)

    atexit.register(lambda: ending(asked_code))

    @wrap(sys, "excepthook")
    def uncaught(original: Any, kind: Any, error: BaseException, frames: Any) -> None:
        before_the_end()
        original(kind, error, frames)
        _note_error(error.with_traceback(frames), is_fatal=True)

    @wrap(os, "_exit")
    def exit_at_once(original: Any, status: int) -> None:
        ending(status)
        original(status)

    def become_another_program(original: Any, *arguments: Any, **options: Any) -> None:
        ending(0)
        original(*arguments, **options)

    wrap(os, "execv")(become_another_program)
    wrap(os, "execve")(become_another_program)

    if not _leave_exit_code_at_exit():

        @wrap(sys, "exit")
        def ask_to_exit(original: Any, status: Any = None) -> None:
            nonlocal asked_code
            asked_code = status if isinstance(status, int) else int(status is not None)
            original(status)

    after_import("threading", lambda module: _watch_run(module.Thread, "_bootstrap_inner"))
    after_import("multiprocessing.process", lambda module: _watch_run(module.BaseProcess, "_bootstrap"))
    with suppress(OSError, RuntimeError, AttributeError):  # standard error may be closed
        faulthandler.enable()
    if sys.platform != "win32":  # a process that was asked to stop did not crash, and leaves a mark of that
        with suppress(OSError):
            faulthandler.register(signal.SIGTERM, open_own_file(".terminated"), all_threads=False, chain=True)
