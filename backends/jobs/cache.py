"""What is kept between runs, and clearing it."""

from pathlib import Path

from msgspec import Struct

from backends.i18n import _
from backends.install.uv import uv_cache_folder
from backends.system.files import cache_folder, remove, tree_bytes
from backends.trials.downloads import KEPT_DOWNLOADS
from backends.trials.workspace import sweep

# LABREADY_CACHE_DIR may name a folder of the user's, so only entries with the names that labready gives are its own.
_OUR_NAMES = {
    "downloads": ["[0-9a-f]" * 20],
    "built": ["*-" + "[0-9a-f]" * 16],
    "compiled": ["inductor", "triton"],
    "trials": [KEPT_DOWNLOADS],
}


class Part(Struct):
    id: str
    title: str
    path: str
    size_bytes: int
    ours: bool = True


def _ours(id: str) -> list[Path]:
    return [path for name in _OUR_NAMES[id] for path in (cache_folder() / id).glob(name) if path.is_dir()]


def parts() -> list[Part]:
    titles = {
        "downloads": _("Large wheels, whole or in part"),
        "built": _("Wheels compiled here"),
        "compiled": _("Kernels that checks compiled"),
        "trials": _("Weights that trials downloaded"),
    }
    found = [Part(id, title, str(cache_folder() / id), sum(map(tree_bytes, _ours(id)))) for id, title in titles.items()]
    shared = _("uv's cache, shared with your other projects; `uv cache clean` clears it")
    return [*found, Part("uv", shared, str(uv_cache_folder()), tree_bytes(uv_cache_folder()), ours=False)]


def clear() -> int:
    """No environment depends on any of it. Returns the bytes freed."""
    sweep(cache_folder() / "trials")
    paths = [path for id in _OUR_NAMES for path in _ours(id)]
    freed_bytes = sum(map(tree_bytes, paths))
    for path in paths:
        remove(path)
    return freed_bytes
