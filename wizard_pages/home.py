"""Home: the user's projects as they really stand, and their other environments. It paints first and fills in after."""

from functools import partial
from typing import TYPE_CHECKING

from backends.i18n import _
from backends.model.report import device_name
from wizard_pages.front import FrontPage
from wizard_pages.notices import status_tone, waiting
from wizard_pages.widgets import Box, Card, Mark, button, column, label, row

if TYPE_CHECKING:
    from backends.jobs.others import Other
    from backends.jobs.status import Status


class HomePage(FrontPage):
    def initializePage(self) -> None:
        self.introduce(_("Home"), _("Your projects, and the other environments on this machine."))
        self.projects, self.others = Box(waiting(_("Looking at your projects")), spacing=8), Box(spacing=8)
        set_up = button(_("Set up a project"), self.app_window.show_wizard, "main")
        self.show_parts(
            *self.lab_note(),
            row(set_up, *self.help_buttons(), None),
            label(_("Projects"), "heading"),
            self.projects,
            self.others,
        )
        self.set_foot()

    def load(self) -> None:
        self.work(self._fill())

    async def _fill(self) -> None:
        import asyncio

        from backends.jobs.status import all_statuses

        machine = await self.state.machine()
        statuses = await asyncio.to_thread(all_statuses, machine)
        self.projects.set(*map(self._project, statuses)) if statuses else self.projects.set(
            label(_("No project is set up yet."), "muted")
        )

        from backends.jobs.others import others

        if found := await asyncio.to_thread(others, machine):
            self.others.set(label(_("Other environments"), "heading"), *map(self._other, found))

    def _project(self, status: "Status") -> Card:
        facts = " · ".join(filter(None, (device_name(status.device), (status.verified or "")[:10], status.folder)))
        words = column(label(f"{status.project or '?'} · {status.words()}", "strong"), label(facts, "muted"), spacing=0)
        opening = button(_("Open"), partial(self.app_window.show_project, status.folder))
        opening.setAccessibleName(f"{_('Open')} {status.project}")
        return Card(row(Mark(status_tone(status.status), 22), words, opening, spacing=12))

    def _other(self, other: "Other") -> Card:
        # Metadata proves nothing, so none of these is green.
        lines = [
            label(other.folder, "strong"),
            label(f"{other.kind} · {other.framework or _('no torch, jax or tensorflow')}", "muted"),
        ]
        words = column(*lines, *(label(problem.summary) for problem in other.problems), spacing=0)
        examine = [button(_("Examine"), partial(self.examine, other.python))] if other.framework else []
        return Card(
            row(
                Mark("warn" if other.problems else "info", 22),
                words,
                *examine,
                button(_("Adopt…"), partial(self._adopt, other)),
                spacing=12,
            )
        )

    def _adopt(self, other: "Other") -> None:
        from backends.jobs.adopt import adopt
        from wizard_pages.dialogs import AdoptDialog

        window, index = (
            self.app_window,
            {name: self.state.given[name] for name in self.state.given.keys() & {"index_url", "mirror", "index_only"}},
        )
        AdoptDialog(
            window,
            other.folder,
            lambda answers: window.run_job(_("Adopt an environment"), partial(adopt, other.python, index | answers)),
        ).open()
