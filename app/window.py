"""Starts the window. Whatever its first page does not need is imported later."""

from argparse import Namespace
from typing import TYPE_CHECKING

from app.options import given_choices

if TYPE_CHECKING:
    from wizard_pages.state import State


def _first_answers(arguments: Namespace) -> "State":
    """Each part of the engine is imported only if there is something for it to read: the first page waits for this."""
    from backends.lab.locate import profile_path
    from wizard_pages.state import State

    state = State({}, confirmed=arguments.yes)
    if given := given_choices(arguments):
        from backends.lab.answers import tidy

        state.given = tidy(given)
    if path := profile_path(arguments.profile):
        from backends.lab.profile import read_profile

        state.profile = read_profile(path)
    if arguments.machine:
        from backends.hardware.described import read_description

        state.described = read_description(arguments.machine)
    if name := state.given.get("project"):
        from backends.projects.recipes import load_project

        load_project(state.profile.reference(name) if state.profile else name)
    return state


def _open(arguments: Namespace) -> int:
    state = _first_answers(arguments)  # before Qt is loaded: PySide reads the source of every later import
    try:
        from app.qt import run_wizard

        return run_wizard(state)  # it imports the rest of Qt once the first page is painted
    except ImportError as error:
        from app.no_window import qt_not_loaded

        raise qt_not_loaded(error) from error


def run(arguments: Namespace) -> int:
    if arguments.json:
        from app.no_window import json_asked_for

        raise json_asked_for()
    try:
        return _open(arguments)
    except Exception as error:
        from app.no_window import tell_in_dialog

        tell_in_dialog(error)
        raise
