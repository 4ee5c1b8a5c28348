"""pylock.toml: exactly what is installed, with what labready adds under [tool.labready]."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import tomli
import tomli_w
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from backends.i18n import _
from backends.problems import Problem, invalid
from backends.system.files import write_atomic
from backends.system.text import read_input

LIMIT_BYTES = 50_000_000


class File(msgspec.Struct, omit_defaults=True):
    name: str | None = None
    url: str | None = None
    path: str | None = None
    size: int | None = None
    hashes: dict[str, str] = {}

    @property
    def address(self) -> str:
        return self.url or Path(self.path or "").absolute().as_uri()

    @property
    def filename(self) -> str:
        return Path(self.name or unquote(urlsplit(self.address).path)).name

    @property
    def sha256(self) -> str | None:
        return self.hashes.get("sha256")


class Package(msgspec.Struct, omit_defaults=True):
    name: str
    version: str | None = None
    marker: str | None = None
    sdist: File | None = None
    wheels: list[File] = []
    directory: dict[str, Any] | None = None
    vcs: dict[str, Any] | None = None
    archive: dict[str, Any] | None = None

    @property
    def files(self) -> list[File]:
        return [*self.wheels, *filter(None, [self.sdist])]

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}"


class Origin(msgspec.Struct, omit_defaults=True):
    """What a list of hashes leaves unsaid."""

    format: int
    project: str = ""
    python: str = ""
    platform: str = ""
    device: str = ""
    build: str = ""
    options: dict[str, str] = {}
    torch_index: list[str] = []
    """The packages that came from PyTorch's own index."""
    source: str = ""
    commit: str = ""
    uncommitted_edits: bool = False
    overlays: dict[str, str] = {}
    source_builds: dict[str, dict[str, str]] = {}
    """The variables that each was compiled with."""


@dataclass
class Lock:
    packages: list[Package]
    origin: Origin = field(default_factory=lambda: Origin(1))

    @property
    def from_index(self) -> list[Package]:
        return [package for package in self.packages if package.files]

    def get(self, name: str) -> Package | None:
        return next((package for package in self.packages if package.name == canonicalize_name(name)), None)

    def inexact_parts(self) -> list[Problem]:
        parts = list(self.origin.source_builds) + [one.name for one in self.from_index if not one.wheels]
        parts += [_("uncommitted edits to the project's code")] if self.origin.uncommitted_edits else []
        summary = _("These parts of the lock cannot be repeated exactly: {parts}.").format(
            parts=", ".join(dict.fromkeys(parts))
        )
        fix = _("What is built from source may differ; edits have to be copied by hand.")
        return [Problem("lock-not-exact", summary, fix)] if parts else []

    def digest(self) -> str:
        return hashlib.sha256(" ".join(sorted(package.pin for package in self.from_index)).encode()).hexdigest()


def parse(text: str, name: str, base: Path) -> Lock:
    try:
        document = tomli.loads(text)
        origin = msgspec.convert(document.get("tool", {}).get("labready", {"format": 1}), Origin)
        if not str(document["lock-version"]).startswith("1.") or origin.format > 1:
            raise invalid(
                _("{file} was written by a newer labready.").format(file=name), _("Update labready."), "bad-file"
            )
        lock = Lock(msgspec.convert(document["packages"], list[Package]), origin)
        for package in lock.packages:
            package.name = canonicalize_name(package.name, validate=True)
            Requirement(package.pin if package.files else package.name)
            if package.directory:
                package.directory["path"] = str((base / package.directory["path"]).resolve())
            for file in package.files:
                file.path = str((base / file.path).resolve()) if file.path else None
                if not re.fullmatch(r"[0-9a-f]{64}", file.sha256 or "0" * 64):
                    raise ValueError(f"sha256 of {package.name}")
    except (ValueError, KeyError, TypeError, AttributeError, InvalidRequirement, msgspec.ValidationError) as error:
        summary = _("{file} is not a lock in the pylock.toml format: {reason}.").format(file=name, reason=error)
        raise invalid(summary, _("Give the pylock.toml of a project folder."), "bad-file") from error
    return lock


def read(path: Path) -> Lock:
    return parse(read_input(path, LIMIT_BYTES), str(path), path.parent)


def dumps(packages: Iterable[Package], origin: Origin | None = None) -> str:
    document: dict[str, Any] = {"lock-version": "1.0", "created-by": "labready"}
    document["packages"] = msgspec.to_builtins(list(packages))
    for package in document["packages"]:
        for file in [*package.get("wheels", []), *filter(None, [package.get("sdist")])]:
            file.setdefault("hashes", {})
    return tomli_w.dumps(document | ({"tool": {"labready": msgspec.to_builtins(origin)}} if origin else {}))


def write(path: Path, packages: Iterable[Package], origin: Origin | None = None) -> Path:
    write_atomic(path, dumps(packages, origin))
    return path
