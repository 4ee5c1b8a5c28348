"""The answers that the wizard and --auto both fill in."""

import os
import re
from typing import Any, Literal

import msgspec
from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement

from backends.i18n import _
from backends.problems import invalid, suggestion
from backends.report import DeviceChoice
from backends.system import credentials
from backends.system.secrets import redact
from backends.system.sources import mirror_names

PYTHON_VERSION = re.compile(r"(3\.\d{1,2})(\.\d+)?")

Given = dict[str, Any]
"""Some of the fields of Choices: those that one place, such as the command line or a profile, sets."""


class Choices(Struct, kw_only=True):
    project: str
    folder: str = ""
    device: DeviceChoice = "auto"
    gpus: list[int] = []
    pins: list[str] = []
    python: str = ""
    installer: Literal["uv", "pip"] = "uv"
    env_kind: Literal["venv", "conda"] = "venv"
    source: str = ""
    with_data: bool = False
    data_dir: str = ""
    index_url: str = ""
    mirror: str = ""
    index_only: bool = False
    options: dict[str, str] = {}
    lock: str = ""
    bundle: str = ""

    @property
    def source_is_address(self) -> bool:
        return is_address(self.source)


def is_address(text: str) -> bool:
    return "://" in text or bool(re.match(r"[\w.-]+@[\w.-]+:", text))


def _absolute(text: str) -> str:
    return os.path.abspath(os.path.expanduser(text)) if text else ""


def tidy(given: Given) -> Given:
    """Makes paths absolute, takes secrets out of addresses, and refuses what is malformed."""
    given = dict(given)
    for name, value in given.items():
        if isinstance(value, str) and re.search(r"[\0\n\r]", value):
            raise invalid(_("The value of {name} holds a line break.").format(name=name), _("Correct that value."))
    for name in {"folder", "data_dir", "lock", "bundle"} & set(given):
        given[name] = _absolute(given[name])
    for name in {"source", "index_url"} & set(given):
        given[name] = credentials.take_from(given[name]) if is_address(given[name]) else _absolute(given[name])
    if python := given.get("python"):
        given["python"] = _tidy_python(python)
    if "pins" in given:
        given["pins"] = [_tidy_pin(pin) for pin in given["pins"] if pin.strip()]
    if is_address(index := given.get("index_url", "")):
        if not re.match(r"(?i)https?://[^/\s]+\S*$|file:", index):
            summary = _("{name} is not a host name or an address.").format(name=redact(index))
            raise invalid(summary, _("Give an http or https address, or a folder of wheels."))
        if not index.startswith("file:"):
            credentials.host_of(index)
    elif index and not os.path.isdir(index):
        summary = _("The folder {folder} does not exist.").format(folder=index)
        raise invalid(summary, _("Give an http or https address, or a folder of wheels."))
    if mirror := given.get("mirror"):
        given["mirror"] = mirror.lower()
        if mirror.lower() not in mirror_names():
            raise invalid(_("There is no mirror named {name}.").format(name=mirror), suggestion(mirror, mirror_names()))
    return given


def _tidy_python(python: str) -> str:
    if version := PYTHON_VERSION.fullmatch(python.removeprefix("python")):
        if int(version[1][2:]) >= 7:
            return version[0]
    elif os.path.exists(_absolute(python)):
        return _absolute(python)
    raise invalid(
        _("{python} is neither a Python version from 3.7 on nor an existing path.").format(python=python),
        _("Write a version such as 3.12, or the path of an interpreter."),
    )


def _tidy_pin(pin: str) -> str:
    try:
        requirement = Requirement(pin.strip())
        if requirement.specifier and not requirement.marker:
            return str(requirement)
    except InvalidRequirement:
        pass
    summary = _("{pin} is not a valid pin.").format(pin=redact(pin))
    raise invalid(summary, _("Write it like numpy==2.2.6 or numpy<2."), "bad-pin")


def layered(*layers: Given) -> Given:
    """Later ones win; options are joined key by key."""
    joined: Given = {}
    for layer in layers:
        options = joined.get("options", {}) | layer.get("options", {})
        # An index and a mirror are two answers to one question.
        if layer.get("mirror") and "index_url" not in layer:
            joined.pop("index_url", None)
        joined |= layer | ({"options": options} if options else {})
    return joined


def to_choices(given: Given) -> Choices:
    return msgspec.convert(given, Choices)


def differing(choices: Choices, base: Choices | None = None) -> Given:
    base = base or Choices(project="")
    fields = msgspec.structs.asdict(choices)
    return {name: value for name, value in fields.items() if value != getattr(base, name)}


def as_arguments(given: Given) -> list[str]:
    """The options of --auto that set these."""
    flags = {"folder": "--dir", "pins": "--pin", "gpus": "--gpu", "options": "--option"}
    arguments = []
    for name, value in given.items():
        flag = flags.get(name, "--" + name.replace("_", "-"))
        if isinstance(value, bool):
            arguments.append(flag if value else f"--no-{flag[2:]}")
            continue
        values = [f"{key}={one}" for key, one in value.items()] if isinstance(value, dict) else value
        for one in (values or [""]) if isinstance(values, list) else [values]:
            arguments += [flag, str(one)]
    return arguments
