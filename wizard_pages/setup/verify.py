"""Verify: the checks as they finish, the verdict, and what to do next."""

from functools import partial
from pathlib import Path
from typing import cast

from backends.folder.registry import known_folders
from backends.i18n import _
from backends.jobs.overview import overview
from backends.jobs.repair import repair
from backends.jobs.verify import verify_folder
from backends.model import events
from backends.model.report import Report
from wizard_pages.fields import ask_path
from wizard_pages.job_page import save_report
from wizard_pages.notices import waiting
from wizard_pages.page import Page, Step
from wizard_pages.report_view import check_row, detail_cards, trial_facts, verdict_cards
from wizard_pages.setup.install import InstallPage
from wizard_pages.start_here import StartHere
from wizard_pages.trial import TryCard
from wizard_pages.widgets import Box, Card, Part, button, row


class VerifyPage(Page):
    terms = ("kernel", "skipped")

    def initializePage(self) -> None:
        self.introduce(_("Verify"), _("Real work runs on the device, and is compared with known answers."))
        self.headline, self.checks = Box(waiting(_("Prove that it runs"))), Box(spacing=8)
        self._list = Card(self.checks)
        self.seen = Box()
        self.show_parts(self.headline, self.seen, self._list)
        self._list.hide()
        self.foot.set()
        self.set_complete(False)

    def feed(self, event: events.Event | Report) -> None:
        if isinstance(event, Report):
            self.work(self._conclude(event))
        elif isinstance(event, events.CheckStarted):
            self.headline.set(waiting(f"{event.position}/{event.count} · {event.title}"))
        elif isinstance(event, events.TrialProgress):
            self.seen.set(Card(trial_facts(event.steps, event.devices, event.peak_memory_mib)))
        elif isinstance(event, events.CheckFinished):
            self.seen.set()
            self.checks.add(check_row(event.result))
            self._list.show()
        elif event == events.StepStarted("python"):  # the plan was amended, and is built again
            self.initializePage()

    async def _conclude(self, report: Report) -> None:
        install, window, folder = (
            cast(InstallPage, self.wizard().page(Step.INSTALL)),
            self.app_window,
            report.folder or "",
        )
        project = overview(folder, await self.state.machine())
        start: list[Part] = [TryCard(self, project.trial)] if project.trial else []
        if report.passed:
            start.append(StartHere(self.state, project))
        contact = self.state.profile.lab.contact if self.state.profile else ""
        self.show_parts(*verdict_cards(report, install.remedies, contact), *start, *detail_cards(report))
        buttons: list[Part] = []
        if report.passed or report.status == "unverified":
            buttons.append(
                button(_("Run again"), partial(window.run_job, _("Verify"), partial(verify_folder, folder), folder))
            )
        else:
            buttons.append(button(_("Run again"), install.retry.click))
            buttons.append(button(_("Repair"), partial(window.run_job, _("Repair"), partial(repair, folder), folder)))
        saving = partial(save_report, report)
        buttons.append(
            button(
                _("Save report…"),
                lambda: ask_path(self, _("Save report"), str(Path.home() / "report.html"), saving, save=True),
            )
        )
        if Path(folder) in known_folders():
            buttons.append(button(_("Open the project's page"), partial(window.show_project, folder)))
        self.foot.set(row(*buttons, None))
        self.set_complete(True)
