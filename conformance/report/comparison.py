"""Several reports as one table of rules by subjects, marked where neighbours differ."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.report.document import SavedReport, SavedRule
from conformance.report.text import clipped, counted, listed
from conformance.report.wording import title
from conformance.rules import RULES
from conformance.rules.core import HARMS, PROFILES, Profile
from conformance.rules.judge import Outcome

Reports = Sequence[tuple[Path, SavedReport]]
_LISTED = 40
_MARKS = ("broken", "fixed", "changed")
_RELEASE = re.compile(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?")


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
class Column:
    subject: str
    report: SavedReport
    link: str
    """To its report.html, if there is one to link to."""


@dataclass(frozen=True)
class Comparison:
    columns: list[Column]
    changed: list[Row]
    unchanged: list[Row]
    changes: list[str]
    order: str

    @property
    def legend(self) -> str:
        return (
            f"The reports are {self.order}. Marks compare with the report before. "
            "* partly untested; - not in that report."
        )

    @property
    def unchanged_title(self) -> str:
        return f"{counted(len(self.unchanged), 'rule')} that did not change"


def by_version(reports: Reports) -> Reports | None:
    """Oldest first, if they are about different releases of one subject or of Kubernetes."""
    subjects = [report.subject for _, report in reports]
    if len({(s.kind, s.name.replace(s.version, "")) for s in subjects}) > 1:
        return None
    keys: list[tuple[int, ...]] = [() for _ in reports]
    for versions in (
        [subject.version for subject in subjects],
        [report.versions.get("kubernetes", "") for _, report in reports],
    ):
        if len(set(versions)) == 1:
            continue
        for number, version in enumerate(versions):
            if not (release := _RELEASE.fullmatch(version)):
                return None
            keys[number] += tuple(map(int, release.groups("0")))
    if len(set(keys)) < len(reports):
        return None
    return [reports[number] for number in sorted(range(len(keys)), key=keys.__getitem__)]


def compare(
    reports: Reports, order: str, profile: Profile | None, links_from: Path | None
) -> Comparison:
    """With no `profile`, each report's own says what is required."""
    by_id = [{rule.id: rule for rule in report.rules} for _, report in reports]
    ids = dict.fromkeys(id for rules in by_id for id in rules)
    rows = []
    for id in sorted(ids, key=lambda id: HARMS.index(RULES[id].harm) if id in RULES else 0):
        rules = [column.get(id) for column in by_id]
        neighbours = zip(rules, rules[:1] + rules, strict=False)
        cells = [_cell(now, before, profile) for now, before in neighbours]
        required = {_required(rule, profile) for rule in rules if rule}
        word = "some" if len(required) > 1 else "yes" if True in required else "no"
        rows.append(Row(clipped(id, 100), word, cells))
    rows.sort(key=lambda row: row.required == "no")
    columns = [
        Column(subject, report, _link(path, links_from))
        for subject, (path, report) in zip(_headings(reports), reports, strict=True)
    ]
    changed = [row for row in rows if any(cell.mark for cell in row.cells)]
    unchanged = [row for row in rows if row not in changed]
    return Comparison(columns, changed, unchanged, _changes(columns, changed), order)


def broken(
    reports: Sequence[SavedReport], profile: Profile | None, known_failures: Iterable[str]
) -> list[str]:
    """The last report's failures of required rules, where the rule or the case passed earlier."""
    *earlier, last = reports
    known = {entry.casefold() for entry in known_failures}
    rules = {rule.id for report in earlier for rule in report.rules if rule.outcome == "pass"}
    cases = {case.name for report in earlier for case in report.cases if case.outcome == "pass"}
    results = {name for report in earlier for name in _results(report, "pass")}
    return [
        name
        for rule in last.rules
        for result in rule.results
        if result.outcome == "fail" and _required(rule, profile) and not result.known_failure
        if known.isdisjoint({rule.id, (name := f"{rule.id}/{result.case}").casefold()})
        if rule.id in rules or result.case in cases or name in results
    ]


def _required(rule: SavedRule, profile: Profile | None) -> bool:
    return PROFILES.index(rule.profile) <= PROFILES.index(profile) if profile else rule.required


def _link(report: Path, start: Path | None) -> str:
    page = report.with_name("report.html")
    if start is None or report.name != "report.json" or not page.is_file():
        return ""
    return quote(os.fsencode(os.path.relpath(page, start)))


def _changes(columns: Sequence[Column], changed: Sequence[Row]) -> list[str]:
    changes = []
    for number, (before, now) in enumerate(pairwise(columns), 1):
        found = {
            mark.capitalize(): [row.rule for row in changed if row.cells[number].mark == mark]
            for mark in _MARKS
        }
        cases = _results(before.report, "pass") & _results(now.report, "fail")
        found["Cases broken"] = sorted(c for c in cases if c.split("/")[0] not in found["Broken"])
        found["Calls changed"] = _call_changes(before.report, now.report)
        changes += [
            f"{what} at {now.subject}: {listed(names, _LISTED)}"
            for what, names in found.items()
            if names
        ]
    return changes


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
            was, count = old.get(rpc, 0), case.calls.get(rpc, 0)
            # A race repeats a call now and then. Two standard deviations of a count allow for it.
            if abs(count - was) > 2 * math.sqrt(count + was):
                changes.append(f"{case.name} ({was} to {count} {noun})")
    return changes


def _cell(now: SavedRule | None, before: SavedRule | None, profile: Profile | None) -> Cell:
    if now is None:
        return Cell("-")
    label = _label(now)
    shown = "warn" if label == "fail" and not _required(now, profile) else label
    partly = bool(now.untested) and now.outcome not in ("skip", "fail") and now.gaps != ["long"]
    if before is None or label == _label(before):
        return Cell(shown, partly)
    # A pass that left out more than its neighbour did may have left out the failing case.
    step = before.outcome, now.outcome
    if step == ("fail", "pass") and set(now.untested) <= set(before.untested):
        return Cell(shown, partly, "fixed")
    if step == ("pass", "fail") and set(before.untested) <= set(now.untested):
        return Cell(shown, partly, "broken")
    return Cell(shown, partly, "changed")


def _label(rule: SavedRule) -> str:
    return rule.outcome if rule.outcome != "skip" else "untested" if rule.untested else "n/a"


def _headings(reports: Reports) -> list[str]:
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
