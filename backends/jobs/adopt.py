"""Makes a proven copy of an environment of the user's, as a project. The original is only read."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from packaging.version import Version

from backends.environments import interpreters, inventory
from backends.environments.discovery import Framework, framework_in
from backends.environments.interpreters import Interpreter
from backends.environments.inventory import Installed
from backends.folder.layout import folder_at
from backends.hardware.live import detect
from backends.i18n import N_, _
from backends.jobs.choose import choose
from backends.jobs.plan import draft
from backends.jobs.set_up import set_up
from backends.model.choices import Choices, Given
from backends.model.events import Sink
from backends.model.machine import Machine
from backends.model.plan import Plan
from backends.model.problem import invalid
from backends.model.report import Report
from backends.planning.fitting import nearest_releases
from backends.planning.planner import make_plan
from backends.system.files import state_folder, write_atomic
from resources import ROOT, table

_ONLY_IMPORTS = {
    "id": "unproven",
    "summary": N_("No command of the project's own is known, so none was run."),
    "fix": N_("Try your own command, or make it a check."),
}


def _recipe(
    name: str, python: str, framework: Framework | None, installed: dict[str, Installed], with_code: bool
) -> dict[str, Any]:
    recipe: dict[str, Any] = {
        "name": re.sub(r"[^\w.-]+", "-", name).strip(".-") or "adopted",
        "python": [python],
        "missing": [_ONLY_IMPORTS],
    }
    recipe |= {"source": {}} if with_code else {}
    if framework is None:
        return recipe | {"program": "python_checks.py", "checks": [{"id": "python", "title": N_("Python runs")}]}
    companions = [name for name in ("torchvision", "torchaudio") if name in installed and framework.name == "torch"]
    # torch.compile imports setuptools, and torch declares that only from Python 3.12 on.
    return recipe | {
        "framework": framework.name,
        "companions": companions,
        "prefer_builds": [framework.flavour] * bool(framework.flavour),
        "requirements": ["setuptools"] * (framework.name == "torch"),
    }


def _nearest_fit(plan: Plan, framework: Framework) -> tuple[str, str]:
    """The framework's release and the Python that are nearest to the original's, and run on this machine."""
    known = [version for row in table(framework.name)["release"] for version in row["versions"]]
    (python,) = plan.project.recipe.python
    releases = nearest_releases(framework.name, Version(framework.version).public, sorted(known, key=Version))
    for pythons in ([python], ["3.10", "3.11", "3.12", "3.13"]):
        project = replace(plan.project, recipe=msgspec.structs.replace(plan.project.recipe, python=pythons))
        for version in releases:
            fit = make_plan(
                project, plan.machine, plan.choices, replace(plan.facts, locked=(f"{framework.name}=={version}",))
            )
            if not fit.blockers and all(one.id in ("unproven", "accelerator-unused") for one in fit.missing):
                return version, fit.chosen.python
    return framework.version, python


async def _choices(answers: Given, original: Interpreter, installed: dict[str, Installed], machine: Machine) -> Choices:
    """Writes the recipe that describes the original, and chooses it."""
    folder, framework = Path(answers["folder"]), framework_in(installed)
    path = state_folder() / "recipes" / f"adopted-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}" / "recipe.toml"
    recipe = _recipe(folder.name, original.minor, framework, installed, bool(answers.get("source")))
    write_atomic(path.with_name("python_checks.py"), (ROOT / "checks" / "python_checks.py").read_bytes())
    write_atomic(path, tomli_w.dumps(recipe))
    choices = choose(answers | {"project": str(path)})
    if framework:
        version, python = _nearest_fit(await draft(choices, machine), framework)
        write_atomic(
            path, tomli_w.dumps(recipe | {"framework_pin": f"{framework.name}=={version}", "python": [python]})
        )
    return choices


async def adopt(python: str, answers: Given, sink: Sink) -> Report:
    """`answers` are options of --auto: the folder, and perhaps the code, the device and the index."""
    original, machine, folder = await interpreters.named(python), await detect(), folder_at(answers["folder"])
    if folder.path.resolve().is_relative_to(Path(original.prefix).resolve()) or (
        (record := folder.read()) and record.newest
    ):
        summary = _("{folder} is taken by an environment already.").format(folder=folder.path)
        raise invalid(summary, _("Choose another folder with {option}.").format(option="--dir"), "folder-taken")
    installed = inventory.read(original.search_path)
    answers = answers | {"folder": str(folder.path), "copy_of": original.executable}
    return await set_up(await _choices(answers, original, installed, machine), sink, machine)
