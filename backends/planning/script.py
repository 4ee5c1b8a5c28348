"""A plan's steps as shell commands, for whoever wants to read or run them by hand."""

import shlex
from pathlib import PurePath, PurePosixPath

from backends.i18n import _
from backends.model.placeholders import fill
from backends.model.plan import Plan
from backends.model.project import name_of
from backends.model.recipe import DataFile
from backends.planning.history import as_of, wheels_only
from backends.planning.torch_build import index_address
from backends.quoting import powershell_quote


def data_address(file: DataFile, hugging_face: str) -> str:
    if not (hub := file.hugging_face):
        return file.url
    return f"{hugging_face}/{'datasets/' * (hub.kind == 'dataset')}{hub.repo}/resolve/{hub.revision}/{hub.file}"


class _Script:
    def __init__(self, windows: bool) -> None:
        self.windows = windows
        self.quote = powershell_quote if windows else shlex.quote
        self.lines = ["$ErrorActionPreference = 'Stop'"] if windows else ["#!/usr/bin/env bash", "set -e"]

    def comment(self, text: str) -> None:
        self.lines += [f"# {line}" for line in text.splitlines()]

    def run(self, *words: str) -> None:
        command = " ".join(map(self.quote, words))
        self.lines.append(f"& {command}; if ($LASTEXITCODE) {{ exit $LASTEXITCODE }}" if self.windows else command)

    def make_folder(self, folder: str) -> None:
        make = "$null = New-Item -Force -ItemType Directory" if self.windows else "mkdir -p"
        self.lines.append(f"{make} {self.quote(folder)}")

    def write(self, file: str, lines: list[str]) -> None:
        words = [self.quote(line) for line in lines or [""]]
        if self.windows:
            self.lines.append(f"Set-Content -LiteralPath {self.quote(file)} -Value {', '.join(words)}")
        else:
            self.lines.append(f"printf '%s\\n' {' '.join(words)} > {self.quote(file)}")

    def export(self, name: str, value: str) -> None:
        self.lines.append(
            f"$env:{name} = {self.quote(value)}" if self.windows else f"export {name}={self.quote(value)}"
        )


def render(plan: Plan) -> str:
    script = _Script(plan.machine.os == "windows")
    script.comment(
        _("What labready would install for {project}. It does not verify.").format(project=plan.project.title)
    )
    script.comment("\n".join(plan.reasons + [warning.summary for warning in plan.warnings]))
    script.make_folder(plan.choices.folder)
    script.lines.append(
        f"{'Set-Location -LiteralPath' if script.windows else 'cd'} {script.quote(plan.choices.folder)}"
    )
    for step in plan.steps:
        if write := _STEPS.get(step.id):
            script.comment(step.title)
            write(script, plan)
    script.comment(_("Before each use:"))
    script.lines += [f". {script.quote(path)}" for path in plan.env_scripts]
    for name, value in plan.env.items():
        script.export(name, value)
    if roots := [str(package.root) for package in (plan.project.checkout.packages if plan.project.checkout else [])]:
        script.export("PYTHONPATH", (";" if script.windows else ":").join(roots))
    return "\n".join(script.lines) + "\n"


def _uv_pip(plan: Plan, verb: str) -> list[str]:
    """The start of a command for the new environment and the chosen index."""
    sources, links = (
        plan.sources,
        [*plan.chosen.find_links, *(plan.sources.find_links if plan.sources.no_index else ())],
    )
    python = (
        f"env/{'Scripts/' * (plan.choices.env_kind == 'venv')}python.exe"
        if plan.machine.os == "windows"
        else "env/bin/python"
    )
    index = ["--default-index", sources.index] if sources.index else ["--no-index"] * sources.no_index
    return ["uv", "pip", verb, "--python", python, *index, *(word for link in links for word in ("--find-links", link))]


