"""Whose word counts for a package: the machine's for the framework, then the user's, the checkout's, the recipe's."""

import re

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from backends.i18n import _, some_of
from backends.model.plan import Plan, exact_version
from backends.model.problem import Problem
from backends.model.project import Need, name_of
from backends.model.recipe import Layer
from backends.planning import history, jax_build, tensorflow_build, torch_build
from backends.planning.versions import older, overlaps
from resources import table

FRAMEWORK_PACKAGES = {
    "torch": (*torch_build.PACKAGES, "torch-npu"),
    "jax": jax_build.PACKAGES,
    "tensorflow": tensorflow_build.PACKAGES,
    "none": (),
}
# Each torch or jax brings its own set of these, and two sets share files.
_BROUGHT_BY_A_BUILD = re.compile(
    r"nvidia-(?!ml-py).*|cuda-(bindings|pathfinder|toolkit)|(pytorch-)?triton(-rocm|-xpu)?|jax-(cuda|rocm).*"
)
_SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "windows": ("win32", "Windows", "nt"),
    "macos": ("darwin", "Darwin", "posix"),
}
_MACHINE_NAMES = {("windows", "x86_64"): "AMD64", ("windows", "aarch64"): "ARM64", ("macos", "aarch64"): "arm64"}


def is_of_build(framework: str, name: str) -> bool:
    """Whether the choice of the framework's build decides this package."""
    return name in FRAMEWORK_PACKAGES[framework] or (framework != "none" and bool(_BROUGHT_BY_A_BUILD.fullmatch(name)))


def specifiers(requirements: list[str]) -> dict[str, SpecifierSet]:
    pins: dict[str, SpecifierSet] = {}
    for requirement in map(Requirement, requirements):
        name = canonicalize_name(requirement.name)
        pins[name] = pins.get(name, SpecifierSet()) & requirement.specifier
    return pins


def without_tag(line: str) -> SpecifierSet:
    """The versions that a requirement admits, without a build's tag such as +cu117."""
    return SpecifierSet(",".join(str(part).partition("+")[0] for part in Requirement(line).specifier))


def applies(plan: Plan, line: str) -> bool:
    """Whether a requirement's marker holds for the planned system, processor and Python."""
    python = plan.build.python if plan.build else plan.project.recipe.python[0]
    system = _SYSTEMS.get(plan.machine.os or "", _SYSTEMS["linux"])
    markers = dict(zip(("sys_platform", "platform_system", "os_name"), system, strict=True))
    markers |= {"python_version": python, "python_full_version": f"{python}.99", "extra": ""}
    if arch := plan.machine.arch:
        markers["platform_machine"] = _MACHINE_NAMES.get((plan.machine.os or "", arch), arch)
    return not (marker := Requirement(line).marker) or marker.evaluate(markers)


def declared_needs(plan: Plan) -> list[Need]:
    """What the checkout declares for the planned system and Python, except what the user's own pins decide."""
    pinned = {name_of(pin) for pin in plan.choices.pins if pin != without_version(pin)}
    checkout, unwanted = plan.project.checkout, pinned | set(_left_out(plan))
    overruled = set(map(canonicalize_name, plan.project.recipe.overrule))
    return [
        msgspec.structs.replace(need, line=without_version(need.line)) if need.name in overruled else need
        for need in (checkout.declared + checkout.implied if checkout else [])
        if need.name not in unwanted and applies(plan, need.line)
    ]


def _left_out(plan: Plan) -> list[str]:
    """What the recipe does without and the user has not asked for, and what the checkout itself provides."""
    names = set(map(canonicalize_name, plan.project.recipe.leave_out)) - set(map(name_of, plan.choices.pins))
    return sorted({*names, *(one.name for one in (plan.project.checkout.packages if plan.project.checkout else []))})


def framework_wish(plan: Plan) -> str:
    """The framework release that the checkout asks for, where the plan has another and nobody overrules it."""
    framework = plan.project.recipe.framework
    if plan.facts.locked or specifiers(plan.choices.pins).keys() & set(FRAMEWORK_PACKAGES[framework]):
        return ""
    wishes = [without_tag(need.line) for need in declared_needs(plan) if need.name == framework]
    unmet = [wish for wish in wishes if not (plan.build and wish.contains(plan.build.version))]
    return f"{framework}{unmet[0]}" if unmet else ""


def framework_differences(plan: Plan) -> list[Problem]:
    """Where the chosen framework is not what the checkout declares."""
    chosen, summary = plan.chosen, _("{place} asks for {asked}, but the build for this machine is {build}.")
    fix = _("It is tried all the same, and verification decides.")
    return [
        Problem("framework-differs", summary.format(place=need.place, asked=need.line, build=build), fix)
        for need in declared_needs(plan)
        if (version := chosen.packages.get(need.name))
        and (build := f"{need.name} {version} ({chosen.flavour})")
        and not any(Requirement(need.line).specifier.contains(one) for one in (version, f"{version}+{chosen.flavour}"))
    ]


def _departures(plan: Plan, wanted: dict[str, SpecifierSet]) -> dict[str, str]:
    """The recipe's pins that these rule out, by name."""
    tested = plan.tested | ({plan.project.recipe.framework: pin} if (pin := plan.setup.framework_pin) else {})
    return {
        name: tested[name]
        for name in wanted
        if name in tested and not overlaps(wanted[name], without_tag(tested[name]))
    }


def without_version(requirement: str) -> str:
    loose = Requirement(requirement)
    loose.specifier, loose.url = SpecifierSet(), None
    return str(loose)


