"""When one call counts as a repeat of another."""

from conformance.history.calls import NEVER, Exchange
from conformance.history.steps import Action
from conformance.rules.attacher.listings import listing_disagrees
from conformance.rules.attacher.timeline import Attachment, Timeline
from conformance.rules.core import Untested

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


def undecided_without_proxy(
    timeline: Timeline, attachment: Attachment, repeat: Exchange | None
) -> Untested | None:
    """Why a history with no proxy cannot say whether an OK unpublish is repeated, if it cannot.

    With no proxy, the attacher's cache may be stale for any reason, and a race is not forced.
    """
    if timeline.header.proxied:
        return None
    invitations = writes_inviting_a_repeat(attachment)
    if not repeat:
        what = "whether the attacher's own write would make it unpublish again"
        undecided = bool(invitations)
    else:
        # While the call is held, the read shows all that the attacher had written before it.
        read = next((i for i in attachment.marked(Action.READ) if repeat.start < i < repeat.end), 0)
        what = "whether a stale cache caused a second unpublish"
        undecided = not (read and (attachment.protected(read) or min([*invitations, read]) < read))
    if not undecided:
        return None
    return Untested(f"only the API proxy shows {what}: give --command, or --image", "scope")
