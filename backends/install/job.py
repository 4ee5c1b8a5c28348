"""What the steps of one install share, and how they run a command."""

import asyncio
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from backends.diagnose.causes import explain_failure
from backends.events import Note, Output, Sink
from backends.hardware.machine import Machine
from backends.i18n import _, duration_text
from backends.problems import Failed
from backends.system import process
from backends.system.environment import child_environment
from backends.system.secrets import redact
from backends.system.sources import Sources

_SILENCE_S = 60


@dataclass
class Job:
    sources: Sources
    sink: Sink
    machine: Machine | None = None

    def note(self, text: str) -> None:
        self.sink(Note(redact(text)))

    def environment(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        return child_environment({**self.sources.network, **(extra or {})})

    async def attempt(
        self,
        command: process.Command,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        watch: process.OnLines | None = None,
        timeout_s: float | None = None,
    ) -> process.Result:
        """Streams the command and its output to the sink."""
        name, heard = Path(command[0]).name, time.monotonic()

        def on_lines(lines: list[str]) -> None:
            nonlocal heard
            heard = time.monotonic()
            self.sink(Output(lines))
            if watch:
                watch(lines)

        async def mention_silence() -> None:
            while True:
                await asyncio.sleep(_SILENCE_S)
                if (silent_s := time.monotonic() - heard) >= _SILENCE_S:
                    self.note(
                        _("{tool} has printed nothing for {time}; still waiting.").format(
                            tool=name, time=duration_text(silent_s)
                        )
                    )

        self.sink(Output([redact("$ " + shlex.join([name, *map(str, command[1:])]))]))
        watchdog = asyncio.ensure_future(mention_silence())
        try:
            env = self.environment() if env is None else env
            return await process.run(command, env=env, cwd=cwd, on_lines=on_lines, timeout_s=timeout_s, keep_lines=2000)
        finally:
            watchdog.cancel()

    def failure(self, tool: str, result: process.Result) -> Failed:
        what = _("{tool} failed ({how}).").format(tool=tool, how=result.signal_name or f"exit {result.code}")
        return Failed(*explain_failure(what, result.output, self.machine))

    async def run(
        self,
        command: process.Command,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        watch: process.OnLines | None = None,
    ) -> process.Result:
        result = await self.attempt(command, env, cwd, watch)
        if not result.ok:
            raise self.failure(Path(command[0]).name, result)
        return result
