"""Rules that hold in every history, whatever its case was written to show."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.steps import Action, Label
from conformance.rules.attacher.end_state import problems, verdict_on
from conformance.rules.attacher.lacking import lacking
from conformance.rules.attacher.repeats import excused
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept
from conformance.rules.safety import attachers_act


@REGISTRY.rule(
    "unpublish-needs-deletion",
    "baseline",
    "practice",
    must="never unpublish a volume from a node whose VolumeAttachment nobody has deleted, even if "
    "the driver then refuses the call, and never delete that object or a PV itself",
    harm="data at risk",
    otherwise="A running pod loses its disk, and the writes that it had not flushed.",
    fix="Unpublish only for a VolumeAttachment with a `deletionTimestamp`. To recover from an "
    "error or a restart, publish again: that call is idempotent.",
    safety=attachers_act,
)
def unpublish_needs_deletion(timeline: Timeline) -> Iterator[Finding]:
    by_volume: dict[str, list[Attachment]] = defaultdict(list)
    for attachment in timeline.attachments:
        by_volume[attachment.volume].append(attachment)
        if attachment.first_attached < attachment.deleted and attachment.publishes:
            yield Kept()
    # With no proxy, anyone's change looks like the attacher's.
    for life in (*timeline.attachments, *timeline.pvs) if timeline.header.proxied else ():
        if any(index == life.deleted for index, _, _ in life.attacher_changes()):
            message = f"The attacher itself deleted the {life.kind} {life.name}."
            yield Broken(message, life.deleted, positions(life.born))
    for owner in timeline.attachments:
        for call in owner.unpublishes:
            for victim in by_volume[call.volume]:
                if not victim.born < call.start < victim.deleted:
                    continue
                # An empty node ID means every node. A replaced node's old ID is no longer in use.
                if call.node not in ("", timeline.last_node_id(victim, call.start)):
                    continue
                if owner.node_name == victim.node_name and _stale_detach(timeline, owner, call):
                    continue
                message = (
                    f"The attacher unpublished {call.volume} from {call.node or 'every node'}, "
                    "though nobody has deleted its VolumeAttachment."
                )
                published = [c.start for c in victim.publishes if c.start < call.start]
                yield Broken(message, call.start, positions(victim.born, *published[-1:]))


def _stale_detach(timeline: Timeline, deleted: Attachment, call: Exchange) -> bool:
    """Whether the attacher may not yet know that the deleted VolumeAttachment is gone."""
    if call.start < deleted.deleted:
        return False
    if not (timeline.header.proxied and deleted.last.gone):
        return True
    gone = deleted.changes[-1][0]
    restarted = timeline.next(Action.READY, min(timeline.starts(gone), default=NEVER))
    # One attempt may make several calls, so one that was under way may still hold the old object.
    began = deleted.attempt_began(call.start)
    caught_up = timeline.next(Action.CAUGHT_UP, max(gone, began))
    return call.start < min(caught_up, restarted)


@REGISTRY.rule(
    "attach-completes",
    "baseline",
    "practice",
    must="attach every legal volume, whatever else it is doing for that volume or node, and "
    "whatever failed before",
    harm="stuck",
    otherwise="A pod never starts, or runs on while its disk is gone.",
    fix="Queue the work that cannot start yet, and keep it queued until the driver has said OK. "
    "Of several access modes, send the one that allows the most.",
)
def attach_completes(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if attachment.deleted < NEVER:
            if attachment.first_attached < NEVER:
                yield Kept()
        elif (found := problems(timeline, attachment)) or attachment.last.attached:
            yield from verdict_on(timeline, found)


@REGISTRY.rule(
    "calls-independent",
    "baseline",
    "practice",
    must="serve other volumes on other nodes while one publish, unpublish or listing hangs",
    harm="stuck",
    otherwise="One slow call keeps every other pod waiting until it times out.",
    fix="Hold no lock during a call to the driver, but for that call's own volume or node.",
)
def calls_independent(timeline: Timeline) -> Iterator[Finding]:
    held = [call for call in timeline.exchanges if call.call.fault == Label.HOLD]
    for attachment in timeline.attachments if held else ():
        for asked, calls in (
            (attachment.born, attachment.publishes),
            (attachment.deleted, attachment.unpublishes),
        ):
            if not calls:
                continue
            waited = timeline.next(Action.GAVE_UP, asked)
            until = min(waited, calls[0].start)
            # With more of them, it may have run out of workers: see attach-not-starved.
            hanging = [call for call in held if call.start < until < call.end]
            if len(hanging) != 1:
                continue
            if hanging[0].volume == attachment.volume or hanging[0].node in attachment.node_ids:
                continue
            if calls[0].start < waited:
                yield Kept()
            elif hanging[0].end < calls[0].start and not lacking(timeline, attachment, waited):
                message = (
                    f"The attacher sent {calls[0].call.rpc} for {attachment.volume} only after "
                    f"its {hanging[0].call.rpc} had ended."
                )
                yield Broken(message, waited, positions(hanging[0].start, asked, calls[0].start))


@REGISTRY.rule(
    "settled-stays-quiet",
    "baseline",
    "practice",
    must="make no call for a settled VolumeAttachment when its cache is current, unless it has "
    "restarted or a listing disagreed",
    harm="wasteful",
    otherwise="Each update or resync costs a call for every volume, until the storage system "
    "throttles the calls that matter.",
    fix="Do nothing for a VolumeAttachment that says `attached: true`. If a listing forces a "
    "publish, clear that mark once the driver has said OK.",
    safety=attachers_act,
)
def settled_stays_quiet(timeline: Timeline) -> Iterator[Finding]:
    if not timeline.header.proxied:  # Nothing else shows that its cache is current.
        return
    for attachment in timeline.attachments:
        settled = timeline.next(Action.CAUGHT_UP, attachment.first_attached)
        repeats = list(_needless_publishes(timeline, attachment, settled))
        # On a busy machine one repeat may still come from a stale cache: see publish-once.
        if len(repeats) > 1 or any(_idle_twice(timeline, a.end, b.start) for a, b in repeats):
            first, second = repeats[0]
            message = f"The attacher published {attachment.volume} again, for no reason."
            yield Broken(message, second.start, positions(first.start, settled))
        elif attachment.publishes and timeline.next_idle(settled + 1) < attachment.deleted:
            yield Kept()
        gone = attachment.changes[-1][0] if attachment.last.gone else NEVER
        # Once the name has been made again, unpublish-needs-deletion judges this.
        for call in (c for c in attachment.unpublishes if c.start < attachment.replaced_at):
            informed = timeline.next(
                Action.CAUGHT_UP, max(gone, attachment.attempt_began(call.start))
            )
            if _idle_twice(timeline, informed, call.start):
                message = f"The attacher unpublished {call.volume} long after its detach was over."
                yield Broken(message, call.start, positions(gone, informed))


def _needless_publishes(
    timeline: Timeline, attachment: Attachment, settled: int
) -> Iterator[tuple[Exchange, Exchange]]:
    """Each publish that repeats an OK one, with that one."""
    earlier = attachment.born
    for first, second in pairwise(attachment.publishes):
        # What caused one publish may cause the next too, until the attacher has caught up. A
        # window is not enough: it adds up idle moments, such as those within a pass over a listing.
        caught_up = timeline.next(Action.CAUGHT_UP, first.end) < second.start
        since = first.start if caught_up else earlier
        earlier = first.start
        disturbed = (*attachment.marked(Action.FORGE), timeline.next(Action.LEASE, since))
        if (
            settled < second.start
            and first.ok
            and first.node == second.node
            and attachment.at(second.start).attached
            and not any(since < index < second.start for index in disturbed)
            and not excused(timeline, attachment, since, second)
        ):
            yield first, second


def _idle_twice(timeline: Timeline, start: int, end: int) -> bool:
    return timeline.next_idle(timeline.next_idle(start) + 1) < end
