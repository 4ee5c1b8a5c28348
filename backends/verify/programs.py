"""Runs the check programs in the environment's own Python.

One child runs as many checks as pass, so a framework is imported once. A failure, a crash or a hang ends that child,
and the remaining checks get a new one.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from backends.diagnose.causes import described, explain_failure
from backends.i18n import _, duration_text
from backends.model.events import Output, Sink
from backends.model.problem import Problem
from backends.model.recipe import Check
from backends.model.report import CheckResult, Plot, device_name
from backends.system import process
from backends.trials.staging import compiler_caches
from backends.verify import stamps
from backends.verify.inputs import users_files
from backends.verify.subject import Subject
from resources import ROOT

_OFFLINE_AND_HEADLESS = {
    "PYTORCH_ENABLE_MPS_FALLBACK": "0",
    "HF_HUB_OFFLINE": "1",
    "SDL_VIDEODRIVER": "dummy",
    "WANDB_MODE": "disabled",
}


@dataclass(frozen=True)
class Task:
    check: Check
    index: int | None

    def result(self, status: Any, detail: str, problem: Problem | None = None) -> CheckResult:
        check = self.check
        return CheckResult(
            check.id, status, None, 0.0, detail, _(check.title), self.index, check.required, problem=problem
        )


class _Answer(msgspec.Struct):
    status: str
    text: str = ""
    values: dict[str, Any] = {}
    devices: list[str] = []
    problem: str | None = None
    need: str | None = None
    plot: Plot | None = None
    imported: list[str] = []
    started_programs: bool = False
    read: list[str] = []
    """Paths in hexadecimal, since they need not be text."""


def _words(answer: _Answer) -> str:
    try:
        return _(answer.text).format(**answer.values) if answer.values else _(answer.text)
    except (KeyError, IndexError, ValueError):
        return answer.text


def _judge(subject: Subject, task: Task, answer: _Answer, output: str, scratch: Path) -> CheckResult:
    """A program's own "passed" is not enough: it must have shown work on the chosen device, and on no other."""
    result = task.result(answer.status, _words(answer))
    # What a recipe's check starts may import anything. The framework's own checks start only compilers.
    unknown = answer.started_programs and Path(task.check.program).parent != ROOT / "checks"
    subject.imported[task.check.id] = ["*"] if unknown else sorted(set(answer.imported) - sys.stdlib_module_names)
    read = [Path(os.fsdecode(bytes.fromhex(path))) for path in answer.read]
    lasting = [path for path in read if not path.is_relative_to(scratch) and path.is_file()]
    subject.rests_on = stamps.stamps_of(users_files(lasting, [subject.work_folder or scratch])) | subject.rests_on
    kinds = sorted({device.partition(":")[0] for device in answer.devices})
    result.device = "+".join(kinds) or None
    if plot := answer.plot:
        result.plot = Plot(_(plot.title), _(plot.x_label), plot.x, plot.y, plot.baseline, _(plot.baseline_label))
    right_card = task.index is None or subject.device == "cpu" or f"{subject.device}:{task.index}" in answer.devices
    if answer.status == "passed" and task.check.on_device and (kinds != [subject.device] or not right_card):
        summary = _("The check was to run on the {wanted}, but its work ran on: {found}.")
        summary = summary.format(wanted=device_name(subject.device), found=", ".join(answer.devices) or _("none"))
        result.status, result.detail = "failed", summary
        result.problem = Problem("wrong-device", summary, _("Run `labready repair`."))
    elif answer.problem == "import-failed":
        result.problem = Problem(answer.problem, f"{result.detail}.", _cause(subject, task, output).fix)
    elif answer.problem:
        result.problem = described(answer.problem, subject.machine, result.detail, answer.need)
    elif answer.status == "failed":
        result.problem = _cause(subject, task, output)
    if answer.status == "skipped" and task.check.required:
        result.status = "failed"
    return result


