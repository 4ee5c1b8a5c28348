"""Whether the system has the programs and libraries that a plan needs, and nothing that would get in their way."""

import os
import re
import sys
from pathlib import Path

from backends.hardware.faults import install_command
from backends.hardware.sysfs import entries
from backends.i18n import _
from backends.install import builds, kept_builds
from backends.model.machine import Machine
from backends.model.plan import Plan
from backends.model.problem import Problem
from backends.model.sources import Sources
from backends.planning.cuda import toolkit_of
from backends.planning.versions import numbers
from backends.system.libraries import loads
from backends.system.variables import user_environment, which
from resources import table

_INCLUDE = ("/usr/include", "/usr/local/include")


def has(name: str, python_include: str | None = None) -> bool:
    entry = table("system")["needs"][name]
    if "programs" in entry:
        return which(*entry["programs"]) is not None
    if sys.platform != "linux":
        return True
    if entry.get("header") == "Python.h":  # a Python that is yet to be fetched has its headers
        return python_include is None or Path(python_include, "Python.h").exists()
    if "header" in entry:
        return any(Path(folder, entry["header"]).exists() for folder in _INCLUDE)
    return loads(entry["library"])


def absent(names: list[str], machine: Machine, python_include: str | None = None) -> list[Problem]:
    lacking = [name for name in dict.fromkeys(names) if not has(name, python_include)]
    if not lacking:
        return []
    command = install_command(lacking, machine)
    fix = _("Have an administrator run `{command}`.").format(command=command)
    libraries = all("library" in table("system")["needs"][name] for name in lacking)
    summary = _("The system lacks: {names}.").format(names=", ".join(lacking))
    id = "system-library-missing" if libraries else "build-tool-missing"
    return [Problem(id, summary, fix if command else _("Install your distribution's package for it."))]


def for_compiling(plan: Plan, python_include: str | None, sources: Sources) -> tuple[list[Problem], list[Problem]]:
    """Blockers and warnings. What compiling lacks only warns while the maker's wheel may yet be had."""
    blockers, warnings = [], []
    for build in plan.setup.builds:
        if plan.project.bundle or kept_builds.kept_wheel(plan, build):
            continue
        lacking = absent(["c++", "python-headers"], plan.machine, python_include)
        if plan.device == "cuda" and plan.chosen.flavour.startswith("cu") and build.gpu_marker:
            major = numbers(toolkit_of(plan.chosen.flavour))[0]
            if numbers(plan.machine.toolkits.get("cuda"))[:1] != (major,) and not plan.facts.described:
                summary = _("Compiling {package} for the GPU needs nvcc of CUDA {major}.").format(
                    package=build.package, major=major
                )
                lacking.append(Problem(build.problem, summary, _("Install that CUDA toolkit, or load its module.")))
        if (links := builds.links_of(plan, build)) and sources.admits(links):
            warnings += lacking
            summary = _(
                "If no ready-made wheel of {package} can be had, it is compiled: about {minutes} minutes or more."
            )
        else:
            blockers += lacking
            summary = _("{package} has to be compiled: about {minutes} minutes or more.")
        summary = summary.format(package=build.package, minutes=build.minutes)
        warnings.append(Problem("source-build", summary, _("The result is kept for next time.")))
    return blockers, warnings


def for_lacking_wheels(pins: list[str], machine: Machine, python_include: str | None) -> list[Problem]:
    """Warnings that these packages will be compiled, and of the tools that are missing for that."""
    if not pins:
        return []
    summary = _("No ready-made wheel fits this system, so these are compiled, which can take an hour or fail: {names}.")
    fix = _("To avoid that, use a newer system or another Python, or --pin a release that has a wheel for this one.")
    lacking = absent(["c++", "python-headers"], machine, python_include)
    return [Problem("source-build", summary.format(names=", ".join(pins)), fix), *lacking]


def shadows(plan: Plan) -> list[Problem]:
    """Folders in the user's variables whose content would be loaded in place of the environment's."""

    def holding(variable: str, pattern: str) -> str | None:
        folders = filter(None, user_environment().get(variable, "").split(os.pathsep))
        return next((one for one in folders if any(re.match(pattern, file.name) for file in entries(Path(one)))), None)

    problems = []
    cuda_libraries = r"lib(cudart|cublas|cudnn|nvJitLink|nccl|cusparse)\w*\.so"
    if plan.chosen.flavour.startswith("cu") and (folder := holding("LD_LIBRARY_PATH", cuda_libraries)):
        summary = _("LD_LIBRARY_PATH holds {folder}, whose CUDA libraries may be loaded in place of the build's own.")
        problems.append(
            Problem("cuda-library-conflict", summary.format(folder=folder), _("Take that folder out of it."))
        )
    return problems
