"""Recipe + Machine + Choices -> Plan."""

from dataclasses import replace
from functools import partial

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from backends.i18n import _
from backends.model.choices import Choices
from backends.model.events import Step
from backends.model.machine import DEVICE_OF, Machine
from backends.model.placeholders import SECRET, fill
from backends.model.plan import Ask, Build, Facts, Plan, exact_version, platform_of
from backends.model.problem import Blocked, Problem, Remedy, distinct
from backends.model.project import Project
from backends.model.recipe import Layer, Recipe
from backends.model.situation import Situation
from backends.planning import cards, devices, jax_build, npu_build, tensorflow_build, torch_build
from backends.planning.checks import checks_of, proves_the_device, unproven_work
from backends.planning.fitting import fitted_plan
from backends.planning.layers import applying, option_values
from backends.planning.packages import (
    FRAMEWORK_PACKAGES,
    declared_needs,
    framework_differences,
    framework_wish,
    gather_packages,
    specifiers,
)
from backends.planning.versions import most_telling, no_wheel, numbers

_MB = 1_000_000


def supported_devices(recipe: Recipe) -> list[str]:
    usual = {"torch": list(DEVICE_OF.values()), "jax": jax_build.DEVICES, "tensorflow": tensorflow_build.DEVICES}
    return list(recipe.devices or usual.get(recipe.framework, ()))


def make_plan(project: Project, machine: Machine, choices: Choices, facts: Facts) -> Plan:
    """With the framework release that the checkout asks for, where this machine runs that as well as the recipe's."""
    is_dated = bool(project.recipe.as_of) and not project.lock
    make = partial(fitted_plan, _plan) if is_dated else _plan
    plan = make(project, machine, choices, facts)
    if not is_dated and (wish := framework_wish(plan)):
        other = _plan(project, machine, choices, replace(facts, locked=(wish,)))
        if not other.blockers and (plan.blockers or _cards_served(other) == _cards_served(plan)):
            plan = other
    if plan.build and not project.recipe.as_of:
        plan.warnings = distinct(plan.warnings + framework_differences(plan))
    if plan.blockers and plan.device not in (None, "cpu"):
        on_cpu = make(project, machine, msgspec.structs.replace(choices, device="cpu"), facts)
        if not on_cpu.blockers:
            plan.blockers[0] = msgspec.structs.replace(plan.blockers[0], remedy=Remedy(device="cpu"))
    return plan


def _cards_served(plan: Plan) -> tuple[str | None, int]:
    return plan.device, len(plan.chosen.served)


def _plan(project: Project, machine: Machine, choices: Choices, facts: Facts) -> Plan:
    plan = Plan(project, choices, machine, facts, as_of=project.recipe.as_of)
    options = option_values(project.recipe, choices.options)
    try:
        _require_platform(plan)
        _complete(plan, _choose(plan, options), options)
    except Blocked as blocked:
        plan.blockers = blocked.problems
    return plan


def _require_platform(plan: Plan) -> None:
    recipe, platform = plan.project.recipe, platform_of(plan.machine)
    if plan.machine.os is None or plan.machine.arch is None:
        plan.reasons.append(
            _("The description does not name the system; {platform} is assumed.").format(platform=platform)
        )
    if recipe.platforms and platform not in recipe.platforms:
        fix = _("It runs on: {platforms}.").format(platforms=", ".join(recipe.platforms))
        if platform.startswith("windows") and "linux-x86_64" in recipe.platforms:
            fix = _("Run labready inside WSL2: `wsl --install` sets that up.")
        summary = _("{project} cannot be installed on {platform}.").format(
            project=plan.project.title, platform=platform
        )
        raise no_wheel(summary, fix)


def _choose(plan: Plan, options: dict[str, str]) -> devices.Target:
    """Takes the first device that has a build. Why a better one has none becomes a warning."""
    refusals: list[Problem] = []
    supported = supported_devices(plan.project.recipe)
    for target in devices.targets(plan.machine, plan.choices, supported, plan.facts.described):
        plan.device = plan.device or target.device
        try:
            if target.blockers:
                raise Blocked(*target.blockers)
            best = _best_build(plan, target, options)
            plan.build = _installed_build(plan, target, options, best) or best
        except Blocked as blocked:
            refusals += blocked.problems
            continue
        plan.device = target.device
        plan.warnings += refusals + target.warnings
        return target
    raise Blocked(*refusals)


