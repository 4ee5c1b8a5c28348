"""The files that a verdict rests on, each with a stamp of its state, and which of them have changed since."""

import hashlib
import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

Stamps = dict[str, str]
"""By percent-encoded path: size, time and hash with colons between them, or it starts with one of the words below."""

EXISTS = "exists"
"""For a folder, and for a file of which it is not known whether it was read."""
CHANGING = "changing"
"""For a file that changed while a trial was reading it."""
ENTRIES = "entries"
"""For a folder of a large dataset, with its time and the number of its entries, which may grow."""
_HASHED_BYTES = 1_000_000


def key_of(path: Path | str) -> str:
    return quote(str(path), safe="/\\: ", errors="surrogateescape")


def path_of(key: str) -> str:
    return unquote(key, errors="surrogateescape")


def _hash_of(path: Path | str, size_bytes: int) -> str:
    """A large file is told by its size and time alone."""
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:20] if size_bytes < _HASHED_BYTES else ""


def stamps_of(paths: Iterable[Path], read_since_ns: int | None = None, counts_entries: bool = False) -> Stamps:
    stamps = {}
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            if counts_entries and stat.S_ISDIR(status.st_mode):
                stamps[key_of(path)] = f"{ENTRIES}:{status.st_mtime_ns}:{len(os.listdir(path))}"
            elif not stat.S_ISREG(status.st_mode):
                stamps[key_of(path)] = EXISTS
            elif read_since_ns and read_since_ns < status.st_ctime_ns <= time.time_ns():
                stamps[key_of(path)] = CHANGING
            else:
                stamps[key_of(path)] = f"{status.st_size}:{status.st_mtime_ns}:{_hash_of(path, status.st_size)}"
    return stamps


def _is_unchanged(path: str, stamp: str) -> bool:
    try:
        status = os.stat(path)
        if stamp in (EXISTS, CHANGING):
            return stamp == EXISTS
        if stamp.startswith(ENTRIES):
            modified_ns, count = stamp.split(":")[1:]
            return str(status.st_mtime_ns) == modified_ns or len(os.listdir(path)) >= int(count)
        size, modified_ns, digest = stamp.split(":")
        if str(status.st_size) != size:
            return False
        return _hash_of(path, status.st_size) == digest if digest else str(status.st_mtime_ns) == modified_ns
    except OSError:
        return False


def changed_files(stamps: Stamps) -> list[str]:
    """Those that are gone too."""
    return [path for key, stamp in stamps.items() if not _is_unchanged(path := path_of(key), stamp)]
