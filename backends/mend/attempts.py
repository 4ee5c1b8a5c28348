"""Runs the user's command with one set of changes, within the limits on tries and time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from backends.diagnose.advice import JAX_PART
from backends.diagnose.causes import Diagnosis, diagnose
from backends.diagnose.evidence import Evidence
from backends.environments.inventory import Installed
from backends.i18n import _
from backends.mend.changes import Ledger, Moves
from backends.mend.outcome import Outcome
from backends.mend.releases import Releases
from backends.mend.spare import Spare, import_roots
from backends.model.events import Note
from backends.model.problem import Failed
from backends.model.project import name_of
from backends.model.recipe import GIVEN_COMMAND
from backends.trials.command import Command
from backends.trials.judgement import check_result
from backends.trials.runner import run_trial


@dataclass(frozen=True)
class Limits:
    tries: int = 60
    seconds: float = 900
    patience_s: float = 60
    """A run's time limit, at which it passes only if it is still taking optimiser steps."""


@dataclass(frozen=True)
class Wish:
    """One deliberate change. Others follow from it."""

    reason: str
    require: tuple[str, ...] = ()
    leave_out: tuple[str, ...] = ()
    editable: tuple[str, ...] = ()
    provides: str = ""
    upwards: bool = False

    @property
    def text(self) -> str:
        without = [_("without {name}").format(name=name) for name in self.leave_out]
        return ", ".join([*self.require, *self.editable, *without])


@dataclass
class Attempt:
    wishes: tuple[Wish, ...]
    moves: Moves
    outcome: Outcome
    editables: dict[str, str] = field(default_factory=dict)
    """The versions of the packages that were installed from folders."""

    @property
    def size(self) -> int:
        return len(self.moves) + sum(len(wish.editable) for wish in self.wishes)


class OutOfTries(Exception):
    """A limit is reached."""


@dataclass
class Attempts:
    command: Command
    spare: Spare
    ledger: Ledger
    releases: Releases
    evidence_for: Callable[[dict[str, Installed]], Evidence]
    limits: Limits
    tried: list[str] = field(default_factory=list)
    """A line for people on each try."""
    runs: int = 0
    _started: float = field(default_factory=time.monotonic)
    _slowest_failure_s: float = 0
    _known: dict[object, Attempt] = field(default_factory=dict)

    @property
    def patience_s(self) -> float:
        """A command that is slow to fail gets longer to do so."""
        return max(self.limits.patience_s, 3 * self._slowest_failure_s)

    def _record(self, what: str, how: str) -> None:
        self.tried.append(f"{what}: {how}"[:300])
        self.spare.sink(Note(self.tried[-1]))

    async def _wanted(self, wishes: tuple[Wish, ...]) -> dict[str, str]:
        wanted = {name_of(one): one for wish in wishes for one in wish.require}
        parts = [name for name in self.spare.installed if JAX_PART.fullmatch(name)]
        # jax does not declare the jaxlib and the plugins that belong to it.
        if parts and "==" in wanted.get("jax", ""):
            jaxlib = await self.releases.pick("jaxlib<=" + wanted["jax"].partition("==")[2], wheels_only=True)
            wanted |= {name: f"{name}=={jaxlib.version}" for name in parts if jaxlib}
        return wanted

    async def attempt(self, wishes: tuple[Wish, ...], afresh: bool = False) -> Attempt | None:
        """None where these changes cannot be installed."""
        if self.runs >= self.limits.tries or time.monotonic() - self._started > self.limits.seconds:
            raise OutOfTries
        what = "; ".join(wish.text for wish in wishes) or _("as it is")
        wanted = await self._wanted(wishes)
        leave_out = frozenset(name for wish in wishes for name in wish.leave_out)
        editable = tuple(folder for wish in wishes for folder in wish.editable)
        moves = await self.ledger.moves(wanted, leave_out, any(wish.upwards for wish in wishes)) if wishes else {}
        if moves is None:
            self._record(what, _("cannot be installed beside the rest"))
            return None
        key = (frozenset(moves.items()), editable)
        if afresh or key not in self._known:
            if not (await self.spare.hold(moves, editable)).ok:
                self._record(what, _("cannot be installed beside the rest"))
                return None
            held = self.spare.packages()
            modules = {root.partition(".")[0] for package in held.values() for root in import_roots(package)}
            if wishes and wishes[-1].provides and wishes[-1].provides not in modules:
                self._record(what, _("does not provide {module}").format(module=wishes[-1].provides))
                return None
            kept = {name: one for name, one in self.spare.installed.items() if name not in moves}
            editables = {name: one.version for name, one in held.items() if one.origin}
            self._known[key] = Attempt(wishes, moves, await self._run(what, kept | held), editables)
        return replace(self._known[key], wishes=wishes)

    async def start(self) -> Attempt:
        """Runs the command with nothing changed."""
        if attempt := await self.attempt(()):
            return attempt
        raise Failed(*self.spare.indexes.refusal)

    async def _run(self, what: str, packages: dict[str, Installed]) -> Outcome:
        command = replace(self.command, limit_s=self.patience_s if self.runs else 5 * self.limits.patience_s)
        self.runs += 1
        seen = await run_trial(command, self.spare.sink)
        machine = self.spare.indexes.uv.run.machine
        result = check_result(GIVEN_COMMAND, _("Your command passes"), command, seen, machine)
        evidence = self.evidence_for(packages)
        if self.runs > 1:  # what has drifted since the last green is tried once, and not blamed for our own changes
            evidence = replace(evidence, last_green={})
        diagnosis = diagnose([seen.output], machine, evidence)
        if result.problem and (seen.other_python or not seen.crash):  # its output does not show why it failed
            diagnosis = Diagnosis([result.problem], diagnosis.tail)
        outcome = Outcome(diagnosis, evidence, result, died=(seen.exit_code or 0) < 0)
        if seen.trial.ended != "limit":
            self._slowest_failure_s = max(self._slowest_failure_s, seen.seconds)
        self._record(what, result.detail if outcome.passed else outcome.line)
        return outcome
