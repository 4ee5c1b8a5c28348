"""What labready found out about a repository that has no recipe."""

from dataclasses import dataclass, field

from msgspec import Struct

from backends.model.problem import Problem


class Decision(Struct, frozen=True):
    summary: str
    place: str = ""
    """The file and line that it came from."""

    @property
    def text(self) -> str:
        return f"{self.summary} [{self.place}]" if self.place else self.summary


class Amendments(Struct, frozen=True, omit_defaults=True):
    """What had to differ from the first guess. An environment stores them, so that nothing is searched for twice."""

    as_of: str = ""
    """It is stored even where the first guess held, so that a later commit does not move every package."""
    python: str = ""
    require: tuple[str, ...] = ()
    """These win over what the repository declares."""
    leave_out: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    failing: tuple[tuple[str, str], ...] = ()
    """The lesser entry points that could not be made to import, each with its error."""
    declared: tuple[str, ...] = ()
    """What the repository asked for then. Once it asks for a package differently, its word counts again."""
    kept_as: str = ""
    """The hash of the labready.toml that `init` wrote of this very result."""


@dataclass
class Derivation:
    amendments: Amendments
    decisions: list[Decision] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    other_days: list[str] = field(default_factory=list)
    """The days to try where the first does not work, the likeliest first."""
    commands: list[str] = field(default_factory=list)
    """Those that its README shows."""
    installs: dict[str, str] = field(default_factory=dict)
    """The requirements in the install lines of its documents and Dockerfile, by name."""
