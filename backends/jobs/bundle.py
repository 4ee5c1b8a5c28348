"""Packs all that another machine needs to install a project with no network, labready itself included."""

import asyncio
import hashlib
import os
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs
from packaging.utils import canonicalize_name

from backends.environments import inventory, lockfile
from backends.folder.additions import additions_of
from backends.folder.layout import Folder, folder_at, require_current
from backends.folder.record import Record
from backends.i18n import _, size_text
from backends.install import contents, source
from backends.install.build import added_lines
from backends.install.uv import Uv, indexes_of
from backends.jobs.choose import choose
from backends.jobs.init import recipe_to_keep
from backends.jobs.plan import prepare
from backends.model.bundle import Manifest
from backends.model.choices import Choices, Given, differing
from backends.model.environment import Environment
from backends.model.events import Sink, Step, StepsPlanned
from backends.model.lock import File, Lock, Origin
from backends.model.plan import Plan, platform_of
from backends.model.problem import Blocked, Failed, Problem, invalid
from backends.model.project import name_of
from backends.model.run import Run
from backends.model.sources import local_path
from backends.pack import archive, code, data, packages, python, wheels
from backends.pack.archive import Member
from backends.pack.recipe import write_own_recipe
from backends.preflight.folder import require_writable
from backends.projects import checkout, copies
from backends.projects.recipe_text import as_text
from backends.quoting import shell_word
from backends.system import git
from backends.system.files import write_atomic
from resources.unpacking import CODE

_KEPT_ANSWERS = ("project", "options", "checks", "steps", "index_url", "mirror", "index_only")


@dataclass
class Packed:
    plan: Plan
    path: Path
    manifest: Manifest
    missing: list[Problem]
    """What the other machine must have or get by itself."""

    @property
    def holds(self) -> list[str]:
        has = {
            "code": self.manifest.code,
            "python": self.plan.chosen.python in self.manifest.pythons,
            "data": self.manifest.choices.get("with_data"),
        }
        return [part for part, is_there in has.items() if is_there]

    @property
    def command(self) -> str:
        """What installs it on the other machine."""
        any_python = "py" if self.plan.machine.os == "windows" else "python3"
        program = any_python if self.manifest.runs_on in self.manifest.pythons else f"python{self.manifest.runs_on}"
        name, folder = shell_word(self.path.name), shell_word(f"{self.path.stem}-bundle")
        if self.path.stat().st_size <= zipfile.ZIP64_LIMIT:
            return f"{program} {name}"
        return f"{program} -m zipfile -e {name} {folder} && {program} {folder}"  # before 3.13, none runs so large a zip

    def words(self) -> str:
        done = _("Wrote {path} ({size}). On the other machine run: {command}")
        done = done.format(path=self.path, size=size_text(self.path.stat().st_size), command=self.command)
        return "\n".join([*(f"{problem.summary} {problem.fix}" for problem in self.missing), done])


def _never_packed(plan: Plan) -> list[Problem]:
    parts = ["CANN"] if plan.device == "npu" else []
    parts += [_("the accelerator's driver")] if plan.device in ("cuda", "rocm", "xpu") else []
    parts += [name for name in plan.setup.needs + plan.setup.recommends if name != "python-headers"]
    summary = _("A bundle cannot hold: {parts}.").format(parts=", ".join(dict.fromkeys(parts)))
    problems = [Problem("not-packed", summary, _("The other machine needs these already, or a copy made by hand."))]
    no_data = Problem("not-packed", _("The data and weights are left out."), _("Add --with-data to pack them too."))
    return problems * bool(parts) + [no_data] * bool(plan.setup.data and not plan.choices.with_data)


def answers_of(path: str) -> tuple[Given, Environment]:
    """What a bundle of a folder that is set up starts from: its project and code, with all that its user has added."""
    folder = folder_at(path)
    environment = require_current(folder, folder.require())
    choices = choose({"folder": str(folder.path), "lock": "", "bundle": ""})
    by_hand = [
        need for need in additions_of(folder, environment.id, environment) if need.name not in environment.protected
    ]
    if unknown := [need.name for need in by_hand if not need.line]:
        summary = _("It is not known where these came from, so they cannot be packed: {names}.")
        fix = _("Install them with `labready add`, or uninstall them.")
        raise Blocked(Problem("not-packed", summary.format(names=", ".join(unknown)), fix))
    pins = {name_of(pin): pin for pin in [*choices.pins, *(need.line for need in by_hand if not need.editable)]}
    editables = [*choices.editables, *(str(place) for need in by_hand if (place := local_path(need.editable)))]
    answers = {name: value for name, value in differing(choices).items() if name in _KEPT_ANSWERS}
    answers |= {"pins": list(pins.values()), "editables": editables, "data_dir": environment.values["data"]}
    answers["source"] = top if os.path.isdir(top := environment.values.get("source", "")) else choices.source
    return answers | {"python": environment.situation.python if environment.situation else ""}, environment


