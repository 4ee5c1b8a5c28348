"""Writes what was derived from a repository, or proven for it, as its labready.toml."""

import os
from itertools import count
from pathlib import Path

from msgspec import structs
from packaging.requirements import Requirement

from backends.environments import inventory
from backends.folder import runlock
from backends.folder.layout import Folder, require_current
from backends.folder.naming import find_folder, meanings
from backends.hardware.live import detect
from backends.i18n import _
from backends.jobs.choose import choose
from backends.jobs.plan import draft
from backends.jobs.status import status_of
from backends.model.choices import command_words, is_address
from backends.model.environment import Environment
from backends.model.plan import Plan
from backends.model.problem import Blocked, Problem, invalid
from backends.model.project import OWN_RECIPE, name_of
from backends.model.recipe import Check, Recipe
from backends.planning.checks import COMMAND_S
from backends.planning.packages import is_of_build, without_tag, without_version
from backends.projects.recipe_text import as_text
from backends.projects.recipes import own_recipe_in, repository_at
from backends.system.files import sha256_of, write_atomic

_PROVEN = "# Written by `labready init` from an environment that passed its checks.\n"
_DERIVED = "# Written by `labready init` from this repository's files. Nothing of it has been tried.\n"


def _with_versions(recipe: Recipe, environment: Environment, linked: list[str]) -> None:
    """Pins all but the framework's build, which each machine chooses for itself."""
    installed = inventory.read([environment.site_packages])
    own = {name for name, one in installed.items() if one.origin or name in linked}
    versions = {name: one.version.partition("+")[0] for name, one in installed.items() if name not in {"pip", *own}}
    by_hand = [need.line for need in environment.added if need.line and not need.editable]
    wanted = {name_of(line): line for line in recipe.requirements + by_hand}
    recipe.requirements = [
        line if Requirement(line).url else without_version(line) for name, line in wanted.items() if name in installed
    ]
    recipe.constraints = [f"{name}=={one}" for name, one in versions.items() if not is_of_build(recipe.framework, name)]
    recipe.leave_out = sorted({*recipe.leave_out, *environment.done_without} - installed.keys())


def recipe_to_keep(plan: Plan, environment: Environment | None) -> Recipe:
    """One that gives the same environment with no search, and that still fits itself to another machine."""
    code, build = plan.project.checkout, plan.chosen
    assert code is not None, "it is a repository's"
    recipe = structs.replace(plan.project.recipe, python=[build.python], as_of=plan.as_of)
    lines = {need.name: need.line for need in code.implied} | {name_of(one): one for one in recipe.requirements}
    lines |= {name_of(pin): pin for pin in plan.choices.pins}
    recipe.requirements = [line for name, line in lines.items() if not is_of_build(recipe.framework, name)]
    recipe.companions = [name for name in ("torchvision", "torchaudio") if name in build.packages]
    recipe.framework_pin = f"{recipe.framework}=={build.version}" if build.version else ""
    commands = list(map(command_words, plan.choices.checks))
    recipe.checks = [
        structs.replace(one, program=one.program and Path(one.program).relative_to(code.path).as_posix())
        for one in recipe.checks
        if one.command not in commands and not (one.found and commands)
    ]
    recipe.checks += [Check(command=words, timeout_s=COMMAND_S, steps=plan.choices.steps) for words in commands]
    versions = {recipe.framework: build.version} | build.packages
    if environment:
        _with_versions(recipe, environment, [package.name for package in code.packages])
        versions |= environment.installed
        lacking = {need.name for need in plan.needs if not need.limit_only} - environment.installed.keys()
        recipe.leave_out = sorted({*recipe.leave_out, *lacking})
    differing = {
        need.name
        for need in code.declared
        if versions.get(need.name) and not without_tag(need.line).contains(versions[need.name], prereleases=True)
    }
    pinned = set(map(name_of, recipe.constraints))  # these came from the index, whatever address is declared
    recipe.overrule = sorted(
        differing | {need.name for need in code.declared if "@" in need.line and need.name in pinned}
    )
    return recipe


def _write(recipe: Recipe, code: Path, header: str, ours: str, confirmed: bool) -> Path:
    """`ours` is the hash of the file that labready wrote last."""
    path, text = own_recipe_in(code) or code / OWN_RECIPE, header + as_text(recipe)
    if path.exists() and sha256_of(path) != ours and path.read_bytes() != text.encode():
        old = next(one for number in count(1) if not (one := path.with_name(f"{path.name}.old-{number}")).exists())
        if not confirmed:
            fix = _("Add --yes to replace it; it is then kept as {name}.").format(name=old.name)
            raise Blocked(Problem("not-confirmed", _("{path} exists.").format(path=path), fix))
        write_atomic(old, path.read_bytes())
    write_atomic(path, text)
    return path


async def _of_project(folder: Folder, confirmed: bool) -> Path:
    machine = await detect()
    async with runlock.holding(folder):
        environment = require_current(folder, record := folder.require())
        if not repository_at(environment.recipe):
            raise invalid(
                _("{project} has a recipe already.").format(project=record.project), _("Give a repository's folder.")
            )
        status, plan = status_of(folder, machine), await draft(choose({"folder": str(folder.path)}), machine)
        if status.status not in ("ready", "incomplete") or not plan.reuse or not plan.project.checkout:
            summary = _("Only what is proven is kept, and {project} is not: {state}.")
            state = status.words() if status.status not in ("ready", "incomplete") else _("Out of date")
            raise Blocked(
                Problem("unproven", summary.format(project=record.project, state=state), _("Run `labready update`."))
            )
        amendments = environment.amendments
        ours = amendments.kept_as if amendments else ""
        path = _write(recipe_to_keep(plan, environment), plan.project.checkout.path, _PROVEN, ours, confirmed)
        if amendments:
            environment.amendments = structs.replace(amendments, kept_as=sha256_of(path))
            folder.write(record)
    return path


async def init(text: str | None, checks: list[str], confirmed: bool) -> tuple[Path, bool]:
    """`text` names a repository, or a project made from one. Returns the file, and whether it is proven."""
    text = os.path.abspath(text) if text and os.path.isdir(text) else text  # a folder comes before a project's name
    folders = [Folder(path) for path in meanings(text)]
    if any((record := folder.read()) and record.current for folder in folders):
        if checks:
            raise invalid(
                _("A project keeps the checks that it was proven with."), _("Give --check to `labready --auto` first.")
            )
        return await _of_project(Folder(Path(find_folder(text))), confirmed), True
    if not (reference := repository_at(text or ".")) or is_address(reference):
        raise invalid(_("The folder {folder} does not exist.").format(folder=text), _("Give a repository's folder."))
    plan = await draft(choose({"project": reference, "device": "cpu", "checks": checks}, for_elsewhere=True))
    if plan.blockers:
        raise Blocked(*plan.blockers)
    return _write(recipe_to_keep(plan, None), Path(reference), _DERIVED, "", confirmed), False
