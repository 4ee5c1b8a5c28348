"""`labready status`: a project's verdict, and what has changed since."""

import asyncio
from argparse import ArgumentParser, Namespace

import msgspec

from app.options import add_folder, folder_of
from app.output import print_json, print_problems, print_table, say
from backends.folder.layout import folder_at
from backends.hardware.live import detect
from backends.i18n import _
from backends.jobs.status import status_of
from backends.model.report import device_name
from backends.model.trial import proof_text


def add_arguments(parser: ArgumentParser) -> None:
    add_folder(parser)


def run(arguments: Namespace) -> int:
    status = status_of(folder_at(folder_of(arguments)), asyncio.run(detect()))
    if arguments.json:
        print_json({"format": 1, **msgspec.structs.asdict(status)})
        return status.exit_code
    say(f"{status.project}: {status.words()}")
    facts = {
        _("Folder"): status.folder,
        _("Seen"): proof_text(status.proof),
        _("Device"): device_name(status.device),
        _("Machine"): status.host,
        _("Last verified"): (status.verified or "")[:16].replace("T", " "),
    }
    print_table([[name, value] for name, value in facts.items() if value])
    print_problems(_("Problem"), status.problems)
    print_problems(_("Changed"), status.drift)
    print_problems(_("Missing"), status.missing)
    return status.exit_code
