"""A running job on the console: a live display on a terminal, plain lines in a pipe."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TextIO, TypeVar

from app.output import plain
from backends.i18n import _, duration_text
from backends.model.events import (
    CheckFinished,
    CheckStarted,
    Event,
    Note,
    Output,
    Overall,
    Sink,
    StepFinished,
    StepProgress,
    StepStarted,
    Transfer,
    TrialProgress,
)
from backends.model.report import CheckResult, status_word
from backends.model.trial import progress_text

T = TypeVar("T")
_PIPE_PROGRESS_S = 5


def _check_line(result: CheckResult) -> str:
    place = f" [{result.place}]" if result.place else ""
    return f"  {status_word(result.status)}: {result.title}{place}: {result.detail} ({duration_text(result.seconds)})"


class Lines:
    def __init__(self, stream: TextIO) -> None:
        self.stream, self.overall, self.transfer = stream, Overall(), Transfer()
        self._next_progress = time.monotonic() + _PIPE_PROGRESS_S

    def write(self, text: str, style: str = "") -> None:
        with suppress(OSError):  # a reader that went away must not break the install
            print(plain(text), file=self.stream, flush=True)

    def __call__(self, event: Event) -> None:
        self.overall.feed(event)
        self.transfer.feed(event)
        if isinstance(event, StepStarted) and event.id in self.overall.steps:
            position = list(self.overall.steps).index(event.id) + 1
            self.write(f"[{position}/{len(self.overall.steps)}] {self.overall.steps[event.id].title}", "bold")
        elif isinstance(event, Note):
            self.write(f"  {event.text}")
        elif isinstance(event, CheckFinished):
            self.write(
                _check_line(event.result), {"passed": "green", "failed": "red"}.get(event.result.status, "yellow")
            )
        else:
            self.detail(event)

    def detail(self, event: Event) -> None:
        if isinstance(event, Output) and event.lines:
            self.write("    " + "\n    ".join(event.lines))
        elif isinstance(event, StepProgress) and self.transfer.text() and time.monotonic() > self._next_progress:
            self._next_progress = time.monotonic() + _PIPE_PROGRESS_S
            self.write(f"  {self.transfer.text()}")

    def close(self) -> None:
        """Nothing is held back."""


class Display(Lines):
    """Keeps a bar and the last lines of output below what is printed for good."""

    def __init__(self, stream: TextIO) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(stream)
        self._tail: list[str] = []
        self._doing = _("Looking at this machine")
        self._console = Console(file=stream, highlight=False, markup=False, emoji=False)
        self._live = Live(console=self._console, get_renderable=self._render, transient=True, redirect_stdout=False)
        self._live.start()

    def write(self, text: str, style: str = "") -> None:
        self._console.print(plain(text), style=style)

    def detail(self, event: Event) -> None:
        if isinstance(event, Output):
            self._tail = (self._tail + event.lines[-5:])[-5:]
        elif isinstance(event, CheckStarted):
            self._doing = event.title
        elif isinstance(event, TrialProgress):
            self._doing = progress_text(event.steps, event.devices, event.peak_memory_mib)
        elif isinstance(event, StepFinished):
            self._tail, self._doing = [], ""

    def _render(self) -> Any:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        row = Table.grid(padding=(0, 1))
        words = f"{self.overall.fraction:.0%} {self.transfer.text() or self._doing}"
        row.add_row(ProgressBar(1, self.overall.fraction, width=28), Text(plain(words), no_wrap=True))
        return Group(
            *(Text(f"    {plain(line)}", "dim", no_wrap=True, overflow="ellipsis") for line in self._tail), row
        )

    def close(self) -> None:
        self._live.stop()


def run_job(job: Callable[[Sink], Coroutine[Any, Any, T]], as_json: bool) -> T:
    """Ctrl-C, SIGTERM and a closed terminal cancel the job, which then ends its children."""
    stream = sys.stderr if as_json else sys.stdout
    sink = Display(stream) if stream.isatty() and os.environ.get("TERM") != "dumb" else Lines(stream)

    async def main() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(job(sink))
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            if number and not (name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):  # nohup's
                try:
                    loop.add_signal_handler(number, task.cancel)
                except NotImplementedError:  # Windows
                    signal.signal(number, lambda *_details: loop.call_soon_threadsafe(task.cancel))
        return await task

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    finally:
        sink.close()
