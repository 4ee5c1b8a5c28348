"""Turns every package of a lock into a wheel, so that the other machine has nothing to fetch or to compile."""

import asyncio
import json
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli
import tomli_w
from packaging.utils import canonicalize_name, parse_wheel_filename

from backends.environments import interpreters, lockfile
from backends.hardware.platform import read_platform
from backends.i18n import _, size_text
from backends.install import builds, cloning, creation, kept_builds, wheels
from backends.install.commands import command_failure, try_command
from backends.install.packages import Meter
from backends.install.resolver import Resolver
from backends.model.lock import File, Lock, Package
from backends.model.plan import Plan, platform_of
from backends.model.problem import Blocked, Problem
from backends.model.run import Run
from backends.pack.archive import Member
from backends.pack.code import copy_code
from backends.planning.history import as_of
from backends.planning.versions import numbers
from backends.system import archives
from backends.system.files import sha256_of, write_atomic
from backends.system.tasks import together
from backends.system.text import read_input
from resources import ROOT

_WITHOUT_PYPROJECT = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}


def _not_compiled(names: list[str]) -> Blocked:
    summary = _("These are compiled against the framework, and no wheel of them is at hand: {names}.")
    fix = _("Set the project up on a connected machine of the same kind, and pack it there.")
    return Blocked(Problem("not-packed", summary.format(names=", ".join(names)), fix))


def require_builds_at_hand(plan: Plan) -> None:
    """Refuses, before anything is downloaded, what neither its maker nor an earlier set-up has a wheel of."""
    if lacking := [
        one.package
        for one in plan.setup.builds
        if not kept_builds.kept_wheel(plan, one)
        and not ((links := builds.links_of(plan, one)) and plan.sources.admits(links))
    ]:
        raise _not_compiled(lacking)


def _pyproject(folder: Path, more_requirements: list[str]) -> dict[str, Any]:
    """Its pyproject.toml, with a whole [build-system] that also requires these."""
    path, document = folder / "pyproject.toml", dict[str, Any]()
    with suppress(tomli.TOMLDecodeError):  # uv has read it already, or will say what is wrong
        document = tomli.loads(read_input(path, lockfile.LIMIT_BYTES)) if path.exists() else {}
    system = _WITHOUT_PYPROJECT | document.get("build-system", {})
    return document | {"build-system": system | {"requires": [*system["requires"], *more_requirements]}}


def _become(package: Package, wheel: Path) -> None:
    package.version = str(parse_wheel_filename(wheel.name)[1])
    package.wheels = [File(path=str(wheel), size=wheel.stat().st_size, hashes={"sha256": sha256_of(wheel)})]
    package.sdist = package.directory = package.vcs = package.archive = None


