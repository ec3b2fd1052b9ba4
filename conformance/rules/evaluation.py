"""The one path from a history to its judgements, for a live run and for a saved history alike."""

from collections.abc import Container, Iterable
from dataclasses import replace
from typing import NamedTuple

from conformance.history.events import History, Step
from conformance.history.steps import Action
from conformance.rules import RULES
from conformance.rules.judge import Judgement, arose, judge

# An unsafe act counts in whichever case it happens, not only in those written for its rule. The
# rules about repeats and pauses are not among these, because they need a case's own timing.
_SAFETY = (
    "attach-needs-ok",
    "request-matches",
    "finalizer-before-publish",
    "detach-completes",
    "error-keeps-finalizer",
    "uncertain-attach-unpublished",
    "one-call-at-a-time",
    "pv-outlives-attachment",
    "no-publish-during-detach",
    "others-untouched",
    "legal-replies-survived",
    "keeps-running",
    "not-found-keeps-finalizer",
    "finalizer-before-status",
    "within-rbac",
)
_DRIVER_SAFETY = "driver-keeps-running"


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
    header = history.header
    optional = tuple(also)
    # Without the proxy a change may be recorded late, and an act then looks unsafe when it is not.
    safety: Iterable[str] = _SAFETY if header.subject.kind == "attacher" and header.proxied else ()
    if header.subject.kind == "orchestrator":
        safety = ("unpublish-names-node", "publish-after-unpublish")
    elif header.subject.kind in ("driver", "pair"):
        safety = (_DRIVER_SAFETY,)
    if any(isinstance(e, Step) and e.action == Action.SWITCH for e in history.events):
        safety = ("within-rbac",)  # Any other act may be the previous release's. It has no roles.
    candidates = dict.fromkeys((*header.rules, *optional, *safety))
    judgements, added, noticed = [], [], []
    for judgement in judge(history, [RULES[id] for id in candidates if id in selected]):
        id = judgement.rule.id
        if id not in header.rules:
            if id in optional and arose(judgement):
                added.append(id)
            elif _by_an_act(history, judgement):
                noticed.append(id)
            else:
                continue
        judgements.append(judgement)
    header = replace(
        header, rules=(*header.rules, *added, *noticed), noticed=(*header.noticed, *noticed)
    )
    return Evaluation(replace(history, header=header), judgements)


def _by_an_act(history: History, judgement: Judgement) -> bool:
    """Whether the subject did something wrong, as opposed to leaving something undone.

    An omission shows at a step of the suite's. It is left to the case's own rules, since the
    situation may be one that only a stricter profile asks the subject to master.
    """
    if judgement.rule.id == _DRIVER_SAFETY:  # A driver's exit is recorded as a step.
        return bool(judgement.broken)
    return any(not isinstance(history.events[b.culprit], Step) for b in judgement.broken)
