"""Choices + Machine -> Project -> Plan -> preflight. It gathers the facts that planning needs, and changes nothing."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import msgspec

from backends.environments import interpreters, inventory, lockfile
from backends.environments.needs import unmet_needs
from backends.folder.additions import additions_of, packages_to_copy
from backends.folder.layout import Folder
from backends.folder.record import Record
from backends.hardware.live import detect
from backends.i18n import _
from backends.install import bundled, cloning, reuse
from backends.model.choices import PYTHON_VERSION, Choices
from backends.model.derivation import Amendments
from backends.model.environment import Environment
from backends.model.events import Step, ignore
from backends.model.machine import Machine
from backends.model.plan import Facts, Plan
from backends.model.problem import Invalid, Problem, distinct, invalid
from backends.model.project import Project, name_of
from backends.model.run import Run
from backends.model.sources import Sources
from backends.network.sources import find_sources
from backends.planning.checks import checks_of
from backends.planning.packages import FRAMEWORK_PACKAGES, is_of_build
from backends.planning.planner import make_plan
from backends.planning.recorded import plan_of
from backends.preflight.checks import lock_problems, preflight
from backends.preflight.folder import require_ours, require_own_link
from backends.projects import checkout, copies
from backends.projects.recipes import load_project, repository_at, repository_name, repository_project


async def _with_checkout_and_lock(project: Project, choices: Choices, folder: Folder, record: Record | None) -> Project:
    lock = lockfile.read(Path(choices.lock)) if choices.lock and not choices.bundle else None
    project = replace(project, lock=lock)
    if bundle := choices.bundle:
        project = replace(project, lock=bundled.lock_of(Path(bundle)), bundle=bundled.manifest_of(Path(bundle)))
    if project.checkout or not (source := project.recipe.source):
        return project
    code = _code_folder(choices, folder)
    if choices.for_elsewhere:  # the code may be on that machine alone
        return replace(
            project, checkout=await checkout.inspect(project.recipe, code) if code != folder.source else None
        )
    found = await checkout.inspect(project.recipe, code)
    if found is None and (code != folder.source or (code.exists() and record and record.source_origin)):
        lacking = checkout.lacks(source, code) if code.is_dir() else None
        raise Invalid(checkout.not_the_project(code, lacking) if lacking else checkout.gone(code))
    return replace(project, checkout=found)


def _code_folder(choices: Choices, folder: Folder) -> Path:
    return Path(choices.source) if choices.source and not choices.source_is_address else folder.source


async def _of_repository(choices: Choices, code: Path, amendments: Amendments | None) -> Project:
    """By its labready.toml, or else derived from its files."""
    from backends.projects.derive.project import derive

    if not code.is_dir() or copies.has_own_recipe(code, amendments):
        return repository_project(choices.project, code if code.is_dir() else None)
    return await derive(choices.project, code, choices.checks, amendments)


@asynccontextmanager
async def _glimpse(choices: Choices, sources: Sources) -> AsyncIterator[Path]:
    """A clone that lasts only while it is read."""
    address, _hash, revision = choices.source.partition("#")
    with tempfile.TemporaryDirectory(prefix="labready-", ignore_cleanup_errors=True) as scratch:
        await cloning.clone(Run(sources, ignore), address, revision, clone := Path(scratch, repository_name(address)))
        yield clone


def _installed_framework(project: Project, choices: Choices, earlier: Environment | None) -> tuple[str, str] | None:
    """The folder's framework, unless the user has just asked for something that bears on it."""
    framework = project.recipe.framework
    if earlier is None or framework not in earlier.packages:
        return None

    def bearing(one: Choices) -> list[object]:
        pins = [pin for pin in one.pins if name_of(pin) == framework != pin]
        return [pins, one.device, one.gpus, one.python, one.mirror, one.index_only]

    unchanged = bearing(choices) == bearing(msgspec.convert(earlier.choices, Choices))
    return (earlier.packages[framework], earlier.build) if unchanged else None


