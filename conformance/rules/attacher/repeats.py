"""When one call counts as a repeat of another, and whether the pauses between them grow."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

from conformance.history.calls import NEVER, Exchange, mapping, mappings, positions, texts
from conformance.history.events import Header
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept

PAUSES_TO_PASS = 5
PAUSES_TO_FAIL = 10
"""Jitter can hide growth in a short run of retries, so a failure takes a longer one."""


@dataclass(frozen=True, slots=True)
class Pause:
    seconds: float
    before: Exchange
    after: Exchange


def excused(timeline: Timeline, attachment: Attachment, since: int, call: Exchange) -> bool:
    """Whether a restart, a failed write or a listing gave the attacher a reason for this call."""
    return (
        bool(timeline.stops(since, call.start))
        or any(
            since < index < call.start and not 200 <= write.status < 300 and write.status != 404
            for index, write in attachment.all_writes
        )
        or listing_disagrees(timeline, attachment, since, call.start)
    )


def listing_disagrees(timeline: Timeline, attachment: Attachment, start: int, end: int) -> bool:
    """Whether a ListVolumes reply between two positions contradicted `status.attached`."""
    states = {attachment.at(start).attached}
    states |= {change.attached for index, change in attachment.changes if start < index < end}
    for listing in timeline.listings:
        if listing.ok and start < listing.end < end:
            listed = any(
                mapping(entry, "volume").get("volume_id") == attachment.volume
                and set(texts(mapping(entry, "status").get("published_node_ids")))
                & set(attachment.node_ids)
                for entry in mappings(listing.response.get("entries"))
            )
            if states != {listed}:
                return True
    return False


def undisturbed_detach(timeline: Timeline, attachment: Attachment) -> bool:
    """Whether a settled, attached VA was deleted, and its first unpublish met no fault."""
    if attachment.deleted == NEVER or not attachment.at(attachment.deleted).attached:
        return False
    activity = [index for index, _ in attachment.changes if index < attachment.deleted]
    activity += [call.end for call in attachment.publishes]
    return (
        timeline.next(Action.CAUGHT_UP, max(activity, default=0)) < attachment.deleted
        and all(call.ok for call in attachment.publishes)
        and bool(attachment.unpublishes)
        and attachment.unpublishes[0].ok
        and not any(write.fault for _, write in attachment.all_writes)
        and not timeline.marked(Action.WATCH_EXPIRED)
    )


def edits_after_delete(attachment: Attachment) -> list[int]:
    return [i for i in attachment.marked(Action.EDIT) if i > attachment.deleted]


def pauses(timeline: Timeline, attachment: Attachment, calls: list[Exchange]) -> list[Pause]:
    """The waits between each error or time-out and the retry after it."""
    return [
        Pause(after.call.t - before.reply.t, before, after)
        for before, after in pairwise(calls)
        if before.reply
        and (before.failed or before.timed_out)
        and not excused(timeline, attachment, before.start, after)
    ]


def grows(header: Header, run: list[Pause]) -> bool:
    """Whether the later pauses are clearly longer than the second and third.

    The first pause is ignored, since a first retry may come at once. Several pauses must be long,
    so that one stall of a busy machine cannot make a hot loop pass. If the suite did not set the
    cap, the attacher's own may be low, so less growth is enough.
    """
    if len(run) < PAUSES_TO_PASS:
        return False
    seconds = [pause.seconds for pause in run]
    early, later = mean(seconds[1:3]), sorted(seconds[3:])
    late = later[-max(2, len(later) // 3)]
    if header.retry_cap is None:
        return late >= max(1.25 * early, 0.15 * header.time_scale)
    overhead = min(seconds)  # What each retry costs besides its pause, such as a status write.
    return late - overhead >= max(2 * (early - overhead), 0.15 * header.time_scale)


def back_off(header: Header, run: list[Pause]) -> Iterator[Finding]:
    if len(run) < PAUSES_TO_PASS:
        return
    shown = ", ".join(f"{pause.seconds:.2f}" for pause in run[:PAUSES_TO_FAIL])
    cap, scale = header.retry_cap, header.time_scale
    if cap is not None and run[-1].seconds > 2 * cap + 1.5 * scale:
        message = f"The pauses between retries grew past the cap of {cap:g} s: {shown} s."
        yield Broken(message, run[-1].after.start, positions(run[-1].before.start))
    elif cap is not None and cap < scale:
        # So low a cap leaves no room to see growth. It was kept if the retries went on to the end.
        if run[-1].after.ok:
            yield Kept()
    elif grows(header, run):
        yield Kept()
    elif len(run) >= PAUSES_TO_FAIL:
        evidence = positions(*(pause.before.start for pause in run[-4:]))
        message = f"The pauses between retries did not grow: {shown} s."
        yield Broken(message, run[-1].after.start, evidence)