def _situation(plan: Plan, device: str, python: str, options: dict[str, str]) -> Situation:
    return Situation(python, device, platform_of(plan.machine), options, plan.facts.marks)


def _pythons(plan: Plan) -> list[str]:
    recipe, asked = plan.project.recipe, plan.facts.python
    if not asked:
        return recipe.python
    # A set that was tested together exists for certain Pythons only.
    if asked not in recipe.python and any(layer.pins or layer.builds for layer in [recipe, *recipe.layers]):
        raise no_wheel(
            _("{release} has no wheel for Python {python}.").format(release=plan.project.title, python=asked),
            _("Use one of: {names}.").format(names=", ".join(recipe.python)),
        )
    return [asked]


def _installed_build(plan: Plan, target: devices.Target, options: dict[str, str], best: Build) -> Build | None:
    """The build that the folder has already, if it is still allowed and serves as many cards as the best."""
    if plan.facts.installed in (None, (best.version, best.flavour)) or plan.project.lock:
        return None
    version, flavour = plan.facts.installed or ("", "")
    try:
        build = _best_build(replace(plan, facts=replace(plan.facts, flavour=flavour)), target, options, version)
    except Blocked:
        return None
    reason = _("{release} is installed already, and still fits this machine.")
    build.reasons[:1] = [reason.format(release=f"{plan.project.recipe.framework} {version}")]
    return build if len(build.served) >= len(best.served) else None


def _best_build(plan: Plan, target: devices.Target, options: dict[str, str], version: str = "") -> Build:
    recipe = plan.project.recipe
    own = specifiers([*plan.choices.pins, *plan.facts.locked])
    builds, refusals = [], []
    for python in _pythons(plan):
        setup = applying(recipe, _situation(plan, target.device, python, options))
        fixed = bool(setup.framework_pin) and not own.keys() & set(FRAMEWORK_PACKAGES[recipe.framework])
        pins = specifiers([setup.framework_pin] if fixed else []) | own
        if version:
            pins[recipe.framework] = pins.get(recipe.framework, SpecifierSet()) & f"=={version}"
        ask = Ask(plan.machine, target.device, target.gpus, python, pins, plan.facts, tuple(recipe.companions))
        try:
            build = _ask_framework(
                recipe, replace(ask, prefer_builds=tuple(recipe.prefer_builds), fixed_by_recipe=fixed)
            )
        except Blocked as blocked:
            refusals.append(blocked)
            continue
        if setup.pins and (fixed or not setup.framework_pin or _meets(build, setup)):
            return build
        builds.append(build)
    if not builds:
        raise most_telling(refusals)
    at_hand = plan.facts.pythons
    return max(
        builds,
        key=lambda build: (
            cards.coverage(build.served, target.gpus),
            numbers(build.version),
            at_hand[:1] == (build.python,),
            build.python in at_hand,
        ),
    )


def _meets(build: Build, setup: Layer) -> bool:
    return Requirement(setup.framework_pin).specifier.contains(build.version, prereleases=True)


def _ask_framework(recipe: Recipe, ask: Ask) -> Build:
    if recipe.framework == "jax":
        return jax_build.choose(ask)
    if recipe.framework == "tensorflow":
        return tensorflow_build.choose(ask)
    if recipe.framework == "torch":
        return npu_build.choose(ask) if ask.device == "npu" else torch_build.choose(ask)
    return Build(ask.device, ask.python, served=ask.gpus)


