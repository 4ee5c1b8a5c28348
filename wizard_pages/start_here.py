"""What leaves the user able to start: the first command, a terminal, VS Code, Jupyter, and the project's service."""

from collections.abc import Awaitable, Callable
from functools import partial

from shiboken6 import isValid

from backends.i18n import _
from backends.jobs.open_tool import open_tool
from backends.jobs.overview import Overview
from backends.jobs.running import os_problem
from backends.jobs.serve import serve
from backends.model.events import ignore
from backends.model.problem import Stop
from wizard_pages.notices import copyable, problem_card
from wizard_pages.state import State
from wizard_pages.widgets import Box, Card, Mark, Part, button, label, row


def do_in_place(state: State, action: Callable[[], Awaitable[list[Part]]], place: Box) -> None:
    """For work that is too small for the job view: its result, or its problem, is shown where it was asked for."""

    async def attempt() -> None:
        try:
            parts = await action()
        except Stop as stop:
            parts = list(map(problem_card, stop.problems))
        except OSError as error:
            parts = [problem_card(os_problem(error))]
        if isValid(place):  # the page may have been drawn anew meanwhile
            place.set(*parts)

    place.set(row(Mark("running"), label(_("Running"), "muted")))
    state.start(attempt())


class StartHere(Box):
    def __init__(self, state: State, project: Overview) -> None:
        self._folder, self.outcome, self.service = project.status.folder, Box(), Box()
        tools = {"terminal": _("Open a terminal"), "vscode": _("Open in VS Code"), "jupyter": _("Open in Jupyter")}
        buttons = [
            button(text, partial(do_in_place, state, partial(self._open, tool), self.outcome))
            for tool, text in tools.items()
        ]
        cards = [
            Card(
                label(_("Start working"), "heading"),
                copyable("\n".join(project.commands)),
                row(*buttons, None),
                self.outcome,
            )
        ]
        if project.has_service:
            names = {"start": _("Start"), "status": _("Status"), "stop": _("Stop")}
            buttons = [
                button(text, partial(do_in_place, state, partial(self._serve, action), self.service))
                for action, text in names.items()
            ]
            purpose = label(
                _("It listens on this machine only, and keeps running when you close this window."), "muted"
            )
            cards.append(Card(label(_("Service"), "heading"), purpose, row(*buttons, None), self.service))
        super().__init__(*cards)

    async def _open(self, tool: str) -> list[Part]:
        return [row(Mark("good"), label(await open_tool(self._folder, tool, ignore)))]

    async def _serve(self, action: str) -> list[Part]:
        status = await serve(action, self._folder, ignore)
        parts: list[Part] = [
            row(Mark({"running": "good", "stopped": "skipped"}.get(status.status, "bad")), label(status.words()))
        ]
        parts += [copyable(status.export)] if status.export and status.status == "running" else []
        return parts + [problem_card(problem, "warn") for problem in status.problems + status.warnings]
