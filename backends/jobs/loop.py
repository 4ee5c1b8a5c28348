"""The one loop under every job that changes a project folder.

    plan -> build -> verify --passed--> promote
      ^                |
      +---- amend <--failed

A job gives it a way to make the plan, and a way to amend a plan that failed.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from backends.environments import inventory
from backends.folder import activation, ownership, registry, rescue, runlock, usage
from backends.folder.layout import Folder
from backends.folder.promote import promote, prune, publish
from backends.folder.record import Record
from backends.install import data, source
from backends.install.build import build
from backends.install.commands import run_command, variables_for
from backends.jobs import changes
from backends.jobs.running import logged, reporting
from backends.model.choices import differing
from backends.model.environment import Environment
from backends.model.events import Sink, StepFinished, StepsPlanned
from backends.model.plan import Plan
from backends.model.problem import Blocked, Failed, Problem, distinct
from backends.model.recipe import DataFile
from backends.model.report import Report
from backends.model.run import Run
from backends.planning.packages import FRAMEWORK_PACKAGES
from backends.projects import copies
from backends.system.files import host_name, remove
from backends.verify import html
from backends.verify.environment import start_commands, verify

MakePlan = Callable[[], Awaitable[Plan]]
Amend = Callable[[Run, Plan], Awaitable[Plan | None]]
"""Given the run, whose report holds the failure, and the plan that failed: the next plan to try, if there is one."""

_BUILD_STEPS = ("python", "resolve", "packages", "builds", "finish")
_OVER_ONCE_BUILT = ("python-missing", "source-build", "runs-its-code", "bundle-gone")
"""Warnings of what building is going to do."""


async def run_loop(folder: Folder, make_plan: MakePlan, sink: Sink, amend: Amend | None = None) -> Report:
    report = Report(status="failed", host=host_name())
    with reporting(report):
        seen = folder.read()
        plan = _unblocked(await make_plan(), report)  # before the lock, so that a blocked job leaves no trace
        async with runlock.holding(folder):
            record = folder.read()
            if record != seen:  # another run ended meanwhile
                plan = _unblocked(await make_plan(), report)
            record = record or Record(project=plan.project.recipe.name, host=host_name(), path=str(folder.path))
            with logged(folder, report, sink) as both:
                try:
                    await _until_proven(
                        Run(plan.sources, both, plan.machine, report), folder, record, plan, make_plan, amend
                    )
                finally:
                    with suppress(OSError):
                        remove(folder.scratch)
    return report


def _unblocked(plan: Plan, report: Report) -> Plan:
    report.project, report.folder, report.device = plan.project.recipe.name, plan.choices.folder, plan.device
    report.driver = plan.machine.driver_for(plan.device)
    if plan.blockers:
        report.warnings += plan.warnings
        raise Blocked(*plan.blockers)
    return plan


async def _until_proven(
    run: Run, folder: Folder, record: Record, plan: Plan, make_plan: MakePlan, amend: Amend | None
) -> None:
    report = run.report
    if record.newest is None:
        record.first_choices = differing(plan.choices)
        folder.write(record)
    registry.register(folder.path)
    publish(folder, record, report)  # a killed run may have stopped halfway through that
    run.sink(StepsPlanned(plan.steps))
    no_code = [source.code_missing()] if plan.project.recipe.source and not plan.project.checkout else []
    if plan.has_step("source"):
        with run.step("source"):
            if no_code and not (no_code := await source.fetch_code(run, folder, record, plan)):
                report.changed = True
                plan = _unblocked(await make_plan(), report)  # the code has a say in it
                run.sink(StepsPlanned(plan.steps))
    decisions = plan.project.derivation.decisions if plan.project.derivation and not plan.reuse else []
    for text in [one.text for one in decisions] + plan.reasons + [f"{one.summary} {one.fix}" for one in plan.warnings]:
        run.note(text)
    saved = report.warnings  # what was done with the user's files, which holds whichever attempt succeeds
    while True:
        try:
            if not plan.reuse:
                saved += await asyncio.to_thread(_make_room, folder, record, plan)
            report.warnings = saved + plan.warnings
            return await _attempt(run, folder, record, plan, no_code)
        except Failed as failed:
            report.stopped_by(failed)
            if not (amended := amend and await amend(run, plan)):
                _keep_for_another_command(folder, record, plan, report)
                raise Failed(*report.problems) from failed
            plan, report.problems, report.checks = amended, [], []


def _make_room(folder: Folder, record: Record, plan: Plan) -> list[Problem]:
    """Before a build: deletes environments that are not needed, and saves the user's files from the one to replace."""
    old = record.current or record.pending
    warnings = prune(folder, record) + (rescue.save_own_files(folder, old.id) if old else [])
    plan.needs = list(map(rescue.at_real_path, plan.needs))
    return warnings


