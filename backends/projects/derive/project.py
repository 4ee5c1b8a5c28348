"""Turns the evidence, and what has been amended since, into a Project."""

import asyncio
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import msgspec
from packaging.specifiers import SpecifierSet

from backends.i18n import _, some_of
from backends.model.derivation import Amendments, Decision, Derivation
from backends.model.problem import Problem
from backends.model.project import OWN_RECIPE, Need, Project, name_of
from backends.model.recipe import Check, Notice, Recipe, Source
from backends.model.trial import USUAL_STEPS
from backends.planning import history
from backends.planning.fitting import authors_releases, joined_wishes
from backends.planning.packages import FRAMEWORK_PACKAGES
from backends.projects import checkout
from backends.projects.derive.dates import days_of_work
from backends.projects.derive.evidence import Findings, gather
from backends.projects.derive.python_version import choose_pythons
from backends.projects.derive.work import Work
from backends.projects.recipe_text import as_text
from backends.projects.recipes import framework_checks, repository_name

_FRAMEWORK_LASTS_MONTHS = 12
_WORK_LIMIT_S = 120
_EARLIEST_DAY = "2017-06-01"
_SETUPTOOLS_WAS_THERE_UNTIL = "2024-06-01"


def _first_day(found: Findings, last_change: str) -> str:
    """Code is often touched long after its packages were chosen, which a pinned framework gives away."""
    needs, days = found.declared + found.implied, history.release_days(found.framework)
    wishes = joined_wishes(needs)
    if not (wishes.get(found.framework, SpecifierSet()) and days):
        return last_change
    release = authors_releases(found.framework, str(date.max), wishes)[0]
    if (limit := history.shifted(days[release], _FRAMEWORK_LASTS_MONTHS)) >= last_change:
        return last_change
    summary = _("The framework that it asks for is much older, so its packages are taken as of {day}.")
    found.decide(summary.format(day=limit), next(need.place for need in needs if need.name == found.framework))
    return limit


def _other_days(first: str, days: list[str]) -> list[str]:
    middle, today = days[len(days) // 2], str(date.today())
    earlier = [
        history.shifted(first, -12),
        *[middle] * (middle < history.shifted(first, -18)),
        history.shifted(first, -24),
    ]
    others = [*[days[0]] * (days[0] > history.shifted(first, 3)), *earlier, history.shifted(first, 12)]
    return list(dict.fromkeys(min(day, today) for day in others if day >= _EARLIEST_DAY))


def departures(amendments: Amendments) -> Iterator[str]:
    """Each way in which they depart from the first guess, except the day."""
    if amendments.python:
        yield f"Python {amendments.python}"
    yield from (
        line if line != name_of(line) else _("{name} in any version").format(name=line) for line in amendments.require
    )
    yield from (_("without {name}").format(name=name) for name in amendments.leave_out)
    yield from (_("with {folder} importable").format(folder=folder) for folder in amendments.link)


def _amended(recipe: Recipe, amendments: Amendments) -> Recipe:
    assert recipe.source is not None, "a repository has code"
    framework = FRAMEWORK_PACKAGES[recipe.framework]
    for line in amendments.require:
        recipe.overrule += framework if name_of(line) == recipe.framework else [name_of(line)]
        if name_of(line) == recipe.framework:
            recipe.framework_pin = line
        elif name_of(line) in ("torchvision", "torchaudio") and recipe.framework == "torch":
            recipe.companions.append("torchvision" if name_of(line) == "torchvision" else "torchaudio")
        elif name_of(line) not in framework:
            recipe.requirements.append(line)
    recipe.python = [amendments.python] if amendments.python else recipe.python
    recipe.leave_out = list(amendments.leave_out)
    recipe.source.link += [folder for folder in amendments.link if folder not in recipe.source.link]
    for script, error in amendments.failing:
        if script in recipe.source.entry_points:
            recipe.source.entry_points.remove(script)
            recipe.next = [command for command in recipe.next if script not in command]
            summary = _("{script} cannot be started: {error}").format(script=script, error=error)
            recipe.missing.append(
                Notice("entry-point-fails", summary, _("If you need it, `labready fix` looks for a way."))
            )
    if amendments.leave_out:
        summary = _("These cannot be built or imported here, and are left out: {names}.").format(
            names=some_of(amendments.leave_out)
        )
        recipe.missing.append(Notice("requirement-unmet", summary, _("Code that needs them will not run.")))
    return recipe


def _still_holding(amendments: Amendments, declared: tuple[str, ...]) -> Amendments:
    changed = set(map(name_of, set(amendments.declared) ^ set(declared)))
    return msgspec.structs.replace(
        amendments,
        require=tuple(line for line in amendments.require if name_of(line) not in changed),
        leave_out=tuple(name for name in amendments.leave_out if name not in changed),
        declared=declared,
    )


def _check_of(work: Work) -> Check:
    check = Check("work", command=work.words, folder=work.folder, found=True, required=False, needs_source=True)
    return msgspec.structs.replace(check, steps=USUAL_STEPS, seconds=20, timeout_s=_WORK_LIMIT_S)


async def derive(reference: str, top: Path, commands: list[str], amendments: Amendments | None) -> Project:
    found = await asyncio.to_thread(gather, top, commands)
    days, last_change = await days_of_work(top, found.modules, found.declares)
    found.decisions.append(last_change)
    first = max(_first_day(found, days[0]), _EARLIEST_DAY)
    declared = tuple(need.line for need in found.declared)
    amendments = _still_holding(amendments, declared) if amendments else Amendments(as_of=first, declared=declared)
    day = amendments.as_of
    if day != first:
        found.decisions.append(
            Decision(_("Its packages are taken as of {day}, with which it was found to work.").format(day=day))
        )
    pythons, decisions = choose_pythons(found.pythons, day)
    recipe = msgspec.convert({"name": repository_name(reference), "framework": found.framework}, Recipe)
    recipe.python, recipe.as_of = pythons, day
    recipe.source = Source(declares=found.declares, link=found.link, entry_points=list(found.entry_points))
    # The start command's script is checked as an entry point.
    recipe.skip_checks = ["start", *["torch-compile"] * (found.framework == "torch" and not found.compiles)]
    recipe.next = [
        one for one in found.commands if found.entry_points and found.entry_points[0] in one and "{" not in one
    ][:1]
    if found.work:
        recipe.checks = [_check_of(found.work)]
    if found.in_python_2:
        summary = _("{place} is written for Python 2.").format(place=found.in_python_2)
        recipe.blockers = [
            Notice("python-version", summary, _("labready sets up Python 3.6 and later. Convert the code first."))
        ]
    recipe = _amended(recipe, amendments)
    if changes := list(departures(amendments)):
        summary = _("As the repository describes itself it did not run, so it gets: {changes}.").format(
            changes=", ".join(changes)
        )
        found.warnings.append(Problem("amended", summary, _("`labready init` keeps this for the next person.")))

    code = await checkout.inspect(recipe, top)
    assert code is not None, "it has just been read"
    code.implied = found.implied
    if found.framework != "none" or day < _SETUPTOOLS_WAS_THERE_UNTIL:  # so nobody declared it, or pkg_resources
        code.implied.append(Need("setuptools", "setuptools", "labready"))
    derivation = Derivation(
        amendments, found.decisions + decisions, found.warnings, _other_days(day, days), found.commands, found.installs
    )
    checks, text = framework_checks(recipe.framework), as_text(recipe).encode()
    return Project(recipe, top / OWN_RECIPE, {}, checks, code, None, reference, True, derivation, text)
