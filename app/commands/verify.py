"""`labready verify`: proves that a project folder, or any environment, runs on the device."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from app.console import run_job
from app.options import add_folder, add_yes, folder_of
from app.output import finish
from backends.i18n import _
from backends.jobs.verify import verify_folder, verify_python
from backends.model.device_kinds import DEVICES
from backends.model.problem import invalid
from backends.system.files import write_atomic
from backends.verify import html


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument(
        "--python", metavar="PATH", help=_("examine this interpreter's environment, without changing it")
    )
    parser.add_argument(
        "--device", choices=DEVICES, type=str.lower, default="auto", help=_("where the project is to run")
    )
    parser.add_argument("--report", metavar="FILE", help=_("also write the report as HTML"))
    add_yes(parser)


def run(arguments: Namespace) -> int:
    if arguments.folder and arguments.python:
        raise invalid(_("verify needs either a project folder or --python."), _("Give one of them."))
    if arguments.python:
        report = run_job(lambda sink: verify_python(arguments.python, sink, arguments.device), arguments.json)
    else:
        report = run_job(
            lambda sink: verify_folder(folder_of(arguments), sink, arguments.device, arguments.yes), arguments.json
        )
    if arguments.report:
        write_atomic(Path(arguments.report), html.render(report))
    return finish(report, arguments.json)
