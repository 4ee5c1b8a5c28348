"""All that a project's page shows. It changes nothing."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from backends.environments import inventory
from backends.folder.additions import additions_of, editable_names
from backends.folder.layout import Folder, folder_at
from backends.folder.record import Milestone
from backends.i18n import _
from backends.jobs.status import Status, status_of
from backends.jobs.try_command import TryRequest
from backends.jobs.verify import project_of
from backends.lab.editors import entering
from backends.model.choices import plain_command_words
from backends.model.environment import Environment
from backends.model.machine import Machine
from backends.model.plan import Plan
from backends.model.problem import Stop
from backends.model.project import name_of
from backends.planning.checks import checks_of
from backends.planning.packages import is_of_build
from backends.planning.recorded import plan_of
from backends.verify.environment import start_commands


@dataclass
class ListedPackage:
    name: str
    version: str
    whose: str
    is_users: bool


@dataclass
class Overview:
    status: Status
    title: str
    commands: list[str] = field(default_factory=list)
    """Empty until an environment is current."""
    packages: list[ListedPackage] = field(default_factory=list)
    history: list[Milestone] = field(default_factory=list)
    can_roll_back: bool = False
    has_service: bool = False
    trial: TryRequest | None = None
    """The command to offer for a trial, which may be empty. None where there is no environment to run one in."""


def _packages(folder: Folder, environment: Environment, plan: Plan) -> list[ListedPackage]:
    """The user's own come first."""
    users = {*map(name_of, plan.choices.pins), *editable_names(environment, plan.choices.editables).values()}
    users |= {need.name for need in additions_of(folder, environment.id, environment)}
    whose = dict.fromkeys(map(name_of, plan.setup.requirements), _("the recipe")) | dict.fromkeys(
        map(name_of, environment.declared), _("the code")
    )
    listed = []
    for name, one in inventory.read([environment.site_packages]).items():
        other = (
            _("the framework's build")
            if is_of_build(plan.project.recipe.framework, name)
            else whose.get(name, _("another package"))
        )
        listed.append(ListedPackage(name, one.version, _("you") if name in users else other, name in users))
    return sorted(listed, key=lambda package: (not package.is_users, package.name))


def _offered_trial(folder: Folder, environment: Environment, plan: Plan) -> TryRequest:
    """The project's first command: a check, or else a start command."""
    for check in checks_of(plan.project, plan.setup, plan.choices):
        if check.command:
            return TryRequest(str(folder.path), check.command, folder.work_folder(environment) / check.folder)
    for text in start_commands(plan.setup.next, environment):
        with suppress(Stop):
            if (words := plain_command_words(text))[0] in ("python", "env"):
                return TryRequest(str(folder.path), words)
    return TryRequest(str(folder.path), [])


def overview(path: str, machine: Machine) -> Overview:
    status = status_of(Folder(Path(path)), machine)
    found = Overview(status, status.project or path)
    with suppress(Stop):  # the status says what is wrong
        folder = folder_at(path)
        record = folder.require()
        found.history = record.history
        found.can_roll_back = record.previous is not None and folder.prefix_of(record.previous.id).is_dir()
        if not (environment := record.current or record.pending):
            return found
        plan = plan_of(environment, project_of(folder, environment), machine)
        if environment.status != "unverified":
            found.trial = _offered_trial(folder, environment, plan)
        if record.current:
            found.title, found.has_service = plan.project.title, plan.project.recipe.service is not None
            found.commands = entering(folder, environment) + start_commands(plan.setup.next, environment)
            found.packages = _packages(folder, environment, plan)
    return found
