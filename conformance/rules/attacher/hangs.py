"""Finds the rule to blame when a case waited in vain for something that it was not written for."""

from collections.abc import Container, Sequence

from conformance.history.calls import CallIndex
from conformance.history.events import History
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import REGISTRY
from conformance.rules.judge import Judgement, judge


def explain_hang(
    history: History, judged: Sequence[Judgement], selected: Container[str]
) -> list[Judgement]:
    """The other rules that fail where the suite gave up, or on the end state after that.

    Any rule may meet any history, since each leaves alone what only a stricter profile asks for.
    A rule is left out if the case already fails in every profile that requires it.
    """
    if history.header.subject.kind != "attacher":
        return []
    index = CallIndex(history)
    gave_up = index.marked(Action.GAVE_UP)
    # In a case about upgrades, the hang may be the previous release's.
    if not gave_up or not index.marked(Action.FINAL) or index.marked(Action.SWITCH):
        return []
    omissions = {*gave_up, index.final}
    known = {judgement.rule.id for judgement in judged}
    failed = [judgement.rule for judgement in judged if judgement.broken]
    rules = [
        rule
        for rule in REGISTRY.rules
        if rule.id in selected
        and rule.id not in known
        and not any(other.required_by(rule.profile) for other in failed)
    ]
    judgements = judge(history, rules)
    return [j for j in judgements if any(broken.culprit in omissions for broken in j.broken)]
