"""Strict rules about the errors that a VolumeAttachment shows."""

from collections.abc import Iterator

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.steps import Action
from conformance.rules.attacher.error_reports import error_field, error_shown
from conformance.rules.attacher.lacking import lacking
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept, NotApplicable

RESOURCE_EXHAUSTED = 8
_QUOTED = 40
"""An attacher that cuts a message short still shows so many of its characters."""


@REGISTRY.rule(
    "no-stale-error",
    "strict",
    "practice",
    must="leave no error in the status after a success, however stale its cache, and show none "
    "that a cold cache caused",
    harm="cosmetic",
    otherwise="Users and alerts chase an error that is over, or that never was.",
    fix="Clear the error in the write that reports success, even if your copy shows none. Wait "
    "for every cache before you start work.",
)
def no_stale_error(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        yield from _left_behind(timeline, attachment)
        yield from _from_a_cold_cache(timeline, attachment)


def _left_behind(timeline: Timeline, attachment: Attachment) -> Iterator[Finding]:
    calls, state = attachment.calls, attachment.last
    if not (any(call.failed for call in calls) and calls[-1].ok) or state.gone:
        return
    succeeded = calls[-1]
    if not timeline.next(Action.CAUGHT_UP, succeeded.end) < timeline.final < NEVER:
        return
    if state.attached != succeeded.publishes or attachment.faults:
        return
    if error_shown(state, succeeded) is None:
        yield Kept()
        return
    field = error_field(succeeded)
    message = f"{attachment.volume} still shows {field} after an OK {succeeded.call.rpc}."
    yield Broken(message, timeline.final, positions(succeeded.start, attachment.changes[-1][0]))


def _from_a_cold_cache(timeline: Timeline, attachment: Attachment) -> Iterator[Finding]:
    """Judge the first attach by a process that started when all the objects were there."""
    first = attachment.calls[0].start if attachment.calls else NEVER
    starts = timeline.starts(attachment.born, first)
    if not starts or first == NEVER or (attachment.pv and attachment.pv.deleted < first):
        return
    start = starts[-1]
    if any(index < first and write.status != 200 for index, write in attachment.all_writes):
        return
    if lacking(timeline, attachment, start):
        return
    for index, before, after in attachment.attacher_changes():
        new = after.attach_error not in (None, before.attach_error)
        if new and start < index < first and not lacking(timeline, attachment, index):
            message = f"Just after its start, the attacher reported: {after.attach_error}"
            yield Broken(message, index, positions(attachment.born, start))
            return
    yield Kept()


@REGISTRY.rule(
    "error-code-reported",
    "strict",
    "practice",
    must="set `attachError.errorCode` after RESOURCE_EXHAUSTED, if the API has that field",
    harm="stuck",
    otherwise="The kubelet does not learn that its node is full, so the pod waits there for ever.",
    fix="Store the gRPC status code of a failed publish beside its message.",
)
def error_code_reported(timeline: Timeline) -> Iterator[Finding]:
    # The suite learns whether the API stores the field by writing it to an object of its own.
    tried = [life for life in timeline.lives if life.marked(Action.FORGE)]
    tried = [life for life in tried if life.last.attach_error is not None]
    if not tried:
        return
    if all(life.last.attach_error_code is None for life in tried):
        yield NotApplicable("this API server does not store errorCode")
        return
    for attachment in timeline.attachments:
        calls = attachment.publishes
        if not calls or any(call.code != "RESOURCE_EXHAUSTED" for call in calls):
            continue
        reports = [
            (index, after.attach_error_code)
            for index, _, after in attachment.attacher_changes()
            if after.attach_error is not None and index > calls[0].start
        ]
        if any(code == RESOURCE_EXHAUSTED for _, code in reports):
            yield Kept()
        elif reports and timeline.next(Action.WINDOW, reports[0][0]) < NEVER:
            yield _not_eight(*reports[-1], calls[0])


def full_node_omitted(attachment: Attachment) -> Broken | None:
    """The last report of the driver's RESOURCE_EXHAUSTED, if none of them has that code."""
    full = [call for call in attachment.publishes if call.code == "RESOURCE_EXHAUSTED"]
    # The report of a failed look-up has no code, so a report is known by the driver's words.
    words = {call.reply.message[:_QUOTED] for call in full if call.reply and call.reply.message}
    reports = [
        (index, after.attach_error_code)
        for index, _, after in attachment.attacher_changes()
        if any(said in (after.attach_error or "") for said in words) and index > full[0].start
    ]
    if not reports or any(code == RESOURCE_EXHAUSTED for _, code in reports):
        return None
    return _not_eight(*reports[-1], full[0])


def _not_eight(index: int, code: int | None, call: Exchange) -> Broken:
    message = f"After RESOURCE_EXHAUSTED, errorCode is {code or 'not set'}, and not 8."
    return Broken(message, index, positions(call.start))
