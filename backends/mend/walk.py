"""Finds the nearest release of one package, in one direction, with which the command gets further."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from packaging.version import Version

from backends.mend.attempts import Attempt
from backends.mend.releases import Releases

_STRIDES = (1, 1, 2, 4, 8, 16, 32)
_MOST_HALVINGS = 6
_MOST_ASTRAY = 2


@dataclass
class Walk:
    releases: Releases
    name: str
    older: bool
    wheels_only: bool
    try_release: Callable[[Version], Awaitable[Attempt | None]]
    start: Attempt
    furthest: Attempt
    failing: Version
    """The farthest release that is known to fail as the start does."""
    _astray: list[Attempt] = field(default_factory=list)

    async def run(self) -> list[Attempt]:
        """The nearest try that got further or, where none did, the nearest ones that failed in another way."""
        limit, good = await self._stride()
        for _halving in range(_MOST_HALVINGS if good else _MOST_HALVINGS // 2):
            version = limit and await self.releases.between(self.name, self.failing, limit, self.wheels_only)
            if not version:
                break
            attempt = await self.try_release(version)
            as_far = attempt and (attempt.outcome.passed or not good or not good.outcome.is_past(attempt.outcome))
            if attempt and as_far and attempt.outcome.is_past(self.furthest.outcome):
                limit, good = version, attempt
            elif good or (attempt and attempt.outcome.is_same_as(self.start.outcome)):
                self.failing = version
            else:
                limit, self._astray = version, [*filter(None, [attempt]), *self._astray]
        return [good] if good else self._astray[:_MOST_ASTRAY]

    async def _stride(self) -> tuple[Version | None, Attempt | None]:
        """Takes longer and longer strides. Returns the release at which the error was left behind, and its try if that
        got further. A stride may also jump over the releases that work, to those that are broken in another way."""
        edge, broken = self.failing, list[Version]()
        for stride in _STRIDES:
            version = await self.releases.further(self.name, edge, self.older, stride, self.wheels_only)
            if version is None:
                break
            attempt, edge = await self.try_release(version), version
            if attempt and attempt.outcome.is_past(self.furthest.outcome):
                return version, attempt
            if attempt and attempt.outcome.is_same_as(self.start.outcome):
                self.failing, broken = version, []
                continue
            broken.append(version)
            self._astray += [attempt] if attempt else []
            if len(broken) == _MOST_ASTRAY:
                break
        return next(iter(broken), None), None
