"""From a history and rules to one outcome a rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from conformance.history.events import Call, Change, Doubt, End, Event, History, Process, Skip, Step
from conformance.history.late import late_positions, without
from conformance.history.steps import Action
from conformance.rules.core import Broken, Finding, Kept, NotApplicable, Rule, Unproven, Untested

Outcome = Literal["pass", "fail", "inconclusive", "skip"]
WORST_FIRST: tuple[Outcome, ...] = ("fail", "inconclusive", "pass", "skip")


@dataclass(frozen=True, slots=True)
class Judgement:
    """What one history says about one rule."""

    rule: Rule
    outcome: Outcome
    broken: tuple[Broken, ...] = ()
    reason: str = ""
    """Why it is inconclusive, or why the rule does not apply."""
    gaps: tuple[Untested, ...] = ()
    """What was left out. Any outcome can have some."""
    set_up: bool = False
    """Whether it is inconclusive for a reason that may lie in the user's options."""

    @property
    def untested(self) -> tuple[str, ...]:
        return tuple(gap.reason for gap in self.gaps)


def judge(history: History, rules: Iterable[Rule]) -> list[Judgement]:
    """Judge each rule. One whose situation never arose is inconclusive."""
    doubts = [event for event in history.events if isinstance(event, Doubt)]
    skips = tuple(Untested(e.reason, e.gap) for e in history.events if isinstance(e, Skip))
    if not skips and not (history.events and isinstance(history.events[-1], End)):
        doubts.append(Doubt(0.0, "the case did not run to its end", spoils=True))
    if spoilt := [doubt for doubt in doubts if doubt.spoils]:
        return [Judgement(rule, "inconclusive", reason=spoilt[0].reason) for rule in rules]
    for event in history.events:
        if isinstance(event, Step) and event.action == Action.INAPPLICABLE:
            return [Judgement(rule, "skip", reason=str(event.data.get("reason"))) for rule in rules]

    declared: list[Finding] = [
        NotApplicable(event.text)
        for event in history.events
        if isinstance(event, Step) and event.action == Action.CANNOT_ARISE
    ]
    ran = not skips or any(map(_concerns_a_volume, history.events))
    late = late_positions(history)
    whole, until_end = _checker(history), _checker(without(history, late))
    judgements = []
    for rule in rules:
        findings = [*declared, *until_end(rule)]
        if late and rule.safety:
            acts = (f for f in whole(rule) if isinstance(f, Broken) and f.culprit in late)
            findings += [act for act in acts if rule.safety(history, act)]
        if not ran:  # Such as a shared attacher's periodic listing: no fault of this case.
            findings = [f for f in findings if not isinstance(f, Broken)]
        judgements.append(_weigh(rule, findings, doubts, skips))
    return _naming_exits(history, judgements)


def worst(judgements: Iterable[Judgement]) -> Outcome:
    return min((j.outcome for j in judgements), key=WORST_FIRST.index, default="skip")


def arose(judgement: Judgement) -> bool:
    """Whether the history put the rule to the test."""
    return judgement.outcome in ("pass", "fail")


def _checker(history: History) -> Callable[[Rule], Iterable[Finding]]:
    """Rules with the same `view` share one index of the history."""
    indexed = cache(lambda view: view(history))
    return lambda rule: rule.check(indexed(rule.view))


def _concerns_a_volume(event: Event) -> bool:
    if isinstance(event, Call):
        return event.caller == "suite" or "volume_id" in event.request
    return isinstance(event, Change | Process)


def _naming_exits(history: History, judgements: list[Judgement]) -> list[Judgement]:
    """A subject that crashes is the likeliest reason why evidence is lacking, so say that first."""
    exits = [e for e in history.events if isinstance(e, Process) and e.what == "exit"]
    if not exits:
        return judgements
    said = f" ({exits[-1].message})" if exits[-1].message else ""
    return [
        replace(j, reason=f"the subject exited with code {exits[-1].code}{said}, and {j.reason}")
        if j.outcome == "inconclusive"
        else j
        for j in judgements
    ]


def _weigh(
    rule: Rule, findings: list[Finding], doubts: list[Doubt], skips: tuple[Untested, ...]
) -> Judgement:
    gaps = skips + tuple(dict.fromkeys(f for f in findings if isinstance(f, Untested)))
    if broken := tuple(dict.fromkeys(f for f in findings if isinstance(f, Broken))):
        return Judgement(rule, "fail", broken, gaps=gaps)
    inapplicable = [f.reason for f in findings if isinstance(f, NotApplicable)]
    if skips and inapplicable:  # No other set-up would get it tested.
        return Judgement(rule, "skip", reason=inapplicable[0], gaps=gaps[len(skips) :])
    if skips:
        return Judgement(rule, "skip", gaps=gaps)
    lacking = [f for f in findings if isinstance(f, Unproven)]
    lacking += [Unproven(doubt.reason) for doubt in doubts]
    if lacking:
        first = lacking[0]
        return Judgement(rule, "inconclusive", (), first.reason, gaps, first.set_up)
    if any(isinstance(f, Kept) for f in findings):
        return Judgement(rule, "pass", gaps=gaps)
    if gaps or inapplicable:
        reason = inapplicable[0] if inapplicable else ""
        return Judgement(rule, "skip", reason=reason, gaps=gaps)
    return Judgement(rule, "inconclusive", reason="the rule's situation never arose")
