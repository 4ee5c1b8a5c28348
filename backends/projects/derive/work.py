"""Finds the command that shows a repository at work: its README's training or inference, or its main entry point."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from backends.projects.derive.code import FILE_BYTES, Code
from backends.projects.derive.entry_points import A_CHORE, STARTS_WORK
from backends.system.text import decode

_TRAINS = re.compile(r"(?i)train|finetun|fine_tun")
_INFERS = re.compile(r"(?i)infer|predict|generat|sampl|demo|eval|test|translate")
_NOT_WORK = re.compile(r"(?i)setup\.py|install|clean|delete|remove|upload|push|deploy|serve|build")
_REACHES_OUTSIDE = re.compile(r"\b(sbatch|srun|qsub|bsub|sudo|ssh|docker|p?kill|killall|tmux|screen|pip3?|conda|ray)\s")
"""A guard protects files, and cannot keep these from starting or ending other programs."""
_PLACEHOLDER = re.compile(r"(?i)path/to|your[_-]|[<{$\[]|\.\.\.")
_PROCESS_COUNT = re.compile(r"(--(?:nproc[_-]per[_-]node|num[_-]processes|num[_-]gpus|nnodes))[= ]\S+")
_LAUNCHERS = ("python", "python3", "torchrun", "accelerate", "deepspeed")


@dataclass(frozen=True)
class Work:
    words: list[str]
    folder: str
    """Where it starts, relative to the top."""
    script: str
    place: str
    """The file and line that show it."""


def _located(path: str, code: Code, near: str) -> tuple[str, str] | None:
    """The folder from which this path leads to a file of the repository, and that file."""
    path = posixpath.normpath(path)
    files = [file for file in code.files if f"/{file}".endswith(f"/{path}")]
    files.sort(key=lambda file: (file != posixpath.join(near, path), file.count("/")))
    return (files[0].removesuffix(path).rstrip("/"), files[0]) if files else None


def _is_safe_script(file: str, code: Code) -> bool:
    with suppress(OSError), open(code.top / file, "rb") as script:
        text = decode(script.read(FILE_BYTES))
        return ".py" in text and not _REACHES_OUTSIDE.search(text)
    return False


def _module_file(module: str, code: Code) -> str:
    paths = (module.replace(".", "/") + ending for ending in (".py", "/__main__.py"))
    return next((found[1] for path in paths if (found := _located(path, code, ""))), "")


def _as_work(text: str, place: str, code: Code, own_commands: dict[str, str]) -> Work | None:
    """None where the command starts nothing of the repository's."""
    try:
        words = shlex.split(_PROCESS_COUNT.sub(r"\1=1", text))
    except ValueError:
        return None
    # A README's choice of card is its authors'.
    words = [word for word in words if not re.match(r"\w+_VISIBLE_DEVICES=", word)]
    variables = [word for word in words[: len(words) - 1] if re.match(r"env$|[A-Z_]+=", word)]
    program, *arguments = words = words[1:] if variables == ["env"] else words
    if program == "env":
        program, *arguments = words[next(at for at, word in enumerate(words) if at and "=" not in word) :]
    near = posixpath.dirname(place.rpartition(":")[0])
    if program in own_commands:
        return Work(words, "", _module_file(own_commands[program], code) or program, place)
    if program not in _LAUNCHERS:
        path = arguments[0] if program in ("bash", "sh") and arguments else program
        found = _located(path, code, near)
        if not (found and _is_safe_script(found[1], code)):
            return None
        return Work(["bash", *words] if words[0] == path else words, *found, place)
    for before, word in zip(["", *arguments], arguments, strict=False):
        if word.endswith(".py"):
            found = _located(word, code, near)
            return Work(words, *found, place) if found else None
        if before == "-m" and (file := _module_file(word, code)):
            return Work(words, "", file, place)
    return None


def _of_main_entry_point(script: str, code: Code, part: str) -> Iterator[Work]:
    """A library's module is no command."""
    module, name = code.modules[script], posixpath.basename(script).removesuffix(".py")
    if not (module.script_line or STARTS_WORK.search(name)) or not script.endswith(".py"):
        return
    path, place = script.removeprefix(part), f"{script}:{module.script_line or 1}"
    words = ["python", path]
    if any(one.relative for one in module.imports):
        words = ["python", "-m", path.removesuffix(".py").removeprefix("src/").replace("/", ".")]
    yield Work(words, part.rstrip("/"), script, place)


def find_work(
    code: Code, part: str, shown: dict[str, str], entry_points: list[str], own_commands: dict[str, str]
) -> Work | None:
    """`shown` are the documents' commands with their places, and `own_commands` the package's, with their modules."""
    works = [work for text, place in shown.items() if (work := _as_work(text, place, code, own_commands))]
    main = entry_points[0] if entry_points else ""
    of_main = list(_of_main_entry_point(main, code, part)) if main else []

    def rank(work: Work) -> tuple[bool, ...]:
        name = posixpath.basename(work.script)
        trains = bool(_TRAINS.search(name)) or work.script == main or name.endswith(".sh")
        is_whole = not _PLACEHOLDER.search(" ".join(work.words))
        return not trains, work in of_main, not _INFERS.search(name) and not trains, not is_whole, name.endswith(".sh")

    def is_work(work: Work) -> bool:
        name = posixpath.basename(work.script)
        return work.script.startswith(part) and not A_CHORE.search(name) and not _NOT_WORK.search(name)

    return min(filter(is_work, works + of_main), key=rank, default=None)
