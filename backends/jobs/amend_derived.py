"""The amend step for a recipe that was derived: it is a guess, so it may be changed without asking.

Each failure gives leads, the surest first. They are followed from the try that got furthest, within limits.
"""

import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs
from packaging.requirements import Requirement

from backends.diagnose import symptoms
from backends.diagnose.causes import Diagnosis, diagnose
from backends.diagnose.evidence import Evidence
from backends.diagnose.libraries import well_known
from backends.folder import activation
from backends.folder.layout import Folder
from backends.i18n import _, duration_text
from backends.install.negotiation import is_outside_fault
from backends.install.reuse import fingerprint
from backends.jobs.plan import prepare
from backends.mend import results
from backends.mend.attempts import Limits
from backends.mend.leads import ABOUT_VERSIONS
from backends.mend.outcome import Outcome
from backends.mend.scene import Scene
from backends.mend.searching import searching
from backends.model.derivation import Amendments
from backends.model.plan import Plan
from backends.model.problem import Problem, Remedy, Stop, distinct
from backends.model.project import name_of
from backends.model.recipe import Check
from backends.model.report import CheckResult, Report
from backends.model.run import Run
from backends.planning import history
from backends.planning.packages import applies, is_of_build
from backends.projects.derive.lines import index_name
from backends.projects.derive.own_packages import requirements_of_extras
from backends.projects.derive.project import departures
from backends.trials.blame import SLIPS
from backends.verify.commands import imports_command
from backends.verify.subject import shell_variables

MOST_TRIES = 12
MOST_SECONDS = 1800
_SEARCH = Limits(tries=16, seconds=240)
_OF_INSTALLING = ("no-matching-wheel", "dependency-conflict", "python-missing", "step-failed")


@dataclass
class _Try:
    plan: Plan
    amendments: Amendments
    problems: list[Problem]
    checks: list[CheckResult]
    failing: Check | None
    """The check to mend first."""
    outcome: Outcome

    @property
    def passed(self) -> tuple[int, ...]:
        """A key that sorts last the try that passed most: of the framework's checks, of commands, and of the rest."""
        good = {check.id for check in self.checks if check.status == "passed" or (check.trial and check.trial.proof)}
        ours, commands = self.plan.project.framework_checks, [one for one in self.plan.checks if one.command]
        whole = bool(self.checks) and not any(
            one.status == "failed" and one.id in (check.id for check in ours) for one in self.checks
        )
        return (
            whole,
            sum(one.id in good for one in commands),
            sum(one.id in good for one in self.plan.checks if one.script),
        )


def _look_at(report: Report, plan: Plan, amendments: Amendments, evidence: Evidence) -> _Try:
    failed = {result.id: result for result in report.checks if result.status == "failed"}
    # The framework comes before the user's commands, and those before the entry points.
    ranked = sorted(
        (check for check in plan.checks if check.id in failed), key=lambda one: (bool(one.script), bool(one.command))
    )
    failing = next(iter(ranked), None)
    output = failed[failing.id].output if failing else "\n".join(one.evidence or one.summary for one in report.problems)
    diagnosis = (
        diagnose([output], plan.machine, evidence) if failing else Diagnosis(report.problems, output.splitlines()[-1:])
    )
    outcome = Outcome(diagnosis, evidence, failed[failing.id] if failing else CheckResult("install", "failed"))
    return _Try(plan, amendments, report.problems, report.checks, failing, outcome)


def _from_the_index(plan: Plan, line: str) -> list[str]:
    """Code may ask for an extra of its own package. That means the extra's requirements, and never a namesake."""
    packages = plan.project.checkout.packages if plan.project.checkout else []
    own = next((package for package in packages if package.name == name_of(line)), None)
    if own is None:
        return [line]
    lines = requirements_of_extras(own, Requirement(line).extras)
    return [one.partition(";")[0].strip() for one in lines if applies(plan, one)]


def _with_remedy(tried: _Try, remedy: Remedy) -> Amendments:
    known, plan = tried.amendments, tried.plan
    hopeless = {*known.leave_out, *plan.refusals} - set(tried.outcome.evidence.versions)
    asked = [one for line in remedy.require for one in _from_the_index(plan, line)]
    lines = {name_of(line): line for line in (*known.require, *asked) if name_of(line) not in hopeless}
    top = Path(plan.facts.source)
    folders = [Path(one).relative_to(top).as_posix() for one in remedy.editable if Path(one).is_relative_to(top)]
    return structs.replace(
        known,
        require=tuple(line for name, line in lines.items() if name not in remedy.leave_out),
        leave_out=tuple(dict.fromkeys(known.leave_out + remedy.leave_out)),
        link=tuple(dict.fromkeys([*known.link, *folders])),
        python=remedy.python or known.python,
    )