async def _attempt(run: Run, folder: Folder, record: Record, plan: Plan, no_code: list[Problem]) -> None:
    """One turn of the loop: it ends with the environment current or waiting for its machine, or raises."""
    report = run.report
    environment = plan.built = await _environment_for(run, folder, record, plan)
    report.build, report.packages, report.python = environment.build, environment.packages, environment.python
    report.next = start_commands(plan.setup.next, environment)
    holdings = await _data(run, folder, record, plan, environment, can_make=not no_code)
    report.changed |= holdings.changed
    report.missing = plan.missing + environment.unmet + no_code + holdings.missing
    if plan.facts.described:
        report.status, report.accelerators = "unverified", [gpu.label for gpu in environment.accelerators]
        return _set_aside(folder, record, plan, environment, report)
    try:
        with run.step("verify"):
            await verify(run, folder, plan, environment, holdings.present, _predecessor(folder, record, plan))
            if not report.passed:
                raise Failed(*report.problems)
    except Failed as failed:
        _record_failure(folder, record, environment, report.stopped_by(failed))
        raise
    if no_code or (plan.choices.with_data and holdings.missing):
        report.status = "incomplete"
    if report.device == environment.device:  # a proof on another device says nothing of the chosen one
        with run.step("switch"):
            await _make_current(folder, record, plan, environment, report)
    _write_report(folder, record, report)


async def _environment_for(run: Run, folder: Folder, record: Record, plan: Plan) -> Environment:
    """A new one, or a copy of the recorded one. The record itself changes only once the verdict is known."""
    if plan.reuse:
        for id in _BUILD_STEPS:
            run.sink(StepFinished(id, "skipped"))
        environment = msgspec.structs.replace(plan.reuse)
    else:
        from backends.preflight import compiling

        async with compiling.warning_meanwhile(run, plan):
            environment = await build(run, folder, record, plan)
    run.report.warnings = [one for one in run.report.warnings if one.id not in _OVER_ONCE_BUILT]
    environment.recipe, environment.choices, environment.given = (
        plan.project.reference,
        differing(plan.choices),
        plan.choices.given,
    )
    if plan.has_step("finish"):
        environment.amendments = plan.project.derivation.amendments if plan.project.derivation else None
    environment.situation, environment.accelerators = plan.situation, plan.chosen.served
    environment.env, environment.env_scripts, environment.values = plan.env, plan.env_scripts, plan.values
    environment.build, environment.missing = plan.chosen.flavour, plan.missing
    installed = {name: one.version for name, one in inventory.read([environment.site_packages]).items()}
    shown = [name for name in (*plan.packages, *FRAMEWORK_PACKAGES[plan.project.recipe.framework]) if name in installed]
    environment.packages = {name: installed[name].partition("+")[0] for name in shown}
    of_building = [one for one in environment.departures if one.id == "requirement-moved"]
    environment.departures = changes.departures(plan, installed) + of_building
    run.report.warnings += environment.departures
    if plan.has_step("finish"):
        environment.device = plan.device or "cpu"
    for placed in plan.setup.files:  # each is the user's to edit, and an edited one stays
        if plan.has_step("finish") or not (folder.path / placed.to).exists():
            before = record.placed.get(placed.to)
            ownership.place(folder, record, placed.to, plan.project.file(placed.file).read_bytes())
            run.report.changed |= record.placed.get(placed.to) != before
            folder.write(record)
    return environment