def _complete(plan: Plan, target: devices.Target, options: dict[str, str]) -> None:
    recipe, build, choices = plan.project.recipe, plan.chosen, plan.choices
    asked = specifiers([need.line for need in declared_needs(plan)]) | specifiers(choices.pins)
    exact = {name: version for name, pin in asked.items() if (version := exact_version(pin))}
    situation = _situation(plan, target.device, build.python, options)
    archs = [gpu.arch or "" for gpu in build.served]
    plan.situation = replace(situation, archs=archs, packages=exact | build.packages)
    setup = plan.setup = applying(recipe, plan.situation)
    if setup.max_gpus and len(build.served) > setup.max_gpus:
        ranked = sorted(build.served, key=lambda gpu: cards.coverage([gpu], []), reverse=True)
        build.served = [gpu for gpu in build.served if gpu in ranked[: setup.max_gpus]]
    gather_packages(plan)

    plan.values = {f"option.{name}": value for name, value in options.items()} | {
        "folder": choices.folder,
        "source": plan.facts.source,
        "data": plan.facts.data,
        "device": target.device,
        "torch_device": "cuda" if target.device == "rocm" else target.device,
        "build": build.flavour,
        "series": ".".join(build.version.split(".")[:2]),
        "gpu_count": str(len(build.served)),
    }
    plan.env = build.env | devices.selection(plan.machine, target.device, build.served, bool(choices.gpus))
    plan.env |= {recipe.data_variable: plan.facts.data} if recipe.data_variable else {}
    plan.env |= {name: value for name, text in setup.env.items() if (value := fill(text, plan.values))}
    plan.env_scripts = build.env_scripts + [fill(script, plan.values) for script in setup.env_scripts]
    plan.checks = checks_of(plan.project, setup, choices)
    if not any(map(proves_the_device, plan.checks)):
        summary = _("The recipe has no required check for the {device}.").format(device=target.device)
        plan.blockers.append(Problem("device-unsupported", summary, _("Add one.")))

    plan.reasons += target.reasons + build.reasons + [_(reason) for reason in setup.reasons]
    plan.blockers += [notice.problem() for notice in setup.blockers]
    plan.warnings = distinct(plan.warnings + build.warnings + [notice.problem() for notice in setup.warnings])
    # A card that goes unused belongs in the verdict, not only in a warning that scrolled past.
    unused = ("accelerator-unused", "gpu-arch-unsupported", "driver-too-old", "driver-not-loaded", "device-permission")
    plan.missing = [notice.problem() for notice in setup.missing] + [one for one in plan.warnings if one.id in unused]
    plan.missing += unproven_work(plan.project, setup, choices)
    for variable in SECRET.findall(" ".join(options.values())):
        summary = _("A secret option is not stored, so your own commands need the variable {name}.")
        plan.missing.append(
            Problem("secret-not-stored", summary.format(name=variable), _("Set it before you activate."))
        )
    plan.download_bytes = (build.size_mb[0] + setup.download_mb) * _MB
    plan.disk_bytes = (build.size_mb[1] + setup.disk_mb) * _MB
    plan.data_bytes = sum(file.download_bytes for file in setup.data) if choices.with_data else 0
    plan.steps = _steps(plan)


def _steps(plan: Plan) -> list[Step]:
    seconds_per_byte = 1 / (50 * _MB)
    setup, build = plan.setup, plan.chosen
    steps = [Step("source", _("Get the project's code"), 3)] if plan.project.recipe.source else []
    steps.append(Step("python", _("Make a Python {version} environment").format(version=build.python), 2))
    steps.append(Step("resolve", _("Work out the exact packages"), 3))
    steps.append(Step("packages", _("Download and install the packages"), 2 + plan.download_bytes * seconds_per_byte))
    if setup.builds:
        title = _("Get or compile {names}").format(names=", ".join(one.package for one in setup.builds))
        steps.append(Step("builds", title, 60 * sum(one.minutes for one in setup.builds)))
    steps.append(Step("finish", _("Put the project's files in place"), 1))
    if setup.data:
        title = _("Fetch the data and weights") if plan.choices.with_data else _("Look for existing data and weights")
        steps.append(Step("data", title, 1 + plan.data_bytes * seconds_per_byte))
    if not plan.facts.described:
        steps.append(Step("verify", _("Prove that it runs"), sum(check.seconds for check in plan.checks)))
        steps.append(Step("switch", _("Make it the current environment"), 0.5))
    return steps
