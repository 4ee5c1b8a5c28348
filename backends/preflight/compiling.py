"""Warns of the packages that will be compiled, since their wheels are all for other systems.

The index can take seconds to tell, and its answer changes nothing in the plan. So a job does not wait for it.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from backends.hardware.platform import read_platform
from backends.install import creation
from backends.model.plan import Plan
from backends.model.problem import Failed, Problem
from backends.model.project import name_of
from backends.model.run import Run
from backends.planning.versions import numbers
from backends.preflight import tools
from backends.preflight.availability import Indexes, NoAnswer
from backends.preflight.checks import python_at_hand
from backends.system.process import to_the_end
from resources import table


def _foreseen(plan: Plan) -> list[str]:
    """The packages that are known to be needed before anything is resolved, each in the version that it will get."""
    build, framework = plan.chosen, plan.project.recipe.framework
    known = table(framework)["compiled_dependencies"] if framework != "none" else []
    limits = {name_of(line): line for line in plan.constraints}
    lines = {name: limits.get(name, name) for name in known} | plan.tested
    lines |= {
        name_of(line): line for line in plan.requirements if Requirement(line).specifier or name_of(line) not in limits
    }
    lines |= {name_of(line): limits[name_of(line)] for line in plan.requirements if name_of(line) in limits}
    lines |= {need.name: need.line for need in plan.needs if not need.editable and not need.limit_only}
    provided = [*build.from_torch_index, *build.from_package_index, *plan.setup.replace, "pip"]
    others = {*map(name_of, provided), *(name_of(one.package) for one in plan.setup.builds)}
    return [line for name, line in lines.items() if name not in others and not Requirement(line).url]


async def _packages_to_compile(plan: Plan, indexes: Indexes) -> list[str]:
    """Pins of the packages that have compiled wheels for other systems and none for this one."""
    python = numbers(plan.chosen.python)
    own = {*cpython_tags(python, abis=["cp{}{}{}".format(*python, "m" * (python < (3, 8)))]), *compatible_tags(python)}
    here = {"python_version": plan.chosen.python, "python_full_version": f"{plan.chosen.python}.99"}
    try:  # with --universal, uv lists the wheels for every system
        wanted = _foreseen(plan)
        packages = await indexes.look_up(plan, wanted, "--universal", "--fork-strategy", "fewest") if wanted else []
    except NoAnswer:
        return []
    return [
        package.pin
        for package in packages or []
        if package.sdist
        and package.wheels
        and (not package.marker or Marker(package.marker).evaluate(here))
        and not any(own & parse_wheel_filename(wheel.filename)[3] for wheel in package.wheels)
    ]


async def warnings(plan: Plan) -> list[Problem]:
    """They name those packages, and the tools that this machine lacks to compile them."""
    if plan.sources.offline or plan.project.lock or plan.as_of:
        return []
    python = await python_at_hand(plan)
    any_python = python or await creation.any_python()
    pins = await _packages_to_compile(plan, Indexes(any_python.executable if any_python else None))
    here = read_platform(Path("/")) if plan.facts.described else plan.machine
    return tools.for_lacking_wheels(pins, here, python.include if python and plan.choices.env_kind != "conda" else None)


@asynccontextmanager
async def warning_meanwhile(run: Run, plan: Plan) -> AsyncIterator[None]:
    """Around a build: says the warnings as soon as they are known, and adds them to the report if the build fails."""

    async def say() -> list[Problem]:
        found = await warnings(plan)
        for one in found:
            run.note(f"{one.summary} {one.fix}")
        return found

    asking = asyncio.ensure_future(say())
    try:
        yield
    except Failed:
        run.report.warnings += await asking
        raise
    finally:
        asking.cancel()
        await to_the_end(asyncio.gather(asking, return_exceptions=True))
