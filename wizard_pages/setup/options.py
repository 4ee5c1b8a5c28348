"""Options: the folder, the device and the data; the rest under Advanced."""

import asyncio
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLineEdit, QWidget

from backends.i18n import _, size_text
from backends.lab.answers import tidy
from backends.model.choices import PYTHON_VERSION, Choices, is_address
from backends.model.device_kinds import DEVICES
from backends.model.problem import Stop, invalid
from backends.model.project import Project
from backends.model.report import device_name
from backends.network import credentials
from backends.projects.recipes import load_project
from backends.system.text import expand_path
from resources import table
from wizard_pages.fields import PathField, choice, line, split_requirements
from wizard_pages.notices import problem_card
from wizard_pages.page import Page
from wizard_pages.widgets import Box, Card, Disclosure, Mark, button, label, literal, row

Field = QLineEdit | QComboBox | QCheckBox | PathField


def _path(text: str) -> str:
    return str(expand_path(text)) if text and not is_address(text) else text


def _gpus(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not all(word.isdecimal() for word in words):
        raise invalid(
            _("{value} is not allowed here.").format(value=text), _("Write the accelerators' numbers, such as 0 1.")
        )
    return [int(word) for word in words]


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("folder", "data_dir", "source", "index_url", "lock"), _path),
    "python": lambda text: text if not text or PYTHON_VERSION.fullmatch(text) else _path(text),
    "pins": lambda text: ["", *split_requirements(text)],  # the field shows all of them
    "gpus": _gpus,
}


def _value(field: Field) -> Any:
    if isinstance(field, QCheckBox):
        return field.isChecked()
    return field.currentData() if isinstance(field, QComboBox) else field.text().strip()


def _form(rows: list[tuple[str, QWidget, str]]) -> QGridLayout:
    grid = QGridLayout()
    grid.setColumnMinimumWidth(0, 150)
    grid.setColumnStretch(1, 1)
    grid.setVerticalSpacing(6)
    for title, field, help in rows:
        field.setAccessibleName(title)
        grid.addWidget(label(title), grid.rowCount(), 0, Qt.AlignmentFlag.AlignVCenter)
        grid.addWidget(field, grid.rowCount() - 1, 1)
        if help:
            grid.addWidget(label(help, "muted"), grid.rowCount(), 1)
    return grid


