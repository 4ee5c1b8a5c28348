"""Gathers the facts, makes the plan, and adds what preflight finds. Nothing is changed."""

import asyncio
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from backends.choices import PYTHON_VERSION, as_arguments, differing
from backends.engine.request import Request, Settled, settle
from backends.folder import usage
from backends.folder.record import Environment
from backends.hardware.live import detect
from backends.hardware.machine import Machine
from backends.hardware.platform import read_platform
from backends.i18n import _
from backends.install import builds, bundled, data, environments, interpreters, inventory, lockfile, source
from backends.install.interpreters import Interpreter
from backends.install.lockfile import Lock
from backends.install.source import Checkout
from backends.planning.model import Facts, Plan, platform_of
from backends.planning.planner import FRAMEWORK_PACKAGES, make_plan
from backends.preflight import folder as folder_checks
from backends.preflight import space, tools
from backends.problems import Invalid, Problem, distinct, invalid
from backends.quoting import shell_word
from backends.system.files import link_target
from backends.system.sources import Sources, find_sources


@dataclass
class Prepared:
    request: Request
    settled: Settled
    sources: Sources
    plan: Plan
    checkout: Checkout | None = None
    lock: Lock | None = None
    python: Interpreter | None = None
    """The one that the user named by its path."""

    def fingerprint(self) -> str:
        """Of all that decides which files the environment holds."""
        plan, choices, checkout = self.plan, self.plan.choices, self.checkout
        setup, code = plan.setup, plan.project.recipe.source
        parts: list[object] = [
            self.lock.digest() if self.lock else [plan.requirements, plan.constraints],
            plan.chosen.flavour,
        ]
        parts += [
            self.python.base_executable if self.python else python_version(plan),
            choices.env_kind,
            choices.installer,
        ]
        parts += [setup.replace, setup.install_last, [str(builds.kept_folder(plan, one).name) for one in setup.builds]]
        parts += [[str(checkout.path), checkout.packaging] if checkout and code and code.editable else None]
        parts += [checkout.overlays if checkout else {}, platform_of(plan.machine)]
        return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()

    def replan(self, facts: Facts) -> None:
        self.plan = make_plan(self.plan.project, self.plan.machine, self.plan.choices, facts)

    def matching(self) -> Environment | None:
        """The existing environment that this plan would build again."""
        record = self.settled.record
        candidates = (record.pending, record.current) if record and self.plan.build else ()
        return next((one for one in candidates if one and one.fingerprint == self.fingerprint()), None)

    def auto_command(self) -> str:
        """The command line that makes this same plan."""
        choices, profile = self.plan.choices, self.request.profile
        # An answer that equals the default still has to be said where it overrides the record or the profile.
        given = {"project": choices.project, "folder": choices.folder} | differing(choices) | self.settled.given
        words = ["labready", "--auto", *as_arguments(given), *(["--profile", str(profile.path)] if profile else [])]
        words += ["--machine", "FILE"] if self.request.described else []
        return " ".join(map(shell_word, words))

    def what_it_runs(self) -> list[str]:
        """Everything of the recipe's own that will be executed, for the user to see first."""
        plan, service = self.plan, self.plan.project.recipe.service
        programs = [check.program for check in plan.setup.checks]
        programs += [str(plan.project.file(name)) for name in plan.setup.helper_programs]
        lines = [
            f"install {' '.join(plan.requirements)}",
            *(f"git clone {origin}" for origin in self.source_origins[:1]),
        ]
        lines += [f"source {script}" for script in plan.env_scripts] + [
            f"{name}={value}" for name, value in plan.env.items()
        ]
        lines += [f"python {program}" for program in dict.fromkeys(programs)]
        return lines + [f"service: {' '.join(part.command)}" for part in (service.processes if service else [])]

    @property
    def source_origins(self) -> list[str]:
        """Where DIR/src would come from, in the order of trying. Empty where the code is at hand, or there is none."""
        code, choices = self.plan.project.recipe.source, self.plan.choices
        if code is None or self.checkout:
            return []
        locked = self.lock.origin.source if self.lock else ""
        return list(filter(None, [choices.source or locked] if choices.source or locked else [code.git, code.sdist]))


def python_version(plan: Plan) -> str:
    exact = PYTHON_VERSION.fullmatch(plan.choices.python)
    return plan.choices.python if exact and exact[2] else plan.chosen.python


def is_intact(environment: Environment) -> bool:
    installed = inventory.read([environment.site_packages])
    if not Path(environment.python).exists() or environment.installed.keys() - installed.keys():
        return False
    if any(installed[name].version != environment.installed[name] for name in environment.protected):
        return False
    ours = [installed[name] for name in environment.installed]
    return not inventory.find_damage(ours, overlays_of(environment), hash_below_bytes=0).gone


