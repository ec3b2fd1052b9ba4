"""For an attacher with a driver: whose fault a stuck VolumeAttachment is."""

from dataclasses import replace

from conformance.history.calls import NEVER
from conformance.history.events import Doubt, End, Event, History, Skip, Step
from conformance.history.late import late_positions, without
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import Attachment, Timeline
from conformance.rules.judge import Judgement, arose

_ONLY_IF_MET = "not-found-keeps-finalizer"
"""A good driver never gives this rule its situation. It has a case of its own."""
_SAFETY = (_ONLY_IF_MET, "finalizer-before-publish", "finalizer-before-status")
"""These hold whatever the driver does. The other attacher rules assume that it ends with OK."""


def assign_blame(history: History, judgements: list[Judgement]) -> History:
    """The history with a step for each stuck VolumeAttachment, and only the rules that count."""
    ended = bool(history.events) and isinstance(history.events[-1], End)
    assigned = any(isinstance(e, Step) and e.action == Action.STUCK for e in history.events)
    if assigned or not ended or any(isinstance(event, Skip) for event in history.events):
        return history
    *events, end = history.events
    uncounted = {judgement.rule.id for judgement in judgements}
    if any(judgement.rule.side == "driver" for judgement in judgements):
        judgements = [j for j in judgements if j.rule.id != _ONLY_IF_MET or arose(j)]
    notes: list[Event] = []
    for attachment in Timeline(without(history, late_positions(history))).attachments:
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
    uncounted -= {judgement.rule.id for judgement in judgements}
    rules = tuple(id for id in history.header.rules if id not in uncounted)
    return History(replace(history.header, rules=rules), (*events, *notes, end))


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
