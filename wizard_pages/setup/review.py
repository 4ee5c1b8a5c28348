"""Review: the chosen build and why, the steps, the sizes, and whatever stands in the way."""

import shlex
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWizard

from backends.i18n import _, estimate_text, size_text
from backends.jobs.plan import prepare
from backends.lab.profile import Profile, save_profile
from backends.model.choices import Choices, as_arguments, differing
from backends.model.plan import Plan
from backends.model.problem import Problem, Remedy, distinct
from backends.model.report import device_name
from backends.quoting import shell_word
from backends.system.files import free_bytes
from backends.system.own import typed_command
from wizard_pages.fields import ask_path
from wizard_pages.notices import Code, copyable, problem_card, waiting
from wizard_pages.page import Page
from wizard_pages.setup.repository import ChecksCard, decisions_card
from wizard_pages.widgets import Box, Card, Disclosure, Mark, Part, button, column, facts, label, row


def _summary(plan: Plan) -> Card:
    build = plan.chosen
    free = _("{size} is free").format(size=size_text(free_bytes(Path(plan.choices.folder))))
    main = [f"{name} {version}" for name, version in build.packages.items()]
    source = (plan.reachable_origins or plan.source_origins or [plan.facts.source])[0]
    pairs = [
        (_("Device"), ", ".join(gpu.label for gpu in build.served) or device_name(plan.device)),
        (_("Build"), " · ".join([*main, build.flavour, f"Python {build.python}"])),
        (_("Folder"), plan.choices.folder),
        *([(_("Source"), source)] if plan.facts.source else []),
        (_("Download"), estimate_text(plan.download_bytes + plan.data_bytes)),
        (_("On disk"), f"{estimate_text(plan.disk_bytes)} · {free}"),
        (_("Why this build"), "\n".join(plan.reasons)),
        (_("Steps"), "\n".join(f"{number}. {step.title}" for number, step in enumerate(plan.steps, 1))),
    ]
    unchanged = (
        []
        if plan.changed
        else [row(Mark("info"), label(_("The folder already holds this; nothing would be installed.")))]
    )
    return Card(label(plan.project.title, "heading"), *unchanged, facts(pairs))


def _what_it_runs(plan: Plan) -> list[str]:
    """Everything of the recipe's own that will be executed, for the user to see first."""
    service = plan.project.recipe.service
    programs = [check.program for check in plan.setup.checks if check.program] + [
        str(plan.project.file(name)) for name in plan.setup.helper_programs
    ]
    lines = [f"install {' '.join(plan.requirements)}", *(f"git clone {origin}" for origin in plan.source_origins[:1])]
    lines += [f"source {script}" for script in plan.env_scripts] + [
        f"{name}={value}" for name, value in plan.env.items()
    ]
    lines += [f"python {program}" for program in dict.fromkeys(programs)]
    lines += [shlex.join(check.command) for check in plan.checks if check.command]
    return lines + [f"service: {' '.join(part.command)}" for part in (service.processes if service else [])]


def auto_command(choices: Choices, profile: Profile | None) -> str:
    """The command line that makes the same plan."""
    # An answer that equals the default still has to be said where it overrides the record or the profile.
    given = {"project": choices.project, "folder": choices.folder} | differing(choices) | choices.given
    given = {
        name: value for name, value in given.items() if name not in ("editables", "copy_of")
    }  # the folder keeps these
    given |= {"pins": ["", *choices.pins]} if "pins" in given else {}
    words = ["--auto", *as_arguments(given), *(["--profile", str(profile.path)] if profile else [])]
    return " ".join([typed_command(), *map(shell_word, words + ["--machine", "FILE"] * bool(choices.described))])


def _outside_recipe(plan: Plan) -> list[Part]:
    if trust := [problem for problem in plan.warnings if problem.id == "runs-its-code" and plan.project.derivation]:
        return [problem_card(trust[0], "warn")]
    if plan.project.built_in or plan.project.derivation:
        return []
    words = label(
        _("This recipe is not part of labready. It comes from {path}, and will run this with your rights:").format(
            path=plan.project.path
        ),
        "strong",
    )
    return [
        Card(
            row(Mark("warn", at_top=True), column(words, Code("\n".join(_what_it_runs(plan)))), spacing=10),
            tone="warn",
        )
    ]


