"""A diagnosis for people, and as JSON."""

import json
from collections import Counter
from collections.abc import Iterator

from conformance.diagnose.causes import FINALIZER_WARNING, Stuck
from conformance.diagnose.diagnosis import Diagnosis
from conformance.report.text import clipped, counted, inert, wrapped
from conformance.rules import RULES

_SHOWN_OF_A_KIND = 3


def as_json(diagnosis: Diagnosis) -> str:
    findings = [
        {
            "kind": each.kind,
            "name": each.name,
            "cause": each.cause.id,
            "blame": each.cause.blame,
            "rule": each.cause.rule,
            "evidence": each.evidence,
            "advice": f"First check on the back end {each.check}. {advice} {FINALIZER_WARNING}",
        }
        for group in diagnosis.groups
        for advice in [group[0].cause.advice]
        for each in group
    ]
    return json.dumps({"version": 1, "findings": findings})


def as_text(diagnosis: Diagnosis) -> str:
    lines = [line for group in diagnosis.groups for line in (*_group(group), "")]
    if diagnosis.groups:
        lines = [*wrapped(FINALIZER_WARNING), "", *lines]
    lines += notes_of(diagnosis)
    stuck = [each for group in diagnosis.groups for each in group]
    lines.append(f"Stuck: {_kinds(stuck)}." if stuck else "Found nothing stuck.")
    return inert("\n".join(lines))


def notes_of(diagnosis: Diagnosis) -> list[str]:
    return [inert(line) for note in diagnosis.notes for line in wrapped(f"Note: {note}", "", "  ")]


def _group(group: list[Stuck]) -> Iterator[str]:
    cause, driver = group[0].cause, group[0].driver
    yield from _field("", f"{cause.id}: {_kinds(group)}" + (driver and f" of {driver}"))
    yield from _field("  ", cause.summary)
    seen = Counter[str]()
    for each in group:
        seen[each.kind] += 1
        if seen[each.kind] <= _SHOWN_OF_A_KIND:
            yield from _field("  ", f"{each.kind} {each.name}")
            for fact in each.evidence:
                yield from _field("    ", fact)
            if each.kind == group[0].kind:
                yield from _field("    ", f"Check on the back end {each.check}.")
    if more := sum(max(count - _SHOWN_OF_A_KIND, 0) for count in seen.values()):
        yield f"  And {more:,} more. --format json lists each, with the IDs to check."
    rule = RULES[cause.rule]
    yield from _field("  ", f"Who must act: the {cause.blame}")
    yield from _field("  ", f"Way out: {cause.advice}")
    yield from _field("  ", f"Related rule {rule.id}: the {rule.side} must {rule.statement}.")


def _field(indent: str, text: str) -> list[str]:
    return wrapped(clipped(text, 1000), indent, f"{indent}  ")


def _kinds(stuck: list[Stuck]) -> str:
    return ", ".join(counted(n, kind) for kind, n in Counter(each.kind for each in stuck).items())