async def _facts(project: Project, choices: Choices, folder: Folder, earlier: Environment | None) -> Facts:
    version = PYTHON_VERSION.fullmatch(choices.python)
    named = await interpreters.named(choices.python) if choices.python and not version else None
    if named and choices.env_kind == "conda":
        raise invalid(_("A conda environment brings its own Python."), _("Give --python a version, not a path."))
    at_hand = [] if choices.for_elsewhere or choices.env_kind == "conda" else list(interpreters.installed())
    facts = Facts(
        described=choices.described is not None,
        pythons=(earlier.situation.python if earlier and earlier.situation else "", *at_hand),
        python=named.minor if named else version[1] if version else "",
        base_python=named.base_executable if named else "",
        marks=project.checkout.marks if project.checkout else frozenset(),
        source=str(_code_folder(choices, folder)) if project.recipe.source else "",
        data=choices.data_dir or str(folder.path / "data"),
        installed=_installed_framework(project, choices, earlier),
    )
    if not (lock := project.lock):
        return facts
    framework = project.recipe.framework
    pins = tuple(package.pin for package in lock.from_index if package.name in FRAMEWORK_PACKAGES[framework])
    flavour = "" if lock.origin.build in ("npu", "cpu") and framework != "torch" else lock.origin.build
    return replace(facts, python=facts.python or lock.origin.python, flavour=flavour, locked=pins)


async def draft(
    choices: Choices,
    machine: Machine | None = None,
    follow_recipe: bool = False,
    amendments: Amendments | None = None,
    to_show: bool = False,
) -> Plan:
    """The plan before preflight. It needs no network, unless it is `to_show` a repository that is not cloned yet.

    A built-in recipe that a newer labready has changed rebuilds nothing by itself, unless `follow_recipe` says so.
    `amendments` take the place of those that the folder records.
    """
    folder = Folder(Path(choices.folder))
    record = None if choices.for_elsewhere else folder.read()
    earlier = record.newest if record else None
    machine = choices.described or machine or await detect()
    sources = find_sources(choices.index_url, choices.mirror, choices.index_only or bool(choices.bundle))
    sources = replace(sources, offline=bool(choices.bundle))

    async def plan_for(recipe: Project) -> Plan:
        project = await _with_checkout_and_lock(recipe, choices, folder, record)
        options = (project.lock.origin.options if project.lock else {}) | choices.options
        facts = await _facts(project, choices, folder, earlier)
        facts = replace(facts, torch_index=sources.offline or sources.admits(sources.torch))
        plan = make_plan(project, machine, msgspec.structs.replace(choices, options=options), facts)
        candidates = (record.pending, record.current) if record and plan.build else ()
        plan.sources, plan.reuse = sources, next((one for one in candidates if one and reuse.matches(plan, one)), None)
        return plan

    is_same = earlier is not None and earlier.recipe == choices.project
    if repository_at(choices.project):
        code, recorded = _code_folder(choices, folder), earlier.amendments if earlier and is_same else None
        if recorded and follow_recipe:  # a script that failed may have been mended since
            recorded = msgspec.structs.replace(recorded, failing=())
        async with _glimpse(choices, sources) if to_show and not code.is_dir() else nullcontext(code) as readable:
            plan = await plan_for(await _of_repository(choices, readable, amendments or recorded))
        if readable != code:
            plan.project = replace(plan.project, checkout=None)
        return plan
    if earlier is None or not is_same:
        return await plan_for(load_project(choices.project))
    copy = folder.recipe_of(earlier.id)
    plan = await plan_for(copies.todays(copy, earlier))
    if plan.reuse or follow_recipe or not (plan.project.built_in and copy.exists()):
        return plan
    as_before = await plan_for(copies.read_copy(copy, choices.project))
    return as_before if as_before.reuse else plan


def _runs_its_code(repository: str) -> Problem:
    summary = _("Setting it up runs the code of {repository}, and of the packages that it names, with your rights.")
    return Problem("runs-its-code", summary.format(repository=repository), _("Go on only if you trust it."))