@dataclass
class _Packing:
    run: Run
    plan: Plan
    proven: Environment | None
    scratch: Path
    manifest: Manifest = field(default_factory=lambda: Manifest(1, "", {}, ""))
    members: dict[str, Member] = field(default_factory=dict)
    missing: list[Problem] = field(default_factory=list)

    @property
    def uv(self) -> Uv:
        return Uv(self.run, indexes_of(self.run.sources, local_last_resort=True))

    async def _plan_again(self, **answers: str) -> None:
        self.plan = await _plan(structs.replace(self.plan.choices, **answers), self.proven)

    async def _find_code(self) -> Path | None:
        """The user's checkout, or else a fresh one. Code that only the other machine has is named as missing."""
        choices, wanted = self.plan.choices, self.plan.project.recipe.source
        assert wanted is not None, "only a project with code has this step"
        if choices.source and not choices.source_is_address:
            if not (lacking := checkout.lacks(wanted, Path(choices.source))) and os.path.isdir(choices.source):
                return Path(choices.source)
            if wanted.editable or os.path.exists(choices.source):
                raise Blocked(checkout.not_the_project(choices.source, lacking or "."))
            causes = [source.code_missing()]
        else:
            folder, record = Folder(self.scratch / "fetched"), Record(project="", host="", path="")
            if not (causes := await source.fetch_code(self.run, folder, record, self.plan)):
                return folder.source
        fix = _("Pack it again with --source and a checkout, or give the other machine one in the same way.")
        self.missing += [Problem("not-packed", cause.summary, fix, cause.evidence) for cause in causes]
        return None

    async def _keep_recipe(self, top: Path) -> str:
        """A repository travels as a recipe that holds what was derived, amended and proven for it."""
        await self._plan_again(source=str(top))
        target = self.scratch / "recipe" / "recipe.toml"
        if not self.plan.project.derivation:
            write_own_recipe(self.plan.project, target)
            return str(target)
        recipe = recipe_to_keep(self.plan, self.proven)
        if self.proven and (version := self.proven.packages.get(recipe.framework)):
            recipe.framework_pin = f"{recipe.framework}=={version}"
        write_atomic(target, as_text(recipe))
        return str(target)

    async def add_code(self) -> None:
        """The plan then reads the copy, so it sees just what the other machine will, and writes to no checkout."""
        if not (top := await self._find_code()):
            return
        project = await self._keep_recipe(top) if self.plan.project.is_repository else self.plan.choices.project
        copy = await code.copy_code(top, self.scratch / "code")
        await asyncio.to_thread(archive.write_tar, copy.path, self.scratch / CODE)
        self.manifest.code, self.members[CODE] = copy.digest, Member(self.scratch / CODE)
        self.missing += copy.left_out
        await self._plan_again(project=project, source=str(copy.path))
        if not self.plan.project.checkout:
            summary = _("git ignores files that the project needs in {folder}.").format(folder=top)
            raise Blocked(Problem("not-packed", summary, _("Have git track them.")))

    async def add_pythons(self) -> None:
        """The project's, and a second for labready where that one is too old for it."""
        version = self.plan.chosen.python
        self.manifest.runs_on = packages.own_python(self.plan)
        for minor, wanted in ({self.manifest.runs_on: self.manifest.runs_on} | {version: self.plan.python}).items():
            try:
                tar, prefix = await python.python_for(self.uv, wanted, self.plan.machine, self.scratch)
            except Failed as failed:
                self.missing += failed.problems
            else:
                self.manifest.pythons[minor], self.members[f"python/{minor}.tar.gz"] = prefix, Member(tar)

    async def resolve(self) -> packages.Packages:
        installed = inventory.read([self.proven.site_packages]) if self.proven else {}
        versions = {name: one.version for name, one in installed.items()}
        found = await packages.work_out(self.uv, self.plan, versions, self.scratch)
        self.manifest.declared, self.manifest.done_without = contents.declared_lines(self.plan), found.done_without
        self.manifest.sdists, self.manifest.unmet = found.sdists, found.unmet
        self.missing += found.unmet
        return found

    async def write(self, lock: Lock, target: Path) -> None:
        plan, manifest, project = self.plan, self.manifest, self.plan.project
        for package in lock.packages:
            package.wheels = [
                File(path=f"wheels/{file.filename}", size=file.size, hashes=file.hashes) for file in package.wheels
            ]
        chosen, name = plan.chosen, project.recipe.name
        origin = Origin(1, name, chosen.python, platform_of(plan.machine), plan.device or "", chosen.flavour)
        origin.options, origin.added = plan.choices.options, added_lines(plan, [])
        origin.own_wheels = lock.origin.own_wheels
        origin.commit = (project.checkout and await git.ask(project.checkout.path, "rev-parse", "HEAD")) or ""
        recipe = {} if project.built_in else {f"recipe/{file}": it for file, it in copies.contents_of(project).items()}
        digest = hashlib.sha256(b"".join([lock.digest().encode(), *recipe.values()])).hexdigest()
        manifest.project, manifest.id = name * project.built_in, f"{canonicalize_name(name)}-{digest[:12]}"
        manifest.choices["options"] = plan.choices.options
        manifest.choices |= {"checks": plan.choices.checks} if plan.choices.checks else {}
        manifest.choices |= {"steps": plan.choices.steps} if plan.choices.steps else {}
        texts = recipe | {"pylock.toml": lockfile.dumps(lock.packages, origin).encode()}
        await archive.write_zip(self.run, manifest, texts, self.members, target)

    async def pack(self, target: Path) -> None:
        run, wheel = self.run, archive.own_wheel(self.scratch)
        self.members[f"labready/{wheel.name}"] = Member(wheel)
        if self.plan.project.recipe.source:
            with run.step("source"):
                await self.add_code()
            wheels.require_builds_at_hand(self.plan)
        for problem in _never_packed(self.plan):
            run.note(f"{problem.summary} {problem.fix}")
        if self.plan.choices.with_data and self.plan.setup.data:
            with run.step("data"):
                self.members |= await data.gather(run, self.plan)
                self.manifest.choices["with_data"] = True
        with run.step("python"):
            await self.add_pythons()
        with run.step("resolve"):
            found = await self.resolve()
        with run.step("packages"):
            folders = {"wheels": found.build_tools + found.lock.packages, "labready": found.own}
            self.members |= await wheels.download(run, folders)
        with run.step("pack"):
            await self.write(found.lock, target)


