"""Something broke: the cause of a pasted error with its evidence, then Try the fix, and then Keep it."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QPlainTextEdit

from backends.folder.layout import folder_at
from backends.folder.registry import known_folders
from backends.i18n import _, some_of
from backends.jobs.diagnose import diagnose_log
from backends.jobs.fix import FixRequest, keep_fix, try_fix
from backends.jobs.packages import add
from backends.model.choices import command_words
from backends.model.problem import Problem, Stop, invalid
from backends.model.report import Report
from wizard_pages.fields import PathField, choice, line
from wizard_pages.job_page import StandaloneJobPage
from wizard_pages.notices import Code, copyable, problem_card
from wizard_pages.page import Page
from wizard_pages.report_view import change_lines
from wizard_pages.start_here import do_in_place
from wizard_pages.state import State
from wizard_pages.widgets import Box, Card, Mark, Part, button, label, row

_OTHER = "other"


class FixSearchPage(StandaloneJobPage):
    """The search for a fix. What passes has passed in a spare environment only, so it is no verdict on the real one."""

    def __init__(self, state: State, request: FixRequest) -> None:
        super().__init__(state, _("Try the fix"), partial(try_fix, request), request.folder or None)
        self._request = request

    def remedies(self, problem: Problem) -> list[Part]:
        return []

    def end(self, outcome: Report | str) -> None:
        super().end(outcome)
        assert isinstance(outcome, Report), "a search always reports"
        request, keep = self._request, list[Part]()
        if request.folder and request.remedy and outcome.status != "cancelled":
            keeping = partial(self.app_window.run_job, _("Keep it"), partial(keep_fix, request), request.folder)
            keep = [
                row(button(_("Keep it") if outcome.passed else _("Try it in a new environment"), keeping, "main"), None)
            ]
        if not outcome.passed:
            self.outcome.add(*keep)
            return
        if outcome.changes:
            words = _(
                "The command passed with these changes in a spare environment. Yours is untouched; to apply them:"
            )
            more = [*change_lines(outcome.changes), *(keep or [copyable("\n".join(outcome.next))])]
        else:
            words, more = _("The command passed as it is, so nothing needs to change."), []
        found = Card(row(Mark("info", 26), label(words, "strong"), spacing=12), *more, tone="chosen")
        self.outcome.set(found, *(problem_card(warning, "warn") for warning in outcome.warnings))


class TroublePage(Page):
    def __init__(self, state: State, folder: str) -> None:
        super().__init__(state)
        self._folder = folder

    def initializePage(self) -> None:
        window = self.app_window
        back = button(
            f"← {_('Back')}", partial(window.show_project, self._folder) if self._folder else window.show_start, "link"
        )
        self.introduce(
            _("Something broke"),
            _("Paste the error to see its cause, or give the command to have a fix found and tried."),
            back,
        )
        places = (
            {"": _("Not known")}
            | {str(path): str(path) for path in known_folders()}
            | {_OTHER: _("Another environment…")}
        )
        self.place, self.python = (
            choice(places, self._folder),
            PathField(_("Environment"), "", _("Its Python, or its folder")),
        )
        self.text, self.answer = QPlainTextEdit(), Box()
        self.text.setPlaceholderText(_("Paste the error or the log here."))
        self.text.setTabChangesFocus(True)
        self.text.setFixedHeight(120)
        self.command, self.work_folder = line("", "python train.py"), PathField(_("In the folder"), "")
        for field, name in ((self.place, _("Project")), (self.text, _("Error")), (self.command, _("Command"))):
            field.setAccessibleName(name)
        warning = _("The command runs several times in a spare environment, and what it writes is discarded.")
        diagnose = button(_("Diagnose"), lambda: do_in_place(self.state, self._diagnose, self.answer))
        self.trying = Box()
        self.show_parts(
            row(label(_("Project"), wrap=False), self.place, self.python),
            Card(label(_("Error"), "strong"), self.text, row(diagnose, None)),
            self.answer,
            Card(
                label(_("Command"), "strong"),
                self.command,
                row(label(_("In the folder"), wrap=False), self.work_folder),
                row(button(_("Try the fix"), self._try, "main"), label(warning, "muted")),
                self.trying,
            ),
        )
        self.place.currentIndexChanged.connect(self._place_chosen)
        self._place_chosen()

    def _place_chosen(self) -> None:
        folder, _python = self._environment()
        self.python.setVisible(self.place.currentData() == _OTHER)
        place = Path.home()
        with suppress(Stop):
            if folder and (newest := (project := folder_at(folder)).require().newest):
                place = project.work_folder(newest)
        self.work_folder.edit.setText(str(place))

    def _environment(self) -> tuple[str, str]:
        """The project's folder, or else the Python of another environment."""
        chosen = self.place.currentData()
        return ("", self.python.text()) if chosen == _OTHER else (chosen, "")

    async def _diagnose(self) -> list[Part]:
        (folder, python), text = self._environment(), self.text.toPlainText()
        found = await diagnose_log(
            [text], folder, python, Path(self.work_folder.text()).expanduser(), await self.state.machine()
        )
        nothing = row(Mark("info"), label(_("labready recognises no set-up problem in this. It ends with:")))
        return [problem_card(one, "bad", *self._remedy(one, folder)) for one in found.problems] or [
            Card(nothing, Code("\n".join(found.tail)))
        ]

    def _remedy(self, problem: Problem, folder: str) -> list[Part]:
        if not (folder and problem.remedy and problem.remedy.require):
            return []
        title = _("Install {names}").format(names=some_of(problem.remedy.require))
        return [
            row(
                button(
                    title,
                    partial(self.app_window.run_job, title, partial(add, folder, list(problem.remedy.require)), folder),
                ),
                None,
            )
        ]

    def _request(self) -> FixRequest:
        (folder, python), place = self._environment(), Path(self.work_folder.text()).expanduser()
        if not (folder or python):
            raise invalid(
                _("It is not known which environment the command runs in."),
                _("Choose a project or an environment above."),
            )
        if not place.is_dir():
            raise invalid(_("The folder {folder} does not exist.").format(folder=place), _("Correct that value."))
        words = command_words(self.command.text())
        return FixRequest(words, folder, python, place.absolute(), index_only=self.state.given.get("index_only", False))

    def _try(self) -> None:
        try:
            self.app_window.show_page(FixSearchPage(self.state, self._request()))
        except Stop as stop:
            self.trying.set(*map(problem_card, stop.problems))
