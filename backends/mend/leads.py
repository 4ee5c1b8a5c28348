"""What to try for a failure, the likeliest first."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from backends.diagnose.finding import Direction, Suspect
from backends.mend.outcome import Outcome
from backends.model.problem import Remedy
from backends.trials.blame import SLIPS

# Where the first cause is any other, such as a missing file or a full disk, no guess is worth the user's time.
ABOUT_VERSIONS = (
    "library-version",
    "jax-version-mismatch",
    "mmcv-version-mismatch",
    "numpy-abi",
    "checkpoint-library-mismatch",
    "pkg-resources-missing",
    "python-version",
)
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)\S*[ \t]+)?import[ \t]+([^\n;#]+)", re.MULTILINE)
_MOST_GUESSES = 5
_SOURCE_CHARACTERS = 200_000


@dataclass(frozen=True)
class Lead:
    doubt: int
    """0 for a known remedy, 1 for a package that the diagnosis names, and more for a guess."""
    action: Remedy | Suspect


def _imported_by(file: Path, code: str) -> list[tuple[int, str]]:
    """The modules that a file imports, each with how early this line of code uses it; 0 where it does not."""
    found = []
    with suppress(OSError), file.open(encoding="utf-8", errors="replace") as source:
        words = re.findall(r"(?<![\w.])\w+", code)
        for origin, names in _IMPORT.findall(source.read(_SOURCE_CHARACTERS)):
            for name in names.split(","):
                parts = re.findall(r"\w+", name) or [""]
                earliness = (len(words) - at for at, word in enumerate(words) if word in (parts[0], parts[-1]))
                found.append((next(earliness, 0), origin or parts[0]))
    return found


def _guesses(outcome: Outcome, command: list[str], folder: Path) -> list[str]:
    """The libraries that the failing line uses, that the frames pass through, and that the failing files import."""
    failure = outcome.diagnosis.failure
    frames = [frame for one in failure.chain() for frame in reversed(one.frames)] if failure else []
    if failure and failure.type in SLIPS and not any(frame.package for frame in frames):
        return []
    places = [(frame.path, frame.code) for frame in frames if frame.place == "own"]
    if outcome.died:  # with no traceback
        places += [(word, "") for word in command if word.endswith(".py")]
    imported = [one for path, code in places for one in _imported_by(folder / path, code)]
    modules = [frame.package for frame in frames] + [module for used, module in sorted(imported, reverse=True) if used]
    modules += [module for _used, module in reversed(imported)]
    evidence = outcome.evidence
    names = dict.fromkeys(evidence.distribution(module) for module in modules if module in evidence.owners)
    return list(names)[:_MOST_GUESSES]


def leads(outcome: Outcome, command: list[str], folder: Path) -> list[Lead]:
    problems, evidence = outcome.diagnosis.problems, outcome.evidence
    found = [Lead(0, problem.remedy) for problem in problems if problem.remedy]
    found += [Lead(1 if at < 2 else 2, suspect) for at, suspect in enumerate(outcome.diagnosis.suspects)]
    if not problems or problems[0].id in ABOUT_VERSIONS:
        drifted = [
            f"{name}=={version}"
            for name, version in evidence.last_green.items()
            if evidence.versions.get(name) != version
        ]
        found += [Lead(1, Remedy(require=tuple(drifted)))] if drifted else []
        order: tuple[Direction, ...] = (
            ("newer", "older") if problems and problems[0].id == "numpy-abi" else ("older", "newer")
        )
        for at, name in enumerate(_guesses(outcome, command, folder)):
            found += [
                Lead((2 if problems else 1) + min(at, 1) + turn, Suspect(name, way)) for turn, way in enumerate(order)
            ]
    first: dict[Remedy | Suspect, Lead] = {}
    for lead in sorted(found, key=lambda lead: lead.doubt):
        first.setdefault(lead.action, lead)
    return list(first.values())
