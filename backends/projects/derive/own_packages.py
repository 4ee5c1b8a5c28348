"""Describes a package inside the checkout from its packaging files, so that it can be linked and not built."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from backends.model.project import OwnPackage
from backends.projects.declared import LIMIT_BYTES, UNREADABLE
from backends.projects.derive import setup_files
from backends.system.text import read_input

PACKAGING_FILES = ("pyproject.toml", "setup.cfg", "setup.py")


def _from_pyproject(text: str) -> dict[str, Any]:
    document = tomli.loads(text)
    tool = document.get("tool", {})
    about, setuptools = document.get("project") or tool.get("poetry", {}), tool.get("setuptools", {})
    groups = {"console_scripts": about.get("scripts", {})} | about.get("entry-points", {})
    packages = setuptools.get("packages")
    where = packages.get("find", {}).get("where", []) if isinstance(packages, dict) else []
    return {
        "name": about.get("name"),
        "version": about.get("version"),
        "package_dir": setuptools.get("package-dir") or (where and {"": where[0]}),
        "extras_require": about.get("optional-dependencies"),
        "entry_points": {group: [f"{name} = {to}" for name, to in one.items()] for group, one in groups.items() if one},
    }


def _from_config(text: str) -> dict[str, Any]:
    sections = setup_files.sections_of(text)
    root = re.search(r"(?m)^\s*=\s*(\S+)", sections.get("options", "package_dir", fallback=""))
    groups = sections.items("options.entry_points") if sections.has_section("options.entry_points") else []
    about = {key: sections.get("metadata", key, fallback=None) for key in ("name", "version")}
    return about | {"package_dir": root and {"": root[1]}, "entry_points": dict(groups)}


def _facts(folder: Path) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for name, read in zip(PACKAGING_FILES, (_from_pyproject, _from_config, setup_files.arguments_of), strict=True):
        with suppress(*UNREADABLE):  # reading its requirements names a file that cannot be read
            found = read(read_input(folder / name, LIMIT_BYTES)) if (folder / name).is_file() else {}
            facts = {key: one for key, one in found.items() if one} | facts
    return facts


def is_packaged(folder: Path) -> bool:
    """A pyproject.toml may hold nothing but a linter's settings."""
    return (folder / "setup.py").is_file() or "name" in _facts(folder)


def requirements_of_extras(package: OwnPackage, extras: set[str]) -> list[str]:
    """What these extras ask for. One may name others of the same package."""
    table = _facts(package.folder).get("extras_require")
    listed = {canonicalize_name(str(name)): lines for name, lines in table.items()} if isinstance(table, dict) else {}
    waiting, found = sorted(map(canonicalize_name, extras)), []
    for extra in waiting:
        for line in listed.get(extra, []) if isinstance(listed.get(extra), list) else []:
            with suppress(InvalidRequirement):
                requirement = Requirement(str(line))
                if canonicalize_name(requirement.name) != package.name:
                    found.append(str(requirement))
                else:
                    waiting += sorted(set(map(canonicalize_name, requirement.extras)) - set(waiting))
    return found


def commands_of(folder: Path) -> dict[str, str]:
    """The module behind each command that the package in this folder installs."""
    lines = package_in(folder).entry_points.get("console_scripts", [])
    parts = [line.partition("=") for line in lines]
    return {name.strip(): target.partition(":")[0].strip() for name, _equals, target in parts}


def package_in(folder: Path) -> OwnPackage:
    facts = _facts(folder)
    text = {key: one for key, one in facts.items() if isinstance(one, str)}
    tables = {key: one for key, one in facts.items() if isinstance(one, dict)}
    in_src = any((folder / "src").glob("*/__init__.py")) and not (folder / "src" / "__init__.py").exists()
    below = tables.get("package_dir", {}).get("")
    root = folder / below if isinstance(below, str) else folder / "src" if in_src and "name" in facts else folder
    try:
        version = str(Version(text.get("version", "0")))
    except InvalidVersion:
        version = "0"
    # A name that nobody declared must not stand in for a package that something requires.
    name = re.sub(r"[^a-z0-9]+", "-", text.get("name", f"{folder.resolve().name}-checkout").lower()).strip("-")
    entry_points = {
        group: [line.strip() for line in lines if re.fullmatch(r"\s*[\w.-]+\s*=\s*[\w.:]+\s*", str(line))]
        for group, listed in tables.get("entry_points", {}).items()
        if isinstance(lines := listed.splitlines() if isinstance(listed, str) else listed, list)
    }
    return OwnPackage(
        folder, canonicalize_name(name or "checkout"), version, root, entry_points, "ext_modules" in facts
    )
