"""Asks git about a checkout, and never changes it."""

import os
from pathlib import Path

from backends.system import process
from backends.system.variables import child_environment, which


async def ask(checkout: Path, *arguments: str) -> str | None:
    """None where this is no checkout of its own, or git is absent."""
    program = which("git")
    if not program or not (checkout / ".git").exists():
        return None
    command = [program, "-c", f"safe.directory={checkout.resolve()}", "-c", "core.fsmonitor=false", *arguments]
    env = child_environment({"GIT_OPTIONAL_LOCKS": "0"})
    result = await process.run(command, env=env, cwd=checkout, timeout_s=120, keep_lines=200_000, redact=False)
    return result.output if result.ok else None


def tracked_files(folder: Path) -> list[str]:
    """Those below this folder, with its submodules'. Empty where it lies in no repository."""
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)
    if not top or not (program := which("git")):
        return []
    command = [program, "-c", f"safe.directory={top.resolve()}", "-c", "core.fsmonitor=false"]
    env = child_environment({"GIT_OPTIONAL_LOCKS": "0"})
    listed = process.output_of([*command, "ls-files", "-z", "--recurse-submodules"], env, folder, timeout_s=120)
    return os.fsdecode(listed).split("\0")[:-1]
