"""Why a VolumeAttachment or a PersistentVolume is stuck."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta

from conformance.diagnose import causes, errors
from conformance.diagnose.causes import Cause, Stuck
from conformance.diagnose.clock import spoken
from conformance.diagnose.objects import PersistentVolume, VolumeAttachment, VolumeError
from conformance.diagnose.snapshot import Snapshot
from conformance.history.stored_names import sanitized
from conformance.report.text import clipped

GRACE = timedelta(seconds=30)
"""A first error or a short wait is ordinary."""
SILENCE = timedelta(minutes=2)
"""With its default time-out of 15 s, an attacher has long since written a result or an error."""
_STALE = timedelta(minutes=10)
"""Twice the default longest pause between retries. Each retry renews the error's time."""
_AT_FIRST = (causes.ATTACH_ERROR, causes.NOT_REGISTERED, causes.TIMEOUTS, causes.PV_GONE)
"""What a healthy attach can meet: a slow back end, a new node, or a cache that lacks a new PV."""
_PROTECTION = "kubernetes.io/pv-protection"

Reason = tuple[Cause, list[str]]


def judge_attachment(snapshot: Snapshot, attachment: VolumeAttachment) -> Stuck | None:
    if (reason := _reason(snapshot, attachment)) is None:
        return None
    cause, evidence = reason
    if attachment.attached and not attachment.detaching:
        state = "It is marked attached"
    else:
        verb = "detach" if attachment.detaching else "attach"
        state = f"It has waited {spoken(waited(snapshot, attachment))} to {verb}"
    source = f"PV {attachment.volume}" if attachment.volume else "an inline volume"
    evidence = [f"{state}: {source}, node {attachment.node}.", *evidence]
    if snapshot.node_gone(attachment.node):
        evidence.append(f"Node {attachment.node} is gone.")
    if _replaced(snapshot, attachment):
        evidence.append(
            f"It was attached to node ID {attachment.node_id}, but the node now has "
            f"{snapshot.registered_id(attachment)}."
        )
    check = what_to_check(snapshot, attachment)
    return Stuck(
        "VolumeAttachment", attachment.name, attachment.driver, cause, tuple(evidence), check
    )


def waited(snapshot: Snapshot, attachment: VolumeAttachment) -> timedelta:
    return snapshot.clock.age(attachment.deleted if attachment.detaching else attachment.created)


def what_to_check(snapshot: Snapshot, attachment: VolumeAttachment) -> str:
    spec = snapshot.spec(attachment)
    volume = f"volume {spec.id}" if spec and spec.id else f"the volume of PV {attachment.volume}"
    node_id = attachment.node_id or snapshot.registered_id(attachment)
    node = f"node ID {node_id}" if node_id else f"the machine that was node {attachment.node}"
    return f"whether {volume} is attached to {node}"


def _reason(snapshot: Snapshot, attachment: VolumeAttachment) -> Reason | None:
    error, age = attachment.error, waited(snapshot, attachment)
    failing = error and attachment.attached  # Another attacher may name its finalizer differently.
    if (
        attachment.deleted
        and attachment.finalizers
        and not (attachment.held_by_attacher or failing)
    ):
        evidence = [f"Its finalizers are {', '.join(attachment.finalizers)}."]
        if attachment.attached:
            evidence.append("It is still marked attached, so there may have been no detach.")
        return causes.FOREIGN_FINALIZER, evidence
    reason = _of_error(snapshot, attachment, error) if error else None
    no_call = reason and reason[0] in (causes.PV_GONE, causes.SECRET_GONE)
    if _replaced(snapshot, attachment) and not no_call:
        return causes.NODE_REPLACED, reason[1] if reason else []
    if not attachment.detaching and snapshot.node_gone(attachment.node):
        if attachment.attached or age >= GRACE:
            return causes.NODE_GONE, reason[1] if reason else []
        return None
    if error:
        return reason
    driver = sanitized(attachment.driver)
    if driver in snapshot.not_attaching and (
        attachment.held_by_attacher or not attachment.attached
    ):
        return causes.ATTACH_NOT_REQUIRED, _stopped_publishing(snapshot, driver)
    if attachment.attached and not attachment.detaching:
        return _of_attached(snapshot, attachment) if age >= GRACE else None
    evidence = _stopped_publishing(snapshot, driver, age)
    if evidence and attachment.held_by_attacher and attachment.detaching:
        return causes.ATTACH_NOT_REQUIRED, evidence
    return _of_silence(snapshot, attachment, age)


def _of_attached(snapshot: Snapshot, attachment: VolumeAttachment) -> Reason | None:
    if snapshot.volume_gone(attachment):
        return causes.PV_GONE, [f"PV {attachment.volume} is gone."]
    # Only a listing makes the attacher publish again. Once one agrees, the error goes stale.
    error = attachment.attach_error
    if error and errors.reply_of(error)[0] and snapshot.clock.age(error.time) <= _STALE:
        return causes.LOST, [f"attachError: {clipped(error.message, 600)}"]
    return None


def _replaced(snapshot: Snapshot, attachment: VolumeAttachment) -> bool:
    """Before an attach has succeeded, the attacher's next attempt corrects the stored ID."""
    ids = {attachment.node_id, snapshot.registered_id(attachment)}
    return len(ids - {""}) == 2 and bool(attachment.attached or attachment.detaching)


