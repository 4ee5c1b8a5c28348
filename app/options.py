"""The options that several commands share."""

import argparse
import os
from typing import TYPE_CHECKING, Any

from backends.i18n import _
from backends.model.device_kinds import DEVICES

if TYPE_CHECKING:
    from backends.model.choices import Choices

CHOICE_NAMES = (
    *("project", "folder", "device", "gpus", "pins", "python", "installer", "env_kind", "source", "with_data"),
    *("data_dir", "index_url", "mirror", "index_only", "options", "lock", "bundle", "checks", "steps"),
)


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(_("write it as KEY=VALUE"))
    return name.strip().replace("-", "_"), value.strip()


def positive_number(text: str) -> float:
    try:
        if 0 < float(text) <= 1_000_000:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(_("write a plain number above 0"))


def add_choices(parser: argparse.ArgumentParser) -> None:
    """The options of --auto."""
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--dir", dest="folder", metavar="DIR", help=_("the project folder; ~/labready/PROJECT unless given"))
    add("--device", choices=DEVICES, type=str.lower, help=_("where the project is to run"))
    add("--gpu", dest="gpus", metavar="N", type=int, action="append", help=_("use this accelerator; repeatable"))
    add(
        "--pin",
        dest="pins",
        metavar="PIN",
        action="append",
        help=_("such as 'torch==2.7.1'; repeatable; '' clears them"),
    )
    add("--python", metavar="VERSION|PATH", help=_("the Python to build on"))
    add("--installer", choices=("uv", "pip"), type=str.lower, help=_("what installs the packages"))
    add("--env-kind", choices=("venv", "conda"), type=str.lower, help=_("the kind of environment"))
    add("--source", metavar="PATH|URL", help=_("your checkout, or a git address with an optional #revision"))
    add("--with-data", action=switch, help=_("fetch datasets and weights too"))
    add("--data-dir", metavar="DIR", help=_("where datasets and weights are kept"))
    add_index(parser)
    add(
        "--option",
        dest="options",
        metavar="KEY=VALUE",
        type=_option,
        action="append",
        help=_("one of the project's own options"),
    )
    add_checks(parser)
    add("--steps", type=int, metavar="N", help=_("stop those commands after this many optimiser steps"))
    add("--lock", metavar="FILE", help=_("repeat the install that this pylock.toml records"))
    add("--bundle", metavar="FILE", help=_("install from a bundle, with no network"))
    add("--machine", metavar="FILE", help=_("plan for the machine that this file describes"))
    add_profile(parser)
    add_yes(parser)


def given_choices(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: value for name in CHOICE_NAMES if (value := getattr(arguments, name, None)) is not None}
    if project := getattr(arguments, "project_option", None):
        given["project"] = project
    return given | ({"options": dict(given["options"])} if "options" in given else {})


def choices_of(
    arguments: argparse.Namespace, for_elsewhere: bool = False, base: dict[str, Any] | None = None
) -> "Choices":
    from backends.hardware.described import read_description
    from backends.jobs.choose import choose
    from backends.lab.profile import find_profile
    from backends.model.choices import layered

    described = read_description(arguments.machine) if arguments.machine else None
    given, base = given_choices(arguments), base or {}
    given |= {"pins": base["pins"] + given.get("pins", []), "project": base["project"]} if base else {}
    choices = choose(layered(base, given), find_profile(arguments.profile), for_elsewhere)
    choices.described, choices.confirmed = described, arguments.yes
    return choices


def add_project(parser: argparse.ArgumentParser) -> None:
    """For a command that takes a project, and the options of --auto."""
    parser.add_argument(
        "project",
        nargs="?",
        metavar="PROJECT",
        help=_("a project's name, a recipe, or any repository's folder or git address"),
    )
    parser.add_argument("--project", dest="project_option", help=argparse.SUPPRESS)
    add_choices(parser)


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        help=_("the project's folder or name; not needed inside its folder or checkout"),
    )


def folder_of(arguments: argparse.Namespace) -> str:
    from backends.folder.naming import find_folder

    return find_folder(arguments.folder)


def folder_and_rest(words: list[str]) -> tuple[str, list[str]]:
    """For a command whose first word is the project, unless the user stands in one and that word names none."""
    from backends.folder.naming import find_folder, meanings

    is_path = bool(words) and os.path.isdir(words[0]) and bool({"/", os.sep} & set(words[0]))
    if meanings(None) and not (words and (is_path or meanings(words[0]))):
        return find_folder(None), words
    return find_folder(words[0] if words else None), words[1:]


def add_checks(parser: argparse.ArgumentParser) -> None:
    about = _("a short command of the project's that must pass; repeatable; '' clears them")
    parser.add_argument("--check", dest="checks", metavar="COMMAND", action="append", help=about)


def add_profile(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--profile", metavar="FILE", help=_("the lab's profile, if not the lab.toml that is found"))


def add_yes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help=_("go ahead with what deletes or interrupts something"))


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", "-o", metavar="PATH", help=_("where to write it"))


def add_index(parser: argparse.ArgumentParser) -> None:
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("--index-url", metavar="URL", help=_("a package index, or a folder of wheels"))
    add("--mirror", metavar="NAME", help=_("a named mirror, such as tsinghua"))
    add("--index-only", action=switch, help=_("contact no host but the package index and conda-forge"))
