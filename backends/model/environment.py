"""An environment that labready built, as its folder's record stores it."""

from pathlib import Path
from typing import Any

from msgspec import Struct, field

from backends.model.derivation import Amendments
from backends.model.machine import Accelerator
from backends.model.problem import Problem
from backends.model.project import Need
from backends.model.report import CheckResult, Report
from backends.model.situation import Situation
from backends.model.trial import Proof


class Environment(Struct, kw_only=True):
    """One built environment, with all that is needed to activate it and to verify it again."""

    id: int
    kind: str
    python: str
    """The interpreter's real path."""
    site_packages: str
    fingerprint: str
    """A digest of all that decides which files it holds."""
    torch_index: bool = True
    installed: dict[str, str] = {}
    """What labready put there; anything else was added by the user."""
    protected: list[str] = []
    overlays: dict[str, str] = {}
    built: str = ""
    declared: list[str] = []
    """The checkout's requirements that it was resolved with."""
    unmet: list[Problem] = []
    """Those of them that could not be had."""
    added: list[Need] = []
    """What the user had installed or replaced by hand when it was last verified."""
    done_without: list[str] = []
    """Packages that others require, and that it lacks on purpose or has in another version than they ask for."""
    amendments: Amendments | None = None
    """Set where its recipe was derived from a repository."""

    recipe: str = ""
    choices: dict[str, Any] = {}
    given: dict[str, Any] = {}
    situation: Situation | None = None
    host: str = ""
    device: str = "cpu"
    build: str = ""
    accelerators: list[Accelerator] = []
    packages: dict[str, str] = {}
    env: dict[str, str] = {}
    env_scripts: list[str] = []
    values: dict[str, str] = {}
    missing: list[Problem] = []
    departures: list[Problem] = []
    """How it differs from what the recipe was tested with, or from what the checkout declares."""

    inputs: dict[str, str] = {}
    """Digests of what its last verdict rests on, by kind."""
    rests_on: dict[str, str] = {}
    """The tracked code and the files that its checks read, each with a stamp of its state then."""
    listing: str = ""
    """A digest of the names of the installed files at its last verdict."""
    basis: str = field(default="", name="proof")
    """A digest of all that the checks depended on when they last passed; empty where they last failed."""
    as_built: tuple[str, str] = ("", "")
    """A digest that its twins in other folders share, and its `basis` when it was new."""
    checks: list[CheckResult] = []
    imported: dict[str, list[str]] = {}
    """The modules that each check looked for, by its id; * where they are not known."""
    status: str = "unverified"
    proof: Proof | None = field(default=None, name="proven")
    gaps: list[Problem] = []
    """What its last verdict named as unproven or missing."""

    def note_verdict(self, report: Report) -> None:
        self.checks, self.status, self.gaps = report.checks, report.status, report.missing
        self.proof = report.proof
        if not report.passed:
            self.basis = ""

    @property
    def overlay_hashes(self) -> dict[str, str]:
        """By full path."""
        return {str(Path(self.site_packages, name)): sha256 for name, sha256 in self.overlays.items()}
