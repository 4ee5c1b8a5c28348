"""Environment -> Report, for an environment of a project folder. It is entered exactly as its user will enter it."""

import asyncio
import os
from contextlib import suppress

import msgspec

from backends.environments import interpreters
from backends.folder import activation
from backends.folder.additions import additions_of, editable_names
from backends.folder.layout import Folder
from backends.i18n import _
from backends.model.choices import Choices
from backends.model.environment import Environment
from backends.model.machine import Accelerator, Machine
from backends.model.placeholders import SECRET, fill
from backends.model.plan import Plan
from backends.model.problem import Blocked, Failed, Problem
from backends.model.project import name_of
from backends.model.run import Run
from backends.planning import devices
from backends.projects.recipes import framework_checks
from backends.quoting import shell_word
from backends.system.own import typed_command
from backends.verify import stamps, twins
from backends.verify.inputs import code_files, digest, files_beside, inputs_of, listing_digest
from backends.verify.proof import prove
from backends.verify.subject import Subject, shell_variables
from backends.verify.unobtainable import UNOBTAINABLE, find_unobtainable


def start_commands(templates: list[str], environment: Environment) -> list[str]:
    """Filled in and quoted for the user's shell."""
    words = {
        name: f'"{value}"' if SECRET.fullmatch(value) else shell_word(value)
        for name, value in environment.values.items()
    }
    return [fill(command, words | {"labready": typed_command()}) for command in templates]


def cards_in_sight(machine: Machine, device: str) -> list[Accelerator]:
    """Those that this process would be given. With none in sight the checks still run, and say why they fail."""
    with suppress(Blocked):
        return devices.targets(machine, msgspec.convert({"project": "", "device": device}, Choices), [device], False)[
            0
        ].gpus
    return []


def _cards(environment: Environment, machine: Machine, device: str) -> list[Accelerator]:
    """The recorded cards where activation names them, and otherwise those in sight, as a scheduler hands them out."""
    named = [name for name in environment.env if activation.overriding(name)]
    granted = any(other in os.environ for name in named for other in activation.overriding(name))
    return (
        environment.accelerators
        if named and not granted and device == environment.device
        else cards_in_sight(machine, device)
    )


def _asked_for(plan: Plan, environment: Environment) -> list[str]:
    """The packages whose import nothing has vouched for. A built-in recipe's own checks cover its tested ones."""
    is_vouched_for = plan.project.built_in or (plan.as_of and any(check.runs_users_code for check in plan.checks))
    lines = plan.choices.pins + ([] if is_vouched_for else plan.setup.requirements)
    if plan.as_of and not is_vouched_for and plan.project.checkout:
        lines += [need.line for need in plan.project.checkout.implied]
    return [*map(name_of, lines), *editable_names(environment, plan.choices.editables).values()]


async def verify(
    run: Run,
    folder: Folder,
    plan: Plan,
    environment: Environment,
    data: dict[str, str],
    predecessor: Environment | None,
) -> None:
    """Fills in the run's report, and notes in `environment` what the verdict rests on."""
    device, report = run.report.device or environment.device, run.report
    interpreter = await interpreters.probe(environment.python)
    if interpreter is None:
        summary = _("The environment's Python, {python}, does not start.").format(python=environment.python)
        raise Failed(Problem("files-missing", summary, _("Run `labready repair`.")))
    cards = _cards(environment, plan.machine, device)
    report.accelerators = [gpu.label for gpu in cards]
    environment.added = additions_of(folder, environment.id, environment)
    environment.inputs = await asyncio.to_thread(inputs_of, folder, environment, plan.project, plan.machine)
    environment.listing = await asyncio.to_thread(listing_digest, environment)
    unobtainable = await asyncio.to_thread(find_unobtainable, plan, environment)
    report.missing += unobtainable.problems
    environment.inputs["data"] = "\n".join(sorted(data.values()))
    own_ids = {check.id for check in plan.checks} | set(plan.setup.skip_checks)
    subject = Subject(
        interpreter=interpreter,
        device=device,
        device_count=max(len(cards), 1),
        checks=plan.checks + [check for check in framework_checks("import") if check.id not in own_ids],
        env=await activation.activated(folder, environment, shell_variables()),
        machine=plan.machine,
        environment=environment,
        work_folder=folder.work_folder(environment),
        start_commands=report.next,
        source=str(plan.project.checkout.path) if plan.project.checkout else None,
        data=data,
        replaced=plan.setup.replace,
        asked_for=_asked_for(plan, environment),
        predecessor=predecessor,
        finished_ns=folder.finished_ns(environment.id),
        cards=cards,
        unobtainable=unobtainable.names,
        is_framework_alone=plan.project.built_in and not plan.setup.checks,
        rests_on=await asyncio.to_thread(lambda: stamps.stamps_of(code_files(folder, environment))),
    )
    beside = await asyncio.to_thread(files_beside, folder, environment)
    sizes = [(name, size_bytes) for name, size_bytes, _modified_ns in beside]
    like = "" if plan.reuse else await asyncio.to_thread(twins.likeness, folder, environment, subject, sizes)
    if not plan.thorough and (twin := await asyncio.to_thread(twins.results_of_twin, folder, like, subject)):
        note = _("The long checks passed in {folder} with the same packages and code; `labready verify` repeats them.")
        run.note(note.format(folder=twin[0]))
        subject.of_twin = twin[1]
    await prove(run, subject, environment.inputs | {"beside the code": digest(beside)}, plan.thorough)
    if like:
        environment.as_built = (like, environment.basis)
    if report.passed and any(problem.id == UNOBTAINABLE for problem in report.missing):
        report.status = "incomplete"
