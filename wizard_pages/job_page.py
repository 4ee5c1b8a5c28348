"""The one view of a running job: its steps, a bar, the live log, Cancel, and on failure the cause with its remedy."""

import inspect
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QProgressBar

from backends.folder.registry import known_folders
from backends.i18n import _, some_of
from backends.jobs.packages import add
from backends.jobs.repair import repair
from backends.jobs.running import reporting
from backends.jobs.update import update
from backends.model import events
from backends.model.problem import Problem, Remedy
from backends.model.report import Report
from backends.system.files import write_atomic
from backends.verify import html
from wizard_pages.fields import ask_path
from wizard_pages.log_view import LogView
from wizard_pages.page import Page
from wizard_pages.report_view import detail_cards, trial_facts, verdict_cards
from wizard_pages.state import Job, State
from wizard_pages.widgets import Box, Card, Mark, Part, button, label, row

_MARKS = {"done": "good", "skipped": "skipped", "failed": "bad", "cancelled": "warn"}


def save_report(report: Report, path: str) -> None:
    write_atomic(Path(path), html.render(report))


class JobPage(Page):
    """What the wizard's Install page and a job started from anywhere else have in common."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.log = LogView()
        self.log.setMinimumHeight(110)
        self.frame.insertWidget(2, self.log, 2)
        self.frame.setStretch(1, 3)

    @property
    def runs_a_job(self) -> bool:
        return self.working

    def start(self, job: Job) -> None:
        async def run() -> None:
            outcome: Report | str = (stopped := Report(status="failed"))
            with reporting(stopped):
                outcome = await job(self.feed)
            self._work, self.state.report = None, outcome if isinstance(outcome, Report) else self.state.report
            if not self._left:
                self.end(outcome)

        self.job, self._overall, self._transfer, self._left = job, events.Overall(), events.Transfer(), False
        self._states: dict[str, str] = {}
        self.outcome, self.steps, self.bar = Box(), Box(), QProgressBar(textVisible=False, maximum=1000)
        self.bar.setAccessibleName(_("Progress"))
        self.percent, self.rate = label("0%", "strong", wrap=False), label("", "muted", wrap=False)
        self.seen = Box()
        self.progress = Box(row(self.percent, None, self.rate), self.bar, self.steps, self.seen)
        self.show_parts(self.outcome, self.progress)
        self.foot.set(row(button(_("Cancel"), self.cleanupPage), None))
        self.log.setAccessibleName(_("Log"))
        self.log.clear()
        self.log.show()
        self.state.report = None
        self.work(run())
        self.set_complete(False)

    def leave(self) -> None:
        self._left = True
        self.cleanupPage()

    def feed(self, event: events.Event) -> None:
        if self._left:
            return
        self._overall.feed(event)
        self._transfer.feed(event)
        if isinstance(event, events.Output):
            self.log.add(event.lines)
            return
        if isinstance(event, events.Note):
            self.log.add([event.text])
        elif isinstance(event, events.TrialProgress):
            self.seen.set(Card(trial_facts(event.steps, event.devices, event.peak_memory_mib)))
        elif isinstance(event, events.CheckFinished):
            self.seen.set()
        elif isinstance(event, events.CheckStarted):
            self.log.add([f"{event.position}/{event.count} · {event.title}"])
        elif isinstance(event, events.StepStarted | events.StepFinished):
            self._states[event.id] = "running" if isinstance(event, events.StepStarted) else event.state
        if isinstance(event, events.StepsPlanned | events.StepStarted | events.StepFinished):
            self._draw_steps()
        self.bar.setValue(int(self._overall.fraction * 1000))
        self.percent.setText(f"{self._overall.fraction:.0%}")
        self.rate.setText(self._transfer.text())

    def _draw_steps(self) -> None:
        words = {
            "running": _("Running"),
            "done": _("Done"),
            "skipped": _("Nothing to do"),
            "failed": _("Failed"),
            "cancelled": _("Cancelled"),
        }
        rows = []
        for id, step in self._overall.steps.items():
            state = self._states.get(id, "waiting")
            title = label(step.title, "strong" if state == "running" else "muted" if state == "waiting" else "")
            rows.append(row(Mark(_MARKS.get(state, state)), title, label(words.get(state, ""), "muted", wrap=False)))
        self.steps.set(Card(*rows))

    def remedies(self, problem: Problem) -> list[Part]:
        """A button for each fix that labready can apply itself."""
        raise NotImplementedError

    def end(self, outcome: Report | str) -> None:
        """Shows how the job ended. After a failure the steps and the log stay in sight."""
        if isinstance(outcome, str):
            self.outcome.set(Card(row(Mark("good", 26), label(outcome), spacing=12), tone="good"))
        else:
            contact = self.state.profile.lab.contact if self.state.profile else ""
            self.outcome.set(*verdict_cards(outcome, self.remedies, contact), *detail_cards(outcome))
        failed_in_a_step = (
            isinstance(outcome, Report) and not outcome.passed and not outcome.checks and bool(self._states)
        )
        self.progress.setVisible(failed_in_a_step)
        self.log.setVisible(failed_in_a_step)
        self.scroller.verticalScrollBar().setValue(0)


class StandaloneJobPage(JobPage):
    """A job that was started from Home or from a project's page."""

    def __init__(self, state: State, title: str, job: Job, folder: str | None) -> None:
        super().__init__(state)
        self._title, self.job, self._folder = title, job, folder

    def initializePage(self) -> None:
        self.introduce(
            self._title,
            self._folder or _("You can cancel at any time: what worked before still works, and a new run continues."),
        )
        self.start(self.job)

    def _run(self, title: str, job: Job) -> None:
        self.app_window.run_job(title, job, self._folder)

    def remedies(self, problem: Problem) -> list[Part]:
        folder, remedy, jobs = self._folder, problem.remedy or Remedy(), dict[str, Job]()
        if problem.id == "environment-in-use" and "confirmed" in inspect.signature(self.job).parameters:
            jobs[_("Switch all the same")] = partial(self.job, confirmed=True)
        if folder and remedy.require:
            jobs[_("Install {names}").format(names=some_of(remedy.require))] = partial(
                add, folder, list(remedy.require)
            )
        if folder and remedy.mirror:
            jobs[_("Use the mirror {name}").format(name=remedy.mirror)] = partial(
                update, folder, answers={"mirror": remedy.mirror}
            )
        if folder and remedy.device:
            jobs[_("Use the CPU instead")] = partial(update, folder, answers={"device": remedy.device})
        return [row(*(button(text, partial(self._run, text, job)) for text, job in jobs.items()), None)] if jobs else []

    def _back(self) -> None:
        if self._folder and Path(self._folder) in known_folders():
            self.app_window.show_project(self._folder)
        else:
            self.app_window.show_start()

    def end(self, outcome: Report | str) -> None:
        super().end(outcome)
        back, more = button(_("Back"), self._back, "main"), list[Part]()
        if isinstance(report := outcome, Report):
            self._folder = self._folder or (report.folder if report.passed else None)
            if report.status in ("failed", "cancelled", "blocked"):
                more.append(button(_("Retry"), partial(self._run, self._title, self.job)))
            if self._folder and report.project and report.status == "failed" and report.checks:
                more.append(button(_("Repair"), partial(self._run, _("Repair"), partial(repair, self._folder))))
            if report.checks:
                saving = partial(save_report, report)
                more.append(
                    button(
                        _("Save report…"),
                        lambda: ask_path(self, _("Save report"), str(Path.home() / "report.html"), saving, save=True),
                    )
                )
            more.append(
                label(
                    _("The log is {log}.").format(log=report.log) if report.log and not report.passed else "", "muted"
                )
            )
        self.foot.set(row(back, *more, None))
        back.setFocus()
