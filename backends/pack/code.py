"""Copies a checkout as it is now: what git tracks, with your edits, and the new files that git does not ignore."""

import asyncio
import os
import re
import shutil
import stat
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from backends.i18n import _, size_text, some_of
from backends.install.source import tree_digest
from backends.model.choices import is_address
from backends.model.problem import Blocked, Problem
from backends.network.credentials import take_from, take_from_text
from backends.system import git, process
from backends.system.files import remove
from backends.system.variables import child_environment, which

NEW_FILE_BYTES = 20_000_000
"""A larger file that git does not track is taken for an output."""
NEW_FILES_BYTES = 500_000_000
_OF_SECRETS = re.compile(
    r"\.env(\..+|rc)?|[._]netrc|\.pypirc|\.git-credentials|id_(rsa|ecdsa|ed25519)|.+\.(pem|key)|kaggle\.json"
    r"|\.(aws|ssh|kaggle|gnupg)|(.*[._-])?(secrets?|credentials?|token|api[_-]?keys?)(\.(json|ya?ml|toml|ini|cfg|txt))?",
    re.IGNORECASE,
)
_OTHERS_READ = stat.S_IRGRP | stat.S_IROTH
_MADE_BY_TOOLS = re.compile(r"__pycache__|.+\.egg-info|\.labready.*")


@dataclass
class Copy:
    path: Path
    digest: str = ""
    left_out: list[Problem] = field(default_factory=list)