def overlays_of(environment: Environment) -> dict[str, str]:
    return {str(Path(environment.site_packages, name)): sha256 for name, sha256 in environment.overlays.items()}


async def draft(request: Request, machine: Machine | None = None) -> Prepared:
    """The plan before preflight: it needs no network."""
    settled = settle(request)
    project, choices, folder = settled.project, settled.choices, settled.folder
    machine = request.described or machine or await detect()
    sources = find_sources(choices.index_url, choices.mirror, choices.index_only or bool(choices.bundle))
    sources = replace(sources, offline=bool(choices.bundle))
    lock = (
        bundled.lock_of(Path(choices.bundle))
        if choices.bundle
        else lockfile.read(Path(choices.lock))
        if choices.lock
        else None
    )

    version = PYTHON_VERSION.fullmatch(choices.python)
    named = await interpreters.named(choices.python) if choices.python and not version else None
    if named and choices.env_kind == "conda":
        raise invalid(_("A conda environment brings its own Python."), _("Give --python a version, not a path."))
    code = Path(choices.source) if choices.source and not choices.source_is_address else folder.source
    checkout = None
    if project.recipe.source and request.looks_here:
        checkout = await source.inspect(project.recipe.source, code)
        fetched = code.exists() and settled.record and settled.record.source_origin
        if checkout is None and (fetched or (choices.source and not choices.source_is_address)):
            raise Invalid(source.not_the_project(code, source.lacks(project.recipe.source, code) or "."))

    earlier = settled.record.newest if settled.record else None
    at_hand = list(interpreters.installed()) if request.looks_here and choices.env_kind == "venv" else []
    facts = Facts(
        described=request.described is not None,
        pythons=(earlier.situation.python, *at_hand) if earlier and earlier.situation else ("", *at_hand),
        python=named.minor if named else version[1] if version else "",
        marks=checkout.marks if checkout else frozenset(),
        source=str(code) if project.recipe.source else "",
        data=choices.data_dir or str(folder.path / "data"),
        torch_index=sources.offline or sources.admits(sources.torch),
    )
    if lock:
        choices.options = lock.origin.options | choices.options
        facts = _locked(facts, lock, FRAMEWORK_PACKAGES[project.recipe.framework])
    prepared = Prepared(request, settled, sources, make_plan(project, machine, choices, facts), checkout, lock, named)
    if (
        earlier
        and not earlier.torch_index
        and facts.torch_index
        and earlier.choices.get("index_only", False) == choices.index_only
    ):
        # That index was out of reach last time. A rerun with nothing else to do does not go and ask again.
        prepared.replan(replace(facts, torch_index=False))
        if not prepared.matching():
            prepared.replan(facts)
    return prepared


def _locked(facts: Facts, lock: Lock, framework: tuple[str, ...]) -> Facts:
    pins = tuple(package.pin for package in lock.from_index if package.name in framework)
    flavour = "" if lock.origin.build in ("npu", "cpu") and "torch" not in framework[:1] else lock.origin.build
    return replace(facts, python=facts.python or lock.origin.python, flavour=flavour, locked=pins)


def _lock_problems(prepared: Prepared) -> list[Problem]:
    plan, lock = prepared.plan, prepared.lock
    if lock is None:
        return []
    origin = lock.origin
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


async def prepare(request: Request, machine: Machine | None = None) -> Prepared:
    prepared = await draft(request, machine)
    settled = prepared.settled
    if request.looks_here:
        folder_checks.require_ours(settled.folder, settled.record, prepared.plan)
    prepared.plan.blockers = _lock_problems(prepared) + prepared.plan.blockers
    if request.looks_here and not prepared.plan.blockers:
        await _preflight(prepared)
    prepared.plan.warnings = distinct(prepared.plan.warnings + (prepared.lock.inexact_parts() if prepared.lock else []))
    return prepared