def _source(script: _Script, plan: Plan) -> None:
    source, choices = plan.project.recipe.source, plan.choices
    named = plan.source_origins if choices.source_is_address else []
    origin = next(iter(named if choices.source else plan.reachable_origins), "")
    if source and origin and origin == source.sdist:
        name, _equals, version = origin.partition("==")
        index = ["--index-url", plan.sources.index] if plan.sources.index else []
        script.run("uv", "tool", "run", "pip", "download", *index, "--no-deps", "--no-binary", name, origin)
        script.make_folder("src")
        script.run("tar", "-xf", f"{name.replace('-', '_')}-{version}.tar.gz", "-C", "src", "--strip-components=1")
    elif origin:
        address, _hash, revision = origin.partition("#")
        script.run("git", "clone", "--", address, "src")
        if revision:
            script.run("git", "-C", "src", "checkout", revision, "--")


def _python(script: _Script, plan: Plan) -> None:
    if plan.choices.env_kind == "conda":
        script.run(
            "conda", "create", "-y", "-p", "./env", "--override-channels", "-c", "conda-forge", f"python={plan.python}"
        )
    else:
        script.run("uv", "venv", "--python", plan.choices.python or plan.python, "env")


def _resolve(script: _Script, plan: Plan) -> None:
    build, source, compiled = plan.chosen, plan.project.recipe.source, [one.package for one in plan.setup.builds]
    editables = [*plan.choices.editables, *([plan.facts.source] if source and source.editable else [])]
    wanted = [line for line in plan.requirements if name_of(line) not in compiled]
    wanted += [need.line for need in plan.needs if not need.limit_only]
    wanted += [f"--editable {PurePath(path).as_uri()}" for path in editables]
    script.write("wanted.in", [one.pin for one in plan.project.lock.from_index] if plan.project.lock else wanted)
    script.write("constraints.txt", plan.constraints + [need.line for need in plan.needs if need.limit_only])
    script.write("excludes.txt", [*plan.setup.replace, *compiled, *plan.leave_out])
    torch = (
        ["--index", index_address(build, plan.sources), "--index-strategy", "unsafe-first-match"]
        if build.index_flavour
        else []
    )
    script.run(
        *_uv_pip(plan, "compile"),
        *torch,
        *([*wheels_only(), *as_of(plan.as_of, list(map(name_of, build.from_torch_index)))] if plan.as_of else []),
        "wanted.in",
        "-c",
        "constraints.txt",
        "--excludes",
        "excludes.txt",
        "-q",
        "-o",
        "pylock.toml",
    )


def _packages(script: _Script, plan: Plan) -> None:
    script.run(*_uv_pip(plan, "install"), "--preview-features", "pylock", "-r", "pylock.toml")
    for name in plan.setup.install_last:
        script.run(*_uv_pip(plan, "install"), "-c", "constraints.txt", "--no-deps", "--reinstall", name)


def _builds(script: _Script, plan: Plan) -> None:
    for one in plan.setup.builds:
        for name, value in one.env.items():
            script.export(name, fill(value, plan.values))
        links = (
            ["--find-links", fill(one.wheel_links, plan.values)]
            if one.wheel_links and not plan.choices.index_only
            else []
        )
        script.run(
            *_uv_pip(plan, "install"), *links, "--no-deps", "--no-build-isolation", f"{one.package}=={one.version}"
        )


def _finish(script: _Script, plan: Plan) -> None:
    for placed in plan.setup.files:
        script.run("cp", str(plan.project.file(placed.file)), placed.to)


def _data(script: _Script, plan: Plan) -> None:
    for file in plan.setup.data if plan.choices.with_data else []:
        if address := data_address(file, plan.sources.hugging_face):
            target = str(PurePosixPath(plan.facts.data, file.path))
            packed = target + ".zst" * (file.unpack == "zstd")
            script.run("curl", "--fail", "--location", "--continue-at", "-", "--create-dirs", "-o", packed, address)
            if packed != target:
                script.run("zstd", "--decompress", packed)


_STEPS = {
    "source": _source,
    "python": _python,
    "resolve": _resolve,
    "packages": _packages,
    "builds": _builds,
    "finish": _finish,
    "data": _data,
}
