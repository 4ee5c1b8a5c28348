"""Reads a README and its kin: install lines, versions in prose, and the commands that they show."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath

from packaging.requirements import InvalidRequirement

from backends.model.problem import Stop
from backends.model.project import Need, name_of
from backends.projects.declared import requirement_of
from backends.projects.derive import conda
from backends.projects.derive.code import FILE_BYTES, Code
from backends.projects.derive.lines import continued, index_name
from backends.system.secrets import is_secret_name, redact
from backends.system.text import decode

_MOST_DOCUMENTS = 12
_LINE_CHARACTERS = 2000
_DOCUMENT = re.compile(
    r"(?i)(?!code_of|change|licen|contribut|history|news)[^/]*\.(md|rst)|readme(\.txt)?|dockerfile[^/]*|(docs?/)?(install|setup)[^/]*\.(md|rst|sh)"
)
_INSTALL = re.compile(r"\b(?:(?:pip3?|pip3\.\d+)|(conda|mamba|micromamba))\s+(?:install|(?:env )?create)\s+([^`#&|;]*)")
_IS_AN_ARGUMENT = re.compile(r"(?!\d+$)[!-~]+")
"""A bare number, or a word in another script, starts a remark."""
_TAKES_A_VALUE = re.compile(
    r"-[cfinprt]|--(requirement|constraint|(extra-)?index-url|find-links|name|channel|prefix|file|trusted-host)"
)
_COMMAND = re.compile(r"[\s$>`]*((?:\w+=\S+\s+)*)(([\w./-]+)(?:\s[^`#]*|$))")
_ABOUT_SETTING_UP = re.compile(r"(?i)require|depend|install|set ?up|environment|prerequisite|tested|implemented in")
_VERSION = re.compile(
    r"(?ai)(?<![\w./-])([a-z][\w-]{0,39}?[a-z\d])[\s*`(:：|\]]{0,30}(==|>=|=|≥|>|v|version )?\s{0,3}"
    r"(?<![a-mo-uw-z\d_-])(\d{1,4}\.\d{1,3}(?:\.\d{1,3})?)"
    r"(?![\w%]|\.\d)(\+|\s?-\s?\d|\)? (?:or|and) (?:higher|later|newer|above|up))?"
)
_IMAGE = re.compile(r"FROM\s+(?:\S+/)?(python|pytorch|tensorflow):(\d\.\d+(?:\.\d+)?)")


@dataclass
class Documents:
    installs: list[Need] = field(default_factory=list)
    """What their install lines name. With `limit_only`, a name counts only if the code imports it."""
    versions: list[Need] = field(default_factory=list)
    """Anything in prose that looks like a name with a version."""
    words: set[str] = field(default_factory=set)
    """Those in their lists of requirements. One with a link may not be the index's package, and is left out."""
    files: list[str] = field(default_factory=list)
    """The requirements files that they tell the reader to install."""
    commands: dict[str, str] = field(default_factory=dict)
    """Those that start Python, a shell script or a command of the repository's own package, each with its place."""


def _installed(line: str, place: str, folder: PurePosixPath, found: Documents, is_readme: bool) -> Iterator[Need]:
    for by_conda, rest in _INSTALL.findall(line):
        words = [word.strip("\"'") for word in takewhile(_IS_AN_ARGUMENT.fullmatch, rest.split())]
        for before, word in zip(["", *words], words, strict=False):
            if before in ("-r", "--requirement", "--file") or (by_conda and before == "-f"):
                found.files.append(str(folder / word))
            elif not word.startswith("-") and not _TAKES_A_VALUE.fullmatch(before):
                text, unsure = conda.line_of(0, word)[1:] if by_conda else (word, False)
                try:
                    requirement = str(requirement_of(text, leniently=True))
                except (InvalidRequirement, Stop):
                    continue
                yield Need(name_of(requirement), requirement, place, unsure or not is_readme)


def _versions(line: str, place: str, on_topic: bool) -> Iterator[Need]:
    for name, sign, version, more in _VERSION.findall(re.sub(r"\(?https?://\S+", "", line)):
        if on_topic or sign == "==":
            exact = f"=={version}" + ".*" * (version.count(".") < 2)
            yield Need(
                index_name(name),
                index_name(name) + (f">={version}" if more or sign in (">=", "≥", ">") else exact),
                place,
            )


def _starts_code(program: str, command: str, own_commands: Collection[str]) -> bool:
    if program in ("python", "python3", "torchrun", "accelerate", "deepspeed"):
        return bool(re.search(r"\.py\b|\s-m\s", command))
    return program in own_commands or bool(re.match(r"((ba)?sh\s+|\./)\S+\.sh(\s|$)", command))


def _read(found: Documents, file: str, text: str, own_commands: Collection[str]) -> None:
    path, on_topic, fenced = PurePosixPath(file), False, False
    for number, whole, _limit_only in continued(text):
        line, place = whole[:_LINE_CHARACTERS], f"{file}:{number}"
        fenced ^= line.lstrip().startswith("```")
        if re.match(r"#+\s|<h\d|\*\*[^*]+\*\*:?$", line) and not fenced:
            on_topic = bool(_ABOUT_SETTING_UP.search(line))
        if image := _IMAGE.match(line):
            found.versions += _versions(f"{image[1]} {image[2]}", place, True)
        elif _INSTALL.search(line):
            # Outside a block of code, the sentence may go on after the command.
            is_plain = fenced or "`" in line or re.match(r"[\s$>]*(pip|conda|mamba|python)", line)
            found.installs += _installed(
                line, place, path.parent, found, bool(is_plain) and path.name.lower().startswith("readme")
            )
        elif (command := _COMMAND.match(line)) and _starts_code(command[3], command[2], own_commands if fenced else ()):
            variables = [one for one in command[1].split() if not is_secret_name(one.partition("=")[0])]
            words = " ".join([*["env"] * bool(variables), *variables, *command[2].split()])
            if redact(words) == words:
                found.commands.setdefault(re.split(r"\s(?:\||&&|>|2>)", words)[0], place)
        elif "dockerfile" not in file.lower():
            about_it = on_topic or bool(_ABOUT_SETTING_UP.search(line))
            found.versions += _versions(line, place, about_it)
            words_there = re.findall(r"[A-Za-z][\w-]*", line)
            is_a_list = about_it and "http" not in line and len(words_there) <= 3 + 2 * line.count(",")
            found.words.update(map(index_name, words_there) if is_a_list else ())


def read_documents(code: Code, part: str, own_commands: Collection[str]) -> Documents:
    """Those at the top, and those of the folder `part` before them."""
    files = [
        file
        for folder in dict.fromkeys([part, ""])
        for file in code.files
        if file.startswith(folder) and _DOCUMENT.fullmatch(file[len(folder) :])
    ]
    found = Documents()
    for file in sorted(files, key=lambda file: ("readme" not in file.lower(), "dockerfile" in file.lower()))[
        :_MOST_DOCUMENTS
    ]:
        try:
            with open(code.top / file, "rb") as opened:
                _read(found, file, decode(opened.read(FILE_BYTES)), own_commands)
        except OSError as error:
            code.unread.append(f"{file}: {error.strerror}")
    return found
