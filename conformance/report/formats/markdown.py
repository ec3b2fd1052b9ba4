"""summary.md, in the Markdown of a GitHub job summary."""

import re
from collections.abc import Iterable, Sequence

from conformance.report import wording
from conformance.report.formats.terminal import problem_text
from conformance.report.results import Report
from conformance.report.text import clipped, printable

_REASONS_LIMIT = 100  # GitHub refuses a summary of more than 1 MiB


def summary_markdown(report: Report) -> str:
    subject = escaped(wording.title(report.run.subject))
    blocks = [
        f"<!-- csi-conformance -->\n## {subject}: {report.verdict}"
        + escaped(wording.caveats(report)),
        f"Profile `{report.run.profile}`. {escaped(wording.grounds(report))}",
        *(f"> {escaped(notice)}" for notice in wording.advice(report) + wording.notices(report)),
    ]
    problems, profile = wording.problems(report), report.run.profile
    if required := [p for p in problems if p.rule.required_by(profile)]:
        blocks += ["### Findings", *(_fenced(problem_text(problem)) for problem in required)]
    if others := [p for p in problems if not p.rule.required_by(profile)]:
        blocks.append("### Warnings")
        for problem in others:
            summary = f"{problem.rule.harm}: <code>{problem.rule.id}</code>"
            blocks.append(folded(summary, _fenced(problem_text(problem))))
    rows = [
        (_label(wording.label(result)), f"`{result.rule.id}`", escaped(wording.detail(result)))
        for result in wording.failures_first(report)
    ]
    blocks += [f"### Rules: {wording.tally(report)}"]
    blocks += [folded("Each rule", table(("Outcome", "Rule", "Cases"), rows))]
    if reasons := list(wording.untested(report).items()):
        items = [
            f"- {', '.join(f'`{id}`' for id in rules) or 'Others'}: {escaped(reason)}"
            for reason, rules in reasons[:_REASONS_LIMIT]
        ]
        if len(reasons) > _REASONS_LIMIT:
            items.append("- report.json lists the rest.")
        blocks += ["### Not tested", "\n".join(items)]
    if report.own_tests:
        blocks += [f"### {wording.OWN_TESTS}", _facts(wording.own_tests(report))]
    if limits := [escaped(text) for text in wording.not_covered(report)]:
        blocks += ["### What the verdict does not cover", "\n".join(f"- {text}" for text in limits)]
    for section in report.run.sections:
        blocks += [f"### {escaped(section.title)}", _facts(section.rows)]
    blocks += ["### Run", _facts(wording.facts(report) + wording.settings(report))]
    return "\n\n".join(blocks) + "\n"


def escaped(text: str) -> str:
    """Text that makes no markup, link, mention, emoji or formula. It must not start a line."""
    return re.sub(r"[\\`*_\[\]<>|~&$@#!]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(text))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown already."""
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def folded(summary: str, markdown: str) -> str:
    """The summary is HTML already."""
    return f"<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"


def _facts(rows: Iterable[tuple[str, str]]) -> str:
    return table(("", ""), [(escaped(name), escaped(clipped(value, 2000))) for name, value in rows])


def _label(label: str) -> str:
    return f"**{label}**" if label in ("fail", "inconclusive") else label


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"