class ReviewPage(Page):
    terms = ("build", "kernel", "wheel", "index")
    _agreed = False
    checks: ChecksCard | None = None

    def initializePage(self) -> None:
        self.introduce(_("Review"), _("This is what will be done, and why. Nothing has been changed yet."))
        self.setButtonText(QWizard.WizardButton.NextButton, _("Install"))
        self.foot.set(row(button(_("Check again"), partial(self._check, again=True)), None))
        if self._agreed:  # that was for the plan which was shown then
            self.state.confirmed = self._agreed = False
        self._check()

    def _check(self, again: bool = False, at_checks: bool = False) -> None:
        async def check() -> None:
            self.state.plan = await prepare(self.state.choices(), await self.state.machine(again), to_show=True)
            self._show(self.state.plan)
            if at_checks and self.checks:
                self.scroll_to(self.checks)

        self.state.plan = self.checks = None
        self.set_complete(False)
        self.show_parts(waiting(_("Checking space, tools and sources")))
        self.work(check())

    def _show(self, plan: Plan) -> None:
        parts: list[Part] = [problem_card(problem, "bad", *self._way_out(problem)) for problem in plan.blockers]
        if plan.build and plan.steps:
            parts += [*_outside_recipe(plan), _summary(plan)]
        derivation = plan.project.derivation
        if plan.project.is_repository:
            self.checks = ChecksCard(plan, self._change_checks)
            parts.append(self.checks)
        cautions = [problem for problem in distinct(plan.warnings + plan.missing) if problem.id != "runs-its-code"]
        parts += [problem_card(problem, "warn", *self._way_out(problem)) for problem in cautions]
        parts += [decisions_card(derivation)] if derivation else []
        self.saved = Box()
        save = button(
            _("Save as a profile…"),
            lambda: ask_path(self, _("Save as a profile"), str(Path.home() / "lab.toml"), self.save_profile, save=True),
        )
        parts.append(
            Disclosure(
                _("Do the same without this window"),
                Box(copyable(auto_command(plan.choices, self.state.profile)), row(save, None), self.saved),
            )
        )
        self.show_parts(*parts)
        self.set_complete(not plan.blockers)

    def _change_checks(self, checks: list[str], steps: int) -> None:
        self.state.given |= {"checks": checks, "steps": steps if checks else 0}
        self._check(at_checks=True)

    def validatePage(self) -> bool:
        """A command that was typed and not added becomes a check first, or the verdict would seem to cover it."""
        if not self.checks or not self.checks.has_changed:
            return True
        self.scroll_to(self.checks)
        self.checks.add_typed()
        return False

    def _way_out(self, problem: Problem) -> list[Part]:
        """A button for each fix that is only a matter of another answer."""
        buttons, remedy = [], problem.remedy or Remedy()
        if mirror := remedy.mirror:
            buttons.append(button(_("Use the mirror {name}").format(name=mirror), partial(self._answer, mirror=mirror)))
        if remedy.device == "cpu":
            buttons.append(button(_("Use the CPU instead"), partial(self._answer, device="cpu")))
        if problem.id == "environment-in-use":
            buttons.append(button(_("Switch all the same"), self._agree))
        return [row(*buttons, None)] if buttons else []

    def _answer(self, **answers: object) -> None:
        self.state.given |= answers
        self._check()

    def _agree(self) -> None:
        self.state.confirmed = self._agreed = True
        self._check()

    def save_profile(self, path: str) -> None:
        assert self.state.plan is not None
        plan = self.state.plan
        save_profile(Path(path), plan.choices, plan.project.recipe.name, self.state.profile)
        self.saved.set(row(Mark("good"), label(_("Saved {path}.").format(path=path))))
