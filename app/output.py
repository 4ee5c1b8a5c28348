"""Results as text for people, or as JSON for scripts."""

import re
import sys
import unicodedata
from argparse import Namespace
from typing import Any, TextIO

import msgspec

from backends.i18n import _
from backends.model.problem import Blocked, Problem, Stop
from backends.model.report import Report, verdict
from backends.system.own import typed_command
from backends.system.secrets import redact

_MOST_CHANGES = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Without secrets, and without anything that a terminal would obey."""
    return _CONTROL.sub("", redact(text))


def say(text: str = "", stream: TextIO | None = None) -> None:
    print(plain(text), file=stream or sys.stdout, flush=True)


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return redact(value).encode("utf-8", "backslashreplace").decode() if isinstance(value, str) else value


def print_json(document: Any) -> None:
    """UTF-8 whatever the console's encoding, as JSON must be."""
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(_redacted(msgspec.to_builtins(document)))) + b"\n")
    sys.stdout.buffer.flush()


def print_problems(title: str, problems: list[Problem], stream: TextIO | None = None) -> None:
    for problem in problems:
        say(f"{title} [{problem.id}]: {problem.summary}", stream)
        for line in (problem.evidence or "").splitlines():
            say(f"    | {line}", stream)
        say(f"    {problem.fix}", stream)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip())


def report_of(error: BaseException) -> Report:
    """For whatever ends a command before it has a report of its own."""
    if isinstance(error, KeyboardInterrupt):
        return Report(status="cancelled")
    if isinstance(error, Stop):
        from backends.system.files import host_name

        return Report(status="failed", host=host_name()).stopped_by(error)
    from backends.jobs.running import os_problem
    from backends.system.crash import record_crash

    return Report(status="failed", problems=[os_problem(error) if isinstance(error, OSError) else record_crash(error)])


def finish(report: Report, as_json: bool) -> int:
    """Prints a job's end and returns its exit code."""
    good = report.status in ("ready", "incomplete", "unverified")
    stream = sys.stdout if good and not as_json else sys.stderr
    for change in report.changes[:_MOST_CHANGES]:
        say(f"{change.name}: {change.before or '-'} -> {change.after or '-'}. {change.reason}", stream)
    if more := report.changes[_MOST_CHANGES:]:
        say(_("… and {count} more; --json lists all.").format(count=len(more)), stream)
    missing = report.missing if good else []
    print_problems(_("Warning"), [warning for warning in report.warnings if warning not in missing], stream)
    print_problems(_("Missing"), missing, stream)
    print_problems(_("Problem"), report.problems, stream)
    if report.log and not good:
        say(_("The log is {log}.").format(log=report.log), stream)
    if report.status != "invalid" and (report.status != "failed" or report.project or report.checks):
        say(verdict(report), stream)
    if report.passed and report.folder and not as_json:
        from backends.folder.layout import folder_at
        from backends.lab.editors import entering

        folder = folder_at(report.folder)
        if current := folder.require().current:
            say(_("To start:") + "".join(f"\n    {line}" for line in entering(folder, current) + report.next))
    # A fix often names a command. That of a bad file may be meant for another machine.
    if any(problem.id != "bad-file" for problem in report.problems) and typed_command() != "labready":
        say(_("On this machine, `labready` is: {command}").format(command=typed_command()), stream)
    if as_json:
        print_json(report)
    return report.exit_code


def confirm(question: str, yes: bool) -> None:
    """For what deletes something: --yes, or a yes typed at a terminal."""
    if yes:
        return
    if sys.stdin.isatty() and sys.stderr.isatty():
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes", "是"):
            return
    raise Blocked(Problem("not-confirmed", _("This was not confirmed."), _("Add --yes to go ahead.")))


def announce(arguments: Namespace, text: str, **document: Any) -> int:
    """Ends a small command: a sentence for people and, with --json, a document for scripts."""
    say(text, sys.stderr if arguments.json else None)
    if arguments.json:
        print_json({"format": 1, **document})
    return 0
