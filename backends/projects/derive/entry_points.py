"""Finds the scripts that a repository is started with."""

import re
from pathlib import PurePosixPath

from backends.projects.derive.code import Code
from backends.projects.derive.documents import Documents

_MOST = 5
STARTS_WORK = re.compile(r"(?i)^_*(train|main|run|experiment)|_(train|main)$")
A_CHORE = re.compile(r"(?i)download|convert|prepare|preprocess|plot|submit|slurm|bench")


def _named_in(command: str, files: list[str]) -> list[str]:
    words = re.findall(r"[\w./-]+\.py\b", command)
    for module in re.findall(r"\s-m\s+([\w.]+)", command):
        words += [module.replace(".", "/") + ending for ending in (".py", "/__main__.py")]
    return [
        found
        for word in words
        if (found := next((file for file in files if f"/{file}".endswith("/" + word.removeprefix("./"))), None))
    ]


def find_entry_points(code: Code, part: str, documents: Documents) -> dict[str, str]:
    """The main one first, each with the place that shows it to be one. A library's are its modules."""
    files = [file for file in code.main_files(part) if file.endswith(".py")]
    shown = {
        file: place for command, place in reversed(documents.commands.items()) for file in _named_in(command, files)
    }
    scripts = {file: f"{file}:{line}" for file in files if (line := code.modules[file].script_line)} | shown
    candidates = scripts | {
        file: f"{file}:1"
        for file in files
        if file not in scripts and (not scripts or STARTS_WORK.search(PurePosixPath(file).stem))
    }

    def rank(file: str) -> tuple[object, ...]:
        name = PurePosixPath(file).stem
        return bool(A_CHORE.search(name)), not STARTS_WORK.search(name), file not in shown, file.count("/"), len(name)

    chosen: dict[str, str] = {}
    covered: set[str] = set()
    for file in sorted(candidates, key=rank)[: 10 * _MOST]:
        reached = code.reached_from([file])
        needed = {*reached[1:], *(one.top for one in code.outside_imports(reached) if one.certain)}
        if len(chosen) < _MOST and (not chosen or (not needed <= covered and file not in covered)):
            chosen[file], covered = candidates[file], covered | needed
    return chosen


def needs_the_top(code: Code, scripts: list[str]) -> str:
    """The place at which a script in a subfolder imports a module from the top, which Python would not find."""
    at_top = {file.partition("/")[0].removesuffix(".py") for file in code.modules}
    for script in (script for script in scripts if "/" in script):
        folder = script.rpartition("/")[0] + "/"
        beside = {
            file[len(folder) :].partition("/")[0].removesuffix(".py")
            for file in code.modules
            if file.startswith(folder)
        }
        for one in code.modules[script].imports:
            if not one.relative and one.top in at_top - beside and code.is_own(one):
                return one.place
    return ""
