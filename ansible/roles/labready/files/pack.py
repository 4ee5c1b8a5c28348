"""Packs a checkout into a tar that is named after its content, and prints its path: pack.py CHECKOUT FOLDER."""

import hashlib
import os
import sys
import tarfile
from pathlib import Path

PARTS = ("app", "backends", "resources", "wizard_pages", "README.md", "pyproject.toml", "labready.py", "start.py")


def main(checkout: Path, folder: Path) -> None:
    found = [path for part in PARTS for path in (checkout / part, *sorted((checkout / part).rglob("*")))]
    files = {path.relative_to(checkout).as_posix(): path for path in found if path.is_file() and path.suffix != ".pyc"}
    digest = hashlib.sha256(b"".join(name.encode() + path.read_bytes() for name, path in files.items()))
    target = folder / f"{digest.hexdigest()[:12]}.tar"
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(f"{target}.{os.getpid()}", "w") as archive:
        for name, path in files.items():
            archive.add(path, name)
    os.replace(f"{target}.{os.getpid()}", target)
    print(target)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
