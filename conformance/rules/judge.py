"""From a history and rules to one outcome a rule."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from conformance.history import Doubt, End, History, Skip
from conformance.rules.core import Broken, Finding, Held, Moot, Rule, Unproven, Untested

Outcome = Literal["pass", "fail", "inconclusive", "skip"]


@dataclass(frozen=True, slots=True)
class Judgement:
    """What one history says about one rule."""

    rule: Rule
    outcome: Outcome
    broken: tuple[Broken, ...] = ()
    reason: str = ""
    """Why it is inconclusive, or why the rule does not apply."""
    untested: tuple[str, ...] = ()
    """What was left out. Beside any outcome, this keeps a verdict from `conformant`."""


def judge(history: History, rules: Iterable[Rule]) -> list[Judgement]:
    """Judge each rule. One whose situation never arose is inconclusive."""
    doubts = [event for event in history.events if isinstance(event, Doubt)]
    skips = tuple(event.reason for event in history.events if isinstance(event, Skip))
    if not skips and not (history.events and isinstance(history.events[-1], End)):
        doubts.append(Doubt(0.0, "the case did not run to its end", spoils=True))
    if spoilt := [doubt for doubt in doubts if doubt.spoils]:
        return [Judgement(rule, "inconclusive", reason=spoilt[0].reason) for rule in rules]

    views: dict[object, Any] = {}
    judgements = []
    for rule in rules:
        if rule.view not in views:
            views[rule.view] = rule.view(history)
        judgements.append(_weigh(rule, list(rule.check(views[rule.view])), doubts, skips))
    return judgements


def arose(judgement: Judgement) -> bool:
    """Whether the history put the rule to the test."""
    return judgement.outcome in ("pass", "fail")


def _weigh(
    rule: Rule, findings: list[Finding], doubts: list[Doubt], skips: tuple[str, ...]
) -> Judgement:
    untested = skips + tuple(dict.fromkeys(f.reason for f in findings if isinstance(f, Untested)))
    if broken := tuple(dict.fromkeys(f for f in findings if isinstance(f, Broken))):
        return Judgement(rule, "fail", broken, untested=untested)
    if skips:
        return Judgement(rule, "skip", untested=untested)
    lacking = [f.reason for f in findings if isinstance(f, Unproven)] + [d.reason for d in doubts]
    if lacking:
        return Judgement(rule, "inconclusive", reason=lacking[0], untested=untested)
    if any(isinstance(f, Held) for f in findings):
        return Judgement(rule, "pass", untested=untested)
    moot = [f.reason for f in findings if isinstance(f, Moot)]
    if untested or moot:
        return Judgement(rule, "skip", reason=moot[0] if moot else "", untested=untested)
    return Judgement(rule, "inconclusive", reason="the rule's situation never arose")
