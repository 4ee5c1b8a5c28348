"""Whether the indexes have what the tables promise, asked before anything large is downloaded."""

import asyncio
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from packaging.requirements import Requirement

from backends.i18n import _
from backends.install.negotiation import is_outside_fault
from backends.install.resolve import uv_for
from backends.install.resolver import Resolver
from backends.install.uv import Uv
from backends.model.events import ignore
from backends.model.lock import Package
from backends.model.plan import Plan, platform_of
from backends.model.problem import Failed, Problem, Stop
from backends.model.project import name_of
from backends.model.run import Run
from backends.network import download
from backends.planning import torch_build
from backends.planning.planner import make_plan
from backends.planning.versions import numbers
from backends.preflight import listing, reach


class NoAnswer(Exception):
    """The package index could not be asked. Another check reports why."""


@dataclass
class Indexes:
    """Asks the indexes for lists of files. No package is fetched and none is built."""

    python: str | None
    """Any interpreter, since uv needs one."""
    _pages: dict[tuple[str, str], list[listing.Wheel]] = field(default_factory=dict)
    _newest: dict[str, tuple[int, ...]] = field(default_factory=dict)

    async def look_up(self, plan: Plan, requirements: list[str], *arguments: str) -> list[Package] | None:
        """These packages on the package index, without their dependencies. It is None where one is not there."""
        if self.python is None:
            raise NoAnswer
        uv = uv_for(plan, Uv(Run(plan.sources, ignore), []))
        target = ["--python", self.python, "--python-version", plan.chosen.python, "--no-deps"]
        with tempfile.TemporaryDirectory(prefix="labready-") as scratch:
            resolver = Resolver(replace(uv, retries=1), Path(scratch, "look-up"), target)
            try:
                return (
                    await asyncio.wait_for(resolver.compile(requirements, *arguments), 4 * listing.TIMEOUT_S)
                ).packages
            except asyncio.TimeoutError as error:
                raise NoAnswer from error
            except Stop as stop:
                if is_outside_fault(stop):
                    raise NoAnswer from stop
                return None

    async def lacks_on_the_package_index(self, plan: Plan) -> list[str]:
        build = plan.chosen
        name, wanted = plan.project.recipe.framework, build.from_package_index
        # Once one release was absent, the index's newest tells which others need no asking.
        if wanted and plan.facts.absent and name_of(wanted[0]) == name:
            if (key := f"{name} {build.python}") not in self._newest:
                found = await self.look_up(plan, [name])
                self._newest[key] = numbers(found[0].version) if found else ()
            if numbers(build.version) > self._newest[key]:
                return wanted[:1]
        if not wanted or await self.look_up(plan, wanted, "--no-build"):
            return []
        return [one for one in wanted if not await self.look_up(plan, [one], "--no-build")]

    async def lacks_on_the_torch_index(self, plan: Plan) -> list[str]:
        """Raises Failed where that index does not answer, or refuses a file that it lists."""
        build, sources = plan.chosen, plan.sources
        index, lacking, fitting = torch_build.index_address(build, sources), list[str](), list[listing.Wheel]()
        for wanted in map(Requirement, build.from_torch_index):
            if (index, wanted.name) not in self._pages:
                # The public indexes answer 403 for a page that they do not have. From a lab's copy it asks for a token.
                absent = (403, 404) if fitting or torch_build.is_public(sources) else (404,)
                self._pages[index, wanted.name] = await listing.wheels_of(wanted.name, index, sources, absent)
            wheels = [
                wheel
                for wheel in self._pages[index, wanted.name]
                if wanted.specifier.contains(wheel.version, True)
                and wheel.fits(platform_of(plan.machine), build.python)
            ]
            fitting += wheels[-1:]
            lacking += [] if wheels else [f"{wanted.name}{wanted.specifier}"]
        if fitting and not lacking:
            answer = await download.probe(fitting[0].address, sources, listing.TIMEOUT_S)
            if isinstance(answer, Problem):
                raise Failed(answer)
        return lacking


def _absent(plan: Plan, lacking: list[str]) -> Problem:
    build, names = plan.chosen, ", ".join(lacking)
    summary = _("{release} ({flavour}) cannot be had: its index has no {names} for this machine.")
    release = f"{plan.project.recipe.framework} {build.version}"
    return Problem(
        "no-matching-wheel",
        summary.format(release=release, flavour=build.flavour, names=names),
        _("Choose another mirror."),
        torch_build.index_address(build, plan.sources) if build.index_flavour else None,
    )


async def _with_suggestion(problem: Problem, plan: Plan) -> Problem:
    build = plan.chosen
    if build.maker_index or not build.index_flavour:
        return problem
    return await reach.with_suggestion(problem, plan.sources, build.index_flavour, build.version)


async def with_available_build(first: Plan, indexes: Indexes) -> Plan:
    """The plan with the best build that the indexes really have, and a warning that says why it is not the first."""
    plan, absent, unreachable = first, list[Problem](), list[Problem]()
    while not plan.blockers:
        build, facts = plan.chosen, plan.facts
        try:
            lacking = await indexes.lacks_on_the_torch_index(plan) or await indexes.lacks_on_the_package_index(plan)
        except NoAnswer:
            break
        except Failed as failed:
            unreachable.append(await _with_suggestion(failed.problems[0], plan))
            facts = replace(facts, torch_index=False)
        else:
            if not lacking or (build.version, build.flavour) in facts.absent:
                break
            absent.append(_absent(plan, lacking))
            facts = replace(facts, absent=facts.absent | {(build.version, build.flavour)})
        plan = make_plan(plan.project, plan.machine, plan.choices, facts)
        plan.sources = first.sources
    if not plan.blockers:
        fix = _("The next build that fits is taken: {version} ({flavour}).")
        fix = fix.format(version=plan.chosen.version, flavour=plan.chosen.flavour)
        plan.warnings += [msgspec.structs.replace(one, id="build-absent", fix=fix) for one in absent[:1]] + unreachable
    elif not first.chosen.index_flavour:
        return first  # there is nothing to move to, and the resolver will say exactly what the index lacks
    elif absent:
        plan.blockers = [await _with_suggestion(absent[0], first)]
    else:
        needed = torch_build.index_needed(first.chosen.index_flavour, bool(first.chosen.maker_index)).summary
        plan.blockers = [msgspec.structs.replace(unreachable[0], summary=f"{needed} {unreachable[0].summary}")]
    return plan
