"""Rules that compare an attacher with its previous release, where either alone may choose."""

from collections.abc import Iterator

from conformance.history.calls import NEVER, positions, texts
from conformance.history.steps import Action
from conformance.rules.attacher.attach import access_mode
from conformance.rules.attacher.reconciling import detached_behind, republished
from conformance.rules.attacher.status import RESOURCE_EXHAUSTED, full_node_omitted
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept, NotApplicable


@REGISTRY.rule(
    "upgrade-keeps-features",
    "baseline",
    "practice",
    must="go on doing these if the previous release did: publish a PV with some set of access "
    "modes, send a mode other than `SINGLE_NODE_WRITER`, publish again what a listing shows "
    "detached, and set `errorCode`",
    harm="stuck",
    otherwise="Clusters that have come to rely on the feature lose it with the upgrade.",
    fix="Restore the feature. If you mean to drop it, list this rule as a known failure.",
    extended=True,
)
def upgrade_keeps_features(timeline: Timeline) -> Iterator[Finding]:
    for upgraded, _ in timeline.steps(Action.SWITCH, release="current"):
        for check in (_access_modes, _republishing, _error_codes):
            yield from check(timeline, upgraded)


def _access_modes(timeline: Timeline, upgraded: int) -> Iterator[Finding]:
    sent = [
        (_modes(attachment), call)
        for attachment in timeline.attachments
        for call in attachment.publishes
    ]
    before = {modes: call for modes, call in sent if call.start < upgraded}
    for modes, call in sent:
        if call.start < upgraded or modes not in before:
            continue
        old, new = access_mode(before[modes]), access_mode(call)
        if old in (new, "SINGLE_NODE_WRITER"):
            yield Kept()
        else:
            message = f"The previous release published {modes} as {old}, and this one as {new}."
            yield Broken(message, call.start, positions(before[modes].start, upgraded))
    for attachment in timeline.attachments:
        if attachment.born < upgraded or attachment.publishes:
            continue
        waited = timeline.next(Action.WINDOW, attachment.born)
        if (modes := _modes(attachment)) in before and waited < attachment.deleted:
            message = f"The previous release published {modes}, and this one sends no call."
            yield Broken(message, waited, positions(before[modes].start, upgraded, attachment.born))


def _modes(attachment: Attachment) -> str:
    return " and ".join(texts(attachment.source.get("accessModes")))


def _republishing(timeline: Timeline, upgraded: int) -> Iterator[Broken]:
    earlier = [call.start for call in republished(timeline) if call.start < upgraded]
    for index, attachment in detached_behind(timeline):
        waited = timeline.next(Action.GAVE_UP, index)
        ignored = not any(call.start > index for call in attachment.publishes)
        if earlier and ignored and upgraded < index < waited < NEVER:
            message = (
                "The previous release published again what was detached behind its back, and "
                f"this one left {attachment.volume} detached."
            )
            yield Broken(message, waited, positions(earlier[0], upgraded, index))


def _error_codes(timeline: Timeline, upgraded: int) -> Iterator[Broken]:
    earlier = [
        index
        for attachment in timeline.attachments
        for index, _, after in attachment.attacher_changes()
        if index < upgraded and after.attach_error_code == RESOURCE_EXHAUSTED
    ]
    for attachment in timeline.attachments:
        if earlier and attachment.born > upgraded and (omission := full_node_omitted(attachment)):
            message = f"{omission.message} The previous release set it."
            yield Broken(message, omission.culprit, (earlier[0], *omission.evidence))


@REGISTRY.rule(
    "upgrade-shares-lease",
    "baseline",
    "practice",
    must="with `--leader-election`, not call the driver before it holds the Lease that the "
    "previous release takes",
    harm="data at risk",
    otherwise="During a rolling update an old and a new replica both lead.",
    fix="Keep the Lease's name and namespace. To change them, hold both Leases for one release.",
    extended=True,
)
def upgrade_shares_lease(timeline: Timeline) -> Iterator[Finding]:
    for upgraded, _ in timeline.steps(Action.SWITCH, release="current"):
        # The previous release is replica 1, and the new one is replica 2.
        old, new = (
            {str(s.data.get("lease")): i for i, s in timeline.steps(Action.LEASE, holder=replica)}
            for replica in (1, 2)
        )
        calls = [index for index, _ in timeline.steps(Action.CALLED_BY, replica=2)]
        if not old:
            yield NotApplicable("the previous release holds no Lease")
        elif calls and new and new.keys().isdisjoint(old):
            message = (
                f"The new release called the driver under the Lease {min(new)}, while the "
                f"previous one held {min(old)}."
            )
            yield Broken(message, calls[0], positions(upgraded, new[min(new)]))
        elif timeline.next(Action.WINDOW, timeline.next(Action.CALLED_BY, upgraded)) < NEVER:
            yield Kept()
