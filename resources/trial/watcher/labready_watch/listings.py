"""Notes that the user's code looked for files and found none, since the error that follows will not say so."""

import os
import sys
from typing import Any

from .hooks import after_import, wrap
from .notes import note
from .reads import is_users


def _is_asked_by_the_user() -> bool:
    """Whether the nearest caller outside Python's own library is the user's code."""
    frame: Any = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        if is_users(file):
            return True
        if "site-packages" in file:
            return False
        frame = frame.f_back
    return False


def _watch_glob(glob: Any) -> None:
    @wrap(glob, "glob")
    def match(original: Any, *arguments: Any, **options: Any) -> Any:
        found = original(*arguments, **options)
        if not found and _is_asked_by_the_user():
            note(listed_in_vain=True)
        return found


def watch() -> None:
    after_import("glob", _watch_glob)

    @wrap(os, "scandir")
    def scan_folder(original: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return original(*arguments, **options)
        except FileNotFoundError:  # which os.walk and pathlib swallow
            if _is_asked_by_the_user():
                note(listed_in_vain=True)
            raise