@dataclass
class WheelMaker:
    plan: Plan
    resolver: Resolver
    """It resolves for the other machine."""
    scratch: Path

    async def _python(self) -> str:
        return (await creation.base_python(self.resolver.uv, self.plan.chosen.python)).executable

    def _also_needs(self, name: str) -> list[str]:
        """What the recipe adds to a package's own build requirements."""
        listed = self.plan.setup.build_requirements.items()
        return [line for package, lines in listed if canonicalize_name(package) == name for line in lines]

    async def add_builds(self, lock: Lock) -> None:
        """Those that are compiled against the framework."""
        for build in self.plan.setup.builds:
            entry = lock.get(build.package)
            assert entry is not None, "the plan asks for it"
            wheel = await builds.makers_wheel(self.plan, self.resolver, build, entry, repeating=False)
            if not (wheel := wheel or kept_builds.kept_wheel(self.plan, build)):
                raise _not_compiled([build.package])
            await asyncio.to_thread(_become, entry, wheel)

    async def _source_of(self, package: Package, scratch: Path) -> Path:
        """Its folder, or the wheel that its address names."""
        run, place = self.resolver.uv.run, package.directory or package.vcs or package.archive or {}
        if package.directory:  # a build writes into its folder
            return (await copy_code(Path(place["path"]), scratch / "source")).path
        if package.vcs:
            await cloning.clone(run, place.get("url") or place["path"], place["commit-id"], top := scratch / "source")
        else:
            file = package.sdist or File(url=place.get("url"), path=place.get("path"), hashes=place.get("hashes", {}))
            if (archive := await wheels.fetch_file(file, run)).suffix == ".whl":
                return archive
            top = await asyncio.to_thread(archives.unpack_sdist, archive, scratch / "source")
        return top / str(place.get("subdirectory", ""))

    def _require_fit(self, package: Package, wheel: Path) -> None:
        """What has compiled parts runs only on this platform, and with this glibc or a later one."""
        here, there = read_platform(Path("/")), self.plan.machine
        is_pure = all(tag.platform == "any" for tag in parse_wheel_filename(wheel.name)[3])
        is_older = bool(there.glibc) and numbers(there.glibc) < numbers(here.glibc)
        if not is_pure and (platform_of(here) != platform_of(there) or is_older):
            summary = _("{package} comes only as source, and what is compiled here ({here}) does not run on {there}.")
            ours, theirs = (platform_of(one) + (f", glibc {one.glibc}" if one.glibc else "") for one in (here, there))
            fix = _("Pack it on a connected machine of that kind, or --pin a release that has a wheel for it.")
            raise Blocked(Problem("not-packed", summary.format(package=package.name, here=ours, there=theirs), fix))

    async def build(self, package: Package) -> None:
        """Gives a wheel to one that comes as source, from an address or from a folder."""
        uv, scratch = self.resolver.uv, Path(tempfile.mkdtemp(dir=self.scratch))
        wheel = source = await self._source_of(package, scratch)
        if source.is_dir():
            uv.run.note(_("Building a wheel of {package}.").format(package=package.name))
            if more := self._also_needs(package.name):  # `uv build` has no setting for them, and this is a copy
                write_atomic(source / "pyproject.toml", tomli_w.dumps(_pyproject(source, more)))
            python = await self._python()
            command = ["build", "--wheel", "--python", python, "--out-dir", str(scratch / "wheel"), str(source)]
            result = await uv.attempt(*command)
            if not result.ok and self.plan.as_of:  # an old package may need the build tools of its day
                result = await uv.attempt(*command, *as_of(self.plan.as_of, []))
            if not result.ok:
                raise command_failure(uv.run, "uv", result)
            self._require_fit(package, wheel := next((scratch / "wheel").glob("*.whl")))
        await asyncio.to_thread(_become, package, wheel)

    async def build_requirements(self, folder: Path, name: str) -> list[str]:
        """All that installing this folder for editing takes: what it declares, and what its backend then asks for."""
        uv, system = self.resolver.uv, _pyproject(folder, self._also_needs(name))["build-system"]
        declared = system["requires"]
        await uv.call("venv", "--no-project", "--python", await self._python(), prefix := self.scratch / "backend")
        python = interpreters.python_in(prefix)
        if declared:
            await uv.call("pip", "install", "--python", python, "--", *declared)
        asking = [ROOT / "helpers" / "ask_backend.py", system["build-backend"], *system.get("backend-path", [])]
        result = await try_command(uv.run, [python, "-I", "-B", *asking], cwd=folder)
        if not (result.ok and (answer := re.search(r"(?m)^requires (\[.*\])$", result.output))):
            raise command_failure(uv.run, str(system["build-backend"]), result)
        return [*declared, *json.loads(answer[1])]


async def download(run: Run, folders: dict[str, list[Package]]) -> dict[str, Member]:
    """The wheels of these packages, by their names in the bundle."""
    files = {f"{folder}/{one.wheels[0].filename}": one.wheels[0] for folder, some in folders.items() for one in some}
    await wheels.measure([package for some in folders.values() for package in some], run)
    sizes = {name: file.size or 0 for name, file in files.items()}
    run.note(_("{title}: {size} to fetch.").format(title=_("Packages"), size=size_text(sum(sizes.values()))))
    meter, few_at_once = Meter(run, "packages", sizes), asyncio.Semaphore(6)

    async def fetch(name: str) -> Member:
        async with few_at_once:
            path = await wheels.fetch_file(files[name], run, lambda done: meter.update(name, done))
        meter.update(name)
        return Member(path, files[name].sha256)

    return dict(zip(files, await together(*map(fetch, files)), strict=True))
