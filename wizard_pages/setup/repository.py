"""Review's cards for a repository: what was read from its files, and the commands that are to prove it."""

import shlex
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox

from backends.i18n import _, duration_text
from backends.lab.answers import tidy
from backends.model.derivation import Derivation
from backends.model.plan import Plan
from backends.model.problem import Stop
from backends.model.trial import USUAL_STEPS
from wizard_pages.fields import steps_field
from wizard_pages.notices import Code, problem_lines
from wizard_pages.widgets import Box, Card, Part, button, facts, label, row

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
    def __init__(self, plan: Plan, changed: Callable[[list[str], int], object]) -> None:
        """`changed` is given the commands, and after how many optimiser steps they stop."""
        checks, offered = plan.choices.checks, plan.project.derivation.commands if plan.project.derivation else []
        self._checks, self._changed, self.outcome = checks, changed, Box()
        self.steps = steps_field(plan.choices.steps if checks else USUAL_STEPS)
        self._planned_steps = self.steps.value()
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
        about = _("Each command runs as a trial: labready watches its steps and device, and discards what it writes.")
        chosen: list[Part] = [row(Code(one), button(_("Remove"), partial(self._remove, one))) for one in checks]
        for check in (check for check in plan.checks if check.found):
            found = _("Unless you give a command, labready tries this one, for at most {time} and with no network:")
            chosen += [label(found.format(time=duration_text(check.timeout_s))), Code(shlex.join(check.command))]
        steps = [label(_("Optimiser steps"), wrap=False), self.steps]
        adding = row(self.command, *steps, button(_("Add as a check"), self.add_typed))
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

    @property
    def has_changed(self) -> bool:
        """Whether the fields say something that the plan does not hold yet."""
        return bool(self.typed) or (bool(self._checks) and self.steps.value() != self._planned_steps)

    def _remove(self, command: str) -> None:
        self._changed([other for other in self._checks if other != command], self.steps.value())

    def add_typed(self) -> None:
        try:
            self._changed(tidy({"checks": [*self._checks, self.typed]})["checks"], self.steps.value())
        except Stop as stop:
            self.outcome.set(*(problem_lines(problem, "bad") for problem in stop.problems))
