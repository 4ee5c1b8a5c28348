"""Hardware: a card per accelerator, with any problem beside its fix."""

from backends.hardware.catalogue import is_display_only
from backends.hardware.faults import UNUSABLE
from backends.hardware.summary import card_facts, machine_facts
from backends.i18n import _
from backends.model.machine import Accelerator, Machine
from backends.model.problem import Problem
from wizard_pages.notices import problem_card, problem_lines, waiting
from wizard_pages.page import Page
from wizard_pages.widgets import Card, Mark, button, column, facts, label, row


def _tone(problem: Problem) -> str:
    return "bad" if problem.id in UNUSABLE else "warn"


def _card(gpu: Accelerator, problems: list[Problem], first: bool) -> Card:
    # Found is not proven, so this page shows no green.
    tone = "skipped" if is_display_only(gpu) or not gpu.visible else _tone(problems[0]) if problems else "info"
    words = column(
        label(gpu.label, "heading"), label(" · ".join([f"#{gpu.index}", *card_facts(gpu)]), "muted"), spacing=0
    )
    return Card(row(Mark(tone, 26), words, spacing=12), *(problem_lines(one, _tone(one)) for one in problems if first))


class HardwarePage(Page):
    terms = ("accelerator", "driver", "toolkit")

    def initializePage(self) -> None:
        self.introduce(_("Your hardware"), _("This is what labready found. It decides which build you get."))
        self.foot.set(row(button(_("Check again"), lambda: self._look(again=True)), None))
        self._look(again=False)

    def _look(self, again: bool) -> None:
        async def look() -> None:
            self._show(await self.state.machine(again))
            self.set_complete(True)

        self.set_complete(False)
        self.show_parts(waiting(_("Looking at this machine")))
        self.work(look())

    def _show(self, machine: Machine) -> None:
        cards = [
            _card(gpu, [one for one in machine.problems if one.vendor == gpu.vendor], gpu is machine.of(gpu.vendor)[0])
            for gpu in machine.accelerators
        ]
        cards += [problem_card(one, _tone(one)) for one in machine.problems if not machine.of(one.vendor or "")]
        if not cards:
            words = column(
                label(_("No accelerator was found"), "heading"),
                label(_("Projects will run on the CPU, which is slower."), "muted"),
                spacing=0,
            )
            cards.append(Card(row(Mark("info", 26), words, spacing=12)))
        self.show_parts(*cards, Card(facts(machine_facts(machine))))
