"""Whether `attachError` and `detachError` follow the driver's answers. Several rules ask."""

from collections import defaultdict
from collections.abc import Iterator

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.events import Change
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept

MAX_ERROR_BYTES = 1024
"""The API server refuses a longer `attachError` or `detachError` message."""


def error_reported(
    timeline: Timeline, attachment: Attachment, failures: list[Exchange], long: bool = False
) -> Iterator[Finding]:
    """Judge whether a failure reached the status, if the suite waited for it to."""
    failures = [
        call
        for call in failures
        if call.reply
        and long == (len(call.reply.message.encode(errors="replace")) > MAX_ERROR_BYTES)
    ]
    if not failures:
        return
    first = failures[0]
    if any(
        error_shown(after, first) is not None
        for index, _, after in attachment.attacher_changes()
        if index > first.start
    ):
        yield from _outdated_error(timeline, attachment, failures)
        yield Kept()
        return
    waited = timeline.next(Action.GAVE_UP, first.end)
    superseded = attachment.released < waited or any(
        first.start < call.start < waited and (call.ok or call.call.rpc != first.call.rpc)
        for call in attachment.calls
    )
    if waited < NEVER and not superseded and not attachment.faults:
        refused = [i for i, write in attachment.writes if i > first.end and write.status >= 400]
        yield Broken(
            f"The attacher never set {error_field(first)} after "
            f"{first.code or 'a time-out'} for {attachment.volume}.",
            waited,
            positions(first.start, *refused[:1]),
        )


def error_outlasts_success(timeline: Timeline, attachment: Attachment) -> Iterator[Broken]:
    """no-stale-error judges an attacher that had not yet been shown its own report."""
    state, last = attachment.last, attachment.calls[-1] if attachment.calls else None
    if not (last and last.ok):
        return
    if state.attached != last.publishes or state.deleting == last.publishes:
        return
    if state.gone or timeline.stops(last.start) or attachment.faults:
        return
    reports = [
        index
        for index, before, after in attachment.attacher_changes()
        if error_shown(before, last) is None and error_shown(after, last) is not None
    ]
    seen = timeline.next(Action.CAUGHT_UP, max(reports, default=NEVER))
    over = timeline.next(Action.CAUGHT_UP, last.end) < timeline.final < NEVER
    if (
        over
        and error_shown(state, last) is not None
        and seen < attachment.attempt_began(last.start)
    ):
        call = "publish" if last.publishes else "unpublish"
        message = f"{attachment.volume} still shows {error_field(last)} after an OK {call}."
        yield Broken(message, timeline.final, positions(reports[-1], last.start))


def wrong_error_codes(timeline: Timeline, attachment: Attachment) -> Iterator[Broken]:
    """Judge an `errorCode` that is another failure's. A stale cache excuses it until a retry."""
    failures: dict[str, list[Exchange]] = defaultdict(list)
    for call in attachment.publishes:
        if call.failed and call.reply and call.reply.message.strip():
            failures[call.reply.message].append(call)
    earlier: dict[int, Exchange] = {}
    for words, calls in failures.items():
        reports = {
            after.attach_error_code: index
            for index, _, after in attachment.attacher_changes()
            if words in (after.attach_error or "") and after.attach_error_code is not None
        }
        if len(reports) != 1 or len({call.code for call in calls}) != 1:
            continue
        [(code, index)] = reports.items()
        first = earlier.setdefault(code, calls[0])
        informed = timeline.next(Action.CAUGHT_UP, calls[0].end)
        if first.code != calls[0].code and informed < attachment.attempt_began(calls[-1].start):
            message = f"After {calls[0].code}, errorCode is still {code}, as after {first.code}."
            yield Broken(message, index, positions(first.start, calls[0].start))


def _outdated_error(
    timeline: Timeline, attachment: Attachment, failures: list[Exchange]
) -> Iterator[Broken]:
    """Judge a status that quotes an earlier failure, though the suite waited for the latest."""
    waited = timeline.next(Action.GAVE_UP, failures[0].end)
    said = [(call, call.reply.message) for call in failures if call.reply and call.end < waited]
    if waited == NEVER or len(said) < 2 or attachment.faults or timeline.stops():
        return
    (before_last, words), (last, latest) = said[-2:]
    # After a second failure of the kind, the attacher has surely had time to report the first.
    if words != latest or any(last.end < call.end < waited for call in attachment.calls):
        return
    shown = error_shown(attachment.at(waited), last) or ""
    quoted = [call.start for call, words in said if words.strip() and words in shown]
    if quoted and latest not in shown:
        message = (
            f"The {error_field(last)} of {attachment.volume} is not the driver's latest: {shown}"
        )
        yield Broken(message, waited, positions(quoted[-1], before_last.start, last.start))


def error_field(call: Exchange) -> str:
    return "attachError" if call.publishes else "detachError"


def error_shown(change: Change, call: Exchange) -> str | None:
    return change.attach_error if call.publishes else change.detach_error
