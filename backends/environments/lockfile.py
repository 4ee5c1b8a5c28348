"""pylock.toml: exactly what is installed, with what labready adds under [tool.labready]."""

import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import tomli
import tomli_w
from packaging.utils import canonicalize_name

from backends.i18n import _
from backends.model.lock import Lock, Origin, Package
from backends.model.problem import invalid
from backends.network.credentials import check_address, take_from_text
from backends.system.files import write_atomic
from backends.system.text import read_input

LIMIT_BYTES = 50_000_000


def parse(text: str, name: str, base: Path) -> Lock:
    from packaging.pylock import Pylock, PylockValidationError

    try:
        document = tomli.loads(take_from_text(text))
        origin = msgspec.convert(document.get("tool", {}).get("labready", {"format": 1}), Origin)
        if not str(document["lock-version"]).startswith("1.") or origin.format > 1:
            raise invalid(
                _("{file} was written by a newer labready.").format(file=name), _("Update labready."), "bad-file"
            )
        lock = Lock(msgspec.convert(document["packages"], list[Package]), origin)
        check_address(origin.source)
        for package in lock.packages:
            package.name = canonicalize_name(package.name)
            if package.files and not package.version:
                raise ValueError(f"version of {package.name}")
            for place in filter(None, (package.directory, package.archive, package.vcs)):
                check_address(place.get("url", ""))
                if "path" in place or "url" not in place:
                    place["path"] = str((base / place["path"]).resolve())
            for file in package.files:
                check_address(file.url or "")
                file.path = str((base / file.path).resolve()) if file.path else None
                if not re.fullmatch(r"[0-9a-f]{64}", file.sha256 or "0" * 64):
                    raise ValueError(f"sha256 of {package.name}")
        # The standard wants a hash for every file. Some indexes list none, and labready then takes the file's own.
        Pylock.from_dict(_document(lock.packages, {"unknown": ""}))
    except (PylockValidationError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        summary = _("{file} is not a lock in the pylock.toml format: {reason}.").format(file=name, reason=error)
        raise invalid(summary, _("Give the pylock.toml of a project folder."), "bad-file") from error
    return lock


def read(path: Path) -> Lock:
    return parse(read_input(path, LIMIT_BYTES), str(path), path.parent)


def _document(packages: Iterable[Package], no_hashes: dict[str, str]) -> dict[str, Any]:
    entries = msgspec.to_builtins(list(packages), builtin_types=[datetime])
    for entry in entries:
        for file in filter(None, [*entry.get("wheels", []), entry.get("sdist"), entry.get("archive")]):
            file["hashes"] = file.get("hashes") or no_hashes
    return {"lock-version": "1.0", "created-by": "labready", "packages": entries}


def dumps(packages: Iterable[Package], origin: Origin | None = None) -> str:
    tool = {"tool": {"labready": msgspec.to_builtins(origin)}} if origin else {}
    return tomli_w.dumps(_document(packages, {}) | tool)


def write(path: Path, packages: Iterable[Package], origin: Origin | None = None) -> Path:
    write_atomic(path, dumps(packages, origin))
    return path
