"""When one call counts as a repeat of another."""

from conformance.history.calls import NEVER, Exchange
from conformance.history.steps import Action
from conformance.rules.attacher.listings import listing_disagrees
from conformance.rules.attacher.timeline import Attachment, Timeline

_OWN_DOING = (404, 409, 422)
"""What a write from a stale copy gets. It calls for a new read and write, not for another call."""


def excused(timeline: Timeline, attachment: Attachment, since: int, call: Exchange) -> bool:
    """Whether a restart, a failed write or a listing gave the attacher a reason for this call."""
    return (
        bool(timeline.stops(since, call.start))
        or any(
            since < index < call.start
            and (write.fault or not (200 <= write.status < 300 or write.status in _OWN_DOING))
            for index, write in attachment.all_writes
        )
        or listing_disagrees(timeline, attachment, since, call.start)
    )


def undisturbed_detach(timeline: Timeline, attachment: Attachment) -> bool:
    """Whether a settled, attached VA was deleted, and its first unpublish met no fault."""
    if attachment.deleted == NEVER or not attachment.at(attachment.deleted).attached:
        return False
    activity = [index for index, _ in attachment.changes if index < attachment.deleted]
    activity += [call.end for call in attachment.publishes]
    # An attempt that failed after the last publish leaves a retry waiting in the attacher's queue.
    published = max((call.end for call in attachment.publishes), default=0)
    failed_since = any(
        index > published and after.attach_error and not before.attach_error
        for index, before, after in attachment.attacher_changes()
    )
    return (
        not failed_since
        and timeline.next(Action.CAUGHT_UP, max(activity, default=0)) < attachment.deleted
        and all(call.ok for call in attachment.publishes)
        and bool(attachment.unpublishes)
        and attachment.unpublishes[0].ok
        and not attachment.all_faults
        and not timeline.marked(Action.WATCH_EXPIRED)
    )


def edits_after_delete(attachment: Attachment) -> list[int]:
    return [i for i in attachment.marked(Action.EDIT) if i > attachment.deleted]


def writes_inviting_a_repeat(attachment: Attachment) -> list[int]:
    """The attacher's writes after its first OK unpublish that left its finalizer on.

    Each stores a state that asks for an unpublish, and wakes the attacher to look at it.
    """
    done = next((call.end for call in attachment.unpublishes if call.ok), NEVER)
    changes = attachment.attacher_changes()
    return [index for index, _, _ in changes if index > done and attachment.protected(index + 1)]
