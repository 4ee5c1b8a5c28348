"""Whether an existing environment already is what a plan would build."""

import hashlib
from pathlib import Path

import msgspec

from backends.environments import inventory
from backends.environments.damage import find_damage
from backends.environments.needs import unmet_needs
from backends.install import kept_builds
from backends.model.environment import Environment
from backends.model.plan import Plan, platform_of


def fingerprint(plan: Plan) -> str:
    """A digest of all that decides which files the environment holds. Records store it, so its form is fixed."""
    choices, setup, lock = plan.choices, plan.setup, plan.project.lock
    checkout, code = plan.project.checkout, plan.project.recipe.source
    parts: list[object] = [lock.digest() if lock else [plan.requirements, plan.constraints], plan.chosen.flavour]
    parts += [plan.facts.base_python or plan.python, choices.env_kind, choices.installer]
    parts += [setup.replace, setup.install_last, [kept_builds.kept_folder(plan, one).name for one in setup.builds]]
    parts += [[str(checkout.path), checkout.packaging] if checkout and code and code.editable else None]
    parts += [checkout.overlays if checkout else {}, platform_of(plan.machine), *choices.editables]
    parts += filter(
        None, [plan.as_of, plan.leave_out, repr(checkout.packages) if checkout and checkout.packages else ""]
    )
    parts += [lock.origin.own_wheels] if lock and lock.origin.own_wheels else []
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def matches(plan: Plan, environment: Environment) -> bool:
    return environment.fingerprint == fingerprint(plan) and not unmet_needs(plan.needs, environment)


def is_intact(environment: Environment, thorough: bool = False) -> bool:
    """Whether all that labready installed is still there. `thorough` also minds other versions and edited files."""
    installed, ours = inventory.read([environment.site_packages]), environment.installed
    if not Path(environment.python).exists() or ours.keys() - installed.keys():
        return False
    if any(
        installed[name].version != ours[name] for name in (ours.keys() - {"pip"} if thorough else environment.protected)
    ):
        return False
    packages = installed.values() if thorough else [installed[name] for name in ours]
    damage = find_damage(packages, environment.overlay_hashes, lambda file: thorough)
    return not (damage.packages if thorough else damage.gone)
