"""Finds a recipe, reads it with the files beside it, and checks that it holds together."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from backends.i18n import _
from backends.model.choices import command_words, is_address
from backends.model.placeholders import PLACEHOLDER, PLAN_NAMES, SERVICE_NAMES
from backends.model.problem import Invalid, invalid, suggestion
from backends.model.project import BUILT_IN, OWN_RECIPE, Project, _programs
from backends.model.recipe import Check, Layer, Recipe, Source
from backends.network.credentials import check_address, take_from_text
from backends.planning.checks import proves_the_device
from backends.system import tomlfile
from backends.system.text import read_input
from resources import ROOT, table

_DEFAULT_PYTHONS = ["3.12", "3.13", "3.11", "3.10"]


def built_in_names() -> list[str]:
    return sorted(path.parent.name for path in BUILT_IN.glob("*/recipe.toml"))


def is_path(name: str) -> bool:
    return name.lower().endswith(".toml") or "/" in name or os.sep in name


def framework_checks(framework: str) -> list[Check]:
    if framework == "none":
        return []
    checks = msgspec.convert(table("checks")[framework], list[Check])
    for check in checks:
        check.program = str(ROOT / "checks" / f"{framework}_checks.py")
    return checks


def repository_at(name: str) -> str:
    """The address or the absolute folder, where a project's name is that of a repository; else nothing."""
    if is_address(name):
        return name
    path = Path(os.path.abspath(os.path.expanduser(name)))
    path = path.parent if path.name.lower() == OWN_RECIPE and path.is_file() else path
    is_built_in = name.lower() in built_in_names()
    return str(path) if name and not is_built_in and os.path.isdir(path) and not (path / "recipe.toml").exists() else ""


def repository_name(reference: str) -> str:
    path = reference.partition("#")[0] if is_address(reference) else reference
    last = re.split(r"[/\\:]", path.rstrip("/\\").removesuffix("/.git"))[-1].removesuffix(".git")
    return re.sub(r"[^\w.-]+", "-", last).strip(".-") or "repository"


def own_recipe_in(code: Path) -> Path | None:
    return next((path for path in code.glob("*.[tT][oO][mM][lL]") if path.name.lower() == OWN_RECIPE), None)


def repository_project(reference: str, code: Path | None) -> Project:
    """By its labready.toml. Without one it is a mere name with code, until that code has been read."""
    if not (path := code and own_recipe_in(code)):
        recipe = Recipe(name=repository_name(reference), python=_DEFAULT_PYTHONS, source=Source())
        return Project(recipe, Path(OWN_RECIPE), {}, [], copy_of=reference, is_repository=True)
    project = read_recipe(path, in_repository=True)
    if is_address(reference):  # its folder was named before anything could be read
        project.recipe.name = repository_name(reference)
    return replace(project, copy_of=reference, is_repository=True)


def load_project(name: str) -> Project:
    if reference := repository_at(name):
        return repository_project(reference, None if is_address(reference) else Path(reference))
    if is_path(name):
        path = Path(os.path.abspath(os.path.expanduser(name)))
        path = path / "recipe.toml" if path.is_dir() else path
    elif name.lower() in built_in_names():
        path = BUILT_IN / name.lower() / "recipe.toml"
    else:
        raise invalid(
            _("There is no project named {name}.").format(name=name),
            suggestion(name, built_in_names()) + " " + _("`labready projects` lists them."),
            "unknown-project",
        )
    if not path.exists() and path.suffix.lower() != ".toml":
        summary = _("The folder {folder} does not exist.").format(folder=path)
        raise invalid(
            summary, _("Give a recipe, a repository's folder, or its whole git address, with https:// before it.")
        )
    return read_recipe(path)


def read_recipe(path: Path, in_repository: bool = False) -> Project:
    recipe = tomlfile.load(path, Recipe, take_from_text)
    recipe.source = recipe.source or (Source() if in_repository else None)
    recipe.python = recipe.python or _DEFAULT_PYTHONS
    layers = [recipe, *recipe.layers]
    if path.parent.parent != BUILT_IN:  # a variable is there to be exported, so it keeps the whole of its address
        written = tomlfile.load(path, Recipe)
        for layer, as_written in zip(layers, [written, *written.layers], strict=True):
            layer.env = as_written.env
        recipe.service = written.service
    for check in (check for layer in layers for check in layer.checks):
        check.command = command_words(check.command[0]) if len(check.command) == 1 else check.command
        check.program = "" if check.runs_users_code else str(path.parent / (check.program or recipe.program))
    pins = {name: _read_pins(path.parent / name) for layer in layers for name in layer.pins}
    project = Project(recipe, path, pins, framework_checks(recipe.framework), is_repository=in_repository)
    for place, cause, fix in _faults(project):
        raise tomlfile.file_error(path, place, cause, fix)
    return project


