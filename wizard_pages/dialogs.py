"""The two small windows for what is not a labready folder: any environment, and any error."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QScrollArea, QWidget

from backends.diagnose.causes import diagnose
from backends.i18n import _
from wizard_pages.fields import PathField
from wizard_pages.state import State
from wizard_pages.widgets import Box, Card, Code, Mark, Part, button, column, label, problem_card, row


class _Dialog(QDialog):
    def lay_out(self, title: str, *parts: Part) -> None:
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        layout = column(label(title, "heading"), *parts, spacing=10)
        layout.setContentsMargins(18, 16, 18, 16)
        self.setLayout(layout)


class EnvironmentDialog(_Dialog):
    def __init__(self, parent: QWidget, chosen: Callable[[str], object]) -> None:
        super().__init__(parent)
        self.path, self._chosen = PathField(_("Environment"), ""), chosen
        check = button(_("Verify"), self._check, "main")
        check.setDefault(True)
        purpose = label(
            _("Give the folder of a venv or a conda environment, or its Python. Nothing in it is changed."), "muted"
        )
        self.lay_out(_("Check an environment"), purpose, self.path, row(None, button(_("Close"), self.reject), check))
        self.setMinimumWidth(560)

    def _check(self) -> None:
        if path := self.path.text():
            self.accept()
            self._chosen(path)


class DiagnoseDialog(_Dialog):
    def __init__(self, parent: QWidget, state: State) -> None:
        super().__init__(parent)
        self.text, self.answer, self._state = QPlainTextEdit(), Box(), state
        self.text.setPlaceholderText(_("Paste the error or the log here."))
        self.text.setTabChangesFocus(True)
        content, scroller = QWidget(), QScrollArea(widgetResizable=True)
        content.setLayout(column(self.answer, None))
        scroller.setWidget(content)
        buttons = row(None, button(_("Close"), self.reject), button(_("Diagnose"), self._start, "main"))
        self.lay_out(_("Diagnose an error"), self.text, scroller, buttons)
        self.resize(680, min(540, parent.window().height()))

    def _start(self) -> None:
        task = self._state.start(self._diagnose(self.text.toPlainText()))
        self.finished.connect(lambda _code: task.cancel())

    async def _diagnose(self, text: str) -> None:
        found = diagnose([text], await self._state.machine())
        nothing = row(Mark("info"), label(_("labready recognises no set-up problem in this. It ends with:")))
        self.answer.set(*(list(map(problem_card, found.problems)) or [Card(nothing, Code("\n".join(found.tail)))]))