async def _preflight(prepared: Prepared) -> None:
    settled, plan = prepared.settled, prepared.plan
    folder, data_folder = settled.folder, Path(plan.facts.data)
    existing = prepared.matching()
    building = existing is None or not await asyncio.to_thread(is_intact, existing)
    data_bytes = data.bytes_needed(plan.setup.data, data_folder) if plan.choices.with_data else 0
    if data_bytes:
        folder_checks.require_writable(data_folder, "--data-dir")
    blockers = folder_checks.other_hardware(settled.record, plan)
    if prepared.request.described and platform_of(plan.machine) != platform_of(read_platform(Path("/"))):
        summary = _("The described machine is {platform}, which this one is not.").format(
            platform=platform_of(plan.machine)
        )
        blockers.append(Problem("other-hardware", summary, _("Pack the install for it with `labready bundle`.")))
    warnings: list[Problem] = []
    if building and not blockers:
        blockers, warnings = await _before_building(prepared)
    plan = prepared.plan
    if plan.build:
        warnings += tools.shadows(plan)
    # Data that does not fit is left out and named; the environment is still worth having.
    warnings += space.shortages(folder.path, "uv", 0, 0, (data_folder, data_bytes))
    plan.blockers += blockers
    plan.warnings += warnings
    fetches_code = any(prepared.sources.admits(origin) or "==" in origin for origin in prepared.source_origins)
    same_settings = existing and (existing.env, existing.env_scripts, existing.device) == (
        plan.env,
        plan.env_scripts,
        plan.device,
    )
    published = existing and (plan.facts.described or link_target(folder.link) == folder.prefix_of(existing.id))
    plan.changed = building or fetches_code or bool(data_bytes) or not (same_settings and published)


async def _before_building(prepared: Prepared) -> tuple[list[Problem], list[Problem]]:
    from backends.preflight.reach import is_passing

    python = prepared.python or await interpreters.find(python_version(prepared.plan), prepared.plan.machine.arch)
    unreachable = await _reach(prepared, python or await environments.any_python())
    plan, folder, sources = prepared.plan, prepared.settled.folder, prepared.sources
    blockers = [problem for problem in unreachable if not is_passing(problem)]
    warnings = [problem for problem in unreachable if is_passing(problem)]
    if plan.build is None:
        return blockers, warnings
    conda = plan.choices.env_kind == "conda"
    here = read_platform(Path("/")) if plan.facts.described else plan.machine
    include = python.include if python and not conda else None
    if conda and not environments.find_conda():
        blockers.append(environments.no_conda())
    elif not conda and python is None:
        summary = _("Python {version} is not on this machine.").format(version=python_version(plan))
        if sources.offline:
            blockers.append(
                Problem("python-missing", summary, _("Install it, or make the bundle for another with --python."))
            )
        else:
            warnings.append(Problem("python-missing", summary, _("It will be fetched, for your user alone.")))
    blockers += tools.absent(plan.setup.needs, here, include)
    drivers = ["level-zero"] if plan.device == "xpu" and not plan.facts.described else []
    warnings += tools.absent(plan.setup.recommends + drivers, here, include)
    if any(sources.admits(origin) and "==" not in origin for origin in prepared.source_origins):
        only_way = len(prepared.source_origins) == 1
        (blockers if only_way else warnings).extend(tools.absent(["git"], here))
    cannot_compile, slow = tools.for_compiling(plan, include, sources)
    # The plan's sizes are rough and the caches may hold much of it, so only a clear shortage blocks before resolving.
    large = plan.download_bytes * 3 // 4 if plan.download_bytes > 1e9 else 0
    short = space.shortages(folder.path, plan.choices.installer, plan.disk_bytes, large)
    clearly_short = space.shortages(folder.path, plan.choices.installer, plan.disk_bytes * 3 // 4, 0)
    (blockers if clearly_short else warnings).extend(short)
    if not prepared.request.yes and not plan.facts.described and (in_use := usage.jobs_through_link(folder)):
        blockers.append(in_use)
    return blockers + cannot_compile, warnings + slow


async def _reach(prepared: Prepared, python: Interpreter | None) -> list[Problem]:
    """Where PyTorch's index does not answer, plans again without it."""
    from backends.preflight import reach

    plan, sources = prepared.plan, prepared.sources
    if sources.offline:
        return []
    flavour, version = plan.chosen.index_flavour, plan.chosen.version
    packages, torch = await asyncio.gather(
        reach.package_index(sources, python.executable if python else None),
        reach.torch_index(sources, flavour, version) if flavour else asyncio.sleep(0),
    )
    if packages and not plan.choices.index_url and not reach.is_passing(packages):
        packages = await reach.with_suggestion(packages, sources)
    if torch:
        torch = await reach.with_suggestion(torch, sources, flavour, version)
        prepared.replan(replace(plan.facts, torch_index=False))
        if prepared.plan.blockers:
            needed = _("This machine needs torch's {flavour} build, which only PyTorch's own index has.").format(
                flavour=flavour
            )
            prepared.plan.blockers = [Problem(torch.id, f"{needed} {torch.summary}", torch.fix, torch.evidence)]
        else:
            prepared.plan.warnings.append(torch)
    return [packages] if packages else []
