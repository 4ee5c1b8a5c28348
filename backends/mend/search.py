"""Looks for the smallest change with which the command passes, going on for as long as its error moves.

Each failure gives leads. Those of the try that got furthest come first, and among them the surest. A try that fails
in another way, but no further on, may only need one more change, so its leads wait in the same queue.
"""

import heapq
import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.version import Version

from backends.diagnose.finding import Suspect
from backends.mend.attempts import Attempt, Attempts, OutOfTries, Wish
from backends.mend.changes import TORCH_FAMILY, is_irreplaceable
from backends.mend.leads import Lead, leads
from backends.mend.walk import Walk
from backends.model.problem import Failed, Remedy
from backends.model.project import name_of

_MOST_DETOURS = 3


@dataclass
class _Node:
    attempt: Attempt
    furthest: Attempt
    """The try on the way here that got furthest."""
    stage: int = 0
    doubt: float = 0
    detours: int = 0
    directions: frozenset[Suspect] = frozenset()


@dataclass
class Search:
    attempts: Attempts
    torch_set: Callable[[Requirement], tuple[str, ...] | None]
    """The torch and companions that meet a requirement and fit this machine, where the package index has them."""
    start: Attempt
    best: Attempt | None = None
    furthest: Attempt = field(init=False)
    beyond_reach: list[tuple[Attempt, Remedy]] = field(default_factory=list)
    """Remedies that need a whole new environment: another Python, or another build of the framework."""
    exhausted: bool = False
    _queue: list[tuple[int, float, int, _Node, Lead]] = field(default_factory=list)
    _order: "itertools.count[int]" = field(default_factory=itertools.count)
    _seen: set[object] = field(default_factory=set)

    async def run(self) -> None:
        self.furthest = self.start
        if self.start.outcome.passed:
            self.best = self.start
            return
        self._add(_Node(self.start, self.start))
        try:
            await self._explore()
            await self._prune()
        except OutOfTries:
            self.exhausted = True
        except Failed:  # the index broke down
            if not self.best:
                raise

    def _add(self, node: _Node) -> None:
        key = (
            frozenset(node.attempt.moves.items()),
            tuple(wish.editable for wish in node.attempt.wishes if wish.editable),
        )
        if key not in self._seen:
            self._seen.add(key)
            for lead in leads(node.attempt.outcome, self.attempts.command.words, self.attempts.command.folder):
                heapq.heappush(self._queue, (-node.stage, node.doubt + lead.doubt, next(self._order), node, lead))

    async def _explore(self) -> None:
        while self._queue and not self.best:
            *_rank, node, lead = heapq.heappop(self._queue)
            for attempt in await self._follow(node, lead):
                self._weigh(node, lead, attempt)
            if self.best and self.best.size > node.attempt.size + 1 and self._moves_installed(self.best, node.attempt):
                # Several packages moved. Moving the caller instead, or the library, may change less.
                moved = {name_of(one) for one in self.best.wishes[-1].require}
                for *_rank, other, rival in sorted(self._queue):
                    if (
                        other is node
                        and rival.doubt == 1
                        and isinstance(rival.action, Suspect)
                        and rival.action.name not in moved
                    ):
                        await self._follow(node, rival)
                        break

    def _moves_installed(self, attempt: Attempt, before: Attempt) -> bool:
        return bool((attempt.moves.keys() - before.moves.keys()) & self.attempts.spare.installed.keys())

    def _weigh(self, node: _Node, lead: Lead, attempt: Attempt) -> None:
        directions = node.directions | ({lead.action} if isinstance(lead.action, Suspect) else set())
        if attempt.outcome.passed or attempt.outcome.is_same_as(node.attempt.outcome):
            return
        if attempt.outcome.is_past(node.furthest.outcome):
            self._add(_Node(attempt, attempt, node.stage + 1, directions=directions))
            if attempt.outcome.is_past(self.furthest.outcome):
                self.furthest = attempt
        elif node.detours < _MOST_DETOURS or not lead.doubt:
            doubt = node.doubt + lead.doubt + (0.5 if lead.doubt else 0.1)
            self._add(_Node(attempt, node.furthest, node.stage, doubt, node.detours + 1, directions))

    async def _try(self, node: _Node, wish: Wish) -> Attempt | None:
        names = set(map(name_of, wish.require))
        kept = [
            one
            for one in node.attempt.wishes
            if not one.require or set(map(name_of, one.require)) != names or "[" in one.text
        ]
        attempt = await self.attempts.attempt((*kept, wish))
        if attempt and attempt.outcome.passed and (not self.best or attempt.size <= self.best.size):
            self.best = attempt
        return attempt

    async def _follow(self, node: _Node, lead: Lead) -> list[Attempt]:
        if isinstance(lead.action, Suspect):
            return await self._move(node, lead.action)
        wish = await self._wish_for(node.attempt, lead.action)
        attempt = await self._try(node, wish) if wish else None
        return [attempt] if attempt else []

    async def _wish_for(self, attempt: Attempt, remedy: Remedy) -> Wish | None:
        """The remedy with the nearest release in place of each range."""
        versions, pins, upwards = attempt.outcome.evidence.versions, list[str](), False
        for text in remedy.require:
            name, requirement = name_of(text), Requirement(text)
            package = self.attempts.spare.installed.get(name)
            if name == "torch" and (fitting := self.torch_set(requirement)):
                pins += fitting
            elif name == "torch" or (package and is_irreplaceable(package)):
                self.beyond_reach += [(attempt, remedy)] if name in TORCH_FAMILY or name.startswith("jax") else []
                return None
            elif name in versions and not requirement.specifier.contains(versions[name], prereleases=True):
                above = f"{text},>{versions[name]}"
                wheels_only = name in self.attempts.ledger.wheels_only
                rising = any(one.operator in (">", ">=", "==", "~=") for one in requirement.specifier)
                higher = (
                    await self.attempts.releases.pick(above, "--resolution", "lowest", wheels_only=wheels_only)
                    if rising
                    else None
                )
                nearest = higher or await self.attempts.releases.pick(text, wheels_only=wheels_only)
                pins.append(f"{name}=={nearest.version}" if nearest and not requirement.extras else text)
                upwards = upwards or higher is not None
            else:
                pins.append(text)
        if remedy.python:
            self.beyond_reach.append((attempt, remedy))
        if not (pins or remedy.leave_out or remedy.editable):
            return None
        return Wish(attempt.outcome.line, tuple(pins), remedy.leave_out, remedy.editable, remedy.provides, upwards)

    async def _move(self, node: _Node, suspect: Suspect) -> list[Attempt]:
        name, older = "jax" if suspect.name == "jaxlib" else suspect.name, suspect.direction == "older"
        package, now = self.attempts.spare.installed.get(name), node.attempt.outcome.evidence.versions.get(name)
        turns_back = Suspect(name, "newer" if older else "older") in node.directions
        if not now or turns_back or name in TORCH_FAMILY or (package and is_irreplaceable(package)):
            return []

        async def try_release(version: Version) -> Attempt | None:
            return await self._try(node, Wish(node.attempt.outcome.line, (f"{name}=={version}",), upwards=not older))

        wheels_only = name in self.attempts.ledger.wheels_only
        walk = Walk(
            self.attempts.releases, name, older, wheels_only, try_release, node.attempt, node.furthest, Version(now)
        )
        return await walk.run()

    async def _prune(self) -> None:
        """Drops each change that the command passes without. With none left, the command was only flaky."""
        for wish in self.best.wishes if self.best else ():
            rest = tuple(one for one in self.best.wishes if one is not wish) if self.best else ()
            if not rest and self.start.outcome.diagnosis.problems:
                return  # a failure with a known cause does not come and go
            with suppress(OutOfTries):
                attempt = await self.attempts.attempt(rest, afresh=not rest)
                if attempt and attempt.outcome.passed:
                    self.best = attempt
