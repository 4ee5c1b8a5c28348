"""Checks the answers that were typed on the command line, in the wizard or in a profile."""

import os
import re

from packaging.requirements import InvalidRequirement, Requirement

from backends.i18n import _
from backends.model.choices import PYTHON_VERSION, Given, is_address, plain_command_words
from backends.model.problem import invalid, suggestion
from backends.network import credentials
from backends.network.sources import mirror_names
from backends.system.secrets import redact

_MOST_STEPS = 10**12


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
    if is_address(given.get("project") or ""):  # as copied from a browser, an address may show a branch
        given["project"] = re.sub(r"(?:/-)?/tree/([^/]+)/?$", r"#\1", credentials.take_from(given["project"].strip()))
    if "checks" in given:
        typed = [command.strip() for command in given["checks"]]
        given["checks"] = [_tidy_check(command) for command in dict.fromkeys(typed) if command]
    if not 0 <= given.get("steps", 0) <= _MOST_STEPS:
        summary = _("{count} is not a number of steps.").format(count=given["steps"])
        raise invalid(summary, _("Write a number from 0 on."))
    if python := given.get("python"):
        given["python"] = _tidy_python(python)
    if "pins" in given:
        given["pins"] = [pin.strip() and _tidy_pin(pin) for pin in given["pins"]]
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
        if int(version[1][2:]) >= 6:
            return version[0]
    elif os.path.exists(_absolute(python)):
        return _absolute(python)
    raise invalid(
        _("{python} is neither a Python version from 3.6 on nor an existing path.").format(python=python),
        _("Write a version such as 3.12, or the path of an interpreter."),
    )


def _tidy_check(command: str) -> str:
    if redact(command) != command:
        raise invalid(
            _("A check is stored, so it must not hold a secret."), _("Let the command read it from a variable.")
        )
    plain_command_words(command)
    return command


def _tidy_pin(pin: str) -> str:
    try:
        requirement = Requirement(credentials.take_from_text(pin.strip()))
        if not requirement.marker:
            return str(requirement)
    except InvalidRequirement:
        pass
    summary = _("{pin} is not a valid pin.").format(pin=redact(pin))
    raise invalid(summary, _("Write it like numpy==2.2.6 or numpy<2."), "bad-pin")
