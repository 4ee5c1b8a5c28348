"""`labready table`: many machines' reports as one table, with the odd ones first."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from app.output import print_json, print_table, say
from backends.i18n import _
from backends.lab import fleet, sheets
from backends.lab.attention import odd_ones_first
from backends.model.problem import invalid
from backends.system.files import write_atomic


def _days(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(_("write a whole number of days, such as 30"))
    return int(text)


def add_arguments(parser: ArgumentParser) -> None:
    about = _("what --auto, verify, status or list printed with --json, or a folder of such files")
    parser.add_argument("reports", nargs="+", metavar="FILE|DIR", help=about)
    about = _("also write it there: as CSV if the name ends in .csv, and otherwise as HTML; repeatable")
    parser.add_argument("--output", "-o", metavar="PATH", type=Path, action="append", default=[], help=about)
    about = _("a proof that is older than this needs attention; 30 unless given")
    parser.add_argument("--days", metavar="N", type=_days, default=30, help=about)


def _write(path: Path, rows: list[fleet.Row]) -> None:
    try:
        if path.exists() and any(Path(row.file).exists() and path.samefile(row.file) for row in rows):
            summary = _("{file} is one of the reports, and would be overwritten.").format(file=path)
            raise invalid(summary, _("Give --output another name, such as table.html or table.csv."))
        content = sheets.as_csv(rows) if path.suffix.lower() == ".csv" else sheets.as_html(rows)
        if path.is_file() and not sheets.may_replace(path.read_bytes(), content):
            summary = _("{file} is not a table that labready wrote, and would be overwritten.").format(file=path)
            raise invalid(summary, _("Give --output another name, or delete that file first."))
        write_atomic(path, content)
    except OSError as error:
        summary = _("{file} cannot be written: {reason}.").format(file=path, reason=error.strerror)
        raise invalid(summary, _("Close it if a spreadsheet has it open, or give --output another file.")) from error


def run(arguments: Namespace) -> int:
    rows = odd_ones_first(fleet.rows(arguments.reports), arguments.days)
    if not rows:
        raise invalid(
            _("No report was found there."), _("Give the files that `labready --auto --json` printed, or their folder.")
        )
    for path in arguments.output:
        _write(path, rows)
    if arguments.json:
        print_json({"format": 1, "machines": rows})
    else:
        print_table(sheets.for_terminal(rows))
        say(sheets.summary(rows))
    return 0
