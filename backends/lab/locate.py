"""Where the lab's profile is. Apart from reading it, so that a window without one opens sooner."""

import os
import sys
from pathlib import Path

import platformdirs


def _folders() -> list[Path]:
    """Beside the launcher, then the user's, then the system's."""
    application = os.path.dirname(sys.executable) if getattr(sys, "frozen", False) else None
    folders = [os.environ.get("LABREADY_LAUNCHER_DIR") or application]
    folders += [platformdirs.user_config_dir("labready", appauthor=False)]
    folders += platformdirs.site_config_dir("labready", appauthor=False, multipath=True).split(os.pathsep)
    folders += ["/etc/labready"] if os.name != "nt" else []
    return [Path(folder) for folder in folders if folder and os.path.isdir(folder)]


def profile_path(named: str | None) -> Path | None:
    if named:
        return Path(os.path.abspath(os.path.expanduser(named)))
    found = (path for folder in _folders() for path in sorted(folder.glob("[Ll][Aa][Bb].*")))
    # Notepad adds .txt, and people add capitals.
    return next((path for path in found if path.name.lower() in ("lab.toml", "lab.toml.txt")), None)