def _checks_dropped(old: Environment, choices: Choices) -> list[Problem]:
    dropped = [one for one in old.choices.get("checks", []) if one not in choices.checks]
    summary, fix = _("{command} is no longer checked."), _("To keep it, give each command with a --check of its own.")
    return [Problem("check-dropped", summary.format(command=command), fix) for command in dropped]


def _carry_additions(plan: Plan, folder: Folder, old: Environment) -> None:
    """What the user installed by hand comes along, unless the build, a pin or a new line of the checkout decides it."""
    decided = {*old.protected, *map(name_of, plan.choices.pins), *(one.package for one in plan.setup.builds)}
    decided |= {need.name for need in unmet_needs(plan.needs, old)}
    for need in additions_of(folder, old.id, old):
        if need.line and need.name not in decided and not is_of_build(plan.project.recipe.framework, need.name):
            plan.needs = [*(one for one in plan.needs if one.name != need.name), need]
        else:
            plan.left_out.append(need)


async def _copy_original(plan: Plan) -> None:
    """An adopted environment's packages count as installed by hand."""
    original = await interpreters.named(plan.choices.copy_of)
    installed, framework = inventory.read(original.search_path), plan.project.recipe.framework
    needs = [
        one
        for one in packages_to_copy(Path(original.prefix), installed)
        if one.name != "pip" and not is_of_build(framework, one.name)
    ]
    plan.needs = [need for need in needs if need.line] + [need for need in plan.needs if need.name not in installed]
    plan.left_out = [need for need in needs if not need.line]
    plan.job, plan.copied_versions = "adopt", {name: one.version for name, one in installed.items()}


async def prepare(
    choices: Choices,
    machine: Machine | None = None,
    repair: bool = False,
    follow_recipe: bool = False,
    amendments: Amendments | None = None,
    to_show: bool = False,
) -> Plan:
    """The whole plan. For a `repair`, an environment is reused only if every file still has its hash."""
    plan, folder = await draft(choices, machine, follow_recipe, amendments, to_show), Folder(Path(choices.folder))
    plan.blockers = lock_problems(plan) + plan.blockers
    if not choices.for_elsewhere:
        record = folder.read()
        require_ours(folder, record, plan)
        if plan.reuse and not await asyncio.to_thread(reuse.is_intact, plan.reuse, repair):
            plan.reuse = None
            plan.reasons.append(_("The environment is no longer as it was installed; building a new one beside it."))
        if to_show and not plan.blockers and not plan.reuse:  # a job asks this beside its build
            from backends.preflight import compiling

            plan, to_compile = await asyncio.gather(preflight(plan, folder, record), compiling.warnings(plan))
            plan.warnings += to_compile
        elif not plan.blockers:
            plan = await preflight(plan, folder, record)
        plan.thorough, plan.job = repair, "repair" if repair else "update" if follow_recipe else "set-up"
        if record and (old := record.current or record.pending):
            _carry_additions(plan, folder, old)
            if old is record.current or old.status != "failed":
                plan.warnings += _checks_dropped(old, choices)
        elif choices.copy_of:
            await _copy_original(plan)
    project = plan.project
    plan.warnings += (project.lock.inexact_parts() if project.lock else []) + (
        project.checkout.unread if project.checkout else []
    )
    plan.warnings += [_runs_its_code(project.reference)] if project.is_repository and not plan.reuse else []
    plan.warnings = distinct(plan.warnings + (project.derivation.warnings if project.derivation else []))
    return plan


async def recorded_plan(folder: Folder, environment: Environment, project: Project) -> Plan:
    """The plan that an existing environment was built by, with nothing left to do but to prove it."""
    require_own_link(folder)
    if code := environment.values.get("source"):
        project = replace(project, checkout=await checkout.inspect(project.recipe, Path(code)))
        if environment.amendments and not project.checkout:  # without its code a derived project is nothing
            raise Invalid(checkout.gone(code))
    plan = plan_of(environment, project, await detect())
    plan.checks, plan.steps = checks_of(project, plan.setup, plan.choices), [Step("verify", _("Prove that it runs"), 1)]
    return plan
