"""Plans a recipe that has a day: the framework that its authors had, or else the nearest that runs on this machine."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs
from packaging.specifiers import SpecifierSet

from backends.i18n import _, some_of
from backends.model.choices import Choices
from backends.model.machine import Machine
from backends.model.plan import Facts, Plan, exact_version
from backends.model.problem import Problem
from backends.model.project import Need, Project
from backends.planning import history
from backends.planning.packages import declared_needs, specifiers, without_tag
from backends.planning.torch_table import release_of
from backends.planning.versions import numbers, overlaps
from resources import table

MakePlan = Callable[[Project, Machine, Choices, Facts], Plan]
_COMPANIONS = ("torchvision", "torchaudio")
_ANY_LINUX = Machine(os="linux", arch="x86_64")


def joined_wishes(needs: list[Need]) -> dict[str, SpecifierSet]:
    """By name. Of lines that contradict each other, the first counts."""
    found: dict[str, SpecifierSet] = {}
    for need in needs:
        known, more = found.get(need.name, SpecifierSet()), without_tag(need.line)
        found[need.name] = known & more if overlaps(known, more) else known
    return found


def _declared(plan: Plan) -> dict[str, SpecifierSet]:
    return joined_wishes(declared_needs(plan))


def authors_releases(framework: str, day: str, declared: dict[str, SpecifierSet]) -> list[str]:
    """The likeliest first. Where none that is declared can still be had, all, from the nearest to it."""
    wanted = declared.get(framework) or declared.get("jaxlib" if framework == "jax" else "") or SpecifierSet()
    versions = history.releases_for(framework, day, wanted)

    def has_companions(version: str) -> bool:
        release = release_of(version) if framework == "torch" else None
        pairs = [(declared.get(name), release.companion(name)) for name in _COMPANIONS] if release else []
        return all(not pin or overlaps(pin, SpecifierSet(f"=={companion}")) for pin, companion in pairs)

    known, named = list(history.release_days(framework)), max((numbers(one.version) for one in wanted), default=())
    nearest = [one for one in known if numbers(one) >= named] or known[::-1]
    return list(filter(has_companions, versions)) or versions or nearest


def _as(make: MakePlan, base: Plan, version: str, python: str, **changes: object) -> Plan:
    recipe = structs.replace(base.project.recipe, python=[python], framework_pin="", **changes)
    locked = (f"{recipe.framework}=={version}",) if version else ()
    return make(replace(base.project, recipe=recipe), base.machine, base.choices, replace(base.facts, locked=locked))


def _wished(base: Plan) -> list[str]:
    """The framework's releases that the user, the code and the recipe would have, the best first."""
    recipe, own = base.project.recipe, specifiers(base.choices.pins)
    if recipe.framework == "none":
        return [""]
    if pin := own.get(recipe.framework):
        return history.releases_for(recipe.framework, recipe.as_of, without_tag(f"any{pin}")) or [""]
    versions = authors_releases(recipe.framework, recipe.as_of, _declared(base) | own)
    tested = specifiers([recipe.framework_pin] if recipe.framework_pin else []).get(recipe.framework, SpecifierSet())
    meeting = [version for version in versions if tested.contains(version)]
    return meeting or (versions if _declared(base).get(recipe.framework) else [exact_version(tested) or versions[0]])


def _pairs(versions: list[str], pythons: list[str]) -> Iterator[tuple[str, str]]:
    """The recipe's own Pythons come first for every release, and only then the others."""
    yield from ((version, python) for python in pythons[:1] for version in versions[:12])
    near = dict.fromkeys(pythons + history.pythons_near(pythons[0]))
    yield from ((version, python) for version in versions for python in near)


def _authors_choice(make: MakePlan, base: Plan, versions: list[str]) -> tuple[str, str]:
    """The release and the Python that go together on a plain Linux machine."""
    recipe, days = base.project.recipe, history.release_days(base.project.recipe.framework)
    choices, facts = structs.replace(base.choices, device="cpu", gpus=[]), Facts(python=base.facts.python)
    there = replace(base, machine=_ANY_LINUX, choices=choices, facts=facts)
    # A release from after the day is no better for having a wheel for the preferred Python.
    of_then = [one for one in versions if days.get(one, "") <= recipe.as_of] or versions[:1]
    for version, python in [*_pairs(of_then, recipe.python), *_pairs(versions, recipe.python)]:
        if build := _as(make, there, version, python).build:
            return version, build.python
    return versions[0], base.facts.python or recipe.python[0]


def nearest_releases(framework: str, version: str, known: list[str]) -> list[str]:
    """Newer ones before older ones. Code for TensorFlow 1 does not run on 2, so that line is never crossed."""
    known = [one for one in known if framework != "tensorflow" or numbers(one)[0] == numbers(version)[0]]
    newer, older = (
        [one for one in known if test(numbers(one))] for test in (numbers(version).__lt__, numbers(version).__gt__)
    )
    return [version, *newer, *reversed(older)]


