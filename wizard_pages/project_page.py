"""A project's page, for every day: its verdict and drift, how to start, its packages, its history and its upkeep."""

import asyncio
from datetime import datetime
from functools import partial
from pathlib import Path

from backends.folder.layout import Folder, folder_at
from backends.folder.record import Milestone
from backends.i18n import _, some_of
from backends.jobs import bundle, packages, remove
from backends.jobs.choose import choose
from backends.jobs.export import export
from backends.jobs.overview import Overview, overview
from backends.jobs.repair import repair
from backends.jobs.rollback import rollback
from backends.jobs.status import Status
from backends.jobs.support import write_support
from backends.jobs.update import update
from backends.jobs.verify import verify_folder
from backends.model.events import Sink
from backends.model.report import device_name
from backends.model.trial import proof_text
from wizard_pages.fields import ask_path
from wizard_pages.notices import message, problem_lines, status_tone, waiting
from wizard_pages.package_list import PackageList
from wizard_pages.page import Page
from wizard_pages.report_view import change_lines
from wizard_pages.start_here import StartHere, do_in_place
from wizard_pages.state import Job, State
from wizard_pages.trial import TryCard
from wizard_pages.widgets import Box, Card, Disclosure, Mark, Part, button, column, label, row

_MILESTONES_SHOWN = 3


def _milestone(milestone: Milestone) -> Part:
    jobs = {"set-up": _("Set up"), "add": _("Add"), "drop": _("Remove"), "update": _("Update"), "repair": _("Repair")}
    jobs |= {"rollback": _("Roll back"), "adopt": _("Adopt"), "fix": _("Fix")}
    title = label(f"{milestone.date[:16].replace('T', ' ')} · {jobs.get(milestone.job, milestone.job)}", "strong")
    return column(title, *change_lines(milestone.changes), spacing=2)


