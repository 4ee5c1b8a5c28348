"""Says why the window cannot open. A launch never fails silently: it is said on the terminal or in a dialog."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from app.output import finish, report_of
from backends.hardware.platform import read_platform
from backends.i18n import _
from backends.model.problem import Blocked, Invalid, Problem, invalid
from backends.preflight.tools import absent
from backends.system.libraries import lacking_for_window
from backends.system.variables import user_environment
from start import has_display, show_dialog


def _use_auto() -> str:
    return _("Run it without the window: labready --auto --project NAME. `labready projects` lists the names.")


def json_asked_for() -> Invalid:
    return invalid(_("--json needs --auto or a command."), _use_auto())


def _qt_failed(problem: Problem) -> Invalid | Blocked:
    """What Qt itself says seldom names the cause: it blames one library for any that is absent, or for no display."""
    if not has_display():
        return invalid(_("There is no display, so the wizard cannot open."), _use_auto(), "no-display")
    lacking = lacking_for_window() if sys.platform == "linux" else []
    return Blocked(*(absent(lacking, read_platform(Path("/"))) if lacking else [problem]))


def qt_not_loaded(error: ImportError) -> Invalid | Blocked:
    lacking = _("Install labready with PySide6-Essentials and qasync.")
    broken = _("It is installed, but this system cannot load it.")
    fix = f"{lacking if isinstance(error, ModuleNotFoundError) else broken} {_use_auto()}"
    return _qt_failed(Problem("qt-missing", _("Qt could not be loaded."), fix, str(error)))


def end_before_qt_aborts(said: str) -> NoReturn:
    stop = _qt_failed(Problem("no-display", _("Qt could not open a window."), _use_auto(), said))
    code = finish(report_of(stop), as_json=False)
    tell_in_dialog(stop)
    os._exit(code)


def tell_in_dialog(error: Exception) -> None:
    """Where labready was started with a double click, so that nobody reads what it prints."""
    if has_display() and not (sys.stderr and sys.stderr.isatty()):
        texts = ("\n".join(filter(None, (one.summary, one.evidence, one.fix))) for one in report_of(error).problems)
        show_dialog("\n\n".join(texts), user_environment())