class OptionsPage(Page):
    terms = ("environment", "index", "pin", "wheel")

    def initializePage(self) -> None:
        self.introduce(_("Options"), _("The defaults suit most people."))
        self.foot.set()
        project = load_project(self.state.given["project"])
        try:
            choices = self.state.choices()
        except Stop as stop:  # shown here, where it can be put right
            choices = Choices(**self.state.given)
            self.foot.set(*map(problem_card, stop.problems))
        self.fields: dict[str, Field] = {}
        self.show_parts(Card(_form(self._basic(project, choices))), self._advanced(project, choices))
        self._shown = {name: _value(field) for name, field in self.fields.items()}
        self.set_complete(True)

    def _row(self, name: str, title: str, field: Field, help: str = "") -> tuple[str, QWidget, str]:
        self.fields[name] = field
        return title, field, help

    def _basic(self, project: Project, choices: Choices) -> list[tuple[str, QWidget, str]]:
        recipe = project.recipe
        offered = DEVICES if self.state.has_accelerator else ("auto", "cpu")
        devices = {name: device_name(name) for name in offered} | {"auto": _("The best that this machine has")}
        rows = [
            self._row(
                "folder",
                _("Folder"),
                PathField(_("Folder"), choices.folder),
                _("The environment and the project's code go here."),
            ),
            self._row("device", _("Device"), choice(devices, choices.device)),
        ]
        if files := {file.path.rpartition("/")[2]: file for layer in (recipe, *recipe.layers) for file in layer.data}:
            size = size_text(sum(file.download_bytes for file in files.values()))
            fetch = QCheckBox(literal(_("Fetch the data and weights too (about {size})").format(size=size)))
            fetch.setChecked(choices.with_data)
            folder = PathField(_("Data folder"), choices.data_dir, _("Inside the project's folder"))
            rows += [
                self._row("with_data", _("Data"), fetch),
                self._row("data_dir", _("Data folder"), folder, _("What is already there is not fetched again.")),
            ]
        for name, option in recipe.options.items():
            if option.gpu_only and not self.state.has_accelerator:
                continue
            value = choices.options.get(name, option.default)
            field = choice({one: one for one in option.choices}, value) if option.choices else line(value)
            rows.append(self._row(f"option.{name}", _(option.title), field, _(option.help)))
        return rows

    def _advanced(self, project: Project, choices: Choices) -> Disclosure:
        mirrors = {"": _("None")} | {name: mirror["title"] for name, mirror in table("mirrors")["mirrors"].items()}
        index_only = QCheckBox(_("Contact no host but the package index"))
        index_only.setChecked(choices.index_only)
        rows = [
            self._row("installer", _("Installer"), choice({"uv": "uv", "pip": "pip"}, choices.installer)),
            self._row("env_kind", _("Environment"), choice({"venv": "venv", "conda": "conda"}, choices.env_kind)),
            self._row("python", "Python", line(choices.python, _("A version or a path; found or fetched if empty"))),
            self._row("pins", _("Pins"), line(" ".join(choices.pins), "torch==2.7.1")),
        ]
        if self.state.has_accelerator:
            rows.append(
                self._row(
                    "gpus", _("Accelerators"), line(" ".join(map(str, choices.gpus)), _("Their numbers; all if empty"))
                )
            )
        if project.recipe.source and not project.is_repository:
            rows.append(
                self._row(
                    "source",
                    _("Source"),
                    PathField(_("Source"), choices.source, _("Your checkout or a git address; upstream if empty")),
                )
            )
        rows += [
            self._row("lock", _("Repeat a lock"), line(choices.lock, "pylock.toml")),
            self._row("mirror", _("Mirror"), choice(mirrors, choices.mirror)),
            self._row(
                "index_url",
                _("Index"),
                line(choices.index_url, _("An address or a folder of wheels; your usual one if empty")),
            ),
            self._row("index_only", _("Closed lab"), index_only),
        ]
        self.host, self.user, self.token = (
            line("", _("A host, or huggingface")),
            line("", _("User (optional)")),
            line("", _("Token")),
        )
        self.token.setEchoMode(QLineEdit.EchoMode.Password)
        self.login_outcome = Box()
        login = Box(row(self.host, self.user, self.token, button(_("Keep"), self._keep_token)), self.login_outcome)
        rows.append((_("Credentials"), login, _("Kept in the system keyring, and sent to that host alone.")))
        self.advanced = Disclosure(_("Advanced"), Card(_form(rows)))
        return self.advanced

    def _typed_credential(self) -> tuple[str, credentials.Credential]:
        return credentials.host_of(self.host.text().strip()), credentials.Credential(
            self.user.text().strip() or "__token__", self.token.text().strip()
        )

    def _keep_token(self) -> None:
        async def keep() -> None:
            try:
                if not self.token.text().strip():
                    raise invalid(_("No token was given."), _("Add it."))
                host, credential = self._typed_credential()
                await asyncio.to_thread(credentials.store, host, credential)
                kept = _("The token is in the system keyring, and is sent to {host} alone.").format(host=host)
                self.login_outcome.set(row(Mark("good"), label(kept)))
                self.token.clear()
            except Stop as stop:
                held = (
                    [label(_("Until the window closes, the token is used all the same."))]
                    if stop.status == "blocked"
                    else []
                )
                self.login_outcome.set(problem_card(stop.problems[0], "warn", *held))

        self.state.start(keep())

    def validatePage(self) -> bool:
        """Only what was changed becomes an answer, so that a folder's recorded choices and the lab's still apply."""
        changed = {name: value for name, field in self.fields.items() if (value := _value(field)) != self._shown[name]}
        try:
            options = {name[7:]: changed.pop(name) for name in list(changed) if name.startswith("option.")}
            answers = tidy({name: _READERS.get(name, lambda same: same)(value) for name, value in changed.items()})
            given = (
                self.state.given
                | answers
                | ({"options": self.state.given.get("options", {}) | options} if options else {})
            )
            self.state.choices(given)
            if self.token.text().strip():
                credentials.hold(*self._typed_credential())
        except Stop as stop:
            self.foot.set(*map(problem_card, stop.problems))
            return False
        self.state.given = given
        for name in {"source", "index_url"} & answers.keys():  # without a password typed inside it
            field = self.fields[name]
            (field.edit if isinstance(field, PathField) else field).setText(answers[name])  # type: ignore[union-attr]
        self._shown = {name: _value(field) for name, field in self.fields.items()}
        self.foot.set()
        return True
