"""Merges what was asked now, what the folder records and what the lab's profile says into one set of choices."""

import os
import re
from pathlib import Path

import msgspec

from backends.environments import lockfile
from backends.folder.layout import Folder, default_folder, folder_at
from backends.folder.record import Record
from backends.i18n import _
from backends.install import bundled
from backends.lab.answers import tidy
from backends.lab.profile import Profile
from backends.model.choices import Choices, Given, layered
from backends.model.environment import Environment
from backends.model.placeholders import SECRET
from backends.model.problem import invalid
from backends.model.project import Project, name_of
from backends.projects import copies
from backends.projects.recipes import built_in_names, load_project
from backends.system import secrets

_SECRET_NAME = re.compile(
    r"(?i)(?!(pad|eos|bos|unk|sep|cls|mask)_)(.*_)?(token|secret|password|passwd|api_?key|access_key)"
)


def _project(given: Given, profile: Profile | None, for_elsewhere: bool) -> Project:
    name = given.get("project")
    if given.get("folder") and not for_elsewhere and (record := (folder := folder_at(given["folder"])).read()):
        if record.newest and name in (None, "", record.newest.recipe):
            return copies.todays(folder.recipe_of(record.newest.id), record.newest)
        name = name or record.first_choices.get("project")
    name = name or (profile.default_project() if profile else None)
    if not name:
        fix = _("Add --project with one of: {names}.").format(names=", ".join(built_in_names()))
        raise invalid(_("No project was named."), fix)
    return load_project(profile.reference(name) if profile else name)


def _without_secrets(given: Given, project: Project) -> Given:
    """A secret option's value goes into a variable of this process, and the choices get that variable's name."""
    options = dict(given.get("options", {}))
    for name, value in options.items():
        option = project.recipe.options.get(name)
        looks_secret = bool(_SECRET_NAME.fullmatch(name)) or secrets.redact(value) != value
        is_secret = (
            looks_secret and not option.choices if option and option.secret is None else option and option.secret
        )
        if value and is_secret and not SECRET.fullmatch(value):
            variable = "LABREADY_OPTION_" + re.sub(r"\W", "_", name).upper()
            secrets.remember(value)
            os.environ[variable], options[name] = value, f"${{{variable}}}"
    return given | ({"options": options} if options else {})


def _pins_after(earlier: list[str], now: list[str]) -> list[str]:
    """New pins join the earlier ones, and replace those of the same package. An empty one clears all before it."""
    if "" in now:
        return _pins_after([], now[now.index("") + 1 :])
    return [pin for pin in earlier if name_of(pin) not in map(name_of, now)] + now


def _lock_at_hand(folder: Folder, earlier: Environment) -> str:
    """A lock or a bundle that was handed over once may be gone. The folder's own lock says the same."""
    locks = (folder.home_of(earlier.id) / "pylock.toml", folder.path / "pylock.toml")
    return next((str(lock) for lock in locks if lock.exists()), "")


def _holds_another(record: Record, project: Project, is_named: bool) -> bool:
    """Two repositories may share a name, and so the folder that they get unless one is named."""
    theirs = record.newest.recipe if record.newest else record.first_choices.get("project")
    if project.is_repository and theirs == project.reference:
        return False
    return record.project != project.recipe.name or (project.is_repository and not is_named)


def choose(answers: Given, profile: Profile | None = None, for_elsewhere: bool = False) -> Choices:
    """From weakest to strongest: the folder's record, the profile, the answers of earlier runs, and these answers."""
    given = tidy(answers)
    if given.get("bundle"):
        given = layered(bundled.choices_of(Path(given["bundle"])), given)
    project = _project(given, profile, for_elsewhere)
    name, given = project.recipe.name, _without_secrets(given, project) | {"project": project.reference}
    lab = _without_secrets(profile.given_for(project.reference, name), project) if profile else {}
    path = given.get("folder") or lab.get("folder") or default_folder(name)
    folder = Folder(Path(path)) if for_elsewhere else folder_at(path)
    record = None if for_elsewhere else folder.read()
    if record and _holds_another(record, project, "folder" in given):
        summary = _("{folder} holds another project, {project}.").format(folder=folder.path, project=record.project)
        raise invalid(summary, _("Choose another folder with {option}.").format(option="--dir"), "folder-taken")

    earlier = record.newest if record else None
    recorded, said = (earlier.choices, earlier.given) if earlier else ({}, {})
    if earlier and any(given.get("pins", [])) and not given.keys() & {"lock", "bundle"}:
        given |= {"lock": "", "bundle": ""}
    if earlier and (recorded.get("lock") or recorded.get("bundle")) and given.get("lock") == "" == given.get("bundle"):
        left = _lock_at_hand(folder, earlier)  # what was added under that lock is the project's from now on
        recorded = recorded | {"pins": lockfile.read(Path(left)).origin.added if left else []}
        given.setdefault("pins", [])
    if "pins" in given:
        given["pins"] = _pins_after(recorded.get("pins", []), given["pins"])
    said = layered(said, given)
    if given.get("bundle") and bundled.manifest_of(Path(given["bundle"])).code:
        said.setdefault("source", "")  # its code wins over the profile's address, which cannot be reached
    joined = layered(recorded, lab, said) | {"folder": str(folder.path)}
    if project.is_repository and said.get("source") in (None, ""):
        joined["source"] = project.reference
    joined["pins"] = list(filter(None, joined.get("pins", [])))
    for key in ("lock", "bundle"):
        if earlier and joined.get(key) and key not in given and not os.path.exists(joined[key]):
            joined |= {"bundle": "", "lock": _lock_at_hand(folder, earlier)}
    choices = msgspec.convert(joined | {"given": said, "for_elsewhere": for_elsewhere}, Choices)
    if os.environ.get("LABREADY_INDEX_ONLY", "").lower() in ("1", "true", "yes") and "index_only" not in given:
        choices.index_only = True
    if choices.source and not project.recipe.source:
        raise invalid(_("{project} has no code to check out.").format(project=project.title), _("Leave out --source."))
    if answers.get("steps") and not choices.checks:
        raise invalid(_("--steps limits the commands of --check, and there is none."), _("Add it."))
    if choices.lock and any(answers.get("pins", [])):
        raise invalid(_("A lock fixes every version, so pins cannot apply."), _("Leave out --pin or --lock."))
    if not (choices.data_dir or (for_elsewhere and not choices.with_data) or (folder.path / "data").exists()):
        choices.data_dir = _existing_data_folder(project)
    return choices


def _existing_data_folder(project: Project) -> str:
    """Where the project already keeps its data, if anywhere."""
    usual = os.path.expanduser(project.recipe.data_default)
    found = os.environ.get(project.recipe.data_variable) or (usual if os.path.isdir(usual) else "")
    return os.path.abspath(found) if found else ""