def _refusals(plan: Plan) -> list[Problem]:
    """Why it does not run here, or not on every card."""
    return plan.blockers + [one for one in plan.missing if one.id in ("gpu-arch-unsupported", "driver-too-old")]


def serves_every_card(plan: Plan) -> bool:
    return not _refusals(plan)


def _nearest(make: MakePlan, base: Plan, version: str, python: str, allowed: list[str]) -> Plan:
    """The first plan that serves every card, or else the first that serves any, or else the authors' own."""
    first, partly = _as(make, base, version, python), None
    for one in nearest_releases(base.project.recipe.framework, version, allowed) if version else [""]:
        for other in [base.facts.python] if base.facts.python else history.pythons_near(python):
            if serves_every_card(plan := _as(make, base, one, other)):
                return plan
            partly = partly or (None if plan.blockers else plan)
    return partly or first


def _needing_nvcc(plan: Plan) -> list[str]:
    """The declared extensions that exist for NVIDIA's cards alone, where they cannot be compiled."""
    can_compile = plan.device == "cuda" and plan.machine.toolkits.get("cuda")
    names = {need.name for need in declared_needs(plan) if not need.limit_only} & table("extensions").keys()
    return sorted(
        name for name in names if table("extensions")[name]["builds"][0].get("gpu_marker") and not can_compile
    )


def _moved(plan: Plan, authors: Plan, wanted: str, loosened: list[str]) -> Problem:
    name = plan.project.recipe.framework
    refusal = next(iter(_refusals(authors)), None)
    summary = _("The code is for {wanted}, and gets {release} on Python {python}, the nearest that runs here.").format(
        wanted=wanted, release=f"{name} {plan.chosen.version}", python=plan.chosen.python
    )
    why = refusal.summary if refusal else _("That release can no longer be installed.")
    along = _("These move with it: {names}.").format(names=some_of(loosened)) if loosened else ""
    return Problem(
        "framework-moved", f"{summary} {why} {along}".strip(), _("It is tried all the same, and verification decides.")
    )


def fitted_plan(make: MakePlan, project: Project, machine: Machine, choices: Choices, facts: Facts) -> Plan:
    base, recipe = Plan(project, choices, machine, facts), project.recipe
    name, declared, days = recipe.framework, _declared(base), history.release_days(recipe.framework)
    asked = {need.name for need in declared_needs(base) if not need.limit_only}
    companions = [one for one in _COMPANIONS if name == "torch" and one in {*asked, *recipe.companions}]
    base.project = replace(project, recipe=structs.replace(recipe, companions=companions))
    wished, pinned = _wished(base), bool(specifiers(choices.pins).get(name))
    version, python = _authors_choice(make, base, wished)
    plan = _nearest(make, base, version, python, sorted(wished, key=numbers) if pinned else list(days))
    if plan.build:
        gone = not pinned and not declared.get(name, SpecifierSet()).contains(version or "0")
        moved, now = gone or plan.build.version != version != "", plan.build.version
        tied = [*table("repositories")["moves_with"].get(name, []), *_COMPANIONS, name, "jaxlib"] if moved else []
        no_nvcc, authors = _needing_nvcc(plan), _as(make, base, version, python)
        if plan.build.index_flavour and name == "torch":  # or a package would bring the index's, of another flavour
            companions = sorted({*companions, "torchvision"})
        day = max(recipe.as_of, history.first_wheels_day(plan.build.python), days.get(now, ""))
        changes = {"overrule": recipe.overrule + tied, "leave_out": recipe.leave_out + no_nvcc, "as_of": day}
        plan = _as(make, base, now if version else "", plan.build.python, companions=companions, **changes)
        if plan.blockers:
            return plan
        if version and not pinned:
            reason = (
                _("{release} is the nearest release that runs here.")
                if moved
                else _("{release} fits the code and its day.")
            )
            plan.reasons.remove(plan.chosen.reasons[0])
            plan.reasons.insert(0, reason.format(release=f"{name} {now}"))
        if moved:
            loosened = [one for one in tied if declared.get(one) and one != name]
            plan.warnings.append(
                _moved(plan, authors, f"{name}{declared[name]}" if gone else f"{name} {version}", loosened)
            )
        if day != recipe.as_of:
            plan.reasons.append(
                _("The packages are taken as of {day}, to go with that release and Python.").format(day=day)
            )
        if no_nvcc:
            summary = _("Compiling these needs an NVIDIA GPU and nvcc, so they are left out: {names}.")
            fix = _("Code that imports them will not run. Use a machine with a CUDA toolkit.")
            plan.missing.append(Problem("requirement-unmet", summary.format(names=some_of(no_nvcc)), fix))
    plan.project, plan.facts = project, facts
    return plan
