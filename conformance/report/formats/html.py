"""report.html: one file, with no script, that loads nothing."""

from typing import Any

from conformance.report import wording
from conformance.report.formats.chart import plot
from conformance.report.formats.diagram import diagram
from conformance.report.results import CaseResult, Report
from conformance.report.sources import links
from conformance.report.text import printable, printable_lines

_CASE_ORDER = ("fail", "inconclusive", "warn", "pass", "skip")
_MAX_DIAGRAMS = 300
_LOG_LIMITS = {"fail": 100_000, "inconclusive": 100_000, "pass": 10_000, "skip": 10_000}


def report_html(report: Report) -> str:
    ran = [case for case in report.cases if case.folder]
    ran.sort(key=lambda case: _CASE_ORDER.index(wording.case_label(report, case)))
    anchors = {case.name: f"case-{n}" for n, case in reversed(list(enumerate(ran[:_MAX_DIAGRAMS])))}
    problems = wording.problems(report)
    return render(
        "report.html",
        report=report,
        wording=wording,
        problems=problems,
        told={problem.rule.id for problem in problems},
        opened={problem.case for problem in problems if problem.label == "fail"},
        cases=ran[:_MAX_DIAGRAMS],
        own_tests=[test for test in report.own_tests if test.folder][:_MAX_DIAGRAMS],
        more_cases=len(ran[_MAX_DIAGRAMS:]),
        anchors=anchors,
        diagram=diagram,
        links=links,
        plot=plot,
        log_of=_log,
    )


def render(template: str, **values: Any) -> str:
    """Every value that a template prints is made printable, and then escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("conformance.report.formats"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(values)


class _Lines(str):
    """Printable text whose line breaks are to stay."""


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _log(case: CaseResult) -> str:
    log, limit = case.record.log, _LOG_LIMITS[case.outcome]
    if len(log) > limit:
        head, tail = log[: limit // 4], log[-(limit * 3 // 4) :]
        cut = len(log) - len(head) - len(tail)
        log = f"{head}\n[{cut:,} characters not shown; see {case.folder}/subject.log]\n{tail}"
    return _Lines(printable_lines(log))
