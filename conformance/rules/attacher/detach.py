"""Rules about when a detach starts, how it ends, and the order of its writes."""

from collections.abc import Iterator

from conformance.history.calls import NEVER, positions
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import converges, early_release, problems, verdict_on
from conformance.rules.attacher.listings import listing_disagrees
from conformance.rules.attacher.repeats import (
    edits_after_delete,
    excused,
    undecided_without_proxy,
    undisturbed_detach,
)
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept
from conformance.rules.safety import attachers_act


@REGISTRY.rule(
    "detach-completes",
    "baseline",
    "order",
    must="release a VolumeAttachment only after its unpublish; after an OK with no other fault, do "
    "so, and leave it `attached: false` if another finalizer holds it",
    harm="data at risk",
    otherwise="The volume cannot move to another node, or it is given up while still attached.",
    fix="Unpublish, remove your finalizer, then set `attached: false` if the object still exists.",
    safety=attachers_act,
)
def detach_completes(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        # No disturbance excuses these. A release after an error has rules of its own.
        if (early := early_release(timeline, attachment)) and early[0] in ("no-call", "no-answer"):
            yield early[1]
    if timeline.stops() or timeline.marked(Action.WATCH_EXPIRED):
        return
    for attachment in timeline.attachments:
        if (
            attachment.deleted < NEVER
            and (attachment.publishes or attachment.protected())
            and all(call.ok for call in attachment.unpublishes)
            and not attachment.faults
        ):
            if early := early_release(timeline, attachment):
                yield early[1]
            elif attachment.unpublishes or timeline.node_id(attachment, attachment.deleted):
                # With no node ID and no call, the hang is detach-after-node-gone's to judge.
                yield from verdict_on(timeline, problems(timeline, attachment))


@REGISTRY.rule(
    "uncertain-attach-unpublished",
    "baseline",
    "order",
    must="unpublish a deleted VolumeAttachment whose publish timed out, failed or is still running",
    harm="data at risk",
    otherwise="A publish that only seemed to fail leaves the disk attached, with no record of it.",
    fix="Decide by your finalizer, never by `attached`, whether there is something to unpublish.",
    safety=attachers_act,
)
def uncertain_attach_unpublished(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        begun = [call for call in attachment.publishes if call.start < attachment.deleted]
        if attachment.deleted == NEVER or not begun:
            continue
        if begun[-1].ok and begun[-1].end < attachment.deleted:
            continue
        early = early_release(timeline, attachment)
        if early and early[0] == "no-call":
            yield early[1]
        else:
            yield from converges(timeline, attachment, begun[-1].start)


@REGISTRY.rule(
    "detach-after-node-gone",
    "baseline",
    "practice",
    must="unpublish with the right node ID after the node's objects, or the driver's entry in "
    "them, are gone",
    harm="stuck",
    otherwise="Every volume of a lost node hangs, just when its pods need to move.",
    fix="Store the node ID on the VolumeAttachment before each publish to a new one.",
)
def detach_after_node_gone(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        deleted = attachment.deleted
        if deleted == NEVER or timeline.node_id(attachment, deleted):
            continue
        if not attachment.publishes and not attachment.protected():
            continue
        for call in attachment.unpublishes:
            if call.node not in attachment.node_ids:
                message = f"The attacher unpublished from {call.node!r}, not from the node's ID."
                yield Broken(message, call.start, positions(attachment.born, deleted))
        yield from converges(timeline, attachment)
        yield from _left_on_last_node(timeline, attachment)


def _left_on_last_node(timeline: Timeline, attachment: Attachment) -> Iterator[Broken]:
    """Judge a leak on a replaced node, if the stored ID was all that the attacher had to go by."""
    released, publishes = attachment.released, attachment.publishes
    if len(attachment.node_ids) < 2 or released == NEVER or attachment.replaced or not publishes:
        return
    seen = max((i for i in timeline.marked(Action.CAUGHT_UP) if i < attachment.deleted), default=0)
    if seen < publishes[-1].end or any(timeline.node_id(attachment, i) for i in (seen, released)):
        return
    early, node = early_release(timeline, attachment), publishes[-1].node
    since = timeline.still_published.get((attachment.volume, node))
    if since is not None and (not early or early[0] == "no-call"):
        message = f"{attachment.volume} is still published to {node}, and nothing records it."
        calls = (call.start for call in attachment.unpublishes[-1:])
        yield Broken(message, released, positions(since, attachment.deleted, *calls))


@REGISTRY.rule(
    "no-publish-during-detach",
    "baseline",
    "cluster access",
    "load balancer",
    must="never publish again for a VolumeAttachment that it has begun to unpublish, whatever "
    "updates, resyncs or restarts follow",
    harm="data at risk",
    otherwise="The disk goes back to a node that has given it up, while another node wants it.",
    fix="Check `deletionTimestamp` first on every path, the periodic ones included.",
    safety=attachers_act,
)
def no_publish_during_detach(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        begun = [call.start for call in attachment.unpublishes if call.start > attachment.deleted]
        if not begun:
            continue
        for call in attachment.publishes:
            if call.start > begun[0]:
                message = f"The attacher published {attachment.volume} while detaching it."
                yield Broken(message, call.start, positions(attachment.deleted, begun[0]))
        if timeline.next(Action.WINDOW, begun[0]) < NEVER:
            yield Kept()


@REGISTRY.rule(
    "detaches-independent",
    "baseline",
    "cluster access",
    must="finish the other detaches of a batch while one hangs or fails",
    harm="stuck",
    otherwise="One bad volume keeps a whole node from draining.",
    fix="Work on several VolumeAttachments at once, and retry each on its own.",
)
def detaches_independent(timeline: Timeline) -> Iterator[Finding]:
    if not timeline.marked(Action.WINDOW) and not timeline.marked(Action.GAVE_UP):
        return
    detaching = [a for a in timeline.attachments if a.deleted < NEVER and a.publishes]
    faulty = [a for a in detaching if any(call.call.fault for call in a.unpublishes)]
    for other in (a for a in detaching if not any(call.call.fault for call in a.unpublishes)):
        waited = timeline.next(Action.GAVE_UP, other.deleted)
        for blocker in faulty:
            if waited < other.released and (call := _blocked_at(blocker, waited)) is not None:
                message = f"The detach of {other.volume} waited for that of {blocker.volume}."
                yield Broken(message, waited, positions(blocker.deleted, call, other.deleted))
            elif other.released < NEVER and _blocked_at(blocker, other.released) is not None:
                yield Kept()


def _blocked_at(attachment: Attachment, index: int) -> int | None:
    """The unpublish that is hanging, or has just failed, at that point."""
    tried = [call for call in attachment.unpublishes if call.start < index]
    if tried and tried[-1].call.fault and (tried[-1].end > index or tried[-1].failed):
        return tried[-1].start
    return None


@REGISTRY.rule(
    "missing-ok-detaches",
    "proposed",
    "proposal",
    must="finish when the driver answers OK for a volume or node that is gone",
    harm="stuck",
    otherwise="The VolumeAttachment of a deleted disk or machine stays for ever.",
    fix="Take OK at its word. Do not look for the volume or the node first.",
)
def missing_ok_detaches(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        lost = timeline.vanished(attachment)
        if lost < attachment.deleted < NEVER and (attachment.publishes or attachment.protected()):
            yield from converges(timeline, attachment, lost, rule="missing-ok-detaches")


@REGISTRY.rule(
    "finalizer-before-status",
    "proposed",
    "order",
    must="after an OK unpublish of an attached VolumeAttachment, never store `attached: false` "
    "beside its own finalizer",
    harm="wasteful",
    otherwise='That state means "uncertainly attached", so the volume is unpublished once more.',
    fix="Remove the finalizer first. Then set `attached: false`, if the object still exists.",
    see=["kubernetes-csi/external-attacher#587"],
    safety=attachers_act,
)
def finalizer_before_status(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        done = next((call for call in attachment.unpublishes if call.ok), None)
        if not done or not any(c.attached for i, c in attachment.changes if i < done.start):
            continue
        for index, before, after in attachment.attacher_changes():
            detached = before.attached and not after.attached
            if index > done.end and detached and attachment.protected(index + 1):
                yield Broken(
                    "The attacher stored `attached: false` while its finalizer was still on the "
                    "VolumeAttachment.",
                    index,
                    positions(attachment.deleted, done.start, attachment.released),
                )
        if attachment.released < NEVER:
            yield Kept()


@REGISTRY.rule(
    "unpublish-once",
    "proposed",
    "order",
    must="unpublish a settled VolumeAttachment exactly once when nothing fails and no one else "
    "writes, however slowly its watch delivers",
    harm="wasteful",
    otherwise="The second call costs the storage system time, and delays the volume's next attach.",
    fix="Remove the finalizer before you write the status, so that no stored state asks for more.",
    see=["kubernetes-csi/external-attacher#587"],
)
def unpublish_once(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if undisturbed_detach(timeline, attachment):
            edits = edits_after_delete(attachment)
            if not edits or edits[0] > attachment.released:
                yield from _single_unpublish(timeline, attachment)


@REGISTRY.rule(
    "unpublish-once-stale",
    "strict",
    "order",
    must="not repeat an OK unpublish when someone else updated the VolumeAttachment during "
    "the call",
    harm="wasteful",
    otherwise="Any label or annotation that changes during a slow detach costs a second call.",
    fix="Do not act on a cached VolumeAttachment that is older than your own last write to it.",
    see=["kubernetes-csi/external-attacher#587"],
)
def unpublish_once_stale(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if undisturbed_detach(timeline, attachment):
            first = attachment.unpublishes[0]
            if edits := [i for i in edits_after_delete(attachment) if first.start < i < first.end]:
                yield from _single_unpublish(timeline, attachment, edits[0])


def _single_unpublish(timeline: Timeline, attachment: Attachment, *cause: int) -> Iterator[Finding]:
    first, *later = attachment.unpublishes
    again = next((call for call in later if call.node == first.node), None)
    if again and excused(timeline, attachment, first.start, again):
        again = None
    if undecided := undecided_without_proxy(timeline, attachment, again):
        yield undecided
    elif again:
        writes = [i for i, _, _ in attachment.attacher_changes() if first.end < i < again.start]
        message = f"The attacher unpublished {attachment.volume} again after an OK."
        evidence = positions(attachment.deleted, first.start, *cause, *writes)
        yield Broken(message, again.start, evidence)
    elif attachment.released < timeline.final < NEVER:
        yield Kept()


@REGISTRY.rule(
    "no-unpublish-without-finalizer",
    "proposed",
    "order",
    must="not unpublish a deleted VolumeAttachment that lacks its finalizer, even with "
    "`attached: true`",
    harm="data at risk",
    otherwise="A detach that is over is done again, and may hit a volume that is back in use.",
    fix="Treat a deleted VolumeAttachment without your finalizer as detached.",
)
def no_unpublish_without_finalizer(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        bare = [
            (index, change)
            for index, change in attachment.changes
            if change.deleting and not change.gone and not attachment.protected(index + 1)
        ]
        if not bare:
            continue
        since = bare[0][0]
        seen = min([timeline.next(Action.CAUGHT_UP, since), *timeline.starts(since)])
        for call in attachment.unpublishes:
            if call.start > seen and not listing_disagrees(timeline, attachment, since, call.start):
                yield Broken(
                    f"The attacher unpublished {attachment.volume} for a deleted VolumeAttachment "
                    "that does not have its finalizer.",
                    call.start,
                    positions(attachment.deleted, *(i for i, _ in bare if i < call.start)),
                )
        if any(c.attached and timeline.next(Action.WINDOW, max(i, seen)) < NEVER for i, c in bare):
            yield Kept()


@REGISTRY.rule(
    "deleted-before-status-tolerated",
    "proposed",
    "order",
    must="neither fail nor call the driver again when the VolumeAttachment is gone before the "
    "status write; not needing that write also passes",
    harm="wasteful",
    otherwise="Every ordinary detach ends in an error, a retry and a second call to the driver.",
    fix="Treat 404 from the status write as success: an object that is gone is detached.",
)
def deleted_before_status_tolerated(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        released = attachment.released
        if not (timeline.header.proxied and attachment.last.gone and released < NEVER):
            continue
        if not undisturbed_detach(timeline, attachment) or any(
            edit < released for edit in edits_after_delete(attachment)
        ):
            continue
        missed = next((i for i, write in attachment.writes if write.status == 404), NEVER)
        # If the call was repeated before the 404, the 404 did not cause it: see unpublish-once.
        if not any(released < call.start < missed for call in attachment.unpublishes):
            reactions = [(call.start, "called the driver again") for call in attachment.unpublishes]
            # An attacher may write its status in two parts. More writes than that are retries.
            writes = [index for index, _ in attachment.writes if index > missed]
            reactions += [(index, "kept writing to it") for index in writes[1:]]
            # A listing that contradicts the cached object is another reason to start over.
            since = attachment.unpublishes[0].start
            reactions = [
                (index, what)
                for index, what in reactions
                if not listing_disagrees(timeline, attachment, since, index)
            ]
            reactions += [(index, "exited") for index in timeline.crashes]
            if later := sorted(reaction for reaction in reactions if reaction[0] > missed):
                message = f"The attacher found the VolumeAttachment gone, and {later[0][1]}."
                yield Broken(message, later[0][0], positions(attachment.deleted, released, missed))
        if timeline.final < NEVER:
            yield Kept()


@REGISTRY.rule(
    "unpublish-original-node",
    "strict",
    "practice",
    must="unpublish from every node ID that it published to, also when the node was replaced under "
    "the same name",
    harm="data at risk",
    otherwise="The driver says OK for the new machine, and the disk stays attached to the old one.",
    fix="Record each node ID on the VolumeAttachment before you publish, and unpublish those.",
)
def unpublish_original_node(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if len(attachment.node_ids) < 2 or attachment.deleted == NEVER or not attachment.publishes:
            continue
        if attachment.released == NEVER:
            yield from converges(timeline, attachment)
            continue
        if not attachment.unpublishes or attachment.replaced:
            continue
        registered = [i for i, s in timeline.steps(Action.CREATE) if s.name == attachment.node_name]
        for node in attachment.node_ids:
            if (since := timeline.still_published.get((attachment.volume, node))) is not None:
                last = attachment.unpublishes[-1]
                yield Broken(
                    f"The attacher unpublished {attachment.volume} from {last.node} and released "
                    f"the VolumeAttachment. The volume is still published to {node}.",
                    attachment.released,
                    positions(since, *registered[1:], last.start),
                )
        yield Kept()
