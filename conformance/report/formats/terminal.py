"""Failures and the summary, as text for a terminal or a CI log."""

import os
from collections.abc import Sequence
from typing import TextIO

from conformance.report import wording
from conformance.report.narration import Line
from conformance.report.results import Report
from conformance.report.text import counted, inert, listed, printable, wrapped

_RED, _GREEN, _YELLOW, _DIM = "1;31", "32", "33", "2"
_STYLES = {
    **dict.fromkeys(("fail", "nonconformant"), _RED),
    **dict.fromkeys(("pass", "conformant"), _GREEN),
    **dict.fromkeys(("warn", "known", "inconclusive", "partial"), _YELLOW),
    **dict.fromkeys(("untested", "n/a"), _DIM),
}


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
        lines += wrapped(listed(problem.other_cases, 20), "  Also:  ", " " * 9)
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


def summary_text(report: Report, color: bool) -> str:
    blocks = [problem_text(problem, color) for problem in _worth_telling(report)]
    blocks.append(_by_rule(report, color))
    if reasons := wording.untested(report):
        lines = ["Not tested"]
        for reason, rules in reasons.items():
            lines += wrapped(reason, "  ") + (wrapped(", ".join(rules), "    ") if rules else [])
        blocks.append("\n".join(lines))
    if limits := wording.not_covered(report):
        lines = [line for text in limits for line in wrapped(text, "  ", "    ")]
        blocks.append("\n".join(["What the verdict does not cover", *lines]))
    if report.own_tests:
        blocks.append(f"{wording.OWN_TESTS}\n{_table(wording.own_tests(report), '  ')}")
    for section in report.run.sections:
        blocks.append(f"{printable(section.title)}\n{_table(list(section.rows), '  ')}")
    blocks.append(_table(wording.facts(report), ""))
    blocks += ["\n".join(wrapped(notice)) for notice in wording.notices(report)]
    verdict = painted(report.verdict, report.verdict, color)
    advice = [f"  {printable(line)}" for line in wording.advice(report)]
    grounds = "\n".join([*wrapped(wording.grounds(report), "  "), *advice])
    caveats = printable(wording.caveats(report))
    blocks.append(f"Verdict: {verdict} (profile {report.run.profile}){caveats}\n{grounds}")
    return inert("\n\n".join(block for block in blocks if block))


def _worth_telling(report: Report) -> list[wording.Problem]:
    """After Ctrl-C, the cases that were never reached would bury those that failed."""
    ran = {case.name for case in report.cases if case.folder}
    return [
        problem
        for problem in wording.problems(report)
        if problem.case in ran or problem.label != "inconclusive" or not report.run.interrupted
    ]


def _by_rule(report: Report, color: bool) -> str:
    shown = [result for result in report.rules if wording.label(result) != "untested"]
    label_width = max((len(wording.label(result)) for result in shown), default=0)
    id_width = max((len(result.rule.id) for result in shown), default=0)
    lines = [f"Rules: {wording.tally(report)}"]
    for result in shown:
        label = wording.label(result)
        word = painted(f"{label.upper():{label_width}}", label, color)
        lines.append(f"  {word}  {result.rule.id:{id_width}}  {printable(wording.detail(result))}")
    return "\n".join(lines)


def _table(rows: list[tuple[str, str]], indent: str) -> str:
    cells = [(printable(name), printable(value)) for name, value in rows]
    width = max((len(name) for name, _ in cells), default=0)
    return "\n".join(f"{indent}{name:{width}}  {value}" for name, value in cells)
