"""Sets up a search: the spare environment, and a first run of the command in it."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from backends.i18n import _
from backends.mend.attempts import Attempts, Limits
from backends.mend.changes import Ledger
from backends.mend.framework import torch_set
from backends.mend.indexes import Indexes
from backends.mend.releases import Releases
from backends.mend.scene import Scene
from backends.mend.search import Search
from backends.mend.spare import Spare
from backends.model.problem import invalid
from backends.model.recipe import Check
from backends.model.run import Run
from backends.system.files import cache_folder


@asynccontextmanager
async def searching(run: Run, scene: Scene, check: Check, folder: Path, limits: Limits) -> AsyncIterator[Search]:
    """For the check's command, started in `folder`. The spare environment lasts as long as the context."""
    machine = run.machine
    assert machine is not None, "a change of framework has to fit it"
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="fix-", dir=cache_folder(), ignore_cleanup_errors=True) as scratch:
        indexes = Indexes(run)
        spare = Spare(indexes, run.sink, Path(scratch), scene.interpreter, scene.installed, scene.variables)
        ledger = Ledger(indexes, Path(scratch, "ledger"), scene.installed)
        await spare.create()
        if not spare.program(check.command[0], folder):
            summary = _("{name}: command not found in the environment.").format(name=check.command[0])
            raise invalid(summary, _("Give the command as separate words, such as: -- python train.py --steps 10"))
        await ledger.write(scene.interpreter)
        command = spare.command(check.command, folder)
        command = replace(command, steps=check.steps, device=scene.device, is_unasked=check.found)
        attempts = Attempts(command, spare, ledger, Releases(indexes, str(spare.python)), scene.evidence, limits)
        yield Search(attempts, lambda wanted: torch_set(scene, machine, wanted), await attempts.start())