def _of_error(
    snapshot: Snapshot, attachment: VolumeAttachment, error: VolumeError
) -> Reason | None:
    node_gone, driver = snapshot.node_gone(attachment.node), sanitized(attachment.driver)
    cause, remark = errors.explain(error, attachment.detaching, node_gone)
    if cause is causes.NODE_ID_UNKNOWN and not attachment.detaching:
        exists = attachment.node in snapshot.nodes or "not found" not in error.message
        cause = causes.NOT_REGISTERED if exists else causes.NODE_GONE
    ordinary = errors.may_pass(error) if attachment.detaching else cause in _AT_FIRST
    if ordinary and waited(snapshot, attachment) < GRACE:
        return None
    field = "detachError" if attachment.detaching else "attachError"
    evidence = [f"{field}: {clipped(error.message, 600)}", *filter(None, [remark])]
    if cause is causes.ATTACH_ERROR and (ahead := snapshot.detach_ahead_of(attachment)):
        cause = causes.ATTACHED_ELSEWHERE
        evidence.append(f"VolumeAttachment {ahead.name} is still detaching from {ahead.node}.")
    lease = snapshot.lease(driver)
    unled = snapshot.clock.least_age(lease.renewed if lease else None)
    if (age := snapshot.clock.least_age(error.time)) > _STALE:
        evidence.append(f"That error is {spoken(age)} old, so the attacher may not be retrying.")
        if driver in snapshot.not_attaching and attachment.detaching:
            return causes.ATTACH_NOT_REQUIRED, evidence + _stopped_publishing(snapshot, driver)
        if unled > _STALE:
            cause = causes.NO_ATTACHER
    return cause, evidence + (_about_lease(snapshot, driver) if unled > SILENCE else [])


def _of_silence(snapshot: Snapshot, attachment: VolumeAttachment, age: timedelta) -> Reason | None:
    driver, clock = sanitized(attachment.driver), snapshot.clock
    lease = snapshot.lease(driver)
    expired = lease and clock.least_age(lease.renewed) > SILENCE
    if age < (GRACE if expired else SILENCE):
        return None
    if attachment.detaching:
        evidence = ["It has no detachError."]
    elif not attachment.held_by_attacher:
        evidence = ["It has neither the attacher's finalizer nor an attachError."]
    elif clock.least_age(attachment.created) >= SILENCE:
        evidence = ["The attacher took it up, and has written no result or error since."]
    else:
        return None  # This is how every attach looks at first.
    if snapshot.volume_gone(attachment):
        evidence.append(f"PV {attachment.volume} is gone too, and the attacher will need it.")
    if not clock.certain:
        evidence.append("The wait is counted up to the file's time, since the dump has no clock.")
    return causes.NO_ATTACHER, evidence + _about_lease(snapshot, driver)


def _stopped_publishing(snapshot: Snapshot, driver: str, age: timedelta = timedelta()) -> list[str]:
    if driver in snapshot.not_attaching:
        return ["The CSIDriver has attachRequired: false."]
    if age >= GRACE and snapshot.attaches_without_finalizer(driver):
        return ["The driver's newer VolumeAttachments are attached with no finalizer."]
    return []


def _about_lease(snapshot: Snapshot, driver: str) -> list[str]:
    if (lease := snapshot.lease(driver)) is None:
        absent = "The attacher has no Lease: it never ran here, or runs without leader election."
        return [absent] if "Lease" in snapshot.listed else []
    age = snapshot.clock.least_age(lease.renewed)
    if lease.holder and lease.renewed and age.total_seconds() <= max(lease.seconds or 0, 60):
        return [f"{lease.holder} renews the Lease {lease.key}, so it runs, but hangs or is busy."]
    holder = f"by {lease.holder}" if lease.holder else "and was then given up"
    return [f"The Lease {lease.key} was last renewed {spoken(age)} ago, {holder}."]


def judge_volume(
    snapshot: Snapshot, volume: PersistentVolume, stuck: Mapping[str, Stuck]
) -> Iterator[Stuck]:
    """`stuck` has the findings about VolumeAttachments, by name."""
    if not volume.deleted:
        return
    age = snapshot.clock.age(volume.deleted)
    state = f"It was deleted {spoken(age)} ago, and has the finalizers "
    state += f"{', '.join(volume.finalizers)}."
    attachments = snapshot.attachments_of.get(volume.name, [])
    if holder := next((stuck[each.name] for each in attachments if each.name in stuck), None):
        evidence = state, f"It waits for VolumeAttachment {holder.name}."
        yield replace(holder, kind="PersistentVolume", name=volume.name, evidence=evidence)
    elif not attachments and (reason := _why_held(snapshot, volume, age)):
        check = f"whether volume {volume.spec.id or volume.name} is attached to any node"
        cause, more = reason
        yield Stuck(
            "PersistentVolume", volume.name, volume.spec.driver, cause, (state, *more), check
        )


def _why_held(snapshot: Snapshot, volume: PersistentVolume, age: timedelta) -> Reason | None:
    if volume.attachers:
        driver = volume.attachers[0]
        if evidence := _stopped_publishing(snapshot, driver, age):
            return causes.ATTACH_NOT_REQUIRED, evidence
        if "VolumeAttachment" not in snapshot.listed or age < GRACE:
            return None
        absent = "No VolumeAttachment names it."
        if not (snapshot.from_cluster or snapshot.attachments):
            absent = "The dump has no VolumeAttachments. If you left them out, add them."
        return causes.PV_HELD, [absent, *_about_lease(snapshot, driver)]
    if not (volume.finalizers and volume.spec.id) or age < SILENCE:
        return None
    if _PROTECTION in volume.finalizers and volume.phase == "Bound":
        claim = f"{volume.spec.claim_namespace}/{volume.spec.claim_name}"
        return causes.PV_BOUND, [f"It is bound to the claim {claim}."]
    return causes.FOREIGN_FINALIZER, []
