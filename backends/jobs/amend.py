"""The loop's amend step: what to try next when a plan has failed."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from backends.diagnose.causes import diagnose
from backends.environments import interpreters
from backends.folder.layout import folder_at
from backends.i18n import _, some_of
from backends.jobs.amend_derived import Amender
from backends.jobs.loop import Amend
from backends.mend.scene import Scene
from backends.model.machine import Machine
from backends.model.plan import Plan
from backends.model.problem import distinct
from backends.model.recipe import Check
from backends.model.report import Report
from backends.model.run import Run
from backends.trials import blame


async def _scene_of(report: Report, plan: Plan) -> Scene | None:
    """None where it failed before anything could be checked."""
    if not (report.checks and report.python and (interpreter := await interpreters.probe(report.python))):
        return None
    checkout = plan.project.checkout
    scene = Scene(interpreter, {}, checkout.path if checkout else None, plan.choices.folder)
    if (record := folder_at(plan.choices.folder).read()) and record.current:
        scene.last_green = record.current.installed
    return scene


async def diagnose_with_evidence(report: Report, machine: Machine, scene: Scene) -> None:
    """Explains the failed checks again with the environment and the checkout at hand, so that remedies are exact."""
    evidence = await asyncio.to_thread(scene.evidence)
    for check in (check for check in report.checks if check.status == "failed" and check.output and check.problem):
        found, earlier = diagnose([check.output], machine, evidence).problems, check.problem
        if earlier and found and found[0].remedy:
            exact = (
                found[0]
                if earlier.id in (found[0].id, "check-failed")
                else structs.replace(earlier, fix=found[0].fix, remedy=found[0].remedy)
            )
            report.problems = [exact if problem == earlier else problem for problem in report.problems]
            check.problem = exact
    report.problems = distinct(report.problems)


def blames_the_user(report: Report, checks: list[Check], scene: Scene) -> bool:
    """Whether a command failed for its own flags or code. The report's problems then say so."""
    commands = {check.id: check for check in checks if check.command}
    failed = [result for result in report.checks if result.status == "failed" and not result.id.startswith("entry:")]
    if not failed or not all(result.trial and result.trial.ended == "crash" for result in failed):
        return False
    result, evidence = failed[0], scene.evidence()
    check, diagnosis = commands[result.id], diagnose([result.output], evidence=evidence)
    folder = Path(scene.checkout or scene.folder, check.folder)
    is_unexplained = result.problem is not None and result.problem.id == "check-failed"
    if not (is_unexplained and blame.is_users_error(check.command, folder, diagnosis, evidence)):
        return False
    result.problem = blame.users_error(result.detail, diagnosis)
    report.problems = [result.problem]
    return True


def for_one_job() -> Amend:
    """It gives the report's problems their remedies, for the user to accept, and tries what needs no consent."""
    amender = Amender()

    async def after_failure(run: Run, plan: Plan) -> Plan | None:
        if scene := await _scene_of(run.report, plan):
            await diagnose_with_evidence(run.report, plan.machine, scene)
            if not amender.is_guessing and blames_the_user(run.report, plan.checks, scene):
                return None
        if (amended := _without_additions(run, plan)) or not plan.project.derivation:
            return amended
        return await amender.next_plan(run, plan, scene)

    return after_failure


def _without_additions(run: Run, plan: Plan) -> Plan | None:
    """Where a new environment fails its checks, does without what the user had installed by hand.

    Those that the failure mentions go first, and then all.
    """
    added = [need for need in plan.needs if not need.place]
    if plan.reuse or not added or not run.report.checks:
        return None
    output = "\n".join(check.output for check in run.report.checks if check.status == "failed")
    words = set(re.findall(r"[a-z0-9-]+", output.lower().replace("_", "-")))
    suspects = [need for need in added if need.name in words] or added
    run.note(
        _("The checks fail; trying without what you had added: {names}.").format(
            names=some_of(need.name for need in suspects)
        )
    )
    return replace(plan, needs=[need for need in plan.needs if need not in suspects], left_out=plan.left_out + suspects)
