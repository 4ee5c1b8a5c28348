"""Patched library files that a fork keeps under .venv/.../site-packages, copied into the environment."""

import re
from pathlib import Path

from backends.install import git
from backends.system.files import remove, sha256_of, write_atomic

_INSIDE = re.compile(r"\.venv/(?:[^/]+/){1,2}site-packages/(.+)")


async def find(checkout: Path) -> dict[str, str]:
    """Each such file, with a digest of its states in git and on disk."""
    listed = await git.ask(checkout, "ls-files", "--stage", "-z", "--", ".venv")
    if listed is not None:
        staged = {name: facts for facts, _tab, name in (entry.partition("\t") for entry in listed.split("\0"))}
    elif (checkout / ".venv" / "pyvenv.cfg").exists():
        staged = {}  # without git, a real environment's files cannot be told from the fork's
    else:
        files = (path for path in checkout.glob(".venv/**/*") if path.is_file() and "__pycache__" not in path.parts)
        staged = {path.relative_to(checkout).as_posix(): "" for path in files}
    return {
        name: facts + (sha256_of(checkout / name) if (checkout / name).is_file() else "")
        for name, facts in staged.items()
        if _INSIDE.fullmatch(name) and not facts.startswith(("12", "16"))  # links and submodules
    }


async def apply(checkout: Path, names: list[str], site_packages: Path, scratch: Path) -> dict[str, str]:
    """Returns the hash of each file that it placed, by its path in site-packages."""
    remove(scratch)
    for start in range(0, len(names), 100):
        await git.ask(checkout, "checkout-index", f"--prefix={scratch.as_posix()}/", "--", *names[start : start + 100])
    placed = {}
    for name in names:
        relative = name.partition("/site-packages/")[2]
        edited, tracked, target = checkout / name, scratch / name, site_packages / relative
        # An install into the checkout's own .venv puts the release's file back. That is no edit of the user's.
        overwritten = edited.is_file() and target.is_file() and edited.read_bytes() == target.read_bytes()
        chosen = tracked if tracked.is_file() and (overwritten or not edited.is_file()) else edited
        write_atomic(target, chosen.read_bytes())
        for compiled in target.parent.glob(f"__pycache__/{target.stem}.*.pyc"):
            compiled.unlink()
        placed[relative] = sha256_of(target)
    return placed
