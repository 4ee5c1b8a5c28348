"""Lists a checkout's code: what git tracks of it or, where there is no repository, the source files that lie there."""

import os
from itertools import islice
from pathlib import Path

from backends.model.project import OWN_RECIPE
from backends.system import git

CODE = (".py", ".pyx", ".so", ".pyd", ".c", ".cc", ".cpp", ".h", ".cu", ".sh")
SETTINGS = (".yaml", ".yml", ".toml", ".cfg", ".ini", ".json", ".gin", ".xml")
MOST_FILES = 10_000
_MOST_FOLDERS = 20_000


def tracked_code(top: Path) -> list[str]:
    """The code and settings that git tracks, relative to `top`. Empty where it tracks none."""
    names = [name for name in git.tracked_files(top) if name != OWN_RECIPE]
    code = [name for name in names if name.endswith(CODE)]
    return [*code, *(name for name in names if name.endswith(SETTINGS))][:MOST_FILES]


def source_files(top: Path) -> list[str]:
    """Without settings: only git can tell those from the ones that a training saved."""
    found = []
    for place, folders, names in islice(os.walk(top), _MOST_FOLDERS):
        if "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(place, name).relative_to(top).as_posix() for name in sorted(names) if name.endswith(CODE)]
    return found[:MOST_FILES]
