"""When one call counts as a repeat of another."""

from conformance.history.calls import NEVER, Exchange, mapping, mappings, texts
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import Attachment, Timeline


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
