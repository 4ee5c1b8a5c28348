"""Finds, among a trial's processes, one that crashed and one that ran in another environment."""

import os
import shlex
from collections.abc import Iterator

from backends.i18n import _
from backends.trials.notes import Error, Notes, Start, WatchedProcess
from backends.trials.sampling import Samples

_SYSTEM_TOOLS = ("/usr/bin", "/usr/sbin", "/bin", "/usr/lib", "/usr/share")
_SHELL_HELPERS = ("conda", "mamba", "conda-script.py", "conda-env")


def _is_started_by_python(start: Start, notes: Notes) -> bool:
    parent = notes.processes.get(start.parent)
    return parent is not None and parent.start is not None


def _is_a_helper(start: Start, notes: Notes) -> bool:
    """A program that a library started for its own ends, or a tool of the system that is written in Python."""
    if start.target.startswith(_SYSTEM_TOOLS) or os.path.basename(start.target) in _SHELL_HELPERS:
        return True
    return _is_started_by_python(start, notes) and not start.runs_users_script


def errors_that_count(notes: Notes, output: str) -> Iterator[Error]:
    """A question such as `python -c 'import apex' 2>/dev/null`, or a library's own thread, may fail harmlessly."""
    for process in notes.processes.values():
        for error in process.errors:
            is_a_question = process.start and process.start.target == "-c" and error.line not in output
            if error.in_users_code or (error.is_fatal and not is_a_question):
                yield error


def _name_of(start: Start) -> str:
    return shlex.join(["python", *start.words[1:4]])[:100]


def _bad_ending(process: WatchedProcess, notes: Notes, is_alive: bool) -> str:
    start = process.start
    if start is None or is_alive or process.was_terminated or _is_a_helper(start, notes):
        return ""
    if process.exit is None:
        return _("`{command}` was killed, or crashed in compiled code.").format(command=_name_of(start))
    if process.exit and start.target != "-c":
        return _("`{command}` ended with exit code {code}.").format(command=_name_of(start), code=process.exit)
    return ""


def crash_in(notes: Notes, samples: Samples, output: str) -> str:
    """A sentence on it; empty where there was none."""
    for error in errors_that_count(notes, output):
        return _("It crashed: {error}").format(error=error.line)
    alive = {process.pid for process in samples.alive}
    endings = (_bad_ending(process, notes, process.pid in alive) for process in notes.processes.values())
    return next(filter(None, endings), "")


def is_in(start: Start, prefix: str) -> bool:
    return os.path.realpath(start.prefix) == os.path.realpath(prefix)


def other_python(notes: Notes, samples: Samples, prefix: str) -> str:
    for process in notes.processes.values():
        if process.start and not is_in(process.start, prefix) and not _is_a_helper(process.start, notes):
            return process.start.executable
    # One that got neither the environment's hook nor the trial's PYTHONPATH shows only from outside.
    for start in samples.unwatched_pythons(set(notes.processes)):
        if not is_in(start, prefix) and not _is_a_helper(start, notes):
            return start.executable
    return ""
