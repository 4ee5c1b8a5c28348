"""Deletes what labready made in a folder, and nothing of the user's."""

import asyncio
import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from backends.folder import ownership, registry, rescue, runlock, usage
from backends.folder.layout import PUBLISHED, Folder
from backends.folder.record import Record
from backends.i18n import _, size_text
from backends.install import source
from backends.lab import editors
from backends.model.problem import Blocked, Problem, Stop
from backends.service import state
from backends.system import git
from backends.system.files import link_target, remove, tree_bytes
from backends.verify.inputs import code_folders


class Preview(Struct):
    delete: list[str]
    keep: dict[str, str]
    """Paths, each with the reason."""
    size_bytes: int

    def words(self) -> str:
        lines = [
            _("To be deleted ({size}):").format(size=size_text(self.size_bytes)),
            *(f"    {path}" for path in self.delete),
        ]
        kept = [f"    {path} ({reason})" for path, reason in self.keep.items()]
        return "\n".join(lines + ([_("To be kept:"), *kept] if kept else []))


async def _is_untouched(folder: Folder, record: Record) -> bool:
    """Whether DIR/src holds nothing but what can be fetched again. The user's git settings must hide nothing here."""
    path = folder.source
    if not record.source_origin or path.is_symlink():
        return False
    # A bundle's submodules are plain folders, whose changes git does not see.
    if record.source_packed and await asyncio.to_thread(source.tree_digest, path) != record.source_packed:
        return False
    if not (path / ".git").exists():
        return await asyncio.to_thread(source.tree_digest, path) == record.source_state
    # Ignored files count: that is where results and checkpoints are.
    status = await git.ask(
        path, "status", "--porcelain", "--ignored", "--untracked-files=all", "--ignore-submodules=none"
    )
    changes = [
        line for line in (status or "").splitlines() if not re.search(r'__pycache__/[^/]*\.pyc"?$|\.egg-info/', line)
    ]
    unwatched = [
        line for line in (await git.ask(path, "ls-files", "-v") or "").splitlines() if not line.startswith("H")
    ]
    unpushed = await git.ask(
        path, "rev-list", "--max-count=1", "--all", "--reflog", "--not", "--remotes", record.source_state
    )
    in_git = [
        *path.glob(".git/worktrees/*"),
        *path.glob(".git/modules/*"),
        *(one for one in path.glob(".git/hooks/*") if one.suffix != ".sample"),
    ]
    return status is not None and not (changes or unwatched or in_git) and unpushed == ""


def _other_user_of_the_checkout(folder: Folder) -> Path | None:
    """The folder of another project whose code lies in DIR/src."""
    for other in map(Folder, registry.known_folders()):
        if other.path.resolve() == folder.path.resolve():
            continue
        with suppress(Stop, OSError):  # its record may be damaged
            record = other.require()
            for environment in filter(None, (record.current, record.previous, record.pending)):
                if any(
                    top.resolve().is_relative_to(folder.source.resolve()) for top in code_folders(other, environment)
                ):
                    return other.path
    return None


async def preview(folder: Folder) -> Preview:
    record = folder.require()
    names = dict.fromkeys(
        [*PUBLISHED, folder.report.name, *(name for name in record.placed if not os.path.isabs(name))]
    )
    ours = [folder.path / name for name in names if ownership.is_ours(folder, record, name)]
    keep = {
        str(path): _("you edited it") for name in names if (path := folder.path / name).exists() and path not in ours
    }
    ours += [folder.link] if (link_target(folder.link) or folder.path).is_relative_to(folder.builds) else []
    if borrower := await asyncio.to_thread(_other_user_of_the_checkout, folder):
        keep[str(folder.source)] = _("the project in {folder} uses it").format(folder=borrower)
    elif folder.source.exists() and await _is_untouched(folder, record):
        ours.append(folder.source)
    elif folder.source.exists() and record.source_origin:
        keep[str(folder.source)] = _("it holds your changes")
    if await asyncio.to_thread(lambda: any(rescue.own_files(folder, id) for id in folder.environment_ids())):
        keep[str(folder.saved)] = _("your files inside the environment are moved here, and your checkouts beside it")
    ours = [
        path for path in [*ours, editors.kernel_folder(folder, record.project), folder.own] if os.path.lexists(path)
    ]
    for path in sorted(set(folder.path.iterdir()) - set(ours)):
        keep.setdefault(str(path), _("it is your data or your own file"))
    return Preview([str(path) for path in ours], keep, await asyncio.to_thread(lambda: sum(map(tree_bytes, ours))))


def _require_unused(folder: Folder) -> None:
    users = [f"{pid}" for pid in usage.processes_in(folder.builds) + usage.processes_in(folder.link, activated=False)]
    hosts = [host for id in folder.environment_ids() for host in usage.other_hosts_using(folder, id)]
    if users := users + state.other_hosts(folder) + hosts:
        summary = _("The environment is in use (by {users}).").format(users=", ".join(dict.fromkeys(users)))
        fix = _("Stop its service and its jobs, and leave it in your shells.")
        notes = _("If nothing runs on those machines any more, delete {files}.").format(
            files=folder.builds / "*" / "used-on-*"
        )
        raise Blocked(Problem("environment-in-use", summary, f"{fix} {notes}" if hosts else fix))


async def remove_folder(folder: Folder) -> Preview:
    async with runlock.holding(folder):
        _require_unused(folder)
        found = await preview(folder)
        # The logs go early, so that a full disk has room for the folders that the user's files move into.
        for path in [*map(Path, found.delete[:-1]), folder.logs, folder.scratch]:
            await asyncio.to_thread(remove, path)
        for id in folder.environment_ids():
            await asyncio.to_thread(rescue.discard, folder, id)
        await asyncio.to_thread(remove, folder.builds)
    # The record goes last, so that an interrupted removal can be run again.
    remove(folder.own)
    registry.unregister(folder.path)
    found.keep = {str(path): found.keep.get(str(path), "") for path in sorted(folder.path.iterdir())}
    with suppress(OSError):
        folder.path.rmdir()
    return found
