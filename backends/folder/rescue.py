"""Takes what is the user's out of an environment before it is replaced or deleted."""

import filecmp
import json
import os
import shutil
from pathlib import Path

import msgspec

from backends.environments import inventory
from backends.environments.damage import find_damage
from backends.folder.layout import Folder
from backends.folder.ownership import free_path
from backends.i18n import _, some_of
from backends.model.problem import Problem
from backends.model.project import Need
from backends.model.sources import local_path
from backends.model.trial import HOOK_FILE
from backends.system.files import link_folder, link_target, remove


def own_files(folder: Folder, id: int) -> list[Path]:
    """The files that were edited since the build, and those put there that no installed package accounts for."""
    prefix, finished_ns = folder.prefix_of(id), folder.finished_ns(id)
    if finished_ns is None:
        return []
    sites = [*prefix.glob("lib/*/site-packages"), prefix / "Lib/site-packages"]
    packages = inventory.read(map(str, sites)).values()
    claimed = {os.path.normpath(one.info.parent / row[0]) for one in packages for row in one.record()}
    condas = [json.loads(file.read_bytes()).get("files", []) for file in prefix.glob("conda-meta/*.json")]
    by_conda = {os.path.normpath(prefix / name) for names in condas for name in names}
    edited = find_damage(packages, {}, lambda file: file.st_mtime_ns > finished_ns).edited
    found = [Path(os.path.normpath(path)) for path in edited if os.stat(path).st_mtime_ns > finished_ns]
    for place, folders, names in os.walk(prefix):
        folders[:] = [name for name in folders if name not in ("__pycache__", "conda-meta")]
        links = [name for name in folders if link_target(Path(place, name))]
        for path in {os.path.join(place, name) for name in names + links} - claimed:
            status = os.lstat(path)
            # A moved file keeps its time of writing, but not that of its last change. Conda's links change that too.
            later = max(status.st_mtime_ns, 0 if path in by_conda else status.st_ctime_ns) > finished_ns
            ours = path == str(prefix / ".lock") or Path(path).resolve().parent == (folder.path / "checkouts").resolve()
            if later and not ours and os.path.basename(path) != HOOK_FILE:
                found.append(Path(path))
    return sorted(found)


def move_checkouts(folder: Folder, id: int) -> list[Problem]:
    """`pip install -e ADDRESS` clones into the environment's src. Each such checkout moves out, and leaves a link."""
    moved = []
    for checkout in folder.prefix_of(id).glob("src/*"):
        if checkout.is_dir() and not link_target(checkout):
            moved.append(checkout.replace(free_path(folder.path / "checkouts" / checkout.name)))
            link_folder(checkout, moved[-1])
    summary = _("Your checkouts inside the environment were moved to: {paths}.").format(paths=some_of(map(str, moved)))
    return [Problem("checkout-moved", summary, _("Go on working in them there."))] if moved else []


def at_real_path(need: Need) -> Need:
    """An editable package where it really lies, which may be outside the environment that it was cloned into."""
    path = local_path(need.editable)
    return msgspec.structs.replace(need, line=f"--editable {path.resolve().as_uri()}") if path else need


def saved_from(folder: Folder, id: int) -> Path:
    return folder.saved / f"environment-{id}"


def save_own_files(folder: Folder, id: int, leaving: bool = False) -> list[Problem]:
    """Copies them to a safe place, and says where. With `leaving` they are moved, which works on a full disk too."""
    warnings, saved, names = move_checkouts(folder, id), saved_from(folder, id), []
    for path in own_files(folder, id):
        target = saved / path.relative_to(folder.prefix_of(id))
        both_files = path.is_file() and target.is_file()
        if not (filecmp.cmp(path, target, shallow=False) if both_files else os.path.lexists(target)):
            names.append(path.name)
            # A file that is linked into uv's cache would go on changing with it.
            if leaving and path.lstat().st_nlink == 1:
                path.replace(free_path(target))
            else:
                shutil.copy2(path, free_path(target), follow_symlinks=False)
    summary = _("You had edited or added files in the environment: {names}. They are saved in {folder}.")
    edits = Problem(
        "files-edited", summary.format(names=some_of(names), folder=saved), _("Copy back what you still need.")
    )
    return warnings + [edits] * bool(names)


def discard(folder: Folder, id: int) -> list[Problem]:
    """Deletes an environment, and nothing of the user's."""
    warnings = save_own_files(folder, id, leaving=True)
    # Half deleted, its files could not be told from the user's any more, so it first loses its name.
    remove(folder.home_of(id).replace(folder.builds / f"{id}.deleted"))
    return warnings
