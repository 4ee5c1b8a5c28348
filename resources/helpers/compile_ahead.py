"""Writes the bytecode of the modules that another process is about to import, on a core that would be idle.

About half of the first import of a framework goes into compiling its source. The importing process sends the path of
each file that it has to compile. This follows that file's imports, last first, so that the two meet in the middle.
It runs none of that code, and ends with its input. The arguments are the search path. Python 3.6 must run it.
"""

import os
import re
import sys
import threading
from collections import deque
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from typing import Iterator

# Only an import that is not indented is certain to run.
_IMPORT = re.compile(r"(?m)^(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]+(\([^)]*\)|.*)")


@lru_cache(maxsize=None)
def _contents(folder: str) -> "frozenset[str]":
    return frozenset(os.listdir(folder) if os.path.isdir(folder) else ())


@lru_cache(maxsize=None)
def files_of(module: str, folders: "tuple[str, ...]") -> "list[str]":
    """Those of the module, and of the packages on the way to it."""
    name, _dot, rest = module.partition(".")
    packages = tuple(os.path.join(folder, name) for folder in folders if name in _contents(folder))
    files = [os.path.join(one, "__init__.py") for one in packages if "__init__.py" in _contents(one)]
    files += [os.path.join(folder, name + ".py") for folder in folders if name + ".py" in _contents(folder)]
    return files[:1] + (files_of(rest, packages) if rest and packages else [])


def imported_files(path: str, search_path: "list[str]") -> Iterator[str]:
    with open(path, encoding="utf-8", errors="replace") as file:
        source = file.read()
    above_package = os.path.dirname(path)  # a package that is installed for editing may be on no search path
    while "__init__.py" in _contents(above_package) and os.path.basename(above_package):
        above_package = os.path.dirname(above_package)
    for dots, parent, names in _IMPORT.findall(source):
        relative = os.path.normpath(os.path.join(path, *[os.pardir] * len(dots)))
        folders = (relative,) if dots else tuple(dict.fromkeys([above_package, *search_path]))
        for name in re.findall(r"(?:^\(?|,)\s*([\w.]+|\*)", re.sub(r"#.*", "", names)):
            yield from files_of(f"{parent}.{name}".lstrip("."), folders)


def main() -> None:
    if sys.platform != "win32":
        os.nice(19)  # a check that measures speed gets every core
    waiting: deque[str] = deque()
    arrived, ended, seen = threading.Semaphore(0), threading.Event(), set()

    def listen() -> None:
        for line in sys.stdin.buffer:
            waiting.append(os.fsdecode(line.rstrip(b"\n")))
            arrived.release()
        ended.set()
        arrived.release()

    threading.Thread(target=listen, daemon=True).start()
    while arrived.acquire() and not ended.is_set():
        ahead = [(waiting.popleft(), False)]
        while ahead and not ended.is_set():
            path, uncompiled = ahead.pop()
            if path not in seen:
                seen.add(path)
                with suppress(Exception):  # the importing process meets the same fault, and reports it
                    if uncompiled and not os.path.exists(cache_from_source(path)):
                        SourceFileLoader("ahead", path).get_code("ahead")
                    ahead += [(file, True) for file in imported_files(path, sys.argv[1:])]


if __name__ == "__main__":
    main()