async def _plan(choices: Choices, proven: Environment | None) -> Plan:
    plan = await prepare(choices, amendments=proven.amendments if proven else None)
    if plan.blockers:
        raise Blocked(*plan.blockers)
    return plan


def _steps(plan: Plan) -> list[Step]:
    steps = [Step("source", _("Get the project's code"), 2)] * bool(plan.project.recipe.source)
    steps += [Step("data", _("Fetch the data and weights"), 20)] * bool(plan.choices.with_data and plan.setup.data)
    return [
        *steps,
        Step("python", _("Get a Python for that machine"), 4),
        Step("resolve", _("Work out the exact packages"), 4),
        Step("packages", _("Download the packages"), 20),
        Step("pack", _("Write the bundle"), 4),
    ]


def _target(plan: Plan, output: str | None) -> Path:
    name = f"{plan.project.recipe.name}-{platform_of(plan.machine)}-{plan.chosen.flavour}.zip"
    target = Path(os.path.abspath(output or name))
    target = target / name if target.is_dir() else target
    require_writable(target.parent, "--output")
    if target.exists() and not plan.choices.confirmed:
        raise invalid(
            _("{path} exists.").format(path=target), _("Add --yes to replace it, or choose another name with --output.")
        )
    return target


async def bundle(choices: Choices, output: str | None, sink: Sink, proven: Environment | None = None) -> Packed:
    """`proven` is the environment of the folder that is packed, whose versions and amendments the bundle keeps."""
    plan = await _plan(choices, proven)
    target = _target(plan, output)
    wheels.require_builds_at_hand(plan)
    target.parent.mkdir(parents=True, exist_ok=True)
    sink(StepsPlanned(_steps(plan)))
    with tempfile.TemporaryDirectory(prefix="labready-", ignore_cleanup_errors=True) as scratch:
        packing = _Packing(Run(plan.sources, sink), plan, proven, Path(scratch).resolve())
        await packing.pack(target)
    return Packed(packing.plan, target, packing.manifest, _never_packed(packing.plan) + packing.missing)
