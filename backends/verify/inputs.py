"""What a verdict rests on. When any of it changes, the verdict is out of date."""

import hashlib
import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from backends.folder.layout import PUBLISHED, Folder
from backends.model.environment import Environment
from backends.model.machine import Machine
from backends.model.project import OWN_RECIPE, Project
from backends.model.sources import local_path
from backends.model.trial import HOOK_FILE
from backends.projects.derive.file_kinds import candidates_in
from backends.projects.tracked import source_files, tracked_code
from backends.system.files import cache_folder
from resources import ROOT

_MOST_FILES = 50_000
_OF_THE_SYSTEM = ("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sys", "/usr", "/var/cache", "/var/lib")
_OF_TOOLS = (".config", ".local", ".nv", ".triton", ".cache/matplotlib", ".cache/fontconfig", ".keras/keras.json")


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def code_folders(folder: Folder, environment: Environment) -> list[Path]:
    """The checkout, and the user's editable packages."""
    editable = [path for need in environment.added if (path := local_path(need.editable))]
    return [folder.work_folder(environment), *editable, *map(Path, environment.choices.get("editables", []))]


def code_files(folder: Folder, environment: Environment) -> list[Path]:
    files = []
    for top in code_folders(folder, environment):
        files += [top / name for name in tracked_code(top) or source_files(top)]
    return [file for file in files if file != folder.path / "activate.sh"]


def users_files(paths: Iterable[Path], tops: list[Path]) -> list[Path]:
    """Of the files that a check read, those that are neither the system's, nor a tool's, nor labready's."""
    home = Path.home()
    never = [ROOT, cache_folder()]
    unless_in_the_code = [*map(Path, _OF_THE_SYSTEM), *(home / name for name in _OF_TOOLS)]

    def counts(path: Path) -> bool:
        if {".git", ".labready", "__pycache__"} & set(path.parts) or any(map(path.is_relative_to, never)):
            return False
        if any(map(path.is_relative_to, tops)):
            return True
        is_a_setting = path.parent == home and path.name.startswith(".")
        return not is_a_setting and not any(map(path.is_relative_to, unless_in_the_code))

    return list(filter(counts, paths))


def packages_digest(environment: Environment) -> str:
    """Of the names in site-packages, among which are those of each package's metadata, with its version."""
    site = Path(environment.site_packages)
    return digest(ascii(sorted(set(os.listdir(site)) - {"__pycache__", HOOK_FILE}) if site.is_dir() else []))


def listing_digest(environment: Environment) -> str:
    """Of the names of all installed files. Listing them is ten times as quick as asking for each."""
    names, folders = [], [environment.site_packages]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name in ("__pycache__", HOOK_FILE):
                    continue
                names.append(entry.name)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return hashlib.sha256(os.fsencode("/".join(sorted(names)))).hexdigest()


def files_beside(folder: Folder, environment: Environment) -> list[tuple[str, int, int]]:
    """The name, size and time of every file in the code's folders.

    No verdict rests on these, but a result is kept only while they stay the same: compiled code reads files unseen.
    """
    ours = {*PUBLISHED, folder.report.name, folder.saved.name, "requirements.txt", "environment.yml", "data", "env"}
    found: list[tuple[str, int, int]] = []
    for top in code_folders(folder, environment):
        for place, folders, names in os.walk(top):
            skipped = {"__pycache__", OWN_RECIPE} | (ours if Path(place) == folder.path else set())
            if "pyvenv.cfg" in names or "conda-meta" in folders:
                folders.clear()
                continue
            folders[:] = sorted(one for one in set(folders) - skipped if one[0] != "." and ".egg-info" not in one)
            for name in sorted(set(names) - skipped):
                with suppress(OSError):
                    status = os.stat(path := os.path.join(place, name))
                    found.append((ascii(path[len(str(top)) :]), status.st_size, status.st_mtime_ns))
            if len(found) > _MOST_FILES:  # a dataset, whose state is then unknown
                return [(uuid.uuid4().hex, 0, 0)]
    return found


def inputs_of(folder: Folder, environment: Environment, project: Project, machine: Machine) -> dict[str, str]:
    """Digests by kind. The files' own states are in the environment's `rests_on`."""
    declared = project.checkout.declared if project.checkout else []
    # For a derived recipe, a requirements file that is new may declare more.
    declaring = candidates_in(project.checkout.path) if project.checkout and environment.amendments else []
    cards = [] if environment.choices.get("device") == "cpu" else machine.accelerators
    return {
        "packages": packages_digest(environment),
        "requirements": digest([need.line for need in declared] + declaring),
        "tracked": digest(ascii(list(map(tracked_code, code_folders(folder, environment))))),
        "recipe": digest([project.text(), *(file.read_bytes() for file in sorted(project.own_files()))]),
        "machine": ", ".join(sorted(f"{gpu.label}, {gpu.driver or '?'}" for gpu in cards)),
    }
