"""A folder's last verdict, and what has changed since. It runs none of its code, and changes nothing."""

import math
import os
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from msgspec import Struct, field

from backends.environments import inventory
from backends.environments.damage import find_damage
from backends.environments.needs import unmet_needs
from backends.folder import registry
from backends.folder.additions import additions_of
from backends.folder.layout import Folder
from backends.i18n import _, some_of
from backends.model.environment import Environment
from backends.model.machine import Machine
from backends.model.problem import Problem, Stop
from backends.model.project import Checkout, Project
from backends.model.report import EXIT_CODES, proof_of, status_word
from backends.model.trial import Proof
from backends.planning.packages import installable_needs
from backends.planning.recorded import plan_of
from backends.projects import copies
from backends.projects.checkout import declared_in
from backends.projects.tracked import CODE, SETTINGS
from backends.system.files import host_name
from backends.verify import stamps
from backends.verify.inputs import code_files, inputs_of, listing_digest


class Status(Struct):
    folder: str
    project: str | None = None
    status: str = "unfinished"
    proof: Proof | None = None
    device: str | None = None
    build: str | None = None
    host: str | None = None
    verified: str | None = None
    """When its checks last ran."""
    drift: list[Problem] = []
    problems: list[Problem] = []
    """Why its last verification failed."""
    missing: list[Problem] = []
    accelerators: list[str] = []
    packages: dict[str, str] = {}
    """The main ones, as they were when its checks last ran."""
    driver: str | None = None
    """The one that this machine has now."""
    asked_on: str = field(default_factory=host_name)
    """This machine. Where homes are shared, `host` may be another: the one that proved it."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.status, EXIT_CODES["failed"])

    def words(self) -> str:
        """The state in a few words, such as "Out of date: needs tabulate"."""
        if self.status == "stale":
            return _("Out of date: {what}").format(what=self.drift[0].summary.rstrip(".。"))
        if self.status == "ready" and any(problem.id == "data-missing" for problem in self.missing):
            return _("Ready, with data missing")
        return status_word(self.status)


def _todays_project(folder: Folder, environment: Environment) -> Project:
    project = copies.todays(folder.recipe_of(environment.id), environment)
    code = Path(environment.values.get("source", ""))
    if not project.recipe.source or not code.is_dir():
        return project
    declared, unread = declared_in(project.recipe, code)
    return replace(project, checkout=Checkout(code, declared=declared, unread=unread))


def _packages_changed(folder: Folder, environment: Environment) -> str:
    added = [
        need.line or need.name
        for need in additions_of(folder, environment.id, environment)
        if need not in environment.added
    ]
    gone = sorted(
        {*environment.installed, *(need.name for need in environment.added if need.line)}
        - inventory.read([environment.site_packages]).keys()
    )
    parts = [_("installed by hand: {names}").format(names=some_of(added))] * bool(added)
    parts += [_("uninstalled: {names}").format(names=some_of(gone))] * bool(gone)
    return "; ".join(parts) or _("the installed packages have changed")


def _drift(folder: Folder, environment: Environment, machine: Machine) -> list[Problem]:
    project, then, fix = _todays_project(folder, environment), environment.inputs, _("Run `labready update`.")
    now = inputs_of(folder, environment, project, machine)
    # Another machine that shares this folder is expected to have other cards.
    changed = {
        kind
        for kind, digest in now.items()
        if then.get(kind, digest) != digest and (kind != "machine" or environment.host == host_name())
    }
    drift = []
    if unmet := unmet_needs(installable_needs(plan_of(environment, project, machine)), environment):
        evidence = "\n".join(f"{need.place}: {need.line}" for need in unmet)
        drift.append(
            Problem(
                "needs-packages", _("needs {names}").format(names=some_of(need.line for need in unmet)), fix, evidence
            )
        )
        changed -= {"requirements"}
    hardware = _("the accelerator or its driver has changed, from {before} to {after}")
    words = {
        "requirements": _("the code's requirements have changed"),
        "packages": _packages_changed(folder, environment) if "packages" in changed else "",
        "machine": hardware.format(before=then.get("machine") or _("none"), after=now["machine"] or _("none")),
        "recipe": _("the recipe has changed"),
    }
    drift += [Problem(f"{kind}-changed", summary, fix) for kind, summary in words.items() if kind in changed]
    return drift + _files_changed(folder, environment, is_other_code="tracked" in changed)


def _written_since_the_verdict(folder: Folder, environment: Environment) -> list[str]:
    """For a record of an earlier release, which has no stamps."""
    dates = [datetime.fromisoformat(check.date).timestamp() for check in environment.checks if check.date]
    verdict_s = max(dates, default=math.inf) + 1  # its dates are in whole seconds
    files = code_files(folder, environment)
    return [str(file) for file in files if not file.exists() or file.stat().st_mtime > verdict_s]


def _files_changed(folder: Folder, environment: Environment, is_other_code: bool) -> list[Problem]:
    """`is_other_code` says that git tracks other files than it did."""
    if environment.listing:
        changed = stamps.changed_files(environment.rests_on)
    else:
        changed = _written_since_the_verdict(folder, environment)
    changed += [path for path in environment.inputs.get("data", "").splitlines() if not os.path.exists(path)]
    top, fix = folder.work_folder(environment), _("Run `labready update`.")
    code = [path for path in changed if path.endswith(CODE + SETTINGS) and Path(path).is_relative_to(top)]
    code += [path for path in changed if path.endswith(CODE) and path not in code]
    gone = [path for path in changed if path not in code and not os.path.exists(path)]
    other = [path for path in changed if path not in code and path not in gone]
    drift = []
    if code or is_other_code:
        drift.append(Problem("code-changed", _("the code has changed"), fix, "\n".join(code[:5]) or None))
    if gone:
        drift.append(Problem("data-missing", _("{name} is gone").format(name=gone[0]), fix))
    if other:
        drift.append(Problem("data-changed", _("{name} has changed").format(name=other[0]), fix))
    return drift


def _lost_files(environment: Environment) -> list[Path]:
    """Those that an installed package lacks. A package that was uninstalled is drift, and no damage."""
    if listing_digest(environment) == environment.listing:
        return []
    installed = inventory.read([environment.site_packages]).values()
    return list(map(Path, find_damage(installed, environment.overlay_hashes).gone))


def status_of(folder: Folder, machine: Machine) -> Status:
    try:
        record = folder.require()
    except Stop as stop:
        return Status(str(folder.path), status="invalid", problems=stop.problems)
    found = Status(str(folder.path), record.project, host=record.host)
    if not (environment := record.current or record.pending):
        return found
    found.device, found.build, found.host, found.status = (
        environment.device,
        environment.build,
        environment.host,
        environment.status,
    )
    found.verified, found.missing = max((check.date for check in environment.checks), default=None), environment.gaps
    found.accelerators, found.packages = [gpu.label for gpu in environment.accelerators], environment.packages
    if environment.status in ("ready", "incomplete"):
        found.proof = environment.proof or proof_of(environment.checks)
    found.driver = machine.driver_for(environment.device)
    found.problems = [check.problem for check in environment.checks if check.status == "failed" and check.problem]
    ways_in = [
        Path(environment.python),
        *([folder.way_to(environment), folder.path / "activate.sh"] if record.current else []),
    ]
    if gone := [path for path in ways_in if not path.exists()] or _lost_files(environment):
        found.status, found.proof = "failed", None
        found.problems = [
            Problem("files-missing", _("{name} is gone").format(name=gone[0]), _("Run `labready repair`."))
        ]
        return found
    try:
        found.drift = _drift(folder, environment, machine)
    except Stop as stop:  # the recipe cannot be read any more
        found.drift = stop.problems
    found.status = "stale" if found.drift and found.status in ("ready", "incomplete") else found.status
    return found


def all_statuses(machine: Machine) -> list[Status]:
    return [status_of(Folder(path), machine) for path in registry.known_folders()]
