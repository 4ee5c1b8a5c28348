"""git, which never prompts, never stores a token, and never changes a checkout that it only reads."""

import asyncio
import re
from pathlib import Path
from urllib.parse import urlsplit

from backends.events import StepProgress
from backends.i18n import _
from backends.install.job import Job
from backends.problems import Failed, Problem
from backends.system import credentials, process
from backends.system.environment import child_environment, which
from backends.system.sources import stall_s

_HELPER = (
    '!f() { test "$1" = get && printf "username=%s\\npassword=%s\\n" "$LABREADY_GIT_USER" "$LABREADY_GIT_TOKEN"; }; f'
)


async def ask(checkout: Path, *arguments: str) -> str | None:
    """None where this is no checkout of its own, or git is absent."""
    program = which("git")
    if not program or not (checkout / ".git").exists():
        return None
    command = [program, "-c", f"safe.directory={checkout.resolve()}", "-c", "core.fsmonitor=false", *arguments]
    env = child_environment({"GIT_OPTIONAL_LOCKS": "0"})
    result = await process.run(command, env=env, cwd=checkout, timeout_s=120, keep_lines=200_000, redact=False)
    return result.output if result.ok else None


async def clone(job: Job, address: str, revision: str, target: Path) -> None:
    if not (program := which("git")):
        raise Failed(
            Problem("build-tool-missing", _("git is not installed."), _("Install your distribution's package for it."))
        )
    env = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "GIT_ASKPASS": "", "SSH_ASKPASS": "", "LC_ALL": "C"}
    env |= {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": f"{2 * stall_s() + 1:.0f}"}
    settings = []
    if credential := await asyncio.to_thread(credentials.find, address):
        # The empty helper resets the list, so that the user's own helper does not write the token to a file.
        key = "credential.{0.scheme}://{0.netloc}.helper".format(urlsplit(address))
        settings = ["-c", f"{key}=", "-c", f"{key}={_HELPER}"]
        env |= {"LABREADY_GIT_USER": credential.user, "LABREADY_GIT_TOKEN": credential.token}

    def watch(lines: list[str]) -> None:
        if percent := re.match(r"Receiving objects:\s+(\d+)%", lines[-1]):
            job.sink(StepProgress("source", int(percent[1]) / 100))

    await job.run([program, *settings, "clone", "--progress", "--", address, target], job.environment(env), watch=watch)
    if revision:
        if revision.startswith("-"):
            raise Failed(
                Problem("bad-input", _("{value} is not allowed here.").format(value=revision), _("Correct that value."))
            )
        await job.run([program, "-c", "advice.detachedHead=false", "checkout", revision, "--"], cwd=target)
