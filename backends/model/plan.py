"""What goes into a plan, and the plan."""

from dataclasses import dataclass, field
from typing import Any

from packaging.specifiers import SpecifierSet

from backends.model.choices import PYTHON_VERSION, Choices
from backends.model.environment import Environment
from backends.model.events import Step
from backends.model.machine import Accelerator, Machine
from backends.model.problem import Problem
from backends.model.project import Need, Project
from backends.model.recipe import Check, Layer
from backends.model.situation import Situation
from backends.model.sources import Sources


@dataclass(frozen=True)
class Facts:
    """What planning would otherwise have to look up."""

    described: bool = False
    """The machine is a description, so what it leaves out blocks nothing."""
    pythons: tuple[str, ...] = ()
    """Versions at hand, the preferred first."""
    python: str = ""
    """The version that was asked for, also where it was asked for by path or by a lock."""
    base_python: str = ""
    """The interpreter behind the path that the user named."""
    marks: frozenset[str] = frozenset()
    source: str = ""
    data: str = ""
    torch_index: bool = True
    """Whether PyTorch's own index can be used."""
    absent: frozenset[tuple[str, str]] = frozenset()
    """The builds that their index turned out not to have, as the framework's version and the flavour."""
    flavour: str = ""
    """The build that a lock demands."""
    locked: tuple[str, ...] = ()
    """The framework's packages, as a lock or the checkout pins them."""
    installed: tuple[str, str] | None = None
    """The framework's version and build in the folder's environment. They stay for as long as they fit."""


@dataclass(frozen=True)
class Ask:
    """One question to a framework's table."""

    machine: Machine
    device: str
    gpus: list[Accelerator]
    python: str
    pins: dict[str, SpecifierSet]
    facts: Facts
    companions: tuple[str, ...] = ()
    prefer_builds: tuple[str, ...] = ()
    fixed_by_recipe: bool = False

    @property
    def platform(self) -> str:
        return platform_of(self.machine)


@dataclass
class Build:
    """A framework's answer."""

    flavour: str
    python: str
    version: str = ""
    served: list[Accelerator] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)
    requirements: list[str] = field(default_factory=list)
    from_package_index: list[str] = field(default_factory=list)
    """The wheels on the package index that make up this build."""
    from_torch_index: list[str] = field(default_factory=list)
    """The requirements to take from PyTorch's index, in the flavour `index_flavour`."""
    index_flavour: str = ""
    maker_index: str = ""
    """The address of the card maker's index, for a flavour that PyTorch's own does not have."""
    constraints: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    env_scripts: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    size_mb: tuple[int, int] = (0, 0)


@dataclass
class Plan:
    project: Project
    choices: Choices
    machine: Machine
    facts: Facts
    device: str | None = None
    build: Build | None = None
    situation: Situation | None = None
    setup: Layer = field(default_factory=Layer)
    """The recipe's layers that apply, joined."""
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    tested: dict[str, str] = field(default_factory=dict)
    """The recipe's pins by name. They give way to the user's and the checkout's where they must."""
    needs: list[Need] = field(default_factory=list)
    """What the checkout declares, and what the user installed by hand."""
    dropped: list[str] = field(default_factory=list)
    """The packages that the user has just asked to do without."""
    must_keep: list[Need] = field(default_factory=list)
    """Those needs that a pin may not push out."""
    left_out: list[Need] = field(default_factory=list)
    """What the user installed by hand, and a new environment will not have."""
    packages: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    env_scripts: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    """What the recipe's placeholders stand for."""
    checks: list[Check] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    blockers: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    missing: list[Problem] = field(default_factory=list)
    download_bytes: int = 0
    disk_bytes: int = 0
    data_bytes: int = 0
    changed: bool = True
    sources: Sources = field(default_factory=Sources)
    reuse: Environment | None = None
    """The existing environment that carries this plan out, so that none is built."""
    copied_versions: dict[str, str] = field(default_factory=dict)
    """Those of the user's own environment, where this plan makes a copy of one."""
    job: str = "set-up"
    """What the folder's history calls it."""
    thorough: bool = False
    """Whether every check runs, whatever has passed before."""
    as_of: str = ""
    """The recipe's day, or a later one where the framework had to move."""
    leave_out: list[str] = field(default_factory=list)
    """Packages that are not installed, whoever requires them."""
    refusals: dict[str, Problem] = field(default_factory=dict)
    """Filled in while it is built: why each package that was asked for could not be had."""
    built: Environment | None = None
    """What carrying it out has made, proven or not."""
    only_packages_change: bool = False
    """Whether a new environment may keep those results of the current one that its other packages cannot affect."""

    @property
    def python(self) -> str:
        """The version to build on, with its patch level where the user gave one."""
        exact = PYTHON_VERSION.fullmatch(self.choices.python)
        return self.choices.python if exact and exact[2] else self.chosen.python

    @property
    def code_in_bundle(self) -> str:
        """The digest of the bundle's code, where DIR/src is to hold that and the user has named no other."""
        return self.project.bundle.code if self.project.bundle and not self.choices.source else ""

    @property
    def source_origins(self) -> list[str]:
        """Where DIR/src would come from, in the order of trying. Empty where the code is at hand, or there is none."""
        code, lock = self.project.recipe.source, self.project.lock
        if code is None or self.project.checkout or self.code_in_bundle:
            return []
        named = self.choices.source or (lock.origin.source if lock else "")
        return [named] if named else list(filter(None, [code.git, code.sdist]))

    @property
    def reachable_origins(self) -> list[str]:
        """Those of `source_origins` that may be contacted."""
        release = self.project.recipe.source.sdist if self.project.recipe.source else ""
        return [origin for origin in self.source_origins if origin == release or self.sources.admits(origin)]

    def has_step(self, id: str) -> bool:
        return any(step.id == id for step in self.steps)

    @property
    def chosen(self) -> Build:
        assert self.build is not None, "a blocked plan is never carried out"
        return self.build

    def document(self) -> dict[str, Any]:
        build = None if self.blockers else self.build
        return {
            "format": 1,
            "project": self.project.recipe.name,
            "folder": self.choices.folder,
            "device": self.device,
            "build": build.flavour if build else None,
            "python": build.python if build else None,
            "accelerators": build.served if build else [],
            "packages": self.packages if build else {},
            "env": self.env if build else {},
            "reasons": self.reasons,
            "decisions": self.project.derivation.decisions if self.project.derivation else [],
            "steps": self.steps,
            "download_bytes": self.download_bytes,
            "disk_bytes": self.disk_bytes,
            "data_bytes": self.data_bytes,
            "changed": self.changed,
            "blockers": self.blockers,
            "warnings": self.warnings,
            "missing": self.missing,
        }


def platform_of(machine: Machine) -> str:
    system = "linux" if machine.os in ("wsl2", None) else machine.os
    return f"{system}-{machine.arch or ('aarch64' if system == 'macos' else 'x86_64')}"


def exact_version(specifier: SpecifierSet) -> str | None:
    return next((one.version for one in specifier if one.operator in ("==", "===") and "*" not in one.version), None)