def _is_about_versions(tried: _Try) -> bool:
    """Whether other releases could help. They cannot with a missing file, a stuck device or a slip in the code."""
    problems, failure = tried.outcome.diagnosis.problems, tried.outcome.diagnosis.failure
    if problems:
        return problems[0].id in (*ABOUT_VERSIONS, *_OF_INSTALLING)
    return bool(failure and failure.frames and failure.type not in (*SLIPS, "AssertionError"))


def _sure_leads(tried: _Try) -> Iterator[Amendments]:
    diagnosis, evidence = tried.outcome.diagnosis, tried.outcome.evidence
    yield from (_with_remedy(tried, problem.remedy) for problem in diagnosis.problems if problem.remedy)
    symptom, derivation = symptoms.read(tried.outcome.line), tried.plan.project.derivation
    lacks_a_module = symptom is not None and symptom.kind is symptoms.Kind.MODULE
    if derivation and symptom and lacks_a_module and (line := derivation.installs.get(index_name(symptom.name))):
        yield _with_remedy(tried, Remedy(require=(line,)))
    if tried.failing and any(problem.id == "command-not-found" for problem in tried.problems):
        tools = [word for word in tried.failing.command[:1] if word in well_known()]
        yield from (_with_remedy(tried, Remedy(require=(tool,))) for tool in tools)
    # A package that fails as it is imported may be one that its importer can do without.
    frames = [frame for frame in (diagnosis.failure.frames if diagnosis.failure else []) if frame.package]
    importing = list(dict.fromkeys(evidence.distribution(one.package) for one in frames if one.function == "<module>"))
    if importing and not (diagnosis.problems and diagnosis.problems[0].id in ABOUT_VERSIONS):
        is_vital = is_of_build(tried.plan.project.recipe.framework, importing[-1]) or importing[-1] == "numpy"
        yield from [_with_remedy(tried, Remedy(leave_out=(importing[-1],)))] * (not is_vital)


def _without_lesser_entry_points(tried: _Try) -> Iterator[Amendments]:
    """Where the user's commands pass or, with none, the main entry point does, the others are named and no more."""
    results_by_id = {result.id: result for result in tried.checks if result.status == "failed"}
    scripts = [check for check in tried.plan.checks if check.script]
    has_commands = any(check.command and not check.found for check in tried.plan.checks)
    lesser = {check.id: check.script for check in (scripts if has_commands else scripts[1:])}
    if results_by_id and results_by_id.keys() <= lesser.keys():
        failures = {lesser[id]: diagnose([result.output]).failure for id, result in results_by_id.items()}
        failing = [
            (script, failure.line[:200] if failure else _("See the details.")) for script, failure in failures.items()
        ]
        yield structs.replace(tried.amendments, failing=(*tried.amendments.failing, *failing))


