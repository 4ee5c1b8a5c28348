"""Which checks a plan has: the framework's, the recipe's, its entry points' and the user's own commands."""

import shlex

from msgspec import structs

from backends.i18n import N_, _
from backends.model.choices import Choices, command_words
from backends.model.problem import Problem
from backends.model.project import Project
from backends.model.recipe import Check, Layer
from resources import ROOT

COMMAND_S = 900
"""How long a command that is given with --check may take."""
_TITLE_CHARACTERS = 90


def _of_users_code(check: Check, number: int) -> Check:
    text = check.script or shlex.join(check.command)
    text = text if len(text) <= _TITLE_CHARACTERS else text[:_TITLE_CHARACTERS] + "…"
    title = _("The imports of {script} work").format(script=text) if check.script else text
    id = check.id or (f"entry:{check.script}" if check.script else f"command-{number}")
    on_device = check.on_device and bool(check.command)
    return structs.replace(check, id=id, title=check.title or title, program="", on_device=on_device)


def proves_the_device(check: Check) -> bool:
    """Whether a verdict can rest on it alone. What a command will do is not known beforehand."""
    return check.required and check.on_device and not check.runs_users_code


def checks_of(project: Project, setup: Layer, choices: Choices, more: tuple[Check, ...] = ()) -> list[Check]:
    source = project.recipe.source
    own = [Check(script=script, needs_source=True, seconds=4) for script in (source.entry_points if source else [])]
    own += setup.checks
    if choices.checks or any(check.command and not check.found for check in own):
        own = [check for check in own if not check.found]
    for words in map(command_words, choices.checks):
        same = [at for at, check in enumerate(own) if check.command == words]
        if not same:
            check = Check(command=words, needs_source=bool(source), seconds=10, timeout_s=COMMAND_S)
            own.append(structs.replace(check, steps=choices.steps))
        elif choices.steps:
            own[same[0]] = structs.replace(own[same[0]], steps=choices.steps)
    own += more
    commands = [check for check in own if check.command]
    own = [
        _of_users_code(one, one in commands and commands.index(one) + 1) if one.runs_users_code else one for one in own
    ]
    if project.recipe.framework == "none" and (project.is_repository or project.recipe.as_of or commands):
        python = Check("python", N_("Python runs"), str(ROOT / "checks" / "python_checks.py"))
        own = own if any(map(proves_the_device, own)) else [python, *own]
    return [
        structs.replace(check, required=check.required or check.id in project.recipe.require_checks)
        for check in project.framework_checks + own
        if check.id not in setup.skip_checks
    ]


def unproven_work(project: Project, setup: Layer, choices: Choices) -> list[Problem]:
    """A repository's imports are not its work."""
    if (
        not (project.is_repository or project.recipe.as_of)
        or choices.checks
        or any(not one.script for one in setup.checks)
    ):
        return []
    summary = _("No command of the project's own is known, so none was run.")
    return [Problem("unproven", summary, _("Try your own command, or make it a check."))]