async def _data(
    run: Run, folder: Folder, record: Record, plan: Plan, environment: Environment, can_make: bool
) -> data.Holdings:
    async def make(file: DataFile, target: Path) -> None:
        env = await activation.activated(folder, environment, variables_for(run))
        await run_command(
            run, [environment.python, plan.project.file(file.program), plan.facts.source, plan.facts.data, target], env
        )

    if not plan.has_step("data"):
        return await data.look(plan.setup.data, Path(plan.facts.data), record.stamps)
    with run.step("data"):
        return await data.provide(
            run,
            plan.setup.data,
            Path(plan.facts.data),
            record.stamps,
            plan.choices.with_data,
            make if can_make else None,
            plan.choices.bundle,
        )


def _predecessor(folder: Folder, record: Record, plan: Plan) -> Environment | None:
    """The environment whose results may stand for the new one, unless they may have rested on the user's edits."""
    old = record.current if plan.only_packages_change and not plan.reuse else None
    return old if old and not rescue.saved_from(folder, old.id).exists() else None


def _set_aside(folder: Folder, record: Record, plan: Plan, environment: Environment, report: Report) -> None:
    """Records it as pending: a later `verify` makes it current."""

    def entered(one: Environment | None) -> object:
        return one and (one.id, one.device, one.env, one.env_scripts, one.values)

    if entered(record.current) == entered(environment):
        record.pending = None  # or `verify` would switch to what was asked for earlier
    else:
        copies.write_copy(plan.project, folder.recipe_of(environment.id))
        report.changed |= entered(record.pending) != entered(environment)
        environment.host, record.pending = host_name(), environment
    folder.write(record)


def _keep_for_another_command(folder: Folder, record: Record, plan: Plan, report: Report) -> None:
    """A first environment in which only commands failed is kept, so that a corrected one needs no new build."""
    failed = [check for check in report.checks if check.status == "failed"]
    only_commands = any(check.trial for check in failed) and all(
        check.trial or check.id.startswith("entry:") for check in failed
    )
    was_searched = any(problem.id == "no-fix-found" for problem in report.problems)
    if plan.built and record.current is None and only_commands and not was_searched:
        plan.built.note_verdict(report)
        _set_aside(folder, record, plan, plan.built, report)


def _record_failure(folder: Folder, record: Record, environment: Environment, report: Report) -> None:
    """A recorded environment keeps the verdict, unless it was tried with other settings than its own."""
    tried = (environment.id, report.device, environment.env, environment.values)
    for recorded in (record.current, record.previous, record.pending):
        if recorded and (recorded.id, recorded.device, recorded.env, recorded.values) == tried:
            recorded.inputs, recorded.added = environment.inputs, environment.added
            recorded.rests_on, recorded.listing = environment.rests_on, environment.listing
            recorded.note_verdict(report)
    folder.write(record)
    _write_report(folder, record, report)


async def _make_current(folder: Folder, record: Record, plan: Plan, environment: Environment, report: Report) -> None:
    old = record.current if record.current and record.current.id != environment.id else None
    environment.host = host_name()
    environment.note_verdict(report)
    if old and not plan.choices.confirmed and (in_use := usage.jobs_through_link(folder)):
        if not plan.reuse:
            _set_aside(folder, record, plan, environment, report)
        raise Blocked(in_use)
    copies.write_copy(plan.project, folder.recipe_of(environment.id))
    if before := (changes.versions_in(old) if old else plan.copied_versions):
        report.changes = changes.between(before, environment, plan)
    if old and plan.reuse:  # it was built before the user's latest work in the environment that it replaces
        report.warnings += await asyncio.to_thread(changes.left_behind, folder, old, environment)
    promote(folder, record, environment, report, plan.job)
    if old or not plan.reuse:
        report.warnings += await asyncio.to_thread(prune, folder, record)


def _write_report(folder: Folder, record: Record, report: Report) -> None:
    with suppress(OSError):
        report.warnings = distinct(report.warnings)
        report.warnings += ownership.place_or_beside(
            folder, record, folder.report.name, html.render(report).encode("utf-8", "backslashreplace")
        )[1]
        folder.write(record)
