"""A report as cards: the verdict, each problem with a button for its remedy, what changed, and the checks."""

from collections.abc import Callable

from backends.i18n import _, duration_text, size_text
from backends.model.problem import Problem
from backends.model.report import Change, CheckResult, Report, status_word, verdict
from backends.model.trial import Trial
from wizard_pages.notices import Code, problem_card, problem_lines
from wizard_pages.plot import PlotView
from wizard_pages.widgets import Box, Card, Disclosure, Mark, Part, column, facts, label, row

_MARKS = {"passed": "good", "failed": "bad", "skipped": "skipped"}


def trial_facts(steps: int, devices: list[str], memory_mib: int) -> Part:
    return facts(
        [
            (_("Optimiser steps"), str(steps)),
            (_("Device"), ", ".join(devices) or _("none")),
            (_("Peak memory"), size_text(memory_mib * 2**20)),
        ]
    )


def written_files(trial: Trial) -> list[Part]:
    title = _("Files that it wrote, which were discarded: {count}").format(count=len(trial.wrote))
    return [Disclosure(title, Box(Code("\n".join(trial.wrote))))] if trial.wrote else []


def check_row(check: CheckResult) -> Part:
    when = check.date[:10] if check.earlier else duration_text(check.seconds)
    state = label(" · ".join(filter(None, (status_word(check.status), check.place, when))), "muted", wrap=False)
    lines: list[Part] = [row(label(check.title), state), label(check.detail, "muted")]
    more: list[Part] = [label(check.problem.fix)] if check.problem and check.problem.fix != check.detail else []
    more += [Code(check.output, 14)] if check.output else []
    lines += [Disclosure(_("Details"), Box(*more))] if more else []
    lines += written_files(check.trial) if check.trial else []
    return row(Mark(_MARKS[check.status], at_top=True), column(*lines, spacing=0), spacing=10)


_CHANGES_SHOWN = 6


def change_lines(changes: list[Change]) -> list[Part]:
    """The first few, and the rest on demand."""

    def words(change: Change) -> tuple[str, str]:
        both = f"{change.before} → {change.after}"
        what = (
            _("added {version}").format(version=change.after)
            if not change.before
            else both
            if change.after
            else _("removed")
        )
        return change.name, f"{what} · {change.reason}"

    rest = changes[_CHANGES_SHOWN:]
    more = [Disclosure(_("{count} more").format(count=len(rest)), Box(facts(map(words, rest))))] if rest else []
    return [facts(map(words, changes[:_CHANGES_SHOWN])), *more]


def verdict_cards(report: Report, remedies: Callable[[Problem], list[Part]], contact: str = "") -> list[Part]:
    tone = "good" if report.status == "ready" else "bad" if report.problems else "warn"
    summary: list[Part] = [row(Mark(tone, 26), label(verdict(report, name_missing=False), "heading"), spacing=12)]
    if report.missing and report.passed:
        summary += [
            label(_("Still unproven or missing"), "muted"),
            *(problem_lines(one, "warn") for one in report.missing),
        ]
    parts: list[Part] = [
        Card(*summary, tone=tone),
        *(problem_card(one, "bad", *remedies(one)) for one in report.problems),
    ]
    return [*parts, label(_("Questions? Ask {who}.").format(who=contact))] if report.problems and contact else parts


def detail_cards(report: Report) -> list[Part]:
    parts: list[Part] = (
        [Card(label(_("What changed"), "heading"), *change_lines(report.changes))] if report.changes else []
    )
    parts += [problem_card(problem, "warn") for problem in report.warnings if problem not in report.missing]
    parts += [Card(label(check.plot.title, "heading"), PlotView(check.plot)) for check in report.checks if check.plot]
    return parts + (
        [Card(label(_("Checks"), "heading"), *map(check_row, report.checks), spacing=8)] if report.checks else []
    )
