"""Runs a user's command as a trial in a project's environment. It changes neither the project nor its verdict."""

import os
import shlex
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from backends.environments import interpreters
from backends.folder import activation, usage
from backends.folder.layout import folder_at, require_current
from backends.i18n import _
from backends.jobs.running import logged, reporting
from backends.lab.answers import tidy
from backends.model.environment import Environment
from backends.model.events import CheckFinished, Sink, Step, StepsPlanned
from backends.model.problem import Failed, Problem, invalid
from backends.model.recipe import GIVEN_COMMAND, Check
from backends.model.report import Report, proof_of
from backends.model.run import Run
from backends.model.sources import Sources
from backends.model.trial import USUAL_STEPS
from backends.system.files import host_name
from backends.trials.command import Command, checkout_around
from backends.trials.judgement import check_result, used_device, wrong_device
from backends.trials.runner import run_trial
from backends.verify.subject import shell_variables

USUAL_LIMIT_S = 900


@dataclass(frozen=True)
class TryRequest:
    folder: str
    words: list[str]
    work_folder: Path | None = None
    """Where the command starts; the project's checkout unless given."""
    steps: int = USUAL_STEPS
    limit_s: float = USUAL_LIMIT_S


def _start_folder(request: TryRequest, code: Path) -> Path:
    """A command whose files are only in the checkout is meant to start there."""

    def has_its_files(folder: Path) -> bool:
        return any(os.path.isfile(folder / word) for word in request.words if not os.path.isabs(word))

    if request.work_folder and (has_its_files(request.work_folder) or not has_its_files(code)):
        return request.work_folder
    return code


async def _command_of(request: TryRequest, environment: Environment) -> Command:
    folder = folder_at(request.folder)
    interpreter = await interpreters.probe(environment.python)
    if interpreter is None:
        summary = _("The environment's Python, {python}, does not start.").format(python=environment.python)
        raise Failed(Problem("files-missing", summary, _("Run `labready repair`.")))
    code = folder.work_folder(environment)
    start = _start_folder(request, code)
    checkout = code if start.resolve().is_relative_to(code.resolve()) else checkout_around(start)
    variables = await activation.activated(folder, environment, shell_variables())
    return Command(
        request.words, start, checkout, interpreter, variables, request.limit_s, request.steps, environment.device
    )


async def _explain(report: Report, request: TryRequest, environment: Environment, start: Path) -> None:
    """With the environment and this machine as evidence. A trial that passes does not pay for loading these."""
    from backends.hardware.live import detect
    from backends.jobs import amend
    from backends.mend.scene import of_environment

    scene = await of_environment(folder_at(request.folder), environment, start)
    await amend.diagnose_with_evidence(report, await detect(), scene)
    amend.blames_the_user(report, [Check(GIVEN_COMMAND, command=request.words, folder=str(start))], scene)


async def _try(run: Run, request: TryRequest, environment: Environment) -> None:
    report, command = run.report, await _command_of(request, environment)
    seen = await run_trial(command, run.sink)
    result = check_result(GIVEN_COMMAND, shlex.join(request.words), command, seen, None)
    result.date = datetime.now().astimezone().isoformat(timespec="seconds")
    report.checks = [result]
    run.sink(CheckFinished(result))
    if result.problem:
        report.problems = [result.problem]
        await _explain(report, request, environment, command.folder)
        raise Failed(*report.problems)
    report.status, report.proof = "ready", proof_of(report.checks)
    if not used_device(command, seen):
        report.warnings.append(wrong_device(command.device, []))


async def try_command(request: TryRequest, sink: Sink) -> Report:
    """The report has one check, with its `trial`. An environment that was kept after a failed command will do."""
    report = Report(status="failed", host=host_name())
    with reporting(report):
        if not request.words:
            fix = _("Write it after two dashes: labready try DIR -- python train.py")
            raise invalid(_("No command was given."), fix)
        tidy({"steps": request.steps})
        folder = folder_at(request.folder)
        record = folder.require()
        environment = record.current or record.pending or require_current(folder, record)
        report.project, report.folder, report.python = record.project, str(folder.path), environment.python
        report.device, report.build, report.packages = environment.device, environment.build, environment.packages
        report.accelerators = [card.label for card in environment.accelerators]
        usage.note_use(folder, environment.id)
        with logged(folder, report, sink) as both:
            run = Run(Sources(), both, report=report)
            both(StepsPlanned([Step("trial", _("Run the command as a trial"), 1)]))
            with run.step("trial"):
                await _try(run, request, environment)
    return report
