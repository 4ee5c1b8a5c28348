"""Says what a search found: the changes, the commands that apply them, or what was tried in vain."""

from backends.i18n import _, duration_text
from backends.mend.attempts import Attempt
from backends.mend.scene import Scene
from backends.mend.search import Search
from backends.model.problem import Problem, Remedy, distinct
from backends.model.project import name_of
from backends.model.recipe import GIVEN_COMMAND
from backends.model.report import Change, CheckResult, Report, proof_of
from backends.model.sources import Sources
from backends.quoting import shell_word


def _as_remedy(attempt: Attempt, installed: set[str], more: Remedy) -> Remedy:
    """Each package that was asked for or that moved is pinned. New dependencies are left to the resolver."""
    asked = {name_of(text): text for wish in attempt.wishes for text in wish.require}
    pins = {name: text for name, text in asked.items() if "[" in text}
    for name, version in attempt.moves.items():
        if version and (name in installed or name in asked):
            pins.setdefault(name, f"{name}=={version}")
    return Remedy(
        require=tuple((pins | {name_of(text): text for text in more.require}).values()),
        editable=tuple(folder for wish in attempt.wishes for folder in wish.editable),
        leave_out=tuple(name for name, version in attempt.moves.items() if version is None),
        python=more.python,
    )


def remedy_of(search: Search) -> Remedy | None:
    """What passed or, failing that, what only a whole new environment can try. None where nothing is to change."""
    installed = set(search.attempts.spare.installed)
    if search.best:
        return _as_remedy(search.best, installed, Remedy()) if search.best.wishes else None
    untried = [(attempt, remedy) for attempt, remedy in search.beyond_reach if attempt is search.furthest]
    return _as_remedy(untried[0][0], installed, untried[0][1]) if untried else None


def nothing_helped(search: Search) -> list[Problem]:
    attempts, start, furthest = search.attempts, search.start.outcome, search.furthest.outcome
    summary = _("No change of packages made the command pass, so nothing was changed.")
    fix = _("The cause may lie in the code or its data. These were tried:")
    if search.exhausted:
        fix = _("The limit on tries or time was reached; --tries and --minutes raise it. These were tried:")
    tried = Problem("no-fix-found", summary, "\n      ".join([fix, *attempts.tried]), furthest.line)
    return distinct([*start.diagnosis.problems, *furthest.diagnosis.problems, tried])


def _changes(attempt: Attempt, scene: Scene) -> list[Change]:
    asked = {name_of(text): wish for wish in attempt.wishes for text in wish.require + wish.leave_out}
    follows = _("It has to move with {names}.").format(names=", ".join(asked))
    changes = [
        Change(
            name,
            scene.installed[name].version if name in scene.installed else None,
            version,
            _("It mends: {error}").format(error=asked[name].reason) if name in asked else follows,
        )
        for name, version in attempt.moves.items()
    ]
    reason = _("The checkout's own package was not installed.")
    changes += [Change(name, None, version, reason) for name, version in attempt.editables.items()]
    return sorted(changes, key=lambda change: (change.name not in asked, change.name))


def still_running(checks: list[CheckResult]) -> list[Problem]:
    summary = _("The command was still running after {time}, and was stopped. What it does later is unproven.")
    fix = _("Raise --patience to wait longer, or give a command that ends sooner.")
    stopped = [check for check in checks if check.id == GIVEN_COMMAND and check.trial and check.trial.ended == "limit"]
    return [Problem("still-running", summary.format(time=duration_text(check.seconds)), fix) for check in stopped]


def describe(report: Report, attempt: Attempt, scene: Scene, sharers: list[str], sources: Sources) -> None:
    """`sharers` are the packages that lose files when another one is uninstalled."""
    report.status, report.changes, report.checks = "ready", _changes(attempt, scene), [attempt.outcome.result]
    report.proof = proof_of(report.checks)
    report.warnings += still_running(report.checks)
    if scene.folder and (remedy := _as_remedy(attempt, set(scene.installed), Remedy())) == Remedy(remedy.require):
        report.next = [scene.evidence().command(remedy.require)] if remedy.require else []
        return
    gone = [name for name, version in attempt.moves.items() if version is None]
    again = [f"{name}=={scene.installed[name].version}" for name in sharers if gone]
    wanted = [f"{name}=={version}" for name, version in attempt.moves.items() if version] + again
    wanted += [word for wish in attempt.wishes for folder in wish.editable for word in ("-e", folder)]
    index = ["--index-url", sources.index] if sources.index else []
    commands = [[*scene.pip("uninstall"), *gone, *sharers]] if gone else []
    commands += [[*scene.pip("install"), "--no-deps", *index, *wanted]] if wanted else []
    report.next = [" ".join(map(shell_word, words)) for words in commands]
