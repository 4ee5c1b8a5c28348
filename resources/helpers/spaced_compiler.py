#!/usr/bin/env python
"""Stands in for g++ in an environment whose path holds a space.

torch.compile splits its command line at every space in torch 2.1, 2.8 and 2.10. This joins the paths again.
"""

import os
import shutil
import sys


def rejoined(words: "list[str]", path: str) -> "list[str]":
    # No argument can hold a NUL, so it marks where they were cut.
    return "\0".join(words).replace("\0".join(path.split()), path).split("\0") if words else []


def main() -> None:
    folders = [one for one in os.get_exec_path() if os.path.basename(one) != "stand-ins"]
    compiler = shutil.which("g++", path=os.pathsep.join(folders))
    if compiler is None:
        sys.exit("g++: command not found")
    os.execv(compiler, [compiler, *rejoined(rejoined(sys.argv[1:], sys.prefix), sys.base_prefix)])


if __name__ == "__main__":
    main()