def _add_extensions(plan: Plan) -> None:
    """A package that is compiled against torch comes from its maker's wheel for this torch, or is compiled for it."""
    asked = plan.choices.pins + [need.line for need in declared_needs(plan) if not need.limit_only]
    from_index = specifiers([line for line in asked if not Requirement(line).url])
    for name in sorted(from_index.keys() & table("extensions").keys() - {one.package for one in plan.setup.builds}):
        layer = msgspec.convert(table("extensions")[name], Layer)
        of_then = history.releases_for(name, plan.as_of, from_index[name]) if plan.as_of else []
        version = exact_version(from_index[name]) or next(iter(of_then), layer.builds[0].version)
        if plan.as_of and older(version, table("extensions")[name].get("compiled_since", "0")):
            continue
        layer.builds[0].version = version.partition("+")[0]
        plan.setup.builds += layer.builds
        plan.setup.requirements += [*layer.requirements, "setuptools", "wheel", "ninja"]


def _overruled(plan: Plan) -> list[Problem]:
    """What the checkout declares, and a pin of the user's rules out."""
    own, checkout = specifiers(plan.choices.pins), plan.project.checkout
    summary = _("{place} asks for {asked}, but your pin {pin} wins.")
    return [
        Problem(
            "checkout-differs",
            summary.format(place=need.place, asked=need.line, pin=f"{need.name}{own[need.name]}"),
            _("It is tried all the same, and verification decides."),
        )
        for need in (checkout.declared if checkout else [])
        if need.name in own
        and not Requirement(need.line).marker
        and not overlaps(own[need.name], without_tag(need.line))
    ]


def installable_needs(plan: Plan) -> list[Need]:
    """The checkout's requirements, without those that the framework's build or the recipe's own builds decide."""
    decided: set[str] = {
        canonicalize_name(name) for name in (*plan.setup.replace, *(one.package for one in plan.setup.builds))
    }
    return [
        need
        for need in declared_needs(plan)
        if need.name not in decided and not is_of_build(plan.project.recipe.framework, need.name)
    ]


def gather_packages(plan: Plan) -> None:
    """Fills in the plan's requirements, constraints and needs, and warns of what departs from the tested versions."""
    if plan.project.recipe.framework == "torch" and (plan.choices.pins or plan.project.checkout):
        _add_extensions(plan)
    setup, build, own = plan.setup, plan.chosen, specifiers(plan.choices.pins)
    framework = set(FRAMEWORK_PACKAGES[plan.project.recipe.framework])
    built = {canonicalize_name(one.package): one.version for one in setup.builds}
    limits = {name_of(line): line for name in setup.pins for line in plan.project.pins[name]}
    limits |= {name_of(line): line for line in setup.constraints}
    plan.tested = {name_of(line): line for line in setup.requirements if Requirement(line).specifier} | limits
    _judge_pins(plan, own)

    plan.warnings += _overruled(plan)
    plan.leave_out = _left_out(plan)
    declared, plan.needs = ([], []) if plan.project.lock else (declared_needs(plan), installable_needs(plan))
    wished = specifiers([need.line for need in plan.needs])
    taken = specifiers([need.line for need in declared if need.name in framework and not framework_wish(plan)])
    if departing := _departures(plan, taken | wished):
        direct = [plan.project.recipe.framework, *map(name_of, setup.requirements)]
        main_first = sorted(departing, key=lambda name: direct.index(name) if name in direct else len(direct))
        names = some_of(f"{name}{(taken | wished)[name]} ({departing[name]})" for name in main_first)
        summary = _("The code asks for other versions than the tested ones, and gets them: {names}.")
        fix = _("It is tried all the same, and verification decides.")
        lines = [f"{need.place}: {need.line} ({departing[need.name]})" for need in declared if need.name in departing]
        plan.warnings.append(Problem("checkout-differs", summary.format(names=names), fix, "\n".join(lines)))

    overruled = {name for name, pin in own.items() if pin} | {name_of(pin) for pin in plan.choices.pins if "@" in pin}
    overruled = (overruled | departing.keys()) - framework
    listed = [
        without_version(one) if name_of(one) in overruled else str(Requirement(one))
        for one in build.requirements + setup.requirements
    ]
    listed += [
        *setup.replace.values(),
        "pip",
        *(pin for pin in plan.choices.pins if name_of(pin) not in framework | set(built)),
    ]
    listed += [f"{name}=={version}" for name, version in built.items()]
    plan.requirements = [one for one in dict.fromkeys(listed) if name_of(one) not in plan.leave_out]
    decided = framework | overruled | {name_of(text) for text in build.requirements if "==" in text}
    plan.constraints = build.constraints + [line for name, line in limits.items() if name not in decided]
    named = set(map(name_of, plan.requirements))
    texts = plan.constraints + plan.requirements + [need.line for need in plan.needs]
    versions = {name: one for name, pin in specifiers(texts).items() if name in named and (one := exact_version(pin))}
    plan.packages = build.packages | {name: one for name, one in versions.items() if name not in build.packages}


def _judge_pins(plan: Plan, own: dict[str, SpecifierSet]) -> None:
    for name, tested in _departures(plan, own).items():
        summary = _("{pin} departs from the tested {tested}.").format(pin=f"{name}{own[name]}", tested=tested)
        plan.warnings.append(Problem("untested-pin", summary, _("It is tried all the same, and verification decides.")))
    for rule in table("pins")["bad"]:
        bad = Requirement(rule["pin"])
        if (version := exact_version(own.get(bad.name, SpecifierSet()))) and bad.specifier.contains(version):
            plan.blockers.append(Problem(rule["id"], _(rule["summary"]), _(rule["fix"])))
