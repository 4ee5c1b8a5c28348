"""What a trial is to run, in which environment, and within which limits."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from backends.environments.interpreters import Interpreter


@dataclass(frozen=True)
class Command:
    words: list[str]
    folder: Path
    """Where it starts."""
    checkout: Path
    """The code that it belongs to, which is copied where there is no overlay."""
    interpreter: Interpreter
    variables: dict[str, str]
    """Those of the user's shell, after activation."""
    limit_s: float
    steps: int = 0
    """It is stopped after so many optimiser steps; with 0 it runs to its end."""
    device: str = "cpu"
    """Where its work must run. With the CPU, any device will do."""
    is_unasked: bool = False
    """Whether labready chose it. It then gets no network, and a cap on memory."""
    writable: tuple[Path, ...] = ()
    """Folders of labready's that it really writes to."""

    def program(self) -> str | None:
        """What its first word starts. None where that is nothing, or a tool of another Python."""
        first = self.words[0]
        behind_env = next((word for word in self.words if not re.match(r"env$|\w+=", word)), first)
        if self._is_of_another_python(behind_env):
            return None
        if os.path.dirname(first):
            return shutil.which(os.path.normpath(self.folder / first))
        return shutil.which(first, path=self.variables.get("PATH"))

    def _is_of_another_python(self, name: str) -> bool:
        program = None if os.path.dirname(name) else shutil.which(name, path=self.variables.get("PATH"))
        if not program or Path(program).parent.resolve().is_relative_to(Path(self.interpreter.prefix).resolve()):
            return False
        if Path(program).parent.name in ("shims", "Scripts") or re.fullmatch(r"python[\d.]*", name):
            return True
        with open(program, "rb") as file:
            return bool(re.match(rb"#!\s*/\S*python", file.read(300)))


def checkout_around(place: Path) -> Path:
    """The repository that holds this folder, or else the folder itself."""
    return next((one for one in (place, *place.parents) if (one / ".git").exists() and one != Path.home()), place)