class ProjectOverviewPage(Page):
    def __init__(self, state: State, folder: str) -> None:
        super().__init__(state)
        self.folder = folder

    def initializePage(self) -> None:
        self._introduce(Path(self.folder).name)
        self.show_parts(waiting(_("Looking at your projects")))

    def _introduce(self, title: str) -> None:
        self.introduce(title, self.folder, button(f"← {_('Home')}", self.app_window.show_home, "link"))
        self.foot.set(row(button(_("Something broke…"), partial(self.app_window.show_trouble, self.folder)), None))

    def load(self) -> None:
        async def fill() -> None:
            self._show(await asyncio.to_thread(overview, self.folder, await self.state.machine()))

        self.work(fill())

    def _job(self, title: str, job: Job, role: str = "") -> Part:
        return button(title, partial(self.app_window.run_job, title, job, self.folder), role)

    def _show(self, project: Overview) -> None:
        self._introduce(project.title)
        parts: list[Part] = [self._verdict(project.status)]
        if project.trial:
            parts.append(TryCard(self, project.trial))
        if project.commands:
            self.packages = PackageList(
                project.packages, partial(self._change, packages.add), partial(self._change, packages.drop)
            )
            parts += [StartHere(self.state, project), self.packages]
        parts += [self._history(project)] if project.history or project.can_roll_back else []
        self.show_parts(*parts, self._upkeep(bool(project.commands)))

    def _verdict(self, status: Status) -> Card:
        tone, folder = status_tone(status.status), self.folder
        verified = status.verified and _("verified on {date}").format(date=status.verified[:10])
        facts = " · ".join(
            filter(
                None,
                dict.fromkeys(
                    [device_name(status.device), (status.build or "").replace("cpu", ""), status.host, verified]
                ),
            )
        )
        actions: list[Part] = []
        if status.status in ("stale", "unfinished", "incomplete"):
            actions.append(self._job(_("Update"), partial(update, folder), "main"))
        if status.status == "failed":
            actions.append(self._job(_("Repair"), partial(repair, folder), "main"))
        if any(problem.id == "data-missing" for problem in status.missing + status.drift):
            actions.append(self._job(_("Get the data"), partial(update, folder, answers={"with_data": True})))
        seen = [label(proof_text(status.proof))] if status.proof and status.status != "stale" else []
        head = row(
            Mark(tone, 26),
            column(label(status.words(), "heading"), *seen, label(facts, "muted"), spacing=0),
            *actions,
            spacing=12,
        )
        drift = [
            row(Mark("warn"), label(problem.summary), spacing=10)
            for problem in status.drift[status.status == "stale" :]
        ]
        missing = (
            [
                Disclosure(
                    _("Still unproven or missing"), Box(*(problem_lines(one, "warn") for one in status.missing)), True
                )
            ]
            if status.missing
            else []
        )
        return Card(head, *drift, *(problem_lines(problem, "bad") for problem in status.problems), *missing, tone=tone)

    def _change(self, job: Job, names: list[str]) -> None:
        title = _("Add {names}") if job is packages.add else _("Remove {names}")
        self.app_window.run_job(title.format(names=some_of(names)), partial(job, self.folder, names), self.folder)

    def _history(self, project: Overview) -> Card:
        newest_first = list(map(_milestone, reversed(project.history)))
        earlier = newest_first[_MILESTONES_SHOWN:]
        back = [self._job(_("Roll back"), partial(rollback, self.folder))] if project.can_roll_back else []
        more = [Disclosure(_("{count} more").format(count=len(earlier)), Box(*earlier))] if earlier else []
        return Card(row(label(_("History"), "heading"), *back), *newest_first[:_MILESTONES_SHOWN], *more, spacing=8)

    def _upkeep(self, has_environment: bool) -> Card:
        def saving(title: str, start: Path, job: Job, as_file: bool = True) -> Part:
            def run(path: str) -> None:
                self.app_window.run_job(title.rstrip("…"), partial(job, path), self.folder)

            return button(title, lambda: ask_path(self, title, str(start), run, save=as_file))

        name, self.outcome = Path(self.folder).name, Box()
        buttons = [
            self._job(_("Verify"), partial(verify_folder, self.folder)),
            self._job(_("Repair"), partial(repair, self.folder)),
        ]
        if has_environment:
            buttons += [
                saving(_("Export…"), Path(self.folder), self._export, False),
                saving(_("Bundle…"), Path.home() / f"{name}.zip", self._bundle),
            ]
        support = Path.home() / f"labready-support-{datetime.now():%Y%m%d-%H%M%S}.zip"
        buttons += [saving(_("Support file…"), support, self._support), None]
        removing = button(_("Remove the project…"), lambda: do_in_place(self.state, self._ask_to_remove, self.outcome))
        return Card(label(_("Upkeep"), "heading"), row(*buttons, removing), self.outcome)

    async def _export(self, place: str, sink: Sink) -> str:
        files, warnings = await export(folder_at(self.folder), Path(place))
        return "\n".join(
            [
                *(_("Saved {path}.").format(path=file) for file in files),
                *(f"{one.summary} {one.fix}" for one in warnings),
            ]
        )

    async def _bundle(self, path: str, sink: Sink) -> str:
        answers, proven = bundle.answers_of(self.folder)
        choices = choose(answers, for_elsewhere=True)
        choices.confirmed = True  # the file dialog has asked before naming a file that exists
        return (await bundle.bundle(choices, path, sink, proven)).words()

    async def _support(self, path: str, sink: Sink) -> str:
        await write_support(Folder(Path(self.folder)), Path(path))
        return _("Wrote {path}. Secrets and your home path were taken out.").format(path=path)

    async def _ask_to_remove(self) -> list[Part]:
        async def removal(sink: Sink) -> str:
            kept = (await remove.remove_folder(folder_at(self.folder))).keep
            return "\n".join([_("Removed."), *([_("To be kept:"), *kept] if kept else [])])

        window, words = self.app_window, (await remove.preview(folder_at(self.folder))).words()
        message(
            window, _("Delete these?"), words, _("Remove"), partial(window.run_job, _("Remove"), removal, self.folder)
        )
        return []
