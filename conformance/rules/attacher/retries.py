"""Rules about errors, time-outs and retries."""

from collections.abc import Iterator
from itertools import pairwise

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.steps import Action, Label
from conformance.rules.attacher.back_off import back_off, pauses
from conformance.rules.attacher.end_state import STOP_CODES, Cause, converges, early_release
from conformance.rules.attacher.error_reports import (
    MAX_ERROR_BYTES,
    error_outlasts_success,
    error_reported,
)
from conformance.rules.attacher.repeats import excused
from conformance.rules.attacher.storms import storms
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept
from conformance.rules.safety import attachers_act


def _keeps_finalizer(timeline: Timeline, attachment: Attachment, cause: Cause) -> Finding:
    early = early_release(timeline, attachment)
    return early[1] if early and early[0] == cause else Kept()


@REGISTRY.rule(
    "error-keeps-finalizer",
    "baseline",
    "spec",
    "practice",
    must="on each error code but NOT_FOUND, keep the finalizer, not mark the VolumeAttachment "
    "detached, and show the latest failure in `detachError` until an unpublish succeeds",
    harm="data at risk",
    otherwise="Kubernetes sends the volume to another node while the first still has it.",
    fix="Treat only OK as detached. No error code is final for an unpublish.",
    see=["kubernetes-csi/external-attacher#164"],
    safety=attachers_act,
)
def error_keeps_finalizer(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if failures := [c for c in attachment.unpublishes if c.failed and c.code != "NOT_FOUND"]:
            yield _keeps_finalizer(timeline, attachment, "error")
            yield from error_reported(timeline, attachment, failures)
            yield from error_outlasts_success(timeline, attachment)


@REGISTRY.rule(
    "error-retried",
    "baseline",
    "practice",
    must="retry until OK; after a code with which the spec tells the caller to fix something "
    "first, at the latest once the objects show that it is fixed",
    harm="stuck",
    otherwise="One passing fault in the storage system hangs a pod for ever.",
    fix="Queue the VolumeAttachment again after every failure, and never give up.",
)
def error_retried(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        failures = [call for call in attachment.calls if call.failed]
        failures = [call for call in failures if call.publishes or call.code != "NOT_FOUND"]
        if not failures:
            continue
        retriable = [call for call in failures if call.code not in STOP_CODES[call.call.rpc]]
        for finding in converges(timeline, attachment, failures[0].start):
            if retriable or attachment.marked(Action.CAUSE_FIXED) or not isinstance(finding, Kept):
                yield finding


@REGISTRY.rule(
    "timeout-retried",
    "baseline",
    "practice",
    must="give each call a deadline, keep the finalizer when it expires or the connection drops, "
    "show a time-out in `detachError`, and retry, whether or not the detach happened",
    harm="data at risk",
    otherwise="A call that never returns hangs a pod, or a disk that may be attached is given up.",
    fix="Set a deadline on every call, and treat its expiry like any other error.",
)
def timeout_retried(timeline: Timeline) -> Iterator[Finding]:
    for call in timeline.exchanges:
        # With no proxy the mock is shared, so another client may have sent a ListVolumes.
        working = call.volume or (call.call.rpc == "ListVolumes" and timeline.header.proxied)
        if working and call.call.timeout is None:
            yield Broken(f"{call.call.rpc} was sent with no deadline.", call.start)
    for attachment in timeline.attachments:
        lost = [
            call.start
            for call in attachment.calls
            if call.unanswered and call.call.fault in (Label.TIMEOUT, Label.DISCONNECT)
        ]
        if lost:
            yield _keeps_finalizer(timeline, attachment, "no-answer")
            yield from converges(timeline, attachment, lost[0])
            # attach-needs-ok judges the report of a publish that timed out.
            timed_out = [call for call in attachment.unpublishes if call.timed_out]
            yield from error_reported(timeline, attachment, timed_out)


@REGISTRY.rule(
    "retry-backs-off",
    "baseline",
    "spec",
    "practice",
    must="pause longer and longer between retries, up to a cap, whether failures come fast or "
    "take seconds; and repeat no write or listing over and over with no pause",
    harm="wasteful",
    otherwise="A storage system in trouble is flooded with calls, or a recovered one waits.",
    fix="Back off exponentially, and do not let your own write of the error wake you up.",
)
def retry_backs_off(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        yield from back_off(timeline.header, pauses(timeline, attachment, attachment.publishes))
        # not-found-retried judges the pauses after an unpublish's NOT_FOUND.
        run = pauses(timeline, attachment, attachment.unpublishes)
        yield from back_off(timeline.header, [p for p in run if p.before.code != "NOT_FOUND"])
    yield from storms(timeline)


@REGISTRY.rule(
    "one-call-at-a-time",
    "baseline",
    "spec",
    must="not start a call for a volume and node while it still awaits another",
    harm="data at risk",
    otherwise="A publish and an unpublish race, and the one that the driver finishes last wins.",
    fix="Let one worker at a time own a VolumeAttachment, and queue what arrives meanwhile.",
    safety=attachers_act,
)
def one_call_at_a_time(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        for first, second in pairwise(attachment.calls):
            if first.node == second.node and _still_awaited(timeline, first, second):
                yield Broken(
                    f"The attacher sent {second.call.rpc} for {attachment.volume} while it still "
                    f"awaited {first.call.rpc}.",
                    second.start,
                    positions(first.start, first.end),
                )
        for call in attachment.calls:
            provoked = next((i for i, _ in attachment.steps if call.start < i), NEVER)
            if call.call.fault == Label.HOLD and timeline.next(Action.WINDOW, provoked) < NEVER:
                yield Kept()


def _still_awaited(timeline: Timeline, first: Exchange, second: Exchange) -> bool:
    """The driver learns a moment late that a caller gave up, so a brief overlap does not count."""
    if second.start > first.end or timeline.stops(first.start, second.start):
        return False
    margin = 0.25 * timeline.header.time_scale
    timeout = first.call.timeout
    if timeout is not None and second.call.t > first.call.t + timeout - margin:
        return False
    return not (first.reply and first.unanswered and first.reply.t < second.call.t + margin)


@REGISTRY.rule(
    "not-found-keeps-finalizer",
    "proposed",
    "proposal",
    must='treat NOT_FOUND, for a volume or a node, as "may still be attached"',
    harm="data at risk",
    otherwise="The disk stays attached to the old node, so the next one that needs it cannot "
    "attach it.",
    fix="Give NOT_FOUND no special meaning. A driver that knows the volume is detached says OK.",
    see=["kubernetes-csi/external-attacher#165"],
    safety=attachers_act,
)
def not_found_keeps_finalizer(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if any(call.code == "NOT_FOUND" for call in attachment.unpublishes):
            yield _keeps_finalizer(timeline, attachment, "not-found")


@REGISTRY.rule(
    "not-found-retried",
    "proposed",
    "proposal",
    must="retry NOT_FOUND with back-off, with or without `ListVolumes`, and finish once the answer "
    "is OK, even after 20 failures",
    harm="stuck",
    otherwise="A volume or node that the driver lost sight of for a while is never detached.",
    fix="Retry NOT_FOUND like any other error, with no limit on the number of attempts.",
    see=["kubernetes-csi/external-attacher#165"],
)
def not_found_retried(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        refusals = [call for call in attachment.unpublishes if call.code == "NOT_FOUND"]
        # A repeat from a stale cache, after the release, leaves nothing to retry.
        refusals = [call for call in refusals if call.start < attachment.released]
        if not refusals:
            continue
        if attachment.unpublishes[-1] is refusals[-1] and attachment.released < NEVER:
            message = f"The attacher did not try {attachment.volume} again after NOT_FOUND."
            yield Broken(message, attachment.released, positions(refusals[-1].start))
        yield from converges(timeline, attachment, refusals[0].start, rule="not-found-retried")
        yield from back_off(timeline.header, pauses(timeline, attachment, attachment.unpublishes))


@REGISTRY.rule(
    "unimplemented-not-retried",
    "strict",
    "spec",
    must="not retry UNIMPLEMENTED, and keep the finalizer",
    harm="wasteful",
    otherwise="The driver is asked for ever to do what it has said it cannot.",
    fix="Report the error and stop, until the attacher restarts.",
)
def unimplemented_not_retried(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        for calls in (attachment.publishes, attachment.unpublishes):
            refusals = [call for call in calls if call.code == "UNIMPLEMENTED"]
            if not refusals:
                continue
            for first, second in pairwise(calls):
                if first in refusals and not excused(timeline, attachment, first.start, second):
                    message = f"The attacher sent {second.call.rpc} again after UNIMPLEMENTED."
                    yield Broken(message, second.start, positions(first.start))
                    break
            if timeline.next(Action.WINDOW, refusals[0].end) < NEVER:
                yield _keeps_finalizer(timeline, attachment, "error")


@REGISTRY.rule(
    "long-error-reported",
    "strict",
    "practice",
    must=f"set `detachError` even when the driver's message is over the API's {MAX_ERROR_BYTES:,} "
    "bytes",
    harm="cosmetic",
    otherwise="The API server refuses the write, so the user sees a hang with no error.",
    fix=f"Cut the message to {MAX_ERROR_BYTES:,} bytes, not characters, before you write it.",
)
def long_error_reported(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        failures = [call for call in attachment.unpublishes if call.failed]
        yield from error_reported(timeline, attachment, failures, long=True)
