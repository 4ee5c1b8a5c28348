"""Lets a new environment take the results of its long checks from its twin in another folder.

A twin was proven on this machine in the last week, exactly as labready built it, with the same packages, code, recipe
and settings. The short checks and the user's own commands always run.
"""

import os
import re
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from backends.environments import lockfile
from backends.folder.layout import Folder
from backends.folder.naming import readable_projects
from backends.model.environment import Environment
from backends.model.report import CheckResult
from backends.verify import stamps
from backends.verify.inputs import digest
from backends.verify.proof import conditions_of
from backends.verify.subject import Subject

_LONG_S = 10
_HOLDS_FOR = timedelta(days=7)
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./:\\-]{1,100}")
"""A space, a quote or a great length in a path can break a project by itself."""


def _long_checks(subject: Subject) -> set[str]:
    return {check.id for check in subject.checks if check.seconds >= _LONG_S and not check.runs_users_code}


def likeness(folder: Folder, environment: Environment, subject: Subject, sizes: object) -> str:
    """A digest of all that its checks rest on, except its place. Empty where it can have no twin.

    `sizes` are those of the files beside the code, with their names.
    """
    places = [str(folder.prefix_of(environment.id)), str(folder.work_folder(environment)), str(folder.path)]
    is_plain = all(map(_PLAIN_PATH.fullmatch, places[1:])) and not environment.choices.get("editables")
    if not _long_checks(subject) or not is_plain or any(need.editable for need in environment.added):
        return ""
    locked = lockfile.read(folder.home_of(environment.id) / "pylock.toml").packages
    files = [
        (one.pin, one.vcs, one.archive, [file.sha256 for file in one.files]) for one in locked if not one.directory
    ]
    parts = [
        conditions_of(subject),
        environment.inputs,
        files,
        environment.overlays,
        subject.interpreter.base_executable,
    ]
    text = msgspec.json.encode([*parts, [Path(one).stat().st_mtime_ns for one in subject.data.values()]]).decode()
    for number, place in enumerate(places):
        text = text.replace(msgspec.json.encode(place).decode()[1:-1], f"<{number}>")
    return digest(text, sizes)


def results_of_twin(folder: Folder, like: str, subject: Subject) -> tuple[Path, list[CheckResult]] | None:
    """The twin's folder and its results. It also notes in the subject what those checks imported and read."""
    oldest = datetime.now().astimezone() - _HOLDS_FOR
    for other, record in readable_projects() if like else ():
        twin = record.current
        if other.path == folder.path or not twin or twin.status != "ready" or twin.as_built != (like, twin.basis):
            continue
        theirs, ours = (stamps.key_of(place) for place in (other.work_folder(twin), subject.work_folder or ""))
        rests_on = {key.replace(f"{theirs}{os.sep}", f"{ours}{os.sep}"): one for key, one in twin.rests_on.items()}
        if stamps.changed_files(rests_on):
            continue
        lacking = {one.id for one in twin.checks if one.status != "passed" or datetime.fromisoformat(one.date) < oldest}
        if ids := _long_checks(subject) & twin.imported.keys() - lacking:
            subject.imported |= {id: twin.imported[id] for id in ids}
            subject.rests_on = rests_on | subject.rests_on
            return other.path, [check for check in twin.checks if check.id in ids]
    return None
