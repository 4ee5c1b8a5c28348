"""Which earlier results still stand, after some packages have changed or nothing has."""

import os
import re
from pathlib import Path

from backends.environments import inventory
from backends.environments.inventory import Installed
from backends.model.environment import Environment
from backends.planning.packages import FRAMEWORK_PACKAGES, is_of_build
from backends.verify.subject import Subject
from resources import ROOT


def _reach(package: Installed) -> set[str] | None:
    """The top-level modules through which a package can act; None where it can act without being imported."""
    paths = [row[0] for row in package.record()]
    plug_in = set(re.findall(r"(?m)^\[(.+)\]", package.text("entry_points.txt"))) - {"console_scripts", "gui_scripts"}
    native = any(is_of_build(framework, package.name) for framework in FRAMEWORK_PACKAGES) or not package.modules()
    if plug_in or native or any(path.endswith(".pth") for path in paths):
        return None
    return {re.split(r"[./]", path)[0] for path in paths}


def unaffected_checks(old: Environment, installed: dict[str, Installed]) -> set[str]:
    """The ids of the checks that looked for no module of any package that differs from those of `old`."""
    before = inventory.read([old.site_packages])

    def identity(package: Installed | None) -> object:
        return package and (package.version, package.origin)

    names = [name for name in {*before, *installed} if identity(before.get(name)) != identity(installed.get(name))]
    reached = {"*"} if names else set()
    for package in filter(None, [side.get(name) for name in names for side in (before, installed)]):
        if (modules := _reach(package)) is None:
            return set()
        reached |= modules
    return {id for id, imported in old.imported.items() if not reached & set(imported)}


def independent_of_code(subject: Subject, old: Environment, installed: dict[str, Installed]) -> set[str]:
    """The ids of the framework's own checks that imported nothing of the user's code."""
    editable = [one for one in installed.values() if (one.origin or "").startswith("--editable")]
    own = {module for one in editable for module in (one.name.replace("-", "_"), *one.modules())}
    own |= {
        path.stem
        for place in subject.env.get("PYTHONPATH", "").split(os.pathsep)
        if place
        for path in Path(place).glob("*")
    }
    ours = [check.id for check in subject.checks if Path(check.program).parent == ROOT / "checks"]
    return {id for id in ours if not own & set(old.imported.get(id, own))}