@dataclass
class Amender:
    """Lasts for one job."""

    tries: list[_Try] = field(default_factory=list)
    best: _Try | None = None
    seen: set[Amendments] = field(default_factory=set)
    coarse_moves: set[object] = field(default_factory=set)
    was_sure: bool = False
    """Whether the latest try followed a known remedy."""
    started: float = field(default_factory=time.monotonic)

    @property
    def is_guessing(self) -> bool:
        """Whether the latest try had another day or Python on no better ground than that the one before failed."""
        return bool(self.tries) and not self.was_sure

    async def next_plan(self, run: Run, plan: Plan, scene: Scene | None) -> Plan | None:
        assert plan.project.derivation is not None, "only a derived recipe is amended so"
        amendments, report = plan.project.derivation.amendments, run.report
        if is_outside_fault(Stop(*report.problems)):
            return None
        latest = _look_at(report, plan, amendments, scene.evidence() if scene else Evidence())
        is_new = not any(latest.outcome.is_same_as(one.outcome) for one in self.tries)
        self.tries.append(latest)
        self.seen.add(amendments)
        best = self.best = latest if self._is_further(latest, is_new) else self.best or latest
        async for lead, is_sure in self._leads(run, best, latest if is_new else best, scene):
            self.was_sure = is_sure
            if len(self.tries) >= MOST_TRIES or time.monotonic() - self.started > MOST_SECONDS:
                break
            if lead not in self.seen and (amended := await self._plan_for(lead, plan)):
                run.note(_("That failed. Trying again: {changes}.").format(changes=_in_words(lead)))
                return amended
        self._give_up(report, best)
        return None

    def _is_further(self, latest: _Try, is_new: bool) -> bool:
        if self.best is None or latest.passed != self.best.passed:
            return self.best is None or latest.passed > self.best.passed
        is_behind = self.best.outcome.is_past(latest.outcome)
        return latest.outcome.is_past(self.best.outcome) or (
            self.was_sure and is_new and not is_behind and not self._lost_a_module(latest)
        )

    @staticmethod
    def _lost_a_module(tried: _Try) -> bool:
        """Whether it fails for lack of the very package that it did without."""
        remedies = [problem.remedy for problem in tried.outcome.diagnosis.problems if problem.remedy]
        return any(name_of(line) in tried.amendments.leave_out for remedy in remedies for line in remedy.require)

    async def _leads(
        self, run: Run, best: _Try, latest: _Try, scene: Scene | None
    ) -> AsyncIterator[tuple[Amendments, bool]]:
        for tried in (latest, best):
            for lead in _sure_leads(tried):
                yield lead, True
        for lead in _without_lesser_entry_points(best):
            yield lead, True
        if not _is_about_versions(best):
            return
        # Only the latest try's environment still exists, so a search can start from that alone.
        suspected = scene and best is self.tries[-1] and best.outcome.diagnosis.suspects
        if scene and suspected and (found := await _searched(run, best, scene)):
            yield found, True
        for lead in self._coarse_leads(best):
            yield lead, False

    def _coarse_leads(self, best: _Try) -> Iterator[Amendments]:
        """Another day; the versions in its README let go; another Python. Each is tried once in a job."""
        project, known = self.tries[0].plan.project, best.amendments
        assert project.derivation is not None and project.checkout is not None, "it was derived from its code"
        days = [structs.replace(known, as_of=day) for day in project.derivation.other_days]
        from_prose = tuple(need.name for need in project.checkout.implied if Requirement(need.line).specifier)
        pythons = [
            structs.replace(known, python=one) for one in history.pythons_near(self.tries[0].plan.chosen.python)[1:3]
        ]
        freed = [_with_remedy(best, Remedy(require=from_prose))] * bool(from_prose)
        for lead in [*days[:1], *freed, *days[1:2], *([] if best.plan.choices.python else pythons), *days[2:]]:
            move = (lead.as_of != known.as_of and lead.as_of, lead.python != known.python and lead.python)
            is_new = move not in self.coarse_moves
            self.coarse_moves.add(move)
            yield lead if is_new else known

    async def _plan_for(self, lead: Amendments, last: Plan) -> Plan | None:
        """None where it cannot be carried out, or comes to the same as a plan that has failed."""
        self.seen.add(lead)
        plan = await prepare(last.choices, last.machine, amendments=lead)
        plan.job, plan.thorough = last.job, last.thorough
        if plan.blockers or any(
            _contents(plan) == _contents(one.plan) and plan.checks == one.plan.checks for one in self.tries
        ):
            return None
        plan.reuse = last.built if last.built and _contents(plan) == _contents(last) else plan.reuse
        return plan

    def _give_up(self, report: Report, best: _Try) -> None:
        """Reports the try that got furthest, with what it lacked and all that was tried."""
        lacking = [
            one
            for one in (best.plan.built.unmet if best.plan.built else []) + best.plan.missing + best.plan.warnings
            if one.id in ("requirement-unmet", "import-unknown", "submodules-missing", "framework-moved")
        ]
        summary = _("No other day, Python or package made it run; at most {tries} tries are made, within {time}.")
        summary = summary.format(tries=MOST_TRIES, time=duration_text(MOST_SECONDS))
        lines = "\n".join(f"{_in_words(one.amendments)}: {one.outcome.line}"[:300] for one in self.tries)
        tried = [
            Problem(
                "no-fix-found", summary, _("Name what you know with --pin or --python, or in a labready.toml."), lines
            )
        ]
        report.problems, report.checks = distinct(best.problems + lacking + tried * (len(self.tries) > 1)), best.checks
        report.warnings = [
            one
            for one in best.plan.warnings
            if one not in report.problems and one.id not in ("amended", "runs-its-code")
        ]


def _contents(plan: Plan) -> object:
    return fingerprint(plan), plan.needs


def _in_words(amendments: Amendments) -> str:
    failing = [_("without {name}").format(name=script) for script, _error in amendments.failing]
    return ", ".join([_("packages as of {day}").format(day=amendments.as_of), *departures(amendments), *failing])


async def _searched(run: Run, tried: _Try, scene: Scene) -> Amendments | None:
    """Looks for the release at which the failure ends, as `fix` does."""
    check, built = tried.failing, tried.plan.built
    if not (check and check.runs_users_code and built):
        return None
    if check.script:
        check = structs.replace(check, command=imports_command([check.script]), found=True)
    scene.device = built.device if check.on_device else "cpu"
    limits = replace(_SEARCH, patience_s=check.patience_s or check.timeout_s)
    scene.variables = await activation.activated(Folder(Path(tried.plan.choices.folder)), built, shell_variables())
    async with searching(run, scene, check, Path(tried.plan.facts.source, check.folder), limits) as search:
        await search.run()
    return _with_remedy(tried, remedy) if (remedy := results.remedy_of(search)) else None
