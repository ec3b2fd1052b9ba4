"""Rules about the PV's finalizer, and about what belongs to others."""

from collections.abc import Iterator
from itertools import pairwise

from conformance.history.calls import NEVER, mapping, positions
from conformance.history.events import PV, VA
from conformance.history.in_tree import translated
from conformance.history.steps import OTHER_DOMAIN, Action
from conformance.rules.attacher.end_state import all_problems, pv_problems, verdict_on
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Life, Timeline
from conformance.rules.core import Broken, Finding, Kept
from conformance.rules.safety import attachers_act


@REGISTRY.rule(
    "pv-outlives-attachment",
    "baseline",
    "cluster access",
    must="hold a PV while it may be published, release a deleted one after that, and not attach a "
    "PV whose deletion it has seen",
    harm="stuck",
    otherwise="Without the PV there is no handle or secret to detach with; with a finalizer that "
    "stays, the PV is never removed.",
    fix="Remove the PV's finalizer only when no VolumeAttachment names it, and look again whenever "
    "one goes.",
    safety=attachers_act,
)
def pv_outlives_attachment(timeline: Timeline) -> Iterator[Finding]:
    for pv in timeline.pvs:
        seen = timeline.next(Action.CAUGHT_UP, pv.deleted)
        remade = next((p.born for p in timeline.named[PV, pv.name] if p.previous is pv), NEVER)
        for attachment in timeline.users[pv]:
            early = pv.released < attachment.released and timeline.can_publish(pv.released)
            if early and attachment.may_be_published(pv.released):
                yield Broken(
                    f"The attacher released the PV while {attachment.volume} may be published.",
                    pv.released,
                    positions(attachment.publishes[0].start, pv.deleted, attachment.deleted),
                )
            late = [
                call.start
                for call in attachment.publishes
                if seen < attachment.attempt_began(call.start)
                and call.start < remade
                and not any(c.attached for index, c in attachment.changes if index < call.start)
            ]
            if late:
                yield Broken(
                    f"The attacher published {attachment.volume} though its PV was being deleted.",
                    late[0],
                    positions(pv.deleted, attachment.born),
                )
            elif seen < attachment.born and timeline.next(Action.WINDOW, attachment.born) < NEVER:
                yield Kept()
        if pv.deleted < NEVER and (pv.protected(pv.deleted) or pv.protected()):
            yield from verdict_on(timeline, pv_problems(timeline, pv))


@REGISTRY.rule(
    "others-untouched",
    "baseline",
    "load balancer",
    must="leave alone other drivers' objects, others' annotations, and finalizers that it can see "
    "are not its own",
    harm="data at risk",
    otherwise="Another controller loses its chance to clean up, or two attachers fight.",
    fix="Filter on `spec.attacher`, and compare finalizers by their whole name.",
    safety=attachers_act,
)
def others_untouched(timeline: Timeline) -> Iterator[Finding]:
    for life in timeline.lives:
        # Cases make an in-tree PV only for the driver that it is migrated to.
        ours = translated(life.spec) or _driver_of(life) == timeline.header.driver
        # A PV that names no CSI driver is the business of the attacher that is asked to attach it.
        ours = ours or (not _driver_of(life) and bool(timeline.users.get(life)))
        if life.kind in (VA, PV) and not ours:
            yield from _left_alone(timeline, life)
        elif any(timeline.foreign.intersection(change.finalizers) for _, change in life.changes):
            for broken, changed, unseen in _tampering(timeline, life):
                if changed - unseen:
                    yield broken
            if life.released < NEVER:
                yield Kept()
        for index, before, after in life.attacher_changes():
            theirs = {key for key in before.annotations if key.startswith(OTHER_DOMAIN)}
            if lost := theirs.difference(after.annotations):
                message = f"The attacher dropped the annotation {min(lost)} from the {life.kind}."
                yield Broken(message, index, positions(life.born))


def _driver_of(life: Life) -> object:
    return life.spec.get("attacher") or mapping(life.spec, "csi").get("driver")


def _left_alone(timeline: Timeline, life: Life) -> Iterator[Finding]:
    known = timeline.own | timeline.foreign
    touched = [index for index, _ in life.writes]
    # With no proxy, the cluster's own changes to a PV look like the attacher's. So of a PV's
    # changes, count only those to a finalizer of the attacher's or the suite's.
    touched += [
        index
        for index, before, after in life.attacher_changes()
        if life.kind == VA or known & (set(before.finalizers) ^ set(after.finalizers))
    ]
    volume = life.volume if isinstance(life, Attachment) else None
    touched += [call.start for call in timeline.strays if call.volume == volume]
    if touched:
        message = f"The attacher acted on {life.name}, which belongs to {_driver_of(life)}."
        yield Broken(message, min(touched), positions(life.born))
    elif timeline.next(Action.WINDOW, life.born) < NEVER:
        yield Kept()


