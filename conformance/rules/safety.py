"""An unsafe act counts in whichever case it happens, not only in those written for its rule."""

from collections.abc import Container
from dataclasses import replace

from conformance.history.events import History, Step
from conformance.rules import RULES
from conformance.rules.judge import judge

# Left out are the rules about repeats and pauses, which need a case's own timing.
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
    "not-found-keeps-finalizer",
    "finalizer-before-status",
)


def with_safety_rules(history: History, selected: Container[str]) -> History:
    """Add to the header each selected safety rule that an act of the attacher broke.

    What it failed to do, which only a step of the suite's shows, is left to the case's own rules:
    the situation may be one that only a stricter profile asks it to master.
    """
    header = history.header
    if header.subject.kind != "attacher" or not header.proxied:
        return history
    others = [RULES[id] for id in _SAFETY if id in selected and id not in header.rules]
    noticed = tuple(
        judgement.rule.id
        for judgement in judge(history, others)
        if any(not isinstance(history.events[b.culprit], Step) for b in judgement.broken)
    )
    return History(replace(header, rules=header.rules + noticed, noticed=noticed), history.events)