def _read_pins(path: Path) -> list[str]:
    lines = take_from_text(read_input(path, tomlfile.LIMIT_BYTES)).splitlines()
    # Inside an address, # starts a hash or a subdirectory, not a comment.
    return [kept for line in lines if (kept := re.sub(r"(://\S*)|#.*", r"\1", line).strip())]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _faults(project: Project) -> Iterator[tuple[str, str, str]]:
    recipe = project.recipe
    layers: list[Layer] = [recipe, *recipe.layers]
    checks = project.framework_checks + [check for layer in layers for check in layer.checks]
    if recipe.format > 1:
        yield "format", _("it was written for a newer labready."), _("Update labready.")
    if not re.fullmatch(r"\w[\w.-]*", recipe.name):
        yield "name", _("{value} is not allowed here.").format(value=recipe.name), _("Use letters, digits and dashes.")
    for version in recipe.python:
        if not re.fullmatch(r"3\.(?:[6-9]|[1-9]\d)", version):
            yield "python", _("{value} is not allowed here.").format(value=version), _("Write a version such as 3.12.")
    try:
        recipe.as_of = recipe.as_of and str(date.fromisoformat(recipe.as_of.strip()))
    except ValueError:
        yield (
            "as_of",
            _("{value} is not allowed here.").format(value=recipe.as_of),
            _("Write a day such as 2022-06-30."),
        )
    if any(not (check.runs_users_code or (check.id and check.title)) for check in checks):
        yield "checks", _("a check needs a command, or else an id and a title."), _("Add it.")
    for check in (check for check in checks if check.steps < 0):
        yield "steps", _("{value} is not allowed here.").format(value=check.steps), _("Write a number from 0 on.")
    proves_python = recipe.framework == "none" and (
        project.is_repository or recipe.as_of or any(one.command for one in checks)
    )
    if not proves_python and not any(proves_the_device(one) and one.id not in recipe.skip_checks for one in checks):
        yield "checks", _("no required check runs on the device, so nothing would be proven."), _("Add one.")

    service = recipe.service
    known = {
        "needs": list(table("system")["needs"]),
        "checks": [check.id for check in checks + framework_checks("import")],
        "data": [file.id for layer in layers for file in layer.data],
        "marks": list(recipe.source.marks) if recipe.source else [],
        "options": list(recipe.options),
        "placeholders": [*PLAN_NAMES, *(f"option.{name}" for name in recipe.options)],
    }
    used = [("checks", name) for name in recipe.require_checks]
    if service:
        allowed = [*known["placeholders"], *SERVICE_NAMES, *(f"port.{name}" for name in service.more_ports)]
        known["service"] = allowed
        texts = _strings(msgspec.to_builtins(service))
        used += [("service", name) for text in texts for name in PLACEHOLDER.findall(text)]
        used += [("data", name) for name in service.needs_data]
    for layer in layers:
        yield from _layer_faults(project, layer)
        used += [("checks", name) for name in layer.skip_checks]
        used += [("data", file.only_for) for file in layer.data if file.only_for]
        used += [("needs", name) for name in layer.needs + layer.recommends]
        used += [("checks", name) for check in layer.checks for name in check.after]
        used += [("data", name) for check in layer.checks for name in check.needs_data]
        templates = [*layer.env.values(), *layer.env_scripts]
        templates += [text.replace("{labready}", "") for text in layer.next]
        used += [("placeholders", name) for text in templates for name in PLACEHOLDER.findall(text)]
        if layer.when:
            used += [("marks", name) for name in layer.when.mark + layer.when.no_mark]
            used += [("options", name) for name in layer.when.option]
    for kind, name in used:
        if name not in known[kind]:
            yield kind, _("{value} is not allowed here.").format(value=name), suggestion(name, known[kind])


def _layer_faults(project: Project, layer: Layer) -> Iterator[tuple[str, str, str]]:
    source, service = project.recipe.source, project.recipe.service
    requirements = [
        *layer.requirements,
        *layer.constraints,
        *(line for one in layer.pins for line in project.pins[one]),
    ]
    requirements += [*layer.replace, *layer.replace.values(), *_strings(layer.build_requirements)]
    requirements += [f"{build.package}=={build.version}" for build in layer.builds]
    requirements += [layer.framework_pin, source.sdist if source else "", *(layer.when.package if layer.when else [])]
    addresses = [source.git if source else "", *(file.url for file in layer.data)]
    addresses += [PLACEHOLDER.sub("1", build.wheel_links) for build in layer.builds]
    for text in filter(None, requirements):
        try:
            addresses.append(Requirement(text).url or "")
        except InvalidRequirement:
            cause = _("{text} is not a package requirement.").format(text=text)
            yield "requirements", cause, _("Write it like numpy==2.2.6 or numpy<2.")
    for address in addresses:
        try:
            check_address(address)
        except Invalid as error:
            yield "address", error.problems[0].summary, _("Correct that value.")
    for text in layer.standalone:
        if not re.fullmatch(r"\w[\w.-]*==\d[\w.!+]*", text):
            yield "standalone", _("{value} is not allowed here.").format(value=text), _("Write it as name==version.")
    for name in [*layer.env, *([*service.env, service.url_variable] if service else []), project.recipe.data_variable]:
        if name and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            yield "env", _("{value} is not allowed here.").format(value=name), _("Use letters, digits and underscores.")
    for name in _programs(layer):
        if not project.file(name).is_file():
            cause = _("the file {file} does not exist.").format(file=project.file(name))
            yield "program", cause, _("Name a file that lies beside the recipe.")
    inside = [placed.to for placed in layer.files] + [path for one in layer.data for path in (one.path, *one.also_at)]
    inside += source.link + source.entry_points if source else []
    for name in inside + (list(service.files) if service else []):
        parts = PurePosixPath(name.replace("\\", "/"))
        if not name or parts.is_absolute() or ".." in parts.parts or ":" in name:
            yield "path", _("{value} is not allowed here.").format(value=name), _("Use a path inside the folder.")