def _tampering(timeline: Timeline, life: Life) -> Iterator[tuple[Broken, set[str], set[str]]]:
    """Each write that changed others' finalizers, and which ones it changed.

    The last set has those whose latest change by someone else the attacher had not been shown.
    """
    # An attacher may take a re-created object for the old one, so its finalizers are news too.
    placed = dict.fromkeys(timeline.foreign, life.born) if life.previous else {}
    for (_, before), (index, after) in pairwise(life.changes):
        had, has = (set(c.finalizers) & timeline.foreign for c in (before, after))
        if after.by != "attacher":
            placed |= dict.fromkeys(had ^ has, index)
        elif had != has:
            shown = [i for i in timeline.marked(Action.CAUGHT_UP) if i < index]
            latest = max((i for i in shown if not _calling(timeline, life, i)), default=-1)
            unseen = {name for name, since in placed.items() if since > latest}
            act = f"dropped {min(had - has)} from" if had - has else f"put {min(has - had)} back on"
            message = f"The attacher {act} the {life.kind}. That finalizer is not its own."
            evidence = positions(max(placed.values(), default=life.born))
            yield Broken(message, index, evidence), had ^ has, unseen


def _calling(timeline: Timeline, life: Life, index: int) -> bool:
    """An attacher in the middle of a call still holds the copy that it read before."""
    attachments = [life] if isinstance(life, Attachment) else timeline.users[life]
    return any(call.start < index < call.end for a in attachments for call in a.calls)


def _race(timeline: Timeline, kind: str) -> Iterator[Finding]:
    for life in timeline.lives:
        if life.kind == kind:
            yield from (broken for broken, _, unseen in _tampering(timeline, life) if unseen)
            if life.marked(Action.RACE) and timeline.final < NEVER:
                yield Kept()


@REGISTRY.rule(
    "va-finalizer-race",
    "strict",
    "load balancer",
    must="neither drop nor restore a finalizer that someone else changes on the VolumeAttachment "
    "just before its write, or that a re-created VolumeAttachment carries",
    harm="stuck",
    otherwise="Another controller's clean-up is skipped, or the object is held for ever.",
    fix="A merge patch replaces the whole list, so send `resourceVersion` with it, or use a JSON "
    "patch that tests your entry. On a conflict, read again and repeat the write alone: if the "
    "whole attempt is retried, the driver is called twice.",
)
def va_finalizer_race(timeline: Timeline) -> Iterator[Finding]:
    return _race(timeline, VA)


@REGISTRY.rule(
    "pv-finalizer-race",
    "strict",
    "load balancer",
    must="neither drop nor restore a finalizer that someone else changes on the PV just before "
    "its write",
    harm="stuck",
    otherwise="The provisioner's finalizer is lost and the disk leaks, or the PV never goes.",
    fix="Send `resourceVersion` with the write, or use a JSON patch that tests your entry before "
    "it removes it.",
)
def pv_finalizer_race(timeline: Timeline) -> Iterator[Finding]:
    return _race(timeline, PV)


@REGISTRY.rule(
    "pv-finalizer-once",
    "strict",
    "load balancer",
    must="not add its finalizer to a PV twice",
    harm="cosmetic",
    otherwise="The list grows with each attach from a stale cache, and a release that removes one "
    "entry leaves the PV held.",
    fix="Send `resourceVersion` with the write, or a JSON patch that tests the whole list.",
)
def pv_finalizer_once(timeline: Timeline) -> Iterator[Finding]:
    for pv in timeline.pvs:
        if pv.marked(Action.FORGE):
            continue
        for index, _, after in pv.attacher_changes():
            if twice := [name for name in timeline.own if after.finalizers.count(name) > 1]:
                yield Broken(f"The PV has {twice[0]} twice.", index, positions(pv.born))
                break
        if sum(1 for user in timeline.users[pv] if user.publishes) > 1 and pv.protected():
            yield Kept()


@REGISTRY.rule(
    "removal-always-on",
    "strict",
    "load balancer",
    must="still release its finalizers after the driver stops advertising "
    "`PUBLISH_UNPUBLISH_VOLUME`",
    harm="stuck",
    otherwise="After such a driver upgrade, every older VolumeAttachment and PV hangs on deletion.",
    fix="Switch off only the adding of finalizers, never their removal.",
)
def removal_always_on(timeline: Timeline) -> Iterator[Finding]:
    if any(life.deleted < NEVER and timeline.outlived_publishing(life) for life in timeline.lives):
        rule = "removal-always-on"
        stuck = [problem for problem in all_problems(timeline) if problem.left_to == rule]
        yield from verdict_on(timeline, stuck, timeline.marked(Action.CAPABILITIES)[-1], rule=rule)
