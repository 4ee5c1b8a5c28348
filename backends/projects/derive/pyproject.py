"""Reads what pyproject.toml and a Pipfile ask for, in the standard's words and in Poetry's."""

import re
from collections.abc import Iterator
from typing import Any

import tomli

from backends.i18n import _
from backends.projects.derive.lines import Line, is_public_index, number_of, python_line


def _range(text: str) -> str:
    """Poetry's ^1.2, ~1.2, 1.2 and * as the standard writes them. Of alternatives, the last is taken."""
    parts = []
    for sign, version in re.findall(r"([\^~=<>!]*)\s*(\d[\w.*+]*)", text.rpartition("|")[2]):
        numbers = [int(number) for number in re.findall(r"\d+", version)][:3]
        if sign in ("^", "~"):
            first = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            at = first if sign == "^" else min(1, len(numbers) - 1)
            parts += [f">={version}", "<" + ".".join(map(str, [*numbers[:at], numbers[at] + 1]))]
        else:
            parts.append(("==" if sign in ("", "=") else sign) + version)
    return ",".join(parts)


def _marker(wish: dict[str, Any]) -> str:
    """With its semicolon, from the keys `markers`, `python` and `platform`."""
    conditions = [f"({wish['markers']})"] if "markers" in wish else []
    if "python" in wish:
        conditions.append(f"({' or '.join(map(_python_condition, re.split(r'[|]+', wish['python'])))})")
    if "platform" in wish:
        conditions.append(f"sys_platform == '{wish['platform']}'")
    return f" ; {' and '.join(conditions)}" if conditions else ""


def _python_condition(text: str) -> str:
    bounds = re.findall(r"([~=<>!]+)([^,]+)", _range(text)) or [(">=", "0")]
    return " and ".join(f"python_full_version {sign} '{_as_full_version(sign, version)}'" for sign, version in bounds)


def _as_full_version(sign: str, version: str) -> str:
    """To Poetry, 3.8 means any 3.8."""
    if version.count(".") == 1 and "*" not in version and sign in ("==", "!="):
        return f"{version}.*"
    if version.count(".") == 1 and sign in ("<=", ">"):
        return f"{version}.999"
    return version


def _from_table(listed: dict[str, Any], text: str, indexes: dict[str, str]) -> Iterator[Line]:
    """A package that is bound to a private index gives a line that cannot be read, and so is named and left out."""
    wishes = [(name, one) for name, wish in listed.items() for one in (wish if isinstance(wish, list) else [wish])]
    for name, wish in wishes:
        one = wish if isinstance(wish, dict) else {"version": wish}
        extras = f"[{','.join(one['extras'])}]" if one.get("extras") else ""
        revision = next((f"@{one[key]}" for key in ("rev", "tag", "branch", "ref") if key in one), "")
        address = f"git+{one['git']}{revision}" if "git" in one else one.get("url")
        line = f"{name}{extras} @ {address}" if address else name + extras + _range(str(one.get("version", "")))
        if index := indexes.get(one.get("source") or one.get("index") or ""):
            line = _("{name} comes from the index {address}; give --index-url and --pin").format(
                name=name, address=index
            )
        if not one.get("optional"):
            yield Line(number_of(name, text), one.get("path") or line + _marker(one))


def read_standard(text: str) -> Iterator[Line]:
    yield from (
        Line(number_of(line, text), line) for line in tomli.loads(text).get("project", {}).get("dependencies", [])
    )


def read(text: str) -> Iterator[Line]:
    document = tomli.loads(text)
    tool = document.get("tool", {})
    if python := document.get("project", {}).get("requires-python"):
        yield python_line(number_of("requires-python", text), python)
    if python := document.get("requires", {}).get("python_version"):
        yield Line(number_of("python_version", text), f"python=={python}.*")
    listed = [
        *tool.get("uv", {}).get("index", []),
        *tool.get("poetry", {}).get("source", []),
        *document.get("source", []),
    ]
    indexes = {one.get("name"): one["url"] for one in listed if "url" in one and not is_public_index(one["url"])}
    yield from (Line(number_of(address, text), f"--extra-index-url {address}") for address in indexes.values())
    # Where uv is told to take a package from elsewhere, its name on the index may be a stranger's.
    elsewhere = {
        name: one
        for name, one in tool.get("uv", {}).get("sources", {}).items()
        if isinstance(one, dict) and (one.keys() & {"git", "url", "path", "workspace"} or one.get("index") in indexes)
    }
    for line in read_standard(text):
        name = re.split(r"[^\w.-]", line.text)[0]
        if name not in elsewhere:
            yield line
        elif "workspace" not in elsewhere[name]:
            yield from _from_table({name: elsewhere[name]}, text, indexes)
    yield from _from_table(tool.get("poetry", {}).get("dependencies", {}) | document.get("packages", {}), text, indexes)
    files = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    yield from (Line(number_of(name, text), f"-r {name}") for name in ([files] if isinstance(files, str) else files))
