"""What the pages share: the answers so far, and the work that is under way."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the engine is imported after the first page is painted
    import asyncio

    from backends.lab.profile import Profile
    from backends.model.choices import Choices
    from backends.model.machine import Machine
    from backends.model.plan import Plan
    from backends.model.report import Report

Job = Callable[..., Coroutine[Any, Any, "Report | str"]]
"""It takes the sink for its events, and ends with a report or, where there is nothing to prove, with a sentence."""


@dataclass
class State:
    given: dict[str, Any]
    """What the user has answered, under the names of --auto's options."""
    profile: "Profile | None" = None
    described: "Machine | None" = None
    confirmed: bool = False
    """Whether the reviewed job may interrupt something. It holds for that one job."""
    plan: "Plan | None" = None
    report: "Report | None" = None
    """That of the latest job. It decides the exit code."""
    _detection: "asyncio.Future[Machine] | None" = None
    _tasks: "set[asyncio.Future[Any]]" = field(default_factory=set)

    def choices(self, given: dict[str, Any] | None = None) -> "Choices":
        from backends.jobs.choose import choose

        choices = choose(self.given if given is None else given, self.profile)
        choices.described, choices.confirmed = self.described, self.confirmed
        return choices

    async def machine(self, again: bool = False) -> "Machine":
        import asyncio

        from backends.hardware.live import detect

        if self.described:
            return self.described
        if self._detection is None or again:
            self._detection = self.start(detect())
        return await asyncio.shield(self._detection)

    @property
    def has_accelerator(self) -> bool:
        """True too while that is not known yet."""
        done = (
            self._detection.result()
            if self._detection and self._detection.done() and not self._detection.cancelled()
            else None
        )
        machine = self.described or done
        return machine is None or bool(machine.accelerators or machine.drivers)

    def start(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Future[Any]":
        import asyncio

        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: "asyncio.Future[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            task.get_loop().call_exception_handler({"message": "unexpected error", "exception": error})

    async def stop_all(self) -> None:
        """Returns once their children are gone."""
        import asyncio

        for task in list(self._tasks):
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
