"""Several reports as one table of rules by subjects, marked where neighbours differ."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.report.document import SavedReport, SavedRule
from conformance.report.formats import markdown
from conformance.report.formats.html import render
from conformance.report.formats.terminal import painted
from conformance.report.text import clipped, inert, listed, printable, wrapped
from conformance.report.wording import title
from conformance.rules.judge import Outcome

_LISTED = 40
_MARK_COLORS = {"mended": "pass", "broken": "fail", "changed": "warn"}
_LEGEND = "Marks compare with the column to the left. * partly untested; - not in that report."


@dataclass(frozen=True)
class Cell:
    label: str
    partly: bool = False
    mark: str = ""

    def __str__(self) -> str:
        return self.label + "*" * self.partly + (f" ({self.mark})" if self.mark else "")


@dataclass(frozen=True)
class Row:
    rule: str
    required: str
    cells: list[Cell]


@dataclass(frozen=True)
class Comparison:
    subjects: list[str]
    reports: list[SavedReport]
    rows: list[Row]
    changes: list[str]
    legend: str = _LEGEND


def compare(reports: Sequence[tuple[Path, SavedReport]], changed_only: bool = False) -> Comparison:
    columns = [{rule.id: rule for rule in report.rules} for _, report in reports]
    rows = []
    for id in dict.fromkeys(id for column in columns for id in column):
        rules = [column.get(id) for column in columns]
        cells = [_cell(now, before) for now, before in zip(rules, rules[:1] + rules, strict=False)]
        required = {rule.required for rule in rules if rule}
        word = "some" if len(required) > 1 else "yes" if True in required else "no"
        if not changed_only or any(cell.mark for cell in cells):
            rows.append(Row(clipped(id, 100), word, cells))
    subjects = _headings(reports)
    changes = [
        f"{mark.capitalize()} at {subject}: {', '.join(ids)}"
        for number, subject in enumerate(subjects)
        for mark in _MARK_COLORS
        if (ids := [row.rule for row in rows if row.cells[number].mark == mark])
    ]
    saved = [report for _, report in reports]
    for subject, (before, now) in zip(subjects[1:], pairwise(saved), strict=True):
        if cases := sorted(_results(before, "pass") & _results(now, "fail")):
            changes.append(f"Cases broken at {subject}: {listed(cases, _LISTED)}")
        if calls := _call_changes(before, now):
            changes.append(f"Calls changed at {subject}: {listed(calls, _LISTED)}")
    return Comparison(subjects, saved, rows, changes)


def broken(reports: Sequence[SavedReport]) -> list[str]:
    """The rules and cases that fail in the last report, and passed in an earlier one."""

    def having(report: SavedReport, outcome: Outcome) -> set[str]:
        rules = {rule.id for rule in report.rules if rule.outcome == outcome}
        cases = {f"case {case.name}" for case in report.cases if case.outcome == outcome}
        return rules | cases | _results(report, outcome)

    passed = {name for report in reports[:-1] for name in having(report, "pass")}
    return sorted(passed & having(reports[-1], "fail"))


def _results(report: SavedReport, outcome: Outcome) -> set[str]:
    results = ((rule.id, result) for rule in report.rules for result in rule.results)
    return {f"{id}/{result.case}" for id, result in results if result.outcome == outcome}


def _call_changes(before: SavedReport, now: SavedReport) -> list[str]:
    earlier = {case.name: case.calls for case in before.cases}
    changes = []
    for case in now.cases:
        if case.calls is None or (old := earlier.get(case.name)) is None:
            continue
        for rpc, noun in ((PUBLISH, "publishes"), (UNPUBLISH, "unpublishes")):
            if (was := old.get(rpc, 0)) != (count := case.calls.get(rpc, 0)):
                changes.append(f"{case.name} ({was} to {count} {noun})")
    return changes


def comparison_text(comparison: Comparison, color: bool) -> str:
    grid = [[(text, "") for text in ("Rule", "Required", *comparison.subjects)]]
    for row in comparison.rows:
        cells = [(str(cell), _MARK_COLORS.get(cell.mark, cell.label)) for cell in row.cells]
        grid.append([(row.rule, ""), (row.required, ""), *cells])
    grid.append([("Profile", ""), ("", ""), *((r.profile, "") for r in comparison.reports)])
    grid.append([("Verdict", ""), ("", ""), *((r.verdict, r.verdict) for r in comparison.reports)])
    widths = [max(len(printable(text)) for text, _ in column) for column in zip(*grid, strict=True)]
    lines = [
        "".join(
            painted(printable(text), label, color) + " " * (width + 2 - len(printable(text)))
            for (text, label), width in zip(cells, widths, strict=True)
        ).rstrip()
        for cells in grid
    ]
    lines.insert(-2, "")
    lines.append("")
    for text in (*comparison.changes, comparison.legend):
        lines += wrapped(text, "", "  ")
    return inert("\n".join(lines)) + "\n"


def comparison_markdown(comparison: Comparison) -> str:
    def shown(cell: Cell) -> str:
        text = markdown.escaped(str(cell))
        return f"**{text}**" if cell.mark else text

    rows = [
        ["**Verdict**", "", *(f"**{report.verdict}**" for report in comparison.reports)],
        ["Profile", "", *(report.profile for report in comparison.reports)],
        *([markdown.escaped(r.rule), r.required, *map(shown, r.cells)] for r in comparison.rows),
    ]
    blocks = [
        markdown.table(["Rule", "Required", *map(markdown.escaped, comparison.subjects)], rows),
        "\n".join(f"- {markdown.escaped(change)}" for change in comparison.changes),
        markdown.escaped(comparison.legend),
    ]
    return "\n\n".join(block for block in blocks if block) + "\n"


def comparison_html(comparison: Comparison) -> str:
    return render("comparison.html", comparison=comparison)


def _cell(now: SavedRule | None, before: SavedRule | None) -> Cell:
    label = _label(now)
    partly = bool(now and now.untested and now.outcome != "skip")
    if now is None or before is None or label == _label(before):
        return Cell(label, partly)
    # A pass that left out more than its neighbour did may have left out the failing case.
    step = before.outcome, now.outcome
    if step == ("fail", "pass") and set(now.untested) <= set(before.untested):
        return Cell(label, partly, "mended")
    if step == ("pass", "fail") and set(before.untested) <= set(now.untested):
        return Cell(label, partly, "broken")
    return Cell(label, partly, "changed")


def _label(rule: SavedRule | None) -> str:
    if rule is None:
        return "-"
    return rule.outcome if rule.outcome != "skip" else "untested" if rule.untested else "n/a"


def _headings(reports: Sequence[tuple[Path, SavedReport]]) -> list[str]:
    """The subjects' names, and for those that share one, whatever tells them apart."""
    names = [title(r.subject) + " (self-test)" * r.subject.self_test for _, r in reports]
    versions = [report.versions.get("kubernetes") for _, report in reports]
    for extras in (
        [f" on {clipped(version, 30)}" if version else "" for version in versions],
        [f" ({clipped(', '.join(r.labels.values()), 60)})" if r.labels else "" for _, r in reports],
        [f" ({path})" for path, _ in reports],
    ):
        variety = Counter(name for name, _ in set(zip(names, extras, strict=True)))
        names = [
            name + extra if variety[name] > 1 else name
            for name, extra in zip(names, extras, strict=True)
        ]
    return names
