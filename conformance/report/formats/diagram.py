"""Lays a case out as a sequence diagram: one row an event, between the lanes of the parties."""

from dataclasses import dataclass
from itertools import groupby

from conformance.history.events import Call, Step
from conformance.history.steps import Action
from conformance.report.results import CaseResult

MAX_ROWS = 400
_MAX_FINDINGS = 10
_CONTEXT = 2
_PROOF = (" culprit", " evidence")
_TITLES = {"cluster": "API server", "backend": "back end"}


@dataclass(frozen=True, slots=True)
class DiagramRow:
    classes: str
    """For the style sheet: the shape, the lanes that it spans, and its part in a finding."""
    time: str
    text: str
    breaks: str = ""


@dataclass(frozen=True, slots=True)
class Diagram:
    lanes: list[str]
    rows: list[DiagramRow]

    @property
    def parts(self) -> list[tuple[bool, list[DiagramRow]]]:
        """Runs of rows. One is folded if it is long, and away from what proves a finding."""
        proof = [n for n, row in enumerate(self.rows) if row.classes.endswith(_PROOF)]
        near = {n + step for n in proof for step in range(-_CONTEXT, _CONTEXT + 1)}
        runs = groupby(enumerate(self.rows), key=lambda item: bool(proof) and item[0] not in near)
        parts = [(away, [row for _, row in run]) for away, run in runs]
        return [(away and len(rows) > 2 * _CONTEXT, rows) for away, rows in parts]


def diagram(case: CaseResult) -> Diagram:
    history, narrator = case.record.history, case.narrator
    parties = narrator.parties
    relayed = any(
        isinstance(e, Step) and e.action == Action.BACKEND_REQUEST for e in history.events
    )
    if relayed and "attacher" not in parties:  # A pair's diagram has no room for another lane.
        parties = [*parties, "backend"]
    lane = {party: number for number, party in enumerate(parties)}

    breaks: dict[int, list[str]] = {}
    evidence: set[int] = set()
    for judgement in case.judgements:
        for broken in judgement.broken[:_MAX_FINDINGS]:
            for position in narrator.positions([broken.culprit]):
                breaks.setdefault(position, []).append(judgement.rule.id)
            evidence.update(narrator.positions(broken.evidence[:3] + broken.evidence[-9:]))

    rows, expected, count = [], 0, len(history.events)
    for position in [*_window(count, set(breaks), evidence), count]:
        if position > expected:
            rows.append(
                DiagramRow("gap", "", f"{position - expected:,} not shown; see history.jsonl")
            )
        if position == count:
            break
        line = narrator.arrow(position)
        expected = position + 1
        start = lane.get(line.actor, 0)
        end = start if line.target is None else lane.get(line.target, start)
        if start == end:
            classes = f"note at{start}"
        else:
            classes = f"{'r' if start < end else 'l'} at{min(start, end)} by{abs(end - start)}"
            classes += " answer" if line.answer else ""
        classes += " culprit" if position in breaks else " evidence" if position in evidence else ""
        rules = ", ".join(dict.fromkeys(breaks.get(position, ())))
        rows.append(DiagramRow(classes, f"{line.t:.3f}s", line.text, rules))
    titles = [_TITLES.get(party, party) for party in parties]
    if "attacher" in parties and any(isinstance(e, Call) and e.node for e in history.events):
        titles[0] += ", kubelets"  # There is no room for another lane.
    return Diagram(titles, rows)


def _window(count: int, culprits: set[int], evidence: set[int]) -> list[int]:
    """All of a short history. Of a long one, the findings and what surrounds them, or its ends."""
    if count <= MAX_ROWS:
        return list(range(count))
    shown = culprits | evidence
    centres = sorted(culprits) or [0, count - 1]
    for distance in range(MAX_ROWS):
        if len(shown) >= MAX_ROWS // 2:
            break
        near = (at + step for at in centres for step in (-distance, distance // 3))
        shown.update(at for at in near if 0 <= at < count)
    # Keep the two rows above each: a reply does not name its call if that is so close.
    return sorted({max(0, at - back) for at in shown for back in (0, 1, 2)})
