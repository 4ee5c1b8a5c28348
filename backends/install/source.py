"""The project's code: getting it, and what a checkout says about how to set it up."""

import asyncio
import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from backends.folder.layout import Folder
from backends.folder.record import Record
from backends.hardware.sysfs import read
from backends.i18n import _
from backends.install import git, overlay, wheels
from backends.install.job import Job
from backends.install.lockfile import Origin
from backends.install.resolve import Resolver
from backends.planning.model import name_of
from backends.problems import Failed, Problem
from backends.recipes.schema import Source
from backends.system import archives
from backends.system.credentials import take_from
from backends.system.files import remove, sha256_of


@dataclass
class Checkout:
    path: Path
    marks: frozenset[str] = frozenset()
    packaging: str = ""
    """A digest of the files that declare its requirements."""
    overlays: dict[str, str] = field(default_factory=dict)


def lacks(source: Source, path: Path) -> str | None:
    return next((name for name in source.expect if not (path / name).exists()), None)


def not_the_project(path: Path | str, name: str) -> Problem:
    summary = _("{path} is not this project's code: it has no {file}.").format(path=path, file=name)
    return Problem(
        "bad-source", summary, _("Give the top folder, or the git address, of the project or of a fork of it.")
    )


async def inspect(source: Source, path: Path) -> Checkout | None:
    if not path.is_dir() or lacks(source, path):
        return None
    marks = (name for name, mark in source.marks.items() if (path / mark.file).is_file())
    checkout = Checkout(
        path, frozenset(name for name in marks if source.marks[name].contains in read(path / source.marks[name].file))
    )
    if source.editable:
        declared = "".join(read(path / name) for name in ("pyproject.toml", "setup.py", "setup.cfg"))
        checkout.packaging = hashlib.sha256(declared.encode()).hexdigest()
    if source.overlay:
        checkout.overlays = await overlay.find(path)
    return checkout


def tree_digest(path: Path) -> str:
    """Of the files that a person may have edited or added, for code that is not under git."""
    files = sorted(one for one in path.rglob("*") if one.is_file())
    own = [one for one in files if not any(part == "__pycache__" or part.endswith(".egg-info") for part in one.parts)]
    return hashlib.sha256("".join(f"{one.relative_to(path)} {sha256_of(one)}\n" for one in own).encode()).hexdigest()


async def note_state(origin: Origin, path: Path, folder: Folder, record: Record) -> None:
    """Tells a lock where the code is from, and whether it is still what can be fetched from there."""
    ours = record.source_origin if path == folder.source else ""
    origin.source = ours or take_from(await git.ask(path, "remote", "get-url", "origin") or "")
    origin.commit = await git.ask(path, "rev-parse", "HEAD") or ""
    if origin.commit:
        origin.uncommitted_edits = await git.ask(path, "status", "--porcelain", "--untracked-files=no") != ""
    else:
        origin.uncommitted_edits = not ours or await asyncio.to_thread(tree_digest, path) != record.source_state


async def _arrive(folder: Folder, record: Record, source: Source, staged: Path, origin: str) -> None:
    """DIR/src appears in one move, and only after the record says that it is ours."""
    if name := lacks(source, staged):
        raise Failed(not_the_project(origin, name))
    record.source_origin = origin
    record.source_state = await git.ask(staged, "rev-parse", "HEAD") or await asyncio.to_thread(tree_digest, staged)
    folder.write(record)
    os.replace(staged, folder.source)


async def clone(job: Job, folder: Folder, record: Record, source: Source, origin: str, commit: str) -> None:
    address, _hash, revision = origin.partition("#")
    if not job.sources.admits(address):
        summary = _("The project's code is at {address}, which --index-only does not admit.").format(address=address)
        raise Failed(
            Problem("source-missing", summary, _("Copy a checkout to this machine, and name it with --source."))
        )
    staged = folder.scratch / "clone"
    remove(staged)
    await git.clone(job, address, commit or revision, staged)
    await _arrive(folder, record, source, staged, origin)


async def fetch_sdist(resolver: Resolver, pin: str, sha256: str | None) -> Path:
    lock = await resolver.compile([pin], "--no-deps", "--no-binary", name_of(pin))
    file = lock.packages[0].sdist
    if file is None:
        summary = _("The index has no source archive of {pin}.").format(pin=pin)
        raise Failed(Problem("no-matching-wheel", summary, _("Choose another mirror.")))
    file.hashes = {"sha256": sha256} if sha256 else file.hashes
    path = await wheels.fetch_file(file, resolver.uv.job)
    if sha256_of(path) != file.sha256:
        summary = _("{file} is not the file that the recipe was tested with.").format(file=path.name)
        raise Failed(Problem("hash-mismatch", summary, _("Choose another mirror.")))
    return path


async def unpack_release(resolver: Resolver, folder: Folder, record: Record, source: Source) -> None:
    archive = await fetch_sdist(resolver, source.sdist, source.sdist_sha256)
    staged = await asyncio.to_thread(archives.unpack_sdist, archive, folder.scratch / "sdist")
    await _arrive(folder, record, source, staged, source.sdist)
