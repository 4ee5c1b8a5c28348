"""Which of a checkout's declared packages could not be had, and whether its code can do without them."""

from dataclasses import dataclass, field

from backends.diagnose.libraries import providers
from backends.environments import inventory
from backends.i18n import _, some_of
from backends.model.environment import Environment
from backends.model.plan import Plan
from backends.model.problem import Problem
from backends.planning.packages import applies, is_of_build
from backends.projects.derive.code import read_code
from backends.projects.derive.lines import index_name

UNOBTAINABLE = "package-unobtainable"


@dataclass
class Unobtainable:
    names: set[str] = field(default_factory=set)
    """Without those that a search only tried to do without, and that the code turns out to import."""
    problems: list[Problem] = field(default_factory=list)
    """Why the project is incomplete, if it is."""


def names_of(module: str) -> set[str]:
    """The packages that may provide it."""
    return {index_name(module.partition(".")[0]), *providers(module)}


def needed_package(modules: list[str], evidence: str | None = None) -> Problem:
    summary = _("The code imports what it declares and could not be had: {names}.").format(names=some_of(modules))
    return Problem(UNOBTAINABLE, summary, _("Install it by hand, or name a source for it with --pin."), evidence)


def find_unobtainable(plan: Plan, environment: Environment) -> Unobtainable:
    if not (checkout := plan.project.checkout):
        return Unobtainable()
    installed = inventory.read([environment.site_packages])
    declared = {need.name for need in checkout.declared if not need.limit_only and applies(plan, need.line)}
    declared -= plan.setup.replace.keys()
    absent = {name for name in declared - installed.keys() if not is_of_build(plan.project.recipe.framework, name)}
    if not absent:
        return Unobtainable()
    code = read_code(checkout.path)
    provided = {module.partition(".")[0] for package in installed.values() for module in package.modules()}
    imports = [one for one in code.outside_imports(code.main_files("")) if one.when_run and one.top not in provided]
    failing = {one.top: one.place for one in imports if absent & names_of(one.module)}
    imported = {name for module in failing for name in names_of(module)}
    found = Unobtainable(absent - (imported & set(plan.project.recipe.leave_out)))
    if failing:
        found.problems = [needed_package(list(failing), "\n".join(f"{at}: {name}" for name, at in failing.items()))]
    elif len(absent) > max(len(declared) / 2, 2):
        summary = _("Most of what it declares could not be had: {names}.").format(names=some_of(sorted(absent)))
        found.problems = [Problem(UNOBTAINABLE, summary, _("Install it by hand, or name a source for it with --pin."))]
    return found
