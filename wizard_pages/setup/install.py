"""Install: the job view, which hands over to the last page once the checks start."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWizard

from backends.i18n import _
from backends.jobs.set_up import set_up
from backends.model import events
from backends.model.problem import Problem, Remedy
from backends.model.report import Report
from wizard_pages.job_page import JobPage
from wizard_pages.widgets import Part, button, label, row


class InstallPage(JobPage):
    terms = ("environment", "wheel")
    verifying = Signal(object)
    """Carries each event from the start of verification on, and last the report."""

    def initializePage(self) -> None:
        self.introduce(
            _("Install"), _("You can cancel at any time: what worked before still works, and a new run continues.")
        )
        self._install(again=False)

    def _install(self, again: bool = True, confirmed: bool = False, **answers: object) -> None:
        async def job(sink: events.Sink) -> Report:
            choices = self.state.choices()
            choices.confirmed, self.state.confirmed = choices.confirmed or confirmed, False
            return await set_up(choices, sink, await self.state.machine(again))

        self.state.given |= answers
        self._handed_over = False
        if self.wizard().currentPage() is not self and again:
            self.wizard().back()
        self.start(job)

    def remedies(self, problem: Problem) -> list[Part]:
        remedy, actions = problem.remedy or Remedy(), {}
        if problem.id == "environment-in-use":
            actions[_("Switch all the same")] = partial(self._install, confirmed=True)
        if remedy.require:
            pins = [*self.state.given.get("pins", []), *remedy.require]
            actions[_("Install {names}").format(names=", ".join(remedy.require))] = partial(self._install, pins=pins)
        if remedy.mirror:
            actions[_("Use the mirror {name}").format(name=remedy.mirror)] = partial(
                self._install, mirror=remedy.mirror
            )
        if remedy.device:
            actions[_("Use the CPU instead")] = partial(self._install, device=remedy.device)
        return [row(*(button(text, action) for text, action in actions.items()), None)] if actions else []

    def feed(self, event: events.Event) -> None:
        super().feed(event)
        if event == events.StepStarted("verify") and not self._handed_over:
            self._go_on()
        if self._handed_over and not self._left:
            self.verifying.emit(event)

    def _go_on(self) -> None:
        """The checks are shown on the last page as they finish."""
        self._handed_over = True
        self.set_complete(True)
        self.wizard().next()

    def end(self, outcome: Report | str) -> None:
        assert isinstance(outcome, Report), "a set-up always reports"
        if not self._handed_over and outcome.status == "unverified":
            self._go_on()
        if not self._handed_over:
            super().end(outcome)
        self.retry = button(_("Retry"), self._install, "main")
        self.foot.set(
            row(self.retry, label(_("The log is {log}.").format(log=outcome.log) if outcome.log else "", "muted"))
        )
        self.set_complete(False)
        if self._handed_over:
            self.verifying.emit(outcome)
        else:
            self.retry.setFocus()
        self.wizard().button(QWizard.WizardButton.BackButton).setEnabled(True)
