"""Project: a card for each, with its size and whether it suits this machine."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QButtonGroup, QRadioButton

from backends.i18n import _, estimate_text
from backends.jobs.plan import draft
from backends.lab.answers import tidy
from backends.lab.profile import projects_on_offer
from backends.model.choices import is_address
from backends.model.problem import Stop, invalid
from backends.model.project import Project
from backends.model.report import device_name
from backends.projects.recipes import load_project, repository_at
from backends.system.text import expand_path
from wizard_pages.fields import PathField
from wizard_pages.notices import problem_lines, waiting
from wizard_pages.page import Page
from wizard_pages.widgets import Box, Card, Mark, label, literal, row

# What the user said of one project does not hold for the next.
_OF_ONE_PROJECT = ("folder", "pins", "python", "source", "data_dir", "with_data", "options", "lock", "bundle", "checks")


class _ProjectCard(Card):
    def __init__(self, project: Project, size: str, tone: str, reason: str) -> None:
        self.radio = QRadioButton(literal(project.title))
        self.radio.setAccessibleDescription(reason)
        head = row(self.radio, None, label(size, "muted", wrap=False))
        lines = [label(_(project.recipe.summary))] if project.recipe.summary else []
        words = label(reason, "muted")
        super().__init__(head, *lines, row(Mark(tone, 14), words, spacing=6), spacing=2)
        for one in [*lines, words]:
            one.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
        self.radio.toggled.connect(lambda on: self.set_tone("chosen" if on else ""))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.radio.click()


class _RepositoryCard(Card):
    def __init__(self, reference: str) -> None:
        self.radio = QRadioButton(_("Another repository"))
        self.place = PathField(_("Another repository"), reference, _("Its folder, or its git address"))
        about = _("Any research code. labready reads what it needs from its files, and fits that to this machine.")
        self.outcome, words = Box(), label(about)
        words.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
        super().__init__(self.radio, words, self.place, self.outcome, spacing=4)
        self.radio.toggled.connect(lambda on: self.set_tone("chosen" if on else ""))
        self.radio.toggled.connect(lambda: self.outcome.set())  # noqa: PLW0108 - Qt would pass the state
        self.place.edit.textChanged.connect(self._typed)

    def _typed(self) -> None:
        self.radio.setChecked(True)
        self.outcome.set()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.radio.click()
        self.place.setFocus()

    def reference(self) -> str:
        """It takes a password that was typed into an address out of the field."""
        if not (typed := self.place.text().strip("\"'")):
            raise invalid(_("No repository was given."), _("Give the top folder of a repository, or its git address."))
        reference = load_project(
            tidy({"project": typed})["project"] if is_address(typed) else str(expand_path(typed))
        ).reference
        self.place.edit.setText(reference)
        return reference


class ProjectPage(Page):
    terms = ("framework", "build")

    def initializePage(self) -> None:
        self.introduce(_("Choose a project"), _("Each gets an environment of its own; you can come back for another."))
        self.set_complete(False)
        self.foot.set()
        self.show_parts(waiting(_("Looking at this machine")))
        self.work(self._offer())

    async def _offer(self) -> None:
        projects = {project.reference: project for project in projects_on_offer(self.state.profile)}
        try:
            asked = self.state.choices().project
        except Stop:
            name = self.state.given.get("project")
            asked = load_project(name).reference if name else ""
        self.other = _RepositoryCard(asked if asked not in projects and repository_at(asked) else "")
        if asked and asked not in projects and not self.other.place.text():
            projects = {asked: load_project(asked)} | projects
        self._chosen = asked
        self.group, self.cards, fitting = QButtonGroup(self), {}, []
        for reference, project in projects.items():
            size, tone, reason = await self._suitability(reference)
            card = self.cards[reference] = _ProjectCard(project, size, tone, reason)
            self.group.addButton(card.radio)
            card.radio.toggled.connect(partial(self._choose, reference))
            fitting += [reference] if tone == "info" else []
        self.group.addButton(self.other.radio)
        self.show_parts(*self.cards.values())
        self.foot.set(self.other)  # at the end of the list, a small screen would hide it
        first = self.cards.get(asked or next(iter(fitting or projects)), self.other)
        first.radio.setChecked(True)
        self.scroll_to(first)
        self.set_complete(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter goes on from the repository's field, as it does from the Next button."""
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self.isComplete() and self.other.place.edit.hasFocus():
            self.wizard().next()
        else:
            super().keyPressEvent(event)

    def validatePage(self) -> bool:
        try:
            if self.other.radio.isChecked():
                self._choose(self.other.reference(), True)
        except Stop as stop:
            self.other.outcome.set(*(problem_lines(problem, "bad") for problem in stop.problems))
            self.other.place.setFocus()
            return False
        return True

    def _given_for(self, reference: str) -> dict[str, object]:
        kept = self.state.given.items()
        other = self._chosen not in ("", reference)
        return {name: value for name, value in kept if not (other and name in _OF_ONE_PROJECT)} | {"project": reference}

    async def _suitability(self, reference: str) -> tuple[str, str, str]:
        try:
            plan = await draft(self.state.choices(self._given_for(reference)), await self.state.machine())
        except Stop as stop:
            return "", "warn", stop.problems[0].summary
        if plan.blockers:
            return "", "bad", _("Does not suit this machine: {reason}").format(reason=plan.blockers[0].summary)
        size = estimate_text(plan.download_bytes)
        suits = _("Suits this machine: runs on the {device}.").format(device=device_name(plan.device))
        return (size, "warn", f"{suits} {plan.missing[0].summary}") if plan.missing else (size, "info", suits)

    def _choose(self, reference: str, chosen: bool) -> None:
        if chosen:
            self.state.given, self._chosen = self._given_for(reference), reference
