"""The checks that every environment gets: its packages import."""

import importlib
import traceback
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resources.checks.runner import Context, Said


def _crashes(packages: "dict[str, list[str]]") -> str:
    """Each package that does not import, with its error."""
    crashes = []
    for name, modules in packages.items():
        try:
            for module in modules:
                importlib.import_module(module)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            crashes.append(f"{name} ({type(error).__name__}: {str(error).partition(chr(10))[0][:160]})")
    return "; ".join(crashes)


def imports(ctx: "Context") -> "Said":
    crashes = _crashes(ctx.request["imports"])
    if crashes:
        ctx.fail("These do not import: {names}", "import-failed", names=crashes)
    return ctx.say("{names}", names=", ".join(ctx.request["imports"]))


def other_imports(ctx: "Context") -> "Said":
    crashes = _crashes(ctx.request["other_imports"])
    if crashes:
        ctx.skip("These do not import: {names}", "import-failed", names=crashes)
    return ctx.say("{names}", names=", ".join(ctx.request["other_imports"]))
