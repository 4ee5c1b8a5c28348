"""Orders the pages of a set-up."""

from typing import TYPE_CHECKING, cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon, QKeyEvent
from PySide6.QtWidgets import QPushButton, QWizard

from backends.i18n import _
from wizard_pages.page import Page, Step
from wizard_pages.setup.welcome import WelcomePage
from wizard_pages.sidebar import Sidebar
from wizard_pages.state import State

if TYPE_CHECKING:
    from wizard_pages.window import Window

_Button = QWizard.WizardButton


class Wizard(QWizard):
    def __init__(self, state: State, icon: QIcon, from_home: bool) -> None:
        """Opened from Home, it ends there or on the new project's page; otherwise its end closes the window."""
        super().__init__()
        self.state, self._from_home = state, from_home
        self.setWizardStyle(QWizard.WizardStyle.ClassicStyle)
        self.setOptions(QWizard.WizardOption.NoBackButtonOnStartPage)
        self.setButtonLayout(
            [_Button.CancelButton, _Button.Stretch, _Button.BackButton, _Button.NextButton, _Button.FinishButton]
        )
        for which in (_Button.NextButton, _Button.FinishButton):
            main = QPushButton()
            main.setProperty("role", "main")
            self.setButton(which, main)
        self.sidebar, self.welcome = Sidebar(icon), WelcomePage(state)
        self.setSideWidget(self.sidebar)
        self.setPage(Step.WELCOME, self.welcome)
        self.welcome.language_changed.connect(self._translate)
        self.currentIdChanged.connect(self._turned)
        self._translate()

    @property
    def _window(self) -> "Window":
        return cast("Window", self.window())

    def load(self) -> None:
        """The other pages bring the engine with them, so they wait until the first one shows."""
        from wizard_pages.setup import hardware, install, options, project, review, verify

        self.state.start(self.state.machine())
        self.install, self.verify = install.InstallPage(self.state), verify.VerifyPage(self.state)
        kinds = (hardware.HardwarePage, project.ProjectPage, options.OptionsPage, review.ReviewPage)
        for step, page in enumerate([*(kind(self.state) for kind in kinds), self.install, self.verify], 1):
            self.setPage(step, page)
            page.completeChanged.connect(self._guard_back, Qt.ConnectionType.QueuedConnection)
        self.install.verifying.connect(self.verify.feed)
        self.welcome.set_complete(True)

    def leave(self) -> None:
        for step in self.visitedIds():
            cast(Page, self.page(step)).leave()

    def _translate(self) -> None:
        texts = {
            _Button.BackButton: _("Back"),
            _Button.NextButton: _("Next"),
            _Button.FinishButton: _("Finish"),
            _Button.CancelButton: _("Home") if self._from_home else _("Quit"),
        }
        for which, text in texts.items():
            self.setButtonText(which, text)
        self.sidebar.show_step(max(self.currentId(), 0), self.visitedIds())

    def _turned(self, step: int) -> None:
        self.sidebar.show_step(step, self.visitedIds())
        if self.page(Step.HARDWARE):
            self._guard_back()

    @property
    def runs_a_job(self) -> bool:
        return self.page(Step.INSTALL) is not None and self.install.working

    def _guard_back(self) -> None:
        self.button(_Button.BackButton).setEnabled(not self.runs_a_job)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        # Escape is too easily pressed to end a window full of answers.
        if not self._window.handle_key(event) and event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)

    def accept(self) -> None:
        report = self.state.report
        if self._from_home and report and report.passed and report.folder:
            self._window.show_project(report.folder)
        else:
            self.reject()

    def reject(self) -> None:
        if self._from_home:
            self._window.after_asking(_("Cancel the install?"), _("Cancel the install"), self._window.show_home)
        else:
            self._window.close()
