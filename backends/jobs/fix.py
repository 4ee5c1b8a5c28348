"""Finds the change that makes the user's command pass, and applies it to a project folder through the loop."""

import os
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from backends.environments.interpreters import Interpreter
from backends.folder.layout import folder_at, require_current
from backends.hardware.live import detect
from backends.i18n import N_, _, duration_text
from backends.jobs.choose import choose
from backends.jobs.loop import run_loop
from backends.jobs.plan import prepare
from backends.jobs.running import reporting
from backends.lab.answers import tidy
from backends.mend import results
from backends.mend.attempts import Limits
from backends.mend.scene import Scene, scene_of
from backends.mend.searching import searching
from backends.model.choices import Choices
from backends.model.events import Sink, Step, StepsPlanned
from backends.model.plan import Plan
from backends.model.problem import Failed, Remedy, distinct, invalid
from backends.model.project import name_of
from backends.model.recipe import GIVEN_COMMAND, Check
from backends.model.report import Report
from backends.model.run import Run
from backends.model.sources import Sources
from backends.network.sources import find_sources
from backends.planning.checks import checks_of
from backends.system.files import host_name


@dataclass
class FixRequest:
    command: list[str]
    folder: str = ""
    """A project folder, or else `python` names any environment."""
    python: str = ""
    work_folder: Path = field(default_factory=Path.cwd)
    limits: Limits = field(default_factory=Limits)
    index_url: str = ""
    mirror: str = ""
    index_only: bool = False
    confirmed: bool = False
    remedy: Remedy | None = None
    """What `try_fix` found, for `keep_fix` to apply."""


def sources_for(folder: str, index_url: str = "", mirror: str = "", index_only: bool = False) -> Sources:
    """Those that were asked for, or else those that the folder was set up with."""
    recorded = require_current(place := folder_at(folder), place.require()).choices if folder else {}
    choices = msgspec.convert({"project": ""} | recorded, Choices)
    asked = tidy({"index_url": index_url, "mirror": mirror})
    index_url, mirror = (
        (asked["index_url"], asked["mirror"]) if index_url or mirror else (choices.index_url, choices.mirror)
    )
    index_only = (
        index_only or choices.index_only or os.environ.get("LABREADY_INDEX_ONLY", "").lower() in ("1", "true", "yes")
    )
    return find_sources(index_url, mirror, index_only)


async def _search(run: Run, request: FixRequest, scene: Scene) -> None:
    run.machine = await detect()
    async with AsyncExitStack() as stack:
        with run.step("reproduce"):
            search = await stack.enter_async_context(
                searching(run, scene, Check(command=request.command), request.work_folder, request.limits)
            )
        with run.step("search"):
            await search.run()
            request.remedy = results.remedy_of(search)
            request.limits = replace(request.limits, patience_s=search.attempts.patience_s)
            if not search.best:
                raise Failed(*results.nothing_helped(search))
    results.describe(run.report, search.best, scene, search.attempts.spare.sharers(search.best.moves), run.sources)


async def try_fix(request: FixRequest, sink: Sink) -> Report:
    """Tries changes in a spare environment, and changes nothing else.

    The report is ready where the command passed there, with `changes`, and in `next` the commands that apply them.
    """
    report = Report(status="failed", host=host_name())
    with reporting(report):
        if not request.command:
            raise invalid(
                _("No command was given."), _("Write it after two dashes: labready fix DIR -- python train.py")
            )
        scene = await scene_of(request.folder, request.python, request.work_folder)
        report.python, report.folder = scene.interpreter.executable, scene.folder or None
        run = Run(
            sources_for(request.folder, request.index_url, request.mirror, request.index_only), sink, report=report
        )
        limits = request.limits
        warning = _(
            "Your command will run several times, at most {tries} times within about {time}, and what it writes is "
            "discarded. A run is stopped after {patience}, and then passes only if it was still taking optimiser steps."
        )
        run.note(
            warning.format(
                tries=limits.tries, time=duration_text(limits.seconds), patience=duration_text(limits.patience_s)
            )
        )
        sink(StepsPlanned([Step("reproduce", _("Run the command as it is"), 1), Step("search", _("Try changes"), 4)]))
        await _search(run, request, scene)
    return report


def _command_check(request: FixRequest, interpreter: Interpreter) -> Check:
    words, first = list(request.command), Path(os.path.abspath(request.work_folder / request.command[0]))
    if os.path.dirname(words[0]):  # a path into the environment that is being replaced means the new one
        words[0] = first.name if first.parent.resolve() == Path(interpreter.executable).parent.resolve() else str(first)
    check = Check(GIVEN_COMMAND, N_("Your command passes"), command=words, folder=str(request.work_folder), quick=True)
    check.timeout_s = request.limits.patience_s
    return check


async def _through_the_loop(request: FixRequest, sink: Sink, confirmed: bool) -> Report:
    remedy, scene = request.remedy or Remedy(), await scene_of(request.folder, "", request.work_folder)
    given = {
        "pins": list(remedy.require),
        "python": remedy.python,
        "index_url": request.index_url,
        "mirror": request.mirror,
    }
    choices = choose({"folder": scene.folder} | {name: value for name, value in given.items() if value})
    choices.pins = [pin for pin in choices.pins if name_of(pin) not in remedy.leave_out]
    if remedy.editable:
        choices.editables = choices.given["editables"] = list(dict.fromkeys([*choices.editables, *remedy.editable]))
    choices.given |= {"pins": choices.pins} if "pins" in choices.given else {}
    choices.confirmed = request.confirmed or confirmed

    async def make_plan() -> Plan:
        plan = await prepare(choices)
        if (derivation := plan.project.derivation) and remedy.leave_out:  # a package may bring them along again
            without = (*derivation.amendments.leave_out, *remedy.leave_out)
            plan = await prepare(choices, amendments=msgspec.structs.replace(derivation.amendments, leave_out=without))
        plan.needs = [need for need in plan.needs if need.name not in remedy.leave_out]
        plan.dropped, plan.job = list(remedy.leave_out), "fix"
        plan.checks = checks_of(plan.project, plan.setup, choices, (_command_check(request, scene.interpreter),))
        return plan

    return await run_loop(folder_at(scene.folder), make_plan, sink)


async def keep_fix(request: FixRequest, sink: Sink, confirmed: bool = False) -> Report:
    """Builds the folder's environment with the remedy that `try_fix` left in the request.

    It becomes current only if the project's checks and the command pass there.
    """
    report = Report(status="failed", host=host_name())
    with reporting(report):
        report = await _through_the_loop(request, sink, confirmed)
    if report.passed:
        report.warnings += results.still_running(report.checks)
    return report


async def fix(request: FixRequest, sink: Sink, keep: bool = True) -> Report:
    """Tries, and for a project folder keeps what passed. What needs a whole new environment is tried only there."""
    tried = await try_fix(request, sink)
    if not (keep and request.folder and request.remedy) or tried.status == "cancelled":
        return tried
    kept = await keep_fix(request, sink)
    reasons = {change.name: change.reason for change in tried.changes}
    for change in kept.changes:
        change.reason = reasons.get(change.name, change.reason)
    kept.problems = [] if kept.passed else distinct(kept.problems + tried.problems)
    if kept.status == "incomplete":  # the project's data is no part of the command's verdict, and `missing` names it
        kept.status = "ready"
    return kept
