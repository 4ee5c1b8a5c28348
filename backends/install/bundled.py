"""Reads a bundle: a zip, or the folder that it unpacks to. docs/formats.md describes it."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from backends.environments import interpreters, lockfile
from backends.environments.interpreters import Interpreter
from backends.i18n import _
from backends.model.bundle import Manifest
from backends.model.lock import Lock
from backends.model.problem import invalid
from backends.system.files import remove, state_folder, write_atomic
from resources.unpacking import CODE, Bundle, Damaged, inside

_CHOICES = ("options", "checks", "steps", "with_data")
"""Those that a bundle may make for its user."""


@contextmanager
def _opened(path: Path) -> Iterator[Bundle]:
    try:
        yield Bundle(path)
    except (Damaged, msgspec.ValidationError) as error:
        reason = _("{name} is absent or damaged").format(name=error) if isinstance(error, Damaged) else error
        summary = _("{file} is not a whole labready bundle: {reason}.").format(file=path, reason=reason)
        raise invalid(summary, _("Copy it again, or make it with `labready bundle`."), "bad-file") from error


def manifest_of(path: Path) -> Manifest:
    with _opened(path) as bundle:
        if bundle.manifest.get("format") not in (None, 1):
            raise invalid(
                _("{file} was written by a newer labready.").format(file=path), _("Update labready."), "bad-file"
            )
        return msgspec.convert(bundle.manifest, Manifest)


def choices_of(path: Path) -> dict[str, Any]:
    manifest = manifest_of(path)
    if not (project := manifest.project):
        with _opened(path) as bundle:
            home = inside(state_folder() / "recipes", manifest.id)
            for name in bundle.names("recipe/"):
                write_atomic(inside(home, name), bundle.read(name))
        project = str(home / "recipe" / "recipe.toml")
    return {name: value for name, value in manifest.choices.items() if name in _CHOICES} | {"project": project}


def lock_of(path: Path) -> Lock:
    with _opened(path) as bundle:
        return lockfile.parse(bundle.read("pylock.toml").decode("utf-8", "replace"), str(path), path)


async def copy(path: Path, name: str, target: Path, on_bytes: Callable[[int], None] = lambda done: None) -> None:
    """A piece at a time, so that it can be cancelled. Where it fails, the target is for the caller to delete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with _opened(path) as bundle, target.open("wb") as file:
        chunks = bundle.chunks(name)
        while await asyncio.to_thread(lambda: file.write(next(chunks, b""))):
            on_bytes(file.tell())


async def wheels_of(path: Path, scratch: Path) -> Path:
    """A folder that holds them, each checked."""
    remove(scratch)
    with _opened(path) as bundle:
        for name in bundle.names("wheels/"):
            await copy(path, name, Path(os.devnull) if path.is_dir() else inside(scratch, name))
    return (path if path.is_dir() else scratch) / "wheels"


async def unpack_code(path: Path, folder: Path) -> None:
    remove(folder)
    with _opened(path) as bundle:
        await asyncio.to_thread(bundle.unpack, CODE, folder)


async def python_of(path: Path, version: str) -> Interpreter | None:
    """The bundle's own, installed among the fetched ones. None where it has none of this version that runs here."""
    with _opened(path) as bundle:
        program = await asyncio.to_thread(bundle.python, version, interpreters.fetched_folder())
    return await interpreters.probe(program) if program else None
