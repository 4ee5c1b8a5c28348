"""Plan -> Problems: all that can be found wrong before anything is downloaded. Nothing is changed."""

import asyncio
from pathlib import Path

from backends.environments import interpreters
from backends.environments.interpreters import Interpreter
from backends.folder import usage
from backends.folder.layout import Folder
from backends.folder.record import Record
from backends.hardware.platform import read_platform
from backends.i18n import _
from backends.install import creation, data, space
from backends.model.plan import Plan, platform_of
from backends.model.problem import Problem, invalid
from backends.preflight import cluster, tools, visual_cpp
from backends.preflight import folder as folder_checks
from backends.system.files import link_target


def lock_problems(plan: Plan) -> list[Problem]:
    if plan.project.lock is None:
        return []
    origin = plan.project.lock.origin
    if origin.project not in ("", plan.project.recipe.name):
        summary = _("The lock is of another project, {project}.").format(project=origin.project)
        raise invalid(summary, _("Name that project with --project."), "lock-mismatch")
    needed = (platform_of(plan.machine), plan.build.python, plan.build.flavour) if plan.build else ()
    made_for = (origin.platform, origin.python, origin.build)
    if needed and all(one in ("", other) for one, other in zip(made_for, needed, strict=True)):
        return []
    summary = _("The lock was made for {made_for}, and cannot be repeated here as asked.")
    fix = _("Set up without it, or add --device {device} if that is what you want.").format(
        device=origin.device or "cpu"
    )
    return [Problem("lock-mismatch", summary.format(made_for=", ".join(filter(None, made_for)) or "?"), fix)]


async def preflight(plan: Plan, folder: Folder, record: Record | None) -> Plan:
    """The plan with its blockers and warnings. Where the chosen build cannot be had, it has the next that fits."""
    data_folder = Path(plan.facts.data)
    data_bytes = data.bytes_needed(plan.setup.data, data_folder) if plan.choices.with_data else 0
    if data_bytes:
        folder_checks.require_writable(data_folder, "--data-dir")
    plan.blockers += folder_checks.other_hardware(record, plan)
    if plan.facts.described and platform_of(plan.machine) != platform_of(read_platform(Path("/"))):
        summary = _("The described machine is {platform}, which this one is not.").format(
            platform=platform_of(plan.machine)
        )
        plan.blockers.append(Problem("other-hardware", summary, _("Pack the install for it with `labready bundle`.")))
    if not plan.reuse and not plan.blockers:
        plan = await _before_building(plan, folder)
    plan.warnings += tools.shadows(plan) if plan.build else []
    on_other_nodes = await cluster.unused_accelerators(plan)
    plan.warnings += on_other_nodes
    plan.missing += on_other_nodes
    # Data that does not fit is left out and named; the environment is still worth having.
    plan.warnings += space.shortages(folder.path, "uv", 0, 0, (data_folder, data_bytes))
    gets_code = plan.reachable_origins or (plan.code_in_bundle and not plan.project.checkout)
    if (old := plan.reuse) and not data_bytes and not gets_code:
        published = plan.facts.described or folder.prefix_of(old.id) in (link_target(folder.link), folder.way_to(old))
        plan.changed = (old.env, old.env_scripts, old.device) != (
            plan.env,
            plan.env_scripts,
            plan.device,
        ) or not published
    return plan


async def python_at_hand(plan: Plan) -> Interpreter | None:
    """The Python of this machine that the environment would be built on."""
    if plan.facts.base_python:
        return await interpreters.named(plan.choices.python)
    return await interpreters.find(plan.python, plan.machine.arch)


async def _before_building(plan: Plan, folder: Folder) -> Plan:
    bundle = plan.project.bundle
    is_carried = bool(not plan.facts.base_python and bundle and plan.python in bundle.pythons)
    python = None if is_carried else await python_at_hand(plan)
    if not plan.sources.offline:
        plan = await _ask_indexes(plan, python or await creation.any_python())
    if plan.build is None:
        return plan
    blockers, warnings, conda = plan.blockers, plan.warnings, plan.choices.env_kind == "conda"
    here = read_platform(Path("/")) if plan.facts.described else plan.machine
    include = python.include if python and not conda else None
    if (gone := plan.choices.given.get("bundle")) and not plan.choices.bundle:
        summary = _("This folder came from the bundle {path}, which is gone, so building needs a package index.")
        fix = _("With no network, put it back, or name its new place with --bundle.")
        (blockers if blockers else warnings).insert(0, Problem("bundle-gone", summary.format(path=gone), fix))
    if conda and not creation.find_conda():
        blockers.append(creation.no_conda())
    elif not conda and python is None and not is_carried:
        summary = _("Python {version} is not on this machine.").format(version=plan.python)
        if plan.sources.offline:
            blockers.append(
                Problem("python-missing", summary, _("Install it, or make the bundle for another with --python."))
            )
        else:
            warnings.append(Problem("python-missing", summary, _("It will be fetched, for your user alone.")))
    blockers += tools.absent(plan.setup.needs, here, include)
    (blockers if python else warnings).extend(visual_cpp.lacking_runtime(plan, python))
    drivers = ["level-zero"] if plan.device == "xpu" and not plan.facts.described else []
    warnings += tools.absent(plan.setup.recommends + drivers, here, include)
    if (code := plan.project.recipe.source) and set(plan.reachable_origins) - {code.sdist}:
        (blockers if len(plan.source_origins) == 1 else warnings).extend(tools.absent(["git"], here))
    cannot_compile, slow = tools.for_compiling(plan, include, plan.sources)
    blockers += cannot_compile
    warnings += slow
    # The plan's sizes are rough and the caches may hold much of it, so only a clear shortage blocks before resolving.
    large = plan.download_bytes * 3 // 4 if plan.download_bytes > 1e9 else 0
    short = space.shortages(folder.path, plan.choices.installer, plan.disk_bytes, large)
    clearly_short = space.shortages(folder.path, plan.choices.installer, plan.disk_bytes * 3 // 4, 0)
    (blockers if clearly_short else warnings).extend(short)
    if not plan.choices.confirmed and not plan.facts.described and (in_use := usage.jobs_through_link(folder)):
        blockers.append(in_use)
    return plan


async def _ask_indexes(plan: Plan, python: Interpreter | None) -> Plan:
    """The plan with a build that can be had."""
    from backends.preflight import availability, reach

    sources, indexes = plan.sources, availability.Indexes(python.executable if python else None)
    packages, available = await asyncio.gather(
        reach.package_index(sources, indexes.python),
        availability.with_available_build(plan, indexes),
    )
    if packages and packages.transient:
        available.warnings.append(packages)
    elif packages:
        chosen = plan.choices.index_url
        available.blockers.append(packages if chosen else await reach.with_suggestion(packages, sources))
    return available
