"""Failures and the summary, as text for a terminal or a CI log."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

from conformance.history.events import Event, Header, History, Subject, SuiteName
from conformance.report import wording
from conformance.report.narration import Line, Narrator
from conformance.report.results import Report
from conformance.report.text import counted, inert, listed, printable, wrapped
from conformance.rules.core import HARMS

_RED, _GREEN, _YELLOW, _DIM = "1;31", "32", "33", "2"
_STYLES = {
    **dict.fromkeys(("fail", "nonconformant"), _RED),
    **dict.fromkeys(("pass", "conformant"), _GREEN),
    **dict.fromkeys(("warn", "known", "inconclusive", "partial"), _YELLOW),
    **dict.fromkeys(("untested", "n/a"), _DIM),
}

_FEW_RULES = 3


def use_color(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def painted(text: str, label: str, color: bool) -> str:
    """The text in the colour of a label or a verdict."""
    return f"\x1b[{_STYLES[label]}m{text}\x1b[0m" if color and label in _STYLES else text


def problem_text(problem: wording.Problem, color: bool = False) -> str:
    lines = [painted(problem.headline, problem.label, color), *wrapped(problem.text, "  "), ""]
    if problem.proof:
        lines.append(lines_text(problem.proof, color))
    if problem.left_out:
        lines.append(f"    ({counted(problem.left_out, 'more event')} in the history)")
    if problem.proof:
        lines += ["", *wrapped(wording.sentence(problem.rule.fix), "  Fix:   ", " " * 9)]
    lines += wrapped(problem.case, "  Case:  ", " " * 9)
    if problem.other_cases:
        lines += wrapped(listed(problem.other_cases), "  Also:  ", " " * 9)
    if problem.known_failure:
        lines += wrapped(problem.known_failure, "  Known: ", " " * 9)
    if problem.again:
        lines.append(f"  Again: {printable(problem.again)}")
    return inert("\n".join(lines))


def lines_text(lines: Sequence[Line], color: bool = False) -> str:
    width = max((len(f"{line.t:.3f}") for line in lines), default=0)
    actors = max([8, *(len(line.actor) for line in lines)])
    rows = []
    for line in lines:
        mark = ">" if line.culprit else " "
        text = f"  {mark} {line.t:{width}.3f}s  {line.actor:{actors}}  {line.text}"
        rows.append(painted(text, "fail", color and line.culprit))
    return inert("\n".join(rows))


def summary_text(report: Report, color: bool, folder: Path | None = None) -> str:
    """Required rules' problems in full, each other one in a line, and the verdict last."""
    profile, told = report.run.profile, _worth_telling(report)
    blocks = [problem_text(p, color) for p in told if p.rule.required_by(profile)]
    blocks.append(_warnings([p for p in told if not p.rule.required_by(profile)], color))
    if reasons := wording.untested(report):
        lines = ["Not tested"]
        for reason, rules in reasons.items():
            lines += wrapped(reason, "  ") + (wrapped(", ".join(rules), "    ") if rules else [])
        blocks.append("\n".join(lines))
    if gaps := wording.optional_gaps(report):
        lines = [line for text in gaps for line in wrapped(text, "  ", "    ")]
        blocks.append("\n".join(["What the verdict does not cover", *lines]))
    if report.own_tests:
        blocks.append(f"{wording.OWN_TESTS}\n{_table(wording.own_tests(report), '  ')}")
    for section in report.run.sections:
        blocks.append(f"{printable(section.title)}\n{_table(section.rows, '  ')}")
    blocks += ["\n".join(wrapped(notice)) for notice in wording.notices(report)]
    blocks.append("\n".join([*_run_lines(report, folder), *_verdict_lines(report, color)]))
    return inert("\n\n".join(block for block in blocks if block))


def _warnings(problems: Sequence[wording.Problem], color: bool) -> str:
    if not problems:
        return ""
    lines = ["Warnings about rules that this profile does not require; the report has the proof"]
    harms = max(len(problem.rule.harm) for problem in problems)
    ids = max(len(problem.rule.id) for problem in problems)
    for problem in sorted(problems, key=lambda problem: HARMS.index(problem.rule.harm)):
        rule = problem.rule
        text = wording.sentence(rule.consequence)
        if problem.label == "inconclusive":
            text = "No verdict: evidence was lacking."
        harm = painted(f"{rule.harm:{harms}}", "warn", color and rule.harm == "data at risk")
        lines.append(f"  {harm}  {rule.id:{ids}}  {'Known. ' * (problem.label == 'known')}{text}")
    return "\n".join(lines)


def _run_lines(report: Report, folder: Path | None) -> list[str]:
    run = report.run
    on = f" on Kubernetes {version}" if (version := run.versions.get("kubernetes")) else ""
    retried = sum(case.attempts > 1 for case in report.cases)
    passed = [result.rule.id for result in report.rules if result.outcome == "pass"]
    confirms_a_fix = report.verdict == "partial" and 0 < len(passed) <= _FEW_RULES
    lines = [
        f"Subject: {wording.title(run.subject)}{on}",
        f"Ran {wording.ran(report)}" + (f", {retried:,} of them more than once" * bool(retried)),
        f"Rules: {wording.tally(report)}",
        *([f"Passed: {', '.join(passed)}"] if confirms_a_fix else []),
        *([f"Report: {folder / 'report.html'}"] if folder else []),
    ]
    return [printable(line) for line in lines]


def _verdict_lines(report: Report, color: bool) -> list[str]:
    verdict = painted(report.verdict, report.verdict, color)
    return [
        f"Verdict: {verdict} (profile {report.run.profile}){printable(wording.caveats(report))}",
        *wrapped(wording.grounds(report), "  "),
        *(f"  {printable(line)}" for line in wording.advice(report)),
    ]


def event_printer(suite: SuiteName, say: Callable[[str], None]) -> Callable[[Event], None]:
    """For --debug: a listener of a case's event log, which says each event in one line."""
    header = Header("", Subject(suite, ""), ())
    narrator = Narrator(History(header, ()))
    return lambda event: say(lines_text([narrator.line(narrator.add(event))]))


def _worth_telling(report: Report) -> list[wording.Problem]:
    """After Ctrl-C, the cases that were never reached would bury those that failed."""
    ran = {case.name for case in report.cases if case.folder}
    return [
        problem
        for problem in wording.problems(report)
        if problem.case in ran or problem.label != "inconclusive" or not report.run.interrupted
    ]


def _table(rows: Sequence[tuple[str, str]], indent: str) -> str:
    cells = [(printable(name), printable(value)) for name, value in rows]
    width = max((len(name) for name, _ in cells), default=0)
    return "\n".join(f"{indent}{name:{width}}  {value}" for name, value in cells)
