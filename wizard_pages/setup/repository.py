"""Review's cards for a repository: what was read from its files, and the commands that are to prove it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox

from backends.i18n import _
from backends.lab.answers import tidy
from backends.model.derivation import Derivation
from backends.model.problem import Stop
from wizard_pages.notices import Code, problem_lines
from wizard_pages.widgets import Box, Card, button, facts, label, row

_MOST_OFFERED = 20


def decisions_card(derivation: Derivation) -> Card:
    return Card(
        label(_("What its files say"), "heading"), facts((one.place[-48:], one.summary) for one in derivation.decisions)
    )


class _CommandField(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling the page past this field must not choose a command."""
        event.ignore()


class ChecksCard(Card):
    def __init__(self, checks: list[str], offered: list[str], changed: Callable[[list[str]], object]) -> None:
        self._checks, self._changed, self.outcome = checks, changed, Box()
        self.command = _CommandField(editable=True)
        self.command.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.command.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.command.setAccessibleName(_("Command"))
        self.command.addItems(offered[:_MOST_OFFERED])
        self.command.setCurrentIndex(-1)
        if edit := self.command.lineEdit():
            edit.setPlaceholderText(
                _("Choose one from its README, or type one") if offered else "python train.py --steps 10"
            )
        about = _(
            "Imports alone are not the project's work. Give a command that ends within minutes and needs no download."
        )
        chosen = [
            row(Code(one), button(_("Remove"), partial(changed, [other for other in checks if other != one])))
            for one in checks
        ]
        adding = row(self.command, button(_("Add as a check"), self.add_typed))
        adding.setStretch(0, 1)
        super().__init__(label(_("What must pass"), "heading"), label(about, "muted"), *chosen, adding, self.outcome)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.command.hasFocus():
            self.add_typed()
        else:
            super().keyPressEvent(event)

    @property
    def typed(self) -> str:
        """A command that stands in the field, and is no check yet."""
        return self.command.currentText().strip()

    def add_typed(self) -> None:
        try:
            self._changed(tidy({"checks": [*self._checks, self.typed]})["checks"])
        except Stop as stop:
            self.outcome.set(*(problem_lines(problem, "bad") for problem in stop.problems))