async def _git(top: Path, *arguments: str | Path) -> list[str]:
    """The names that it prints, byte for byte."""
    if not (program := which("git")):
        raise Blocked(
            Problem("build-tool-missing", _("git is not installed."), _("Install your distribution's package for it."))
        )
    command = [program, "-c", f"safe.directory={top.resolve()}", "-c", "core.fsmonitor=false", *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        result = await process.run(command, env=child_environment({"GIT_OPTIONAL_LOCKS": "0"}), cwd=top, stdout=output)
        if not result.ok:
            summary = _("git cannot read {folder}.").format(folder=top)
            raise Blocked(Problem("bad-source", summary, _("See what `git status` says there."), result.output))
        output.seek(0)
        return list(map(os.fsdecode, filter(None, output.read().split(b"\0"))))


async def _repository_of(top: Path) -> Path | None:
    """The one that it is or lies in. One that ignores the whole folder, as a home's may, does not count."""
    if (top / ".git").exists():
        return top
    around = next((place for place in top.parents if (place / ".git").exists()), None)
    if not around or not await git.ask(around, "rev-parse", "--git-dir"):
        return None
    return None if await git.ask(around, "check-ignore", "--", str(top)) else around


async def _files_of(top: Path) -> dict[Path, bool]:
    """Each with whether git tracks it. Submodules and other repositories inside it are asked in turn."""
    others = ("ls-files", "-z", "--others", "--exclude-standard")
    if repository := await _repository_of(top):
        trusted = ("-c", f"safe.directory={repository}")
        names = dict.fromkeys(await _git(top, *trusted, *others), False)
        names |= dict.fromkeys(await _git(top, *trusted, "ls-files", "-z"), True)
    else:
        with tempfile.TemporaryDirectory(prefix="labready-") as empty:  # so that its .gitignore counts all the same
            await _git(Path(empty), "init", "--bare")
            names = dict.fromkeys(await _git(top, f"--git-dir={empty}", "--work-tree=.", *others), False)
    files: dict[Path, bool] = {}
    for name, is_tracked in names.items():
        if (path := top / name).parent.resolve() != path.parent:  # a tracked folder that has become a link
            continue
        if path.is_symlink() or path.is_file():
            files[path] = is_tracked
        elif (path / ".git").exists():
            files |= await _files_of(path)
    return files


def _without_environments(top: Path, files: dict[Path, bool]) -> dict[Path, bool]:
    folders = {folder for path in files for folder in path.parents if top in folder.parents}
    unwanted = {
        folder
        for folder in folders
        if _MADE_BY_TOOLS.fullmatch(folder.name)
        or any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta", ".labready/record.json"))
    }
    return {path: tracked for path, tracked in files.items() if tracked or unwanted.isdisjoint(path.parents)}


def _is_named_as_a_secret(relative: Path) -> bool:
    hidden_folders = [name for name in relative.parts[:-1] if name.startswith(".")]
    return any(map(_OF_SECRETS.fullmatch, [*hidden_folders, relative.name]))


def _why_not(top: Path, path: Path, is_tracked: bool) -> str:
    if path.is_symlink():
        stays = Path(os.path.realpath(path)).is_relative_to(top)
        return "" if stays else _("a link that leads out of the folder")
    if is_tracked:
        return ""
    if (size := path.stat().st_size) > NEW_FILE_BYTES:
        return size_text(size)
    is_private = top.stat().st_mode & _OTHERS_READ and not path.stat().st_mode & _OTHERS_READ
    return _("it may hold a secret") if is_private or _is_named_as_a_secret(path.relative_to(top)) else ""


def _require_small(top: Path, new: list[Path]) -> None:
    sizes = Counter[str]()
    for path in new:
        sizes[path.relative_to(top).parts[0]] += path.lstat().st_size
    if sizes.total() > NEW_FILES_BYTES:
        summary = _("{folder} holds {size} that git neither tracks nor ignores, most of it in {name}.")
        fix = _("A bundle takes up to {limit} of that. Add what is no code to .gitignore.")
        summary = summary.format(folder=top, size=size_text(sizes.total()), name=sizes.most_common(1)[0][0])
        raise Blocked(Problem("not-packed", summary, fix.format(limit=size_text(NEW_FILES_BYTES))))


def _copy_files(top: Path, files: dict[Path, bool], target: Path) -> tuple[list[Problem], bool]:
    """Returns what was left out, and whether a secret was taken from a submodule's address."""
    files = _without_environments(top, files)
    reasons = {path: reason for path, tracked in files.items() if (reason := _why_not(top, path, tracked))}
    _require_small(top, [path for path, tracked in files.items() if not tracked and path not in reasons])
    target.mkdir(parents=True)
    had_secret = False
    for path in files.keys() - reasons.keys():
        (copy := target / path.relative_to(top)).parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            copy.symlink_to(os.path.relpath(os.path.realpath(path), path.parent))
        elif path.name == ".gitmodules" and take_from_text(text := path.read_text("utf-8", "replace")) != text:
            copy.write_text(take_from_text(text), "utf-8")
            had_secret = True
        else:
            shutil.copy(path, copy)
    named = [f"{path.relative_to(top).as_posix()} ({reason})" for path, reason in sorted(reasons.items())]
    summary = _("These files of the code are left out: {names}.").format(names=some_of(named))
    fix = _("If the project needs one, copy it by hand, or have git track it.")
    return [Problem("not-packed", summary, fix, "\n".join(named))] * bool(named), had_secret


async def _add_last_commit(top: Path, target: Path) -> None:
    """A repository of that one commit, so that `git diff` and scripts that ask for the commit work there.

    It is made anew, since the checkout's own holds tokens, hooks and a history of any size.
    """
    remote = take_from(await git.ask(top, "remote", "get-url", "origin") or "")
    is_public = is_address(remote) and not urlsplit(remote).password
    with tempfile.TemporaryDirectory(prefix="labready-") as scratch:
        try:
            committed = map(Path, await _git(top, "ls-tree", "-r", "--name-only", "-z", "HEAD"))
            if any(_is_named_as_a_secret(name) and not (target / name).exists() for name in committed):
                return  # the user has removed it, and the commit still holds it
            await _git(top, "clone", "--depth=1", "--no-checkout", "--template=", top.as_uri(), scratch)
            shutil.move(Path(scratch, ".git"), target / ".git")
            await _git(target, "remote", *(("set-url", "origin", remote) if is_public else ("remove", "origin")))
            await _git(target, "read-tree", "HEAD")
            # What has been added and not yet committed stays tracked.
            added = await _git(top, "diff", "--cached", "--name-only", "--no-renames", "--diff-filter=A", "-z")
            for name in (name for name in added if (target / name).is_file()):
                await _git(target, "--literal-pathspecs", "add", "--intent-to-add", "--force", "--", name)
            remove(target / ".git" / "logs")  # they name this machine and its user
        except Blocked:  # such as with no commit yet; the files are whole without it
            remove(target / ".git")


async def copy_code(top: Path, target: Path) -> Copy:
    top = top.resolve()
    left_out, had_secret = await asyncio.to_thread(_copy_files, top, await _files_of(top), target)
    digest = await asyncio.to_thread(tree_digest, target)
    if (top / ".git").exists() and not had_secret:
        await _add_last_commit(top, target)
    return Copy(target, digest, left_out)
