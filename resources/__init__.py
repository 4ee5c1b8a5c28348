"""Data, and the programs that run inside an installed environment."""

from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent


@cache
def table(name: str) -> dict[str, Any]:
    """One of the files in tables/, parsed once."""
    import tomli

    return tomli.loads((ROOT / "tables" / f"{name}.toml").read_text(encoding="utf-8"))
