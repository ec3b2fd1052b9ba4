"""Whose fault a stuck VolumeAttachment is, and so which rules may speak about it."""

from collections.abc import Sequence
from dataclasses import replace

from conformance.history.calls import NEVER
from conformance.history.events import Doubt, Event, History, Skip, Step
from conformance.history.steps import Action
from conformance.report.results import Section
from conformance.rules.attacher.timeline import Attachment, Timeline
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import arose

_ONLY_IF_MET = "not-found-keeps-finalizer"
"""A good driver never gives this rule its situation. It has a case of its own."""
_SAFETY = (_ONLY_IF_MET, "finalizer-before-publish", "finalizer-before-status")
"""These hold whatever the driver does. The other attacher rules assume that it ends with OK."""


def assign_blame(history: History) -> History:
    if any(isinstance(event, Skip) for event in history.events):
        return history
    *events, end = history.events
    judgements = evaluate(history).judgements
    if any(judgement.rule.side == "driver" for judgement in judgements):
        judgements = [j for j in judgements if j.rule.id != _ONLY_IF_MET or arose(j)]
    notes: list[Event] = []
    for attachment in Timeline(history).attachments:
        if attachment.protected() if attachment.deleted < NEVER else not attachment.last.attached:
            culprit, why = _culprit(attachment)
            text = f"The VolumeAttachment is stuck, and it is the {culprit}'s fault: {why}."
            excuses = [j.reason for j in judgements if j.set_up]
            # A driver that has crashed is UNAVAILABLE too, and no longer wait would help.
            guilty = any(j.outcome == "fail" and j.rule.side == "driver" for j in judgements)
            if culprit == "driver" and excuses and not guilty:
                culprit, text = "set-up", f"The VolumeAttachment is stuck, since {excuses[0]}."
            notes.append(Step(end.t, Action.STUCK, text, data={"fault": culprit}))
            if culprit != "attacher":
                kept = [j for j in judgements if j.rule.side == "driver" or j.rule.id in _SAFETY]
                judgements = kept or judgements
            # A hang that no rule explains must not pass.
            if not any(j.outcome == "fail" and j.rule.side == culprit for j in judgements):
                notes.append(Doubt(end.t, text, spoils=True))
    header = replace(history.header, rules=tuple(judgement.rule.id for judgement in judgements))
    return History(header, (*events, *notes, end))


def _culprit(attachment: Attachment) -> tuple[str, str]:
    calls = attachment.unpublishes if attachment.deleted < NEVER else attachment.publishes
    ended = [call for call in calls if call.reply]
    if not ended:
        return "attacher", "it never called the driver"
    last = ended[-1]
    if last.ok:
        return "attacher", f"it did not finish after {last.call.rpc} was answered OK"
    if last.call.fault:
        return "attacher", f"it did not try {last.call.rpc} again after {last.call.fault}"
    count = sum(call.code == last.code and not call.call.fault for call in ended)
    answer = f"answered {last.code} to" if last.code else "did not answer"
    times = "once" if count == 1 else f"{count} times"
    return "driver", f"it {answer} {last.call.rpc}({last.volume}, {last.node}) {times}"


def stuck_section(histories: Sequence[History]) -> Section:
    found = [
        (history.header.case, event)
        for history in histories
        for event in history.events
        if isinstance(event, Step) and event.action == Action.STUCK
    ]
    data = [{"case": case, "fault": step.data["fault"], "why": step.text} for case, step in found]
    rows = [(case, step.text) for case, step in found] or [("Stuck", "none")]
    return Section("pair", "Stuck VolumeAttachments", rows, {"stuck": data})
