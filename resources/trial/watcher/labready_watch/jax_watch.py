"""Watches JAX: the devices that programs are compiled for, and the updates of Optax and Equinox."""

import sys
from typing import Any

from .hooks import after_import, wrap
from .notes import note
from .work import work

_devices: "dict[str, Any]" = {}


def _name_of(device: Any) -> str:
    if device.platform == "cpu":
        return "cpu"
    kind = device.platform
    if kind == "gpu":
        kind = "rocm" if "rocm" in device.client.platform_version.lower() else "cuda"
    return f"{kind}:{device.id}"


def _watch_compiler(compiler: Any) -> None:
    """Every computation is compiled before it runs, also one outside of `jit`."""

    @wrap(compiler, "compile_or_get_cached")
    def compile_program(original: Any, *arguments: Any, **options: Any) -> Any:
        for device in getattr(options.get("devices", arguments[2:3] and arguments[2]), "flat", []):
            _devices[_name_of(device)] = device
            work.computed_on(_name_of(device))
        return original(*arguments, **options)

    work.at_each_note.append(_note_memory)


def _note_memory() -> None:
    for name, device in _devices.items():
        statistics = device.memory_stats()
        if statistics:  # the CPU has none
            note(device_bytes=statistics["peak_bytes_in_use"], held_on=name)


def _watch_updates(library: Any) -> None:
    @wrap(library, "apply_updates")
    def apply_updates(original: Any, *arguments: Any, **options: Any) -> Any:
        result = original(*arguments, **options)
        jax = sys.modules["jax"]
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(result)):
            jax.debug.callback(work.step)  # it becomes part of the compiled program, so each turn of a scan counts
        else:
            work.step()
        return result


def watch() -> None:
    after_import("jax._src.compiler", _watch_compiler)
    after_import("optax", _watch_updates)
    after_import("equinox", _watch_updates)
