"""Rules about the cluster that an attacher is deployed into: its past, and its roles."""

import re
from collections.abc import Iterator

from conformance.history.calls import NEVER, positions
from conformance.history.events import Forbidden
from conformance.history.steps import Action
from conformance.history.stored_names import (
    FINALIZER_PREFIX,
    LEASE_PREFIX,
    NODE_ID_ANNOTATION,
    attacher_finalizer,
    sanitized,
)
from conformance.rules.attacher.end_state import converges, problems
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept, NotApplicable, Untested
from conformance.rules.safety import any_act

_EVENTS = re.compile(r"/(api|apis/events\.k8s\.io)/v1\w*(/namespaces/[^/]+)?/events\b")
_NEEDLESS_PUBLISHES = 3
"""A listing that raced with the first publish may explain one or two."""


@REGISTRY.rule(
    "migrated-volumes-detach",
    "baseline",
    "practice",
    must="if it attaches an in-tree PV, also detach it and release the PV, after a rollback of the "
    "migration too",
    harm="stuck",
    otherwise="Volumes that predate the CSI driver stay on their first node, or their PVs can "
    "never be deleted.",
    fix="Translate an in-tree PV wherever you read one. Take your finalizer off an unused one that "
    "has lost its `pv.kubernetes.io/migrated-to` annotation.",
)
def migrated_volumes_detach(timeline: Timeline) -> Iterator[Finding]:
    if not any(a.in_tree and any(c.ok for c in a.publishes) for a in timeline.attachments):
        return
    # The cluster hands over an in-tree volume of a pod's own as an inline spec.
    for attachment in (a for a in timeline.attachments if a.in_tree or not a.pv):
        done = attachment.first_attached
        informed = timeline.next(Action.CAUGHT_UP, done)
        again = [call.start for call in attachment.publishes if call.start > informed]
        disturbed = (
            timeline.marked(Action.DETACH_BEHIND) or timeline.stops() or attachment.all_faults
        )
        if timeline.listings and len(again) >= _NEEDLESS_PUBLISHES and not disturbed:
            message = f"The attacher keeps publishing {attachment.volume}, which is listed as such."
            yield Broken(message, again[-1], positions(done))
        freed = attachment.pv.released if attachment.pv else NEVER
        if freed < attachment.released and attachment.may_be_published(freed):
            message = f"The attacher released the PV while {attachment.volume} may be published."
            yield Broken(message, freed, positions(done))
        if attachment.deleted < NEVER:
            yield from converges(timeline, attachment, rule="migrated-volumes-detach")


@REGISTRY.rule(
    "upgrade-detaches",
    "baseline",
    "practice",
    must="detach and release what the previous release attached, also when the node is gone; and "
    "leave what it attaches so that the previous release can",
    harm="stuck",
    otherwise="After an upgrade or a rollback, every volume that was in use hangs or stays "
    "attached.",
    fix="Go on reading and writing the finalizer and the annotations that the previous release "
    "knows.",
    extended=True,
)
def upgrade_detaches(timeline: Timeline) -> Iterator[Finding]:
    switches = [(i, step.data.get("release")) for i, step in timeline.steps(Action.SWITCH)]
    if len(switches) < 2:
        return

    def release_at(index: int) -> object:
        return next((release for i, release in reversed(switches) if i < index), None)

    def first_release(attachment: Attachment) -> object:
        return release_at(attachment.publishes[0].start if attachment.publishes else NEVER)

    last_switch, last = switches[-1]
    pending = [a for a in timeline.attachments if a.released > last_switch]
    if last == "previous":
        own = [a for a in pending if first_release(a) == "previous"]
        if any(problems(timeline, attachment) for attachment in own):
            yield Untested("the previous release cannot detach even what it attached itself")
            return
    for attachment in pending:
        if first_release(attachment) != last:
            yield from converges(timeline, attachment, last_switch)
        elif last == "current":  # What worked before the upgrade must work after it.
            yield from (f for f in converges(timeline, attachment) if not isinstance(f, Kept))


@REGISTRY.rule(
    "stored-names-kept",
    "baseline",
    "practice",
    must=f"if its finalizer begins with `{FINALIZER_PREFIX}` or its Lease's name with "
    f"`{LEASE_PREFIX}`, complete those names as clusters already have them, and annotate the "
    f"node's ID, if at all, as `{NODE_ID_ANNOTATION}`",
    harm="data at risk",
    otherwise="Volumes from before an upgrade are never detached, and during it two replicas lead.",
    fix="Append the driver's whole name, with `-` for each character but ASCII letters and digits. "
    "To go your own way, use a prefix of your own.",
)
def stored_names_kept(timeline: Timeline) -> Iterator[Finding]:
    driver, findings = sanitized(timeline.header.driver), list[Finding]()
    for attachment in timeline.attachments:
        if (index := attachment.first_attached) == NEVER:
            continue
        state = attachment.at(index + 1)
        own = sorted(timeline.own.intersection(state.finalizers))
        findings += _completed("finalizer", own, FINALIZER_PREFIX, driver, index)
        # Older histories have no annotations. detach-after-node-gone judges their absence.
        keys = [
            key
            for _, before, after in attachment.attacher_changes()
            for key in after.annotations
            if key not in before.annotations
        ]
        if (
            attacher_finalizer(timeline.header.driver) in own
            and keys
            and NODE_ID_ANNOTATION not in state.annotations
        ):
            message = f"The attacher stored {keys[0]}, and no {NODE_ID_ANNOTATION}."
            findings.append(Broken(message, index))
    taken = [(i, s) for i, s in timeline.steps(Action.LEASE) if s.data.get("holder")]
    leases = [str(step.data.get("lease")).rpartition("/")[2] for _, step in taken]
    findings += _completed("Lease", leases, LEASE_PREFIX, driver, taken[0][0]) if taken else ()
    yield from findings
    if not findings and any(a.first_attached < NEVER for a in timeline.attachments):
        yield NotApplicable("the attacher's finalizer and Lease have prefixes of their own")


def _completed(what: str, names: list[str], prefix: str, driver: str, index: int) -> list[Finding]:
    if prefix + driver in names:
        return [Kept()]
    wrong = [name for name in names if name.startswith(prefix.rstrip("-"))][:1]
    return [Broken(f"The {what} is {name}, and not {prefix}{driver}.", index) for name in wrong]


@REGISTRY.rule(
    "within-rbac",
    "baseline",
    "practice",
    must="make no request that the roles in `--rbac` forbid, other than to record an Event",
    harm="stuck",
    otherwise="It works for its developer, who is an administrator, and fails once deployed.",
    fix="Add the right to a role of the attacher's ServiceAccount, or do without the request.",
    extended=True,
    safety=any_act,
)
def within_rbac(timeline: Timeline) -> Iterator[Finding]:
    for index, event in enumerate(timeline.events):
        if isinstance(event, Forbidden) and not _EVENTS.match(event.path):
            yield Broken(f"The API server refused the attacher: {event.message}.", index)
    detached = any(call.ok for each in timeline.attachments for call in each.unpublishes)
    if timeline.marked(Action.ROLES) and detached and timeline.final < NEVER:
        yield Kept()
