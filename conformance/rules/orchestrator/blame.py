"""On Kubernetes, whether the controller manager, the attacher or a kubelet broke a rule.

The VolumeAttachment is the contract between the first two. The controller manager must have one
exactly where a volume is wanted, and must believe only what its status says. The attacher must make
the driver match it, and keep it until an unpublish is answered OK. A kubelet must list a volume in
`volumesInUse` until it is unstaged. No verdict depends on this module.
"""

from dataclasses import dataclass

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.events import Change
from conformance.rules.attacher.timeline import Attachment, Timeline
from conformance.rules.core import Broken
from conformance.rules.orchestrator.placements import Placement, Placements

MANAGER, ATTACHER, KUBELET = "controller manager", "attacher", "kubelet"


@dataclass(frozen=True)
class Blame:
    party: str
    why: str
    evidence: int = NEVER


def broken(view: Placements, message: str, blame: Blame, culprit: int, *evidence: int) -> Broken:
    if not view.kubernetes:
        return Broken(f"{message}.", culprit, positions(*evidence))
    message = f"{message}. The {blame.party} is to blame: {blame.why}."
    return Broken(message, culprit, positions(*evidence, blame.evidence), blame.party)


def for_end_state(view: Placements, placement: Placement) -> Blame:
    at = view.final
    attachment, state, since = _attachment(view, placement, at)
    if not placement.wanted(at):
        if state and not state.deleting:
            if view.kubelets and placement.in_use.at(at):
                why = "it still lists the volume in `volumesInUse`"
                return Blame(KUBELET, why, placement.in_use.since(at))
            return Blame(MANAGER, "it never deleted the VolumeAttachment", since)
        if state:
            return Blame(ATTACHER, "it did not finish the detach that it was asked for", since)
        return Blame(ATTACHER, "it let the VolumeAttachment go without an OK unpublish", since)
    for other in view.elsewhere(placement):
        in_the_way = other.attached.at(at) or _attachment(view, other, at)[1]
        if in_the_way and not other.wanted(at):
            return for_end_state(view, other)
    if attachment is None or state is None:
        return Blame(MANAGER, f"it has no VolumeAttachment for {placement.node}", since)
    if state.deleting:
        return Blame(ATTACHER, "it never finished the earlier detach", since)
    if attachment.pv and attachment.pv.at(at).gone:
        return Blame(MANAGER, "it keeps a VolumeAttachment that names a deleted PV", since)
    if state.attached and placement.attached.at(at):
        if view.kubelets and placement.listed.at(at):
            why = "the volume is in the node's `volumesAttached`"
            return Blame(KUBELET, why, placement.listed.since(at))
        return Blame(MANAGER, "the VolumeAttachment says `attached: true`", since)
    return Blame(ATTACHER, "it did not carry out the VolumeAttachment", since)


def for_unpublish(view: Placements, placement: Placement, call: Exchange) -> Blame:
    _, state, since = _attachment(view, placement, call.start)
    if not (state and state.deleting):
        return Blame(ATTACHER, "no VolumeAttachment was being deleted", since)
    if view.kubelets and (left := placement.left_on_node(call.start)):
        dropped = [at for at in placement.in_use.set_to(False) if left[0].start < at < call.start]
        if dropped or not placement.in_use.at(call.start):
            why = "it left the volume out of `volumesInUse`"
            return Blame(KUBELET, why, max(dropped, default=NEVER))
    return Blame(MANAGER, "it deleted the VolumeAttachment", since)


def for_second_publish(view: Placements, first: Placement, second: Placement, at: int) -> Blame:
    asked = _attachment(view, second, at)[0]
    if asked and _attachment(view, first, asked.born)[1]:
        why = f"it made a VolumeAttachment for {second.node} while that for {first.node} existed"
        return Blame(MANAGER, why, asked.born)
    why = f"no VolumeAttachment stood for the publish to {first.node} any more"
    return Blame(ATTACHER, why, _attachment(view, first, at)[2])


def for_listing(view: Placements, placement: Placement, at: int) -> Blame:
    _, state, since = _attachment(view, placement, at)
    if state and state.attached and not state.deleting:
        return Blame(ATTACHER, "its VolumeAttachment says `attached: true`", since)
    return Blame(MANAGER, "no VolumeAttachment supports that", since)


def _attachment(
    view: Placements, placement: Placement, at: int
) -> tuple[Attachment | None, Change | None, int]:
    """The latest VolumeAttachment, its state unless it is gone, and where it got that state."""
    for attachment in reversed(Timeline(view.history).attachments):
        ours = attachment.volume == placement.volume and placement.node in attachment.node_ids
        if ours and (earlier := [item for item in attachment.changes if item[0] < at]):
            since, state = earlier[-1]
            return attachment, None if state.gone else state, since
    return None, None, NEVER