def _cause(subject: Subject, task: Task, output: str) -> Problem:
    what = _("The check “{title}” failed.").format(title=_(task.check.title))
    return explain_failure(what, output, subject.machine, "check-failed")[0]


def _environment(subject: Subject) -> dict[str, str]:
    # The GPU may be someone else's too, and no check may fall back to the CPU or reach the network unseen.
    forced = _OFFLINE_AND_HEADLESS | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    forced |= {"NO_COLOR": "1", "PYTHONUNBUFFERED": "1"}
    forced |= {"PYTHONIOENCODING": "utf-8:backslashreplace"} | (
        {} if subject.environment else {"PYTHONDONTWRITEBYTECODE": "1"}
    )
    return compiler_caches() | subject.env | forced


async def run_some(
    subject: Subject,
    tasks: list[Task],
    import_work: dict[str, Any],
    sink: Sink,
    starting: Callable[[Task], None],
    finished: Callable[[CheckResult], None],
) -> int:
    """Runs tasks in one child until one does not pass. Returns how many have a result."""
    mark, done = f"labready-{uuid.uuid4().hex}:", 0
    output: deque[str] = deque(maxlen=400)
    started, moved, stopped = time.monotonic(), asyncio.Event(), False

    def conclude(result: CheckResult) -> None:
        nonlocal done, started, stopped
        result.seconds = round(time.monotonic() - started, 2)
        result.output = "\n".join(line[:1000] for line in output) if result.status != "passed" else ""
        done, started, stopped = done + 1, time.monotonic(), result.status != "passed"
        output.clear()
        finished(result)
        if done < len(tasks) and not stopped:
            starting(tasks[done])
        moved.set()

    def on_lines(lines: list[str]) -> None:
        plain: list[str] = []
        for line in lines:
            before, found, answer = line.partition(mark)
            if before:
                plain.append(before)
                output.append(before)
            if found and done < len(tasks) and not stopped:
                sink(Output(plain))
                plain = []
                said = msgspec.json.decode(answer, type=_Answer)
                conclude(_judge(subject, tasks[done], said, "\n".join(output), Path(scratch)))
        sink(Output(plain))

    with tempfile.TemporaryDirectory(prefix="labready-", ignore_cleanup_errors=True) as scratch:
        request = {"mark": mark, "device": subject.device, "count": subject.device_count, "scratch": scratch}
        request |= {"values": subject.environment.values if subject.environment else {}, "next": subject.start_commands}
        request |= {"source": subject.source, "data": subject.data, **import_work}
        request["tasks"] = [[task.check.program, task.check.id, task.index, task.check.timeout_s] for task in tasks]
        Path(scratch, "request.json").write_text(json.dumps(request), encoding="utf-8")
        starting(tasks[0])
        command = [
            subject.interpreter.executable,
            str(ROOT / "checks" / "runner.py"),
            str(Path(scratch, "request.json")),
        ]
        child = asyncio.ensure_future(
            process.run(command, env=_environment(subject), cwd=subject.work_folder or Path(scratch), on_lines=on_lines)
        )
        child.add_done_callback(lambda _task: moved.set())
        try:
            while not child.done() and done < len(tasks) and not stopped:
                moved.clear()
                timeout_s = tasks[done].check.timeout_s
                if not await process.set_within(moved, timeout_s + 1):
                    detail = _("No answer within {time}.").format(time=duration_text(timeout_s))
                    fix = _("See whether the device is stuck or the machine overloaded, then verify again.")
                    conclude(tasks[done].result("failed", detail, Problem("check-hung", detail, fix)))
            if done < len(tasks) and not stopped:
                ended = child.result()
                detail = _("The check's process ended early ({how}).").format(
                    how=ended.signal_name or f"exit {ended.code}"
                )
                output.append(ended.output if ended.code is None else detail)
                conclude(tasks[done].result("failed", detail, _cause(subject, tasks[done], "\n".join(output))))
            await asyncio.wait([child], timeout=0 if stopped else 2)
        finally:
            child.cancel()
            await process.to_the_end(child)
    return done
