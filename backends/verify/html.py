"""report.html: one file that needs nothing else. Every text goes through `_e`."""

from html import escape

from backends.i18n import _, duration_text, language
from backends.model.problem import Problem
from backends.model.report import CheckResult, Plot, Report, status_word, verdict
from backends.system.secrets import redact

_STYLE = """
:root{color-scheme:light dark;--ok:#1a7f37;--bad:#cf222e;--warn:#9a6700;--line:#8884}
@media(prefers-color-scheme:dark){:root{--ok:#3fb950;--bad:#ff7b72;--warn:#d29922}}
body{font:15px/1.5 system-ui,sans-serif;max-width:62rem;margin:2rem auto;padding:0 1rem}
table{border-collapse:collapse;width:100%}td,th{border-bottom:1px solid var(--line);padding:.4rem .6rem;
text-align:left;vertical-align:top}pre{white-space:pre-wrap;overflow-wrap:anywhere;font-size:13px}
.verdict{border-left:5px solid;padding:.6rem 1rem;font-size:1.1rem;font-weight:600}td:first-child{white-space:nowrap}
.ready,.passed{color:var(--ok)}.failed,.blocked,.invalid{color:var(--bad)}
.skipped,.incomplete,.unverified,.cancelled{color:var(--warn)}
"""


def _e(text: object) -> str:
    return escape(redact(str(text)))


def page(title: str, body: str) -> str:
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{_e(title)}</title>'
    start = f'<!doctype html><html lang="{language().replace("_", "-")}">{head}<style>{_STYLE}</style>'
    return f"{start}<h1>{_e(title)}</h1>{body}</html>\n"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [
        "".join(f"<th>{_e(cell)}</th>" for cell in header),
        *("".join(f"<td>{_e(c)}</td>" for c in row) for row in rows),
    ]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines if line) + "</table>"


def _problems(title: str, problems: list[Problem]) -> str:
    items = [
        f"<li><b>{_e(one.summary)}</b> {_e(one.fix)}" + (f"<pre>{_e(one.evidence)}</pre>" if one.evidence else "")
        for one in problems
    ]
    return f"<h2>{_e(title)}</h2><ul>{''.join(items)}</ul>" if items else ""


def _row(check: CheckResult) -> str:
    detail = _e(check.detail)
    if check.output:
        detail += f"<details><summary>{_e(_('Details'))}</summary><pre>{_e(check.output)}</pre></details>"
    when = check.date[:10] if check.earlier else duration_text(check.seconds)
    cells = f"<td>{_e(check.title)}</td><td>{_e(check.place)}</td><td>{detail}</td><td>{_e(when)}</td>"
    return f'<tr><td class="{_e(check.status)}">{_e(status_word(check.status))}</td>{cells}</tr>'


def _plot(plot: Plot) -> str:
    top, right = max([*plot.y, plot.baseline or 0, 1e-9]), max([*plot.x, 1e-9])
    points = " ".join(
        f"{40 + 550 * x / right:.1f},{190 - 170 * y / top:.1f}" for x, y in zip(plot.x, plot.y, strict=False)
    )
    parts = '<path d="M40 10V190H595" fill="none" stroke="gray"/>'
    parts += f'<polyline points="{points}" fill="none" stroke="#2f6feb"/>'
    labels = [(2, 24, f"{top:.0f}"), (26, 194, "0"), (290, 210, plot.x_label), (560, 210, f"{right:.0f}")]
    if plot.baseline is not None:
        level = 190 - 170 * plot.baseline / top
        parts += f'<path d="M40 {level:.1f}H595" stroke="gray" stroke-dasharray="4"/>'
        labels.append((470, round(level) - 4, plot.baseline_label))
    parts += "".join(
        f'<text x="{x}" y="{y}" font-size="12" fill="currentColor">{_e(text)}</text>' for x, y, text in labels
    )
    return f'<h2>{_e(plot.title)}</h2><svg viewBox="0 0 600 215" role="img">{parts}</svg>'


def render(report: Report) -> str:
    facts = {
        _("Machine"): report.host,
        _("Accelerator"): ", ".join(report.accelerators),
        _("Build"): report.build,
        "Python": report.python,
        _("Packages"): ", ".join(f"{name} {version}" for name, version in report.packages.items()),
        _("Date"): max((check.date for check in report.checks), default=""),
    }
    header = "".join(f"<th>{_e(name)}</th>" for name in (_("Result"), _("Check"), _("Ran on"), _("Details"), _("Time")))
    body = f'<p class="verdict {_e(report.status)}">{_e(verdict(report, name_missing=False))}</p>'
    body += _problems(_("Problems"), report.problems) + _problems(_("Still unproven or missing"), report.missing)
    body += table([], [[name, value] for name, value in facts.items() if value])
    body += f"<h2>{_e(_('Checks'))}</h2><table><tr>{header}</tr>{''.join(map(_row, report.checks))}</table>"
    body += "".join(_plot(check.plot) for check in report.checks if check.plot)
    body += _problems(_("Warnings"), [warning for warning in report.warnings if warning not in report.missing])
    return page(f"labready: {report.project or report.python}", body)
