"""The one path from a history to its judgements, for a live run and for a saved history alike."""

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import NamedTuple

from conformance.history.events import History
from conformance.rules import RULES, rules_of
from conformance.rules.attacher.hangs import explain_hang
from conformance.rules.judge import Judgement, arose, judge
from conformance.rules.pair import assign_blame


class Evaluation(NamedTuple):
    history: History
    """Its header now names every rule that had something to say."""
    judgements: list[Judgement]


def evaluate(
    history: History, selected: Container[str] = RULES, also: Iterable[str] = ()
) -> Evaluation:
    """Judge a history by the rules that its header names, and by the safety rules.

    Only `selected` rules count. Those in `also` count if their situation arose.
    """
    evaluation = _evaluate(history, selected, tuple(also))
    if history.header.subject.kind == "pair":
        return _evaluate(assign_blame(*evaluation), selected, ())
    return evaluation


def _evaluate(history: History, selected: Container[str], also: tuple[str, ...]) -> Evaluation:
    header = history.header
    safety = [rule.id for rule in rules_of(header.subject.kind) if rule.safety]
    candidates = dict.fromkeys((*header.rules, *also, *safety))
    judgements, added, noticed = [], [], []
    for judgement in judge(history, [RULES[id] for id in candidates if id in selected]):
        rule = judgement.rule
        if rule.id not in header.rules:
            if rule.id in also and arose(judgement):
                added.append(rule.id)
            elif rule.safety and any(rule.safety(history, b) for b in judgement.broken):
                noticed.append(rule.id)
            else:
                continue
        judgements.append(judgement)
    for judgement in explain_hang(history, judgements, selected):
        judgements.append(judgement)
        noticed.append(judgement.rule.id)
    header = replace(
        header, rules=(*header.rules, *added, *noticed), noticed=(*header.noticed, *noticed)
    )
    return Evaluation(replace(history, header=header), judgements)
