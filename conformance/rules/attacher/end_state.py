"""What the right end state is, and which releases came too early. Many rules share both.

Any rule may meet any history. So a wrong end state in a situation that only a stricter profile
asks an attacher to master is `left_to` that profile's rule, and the others say nothing about it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from conformance.history.calls import NEVER, Exchange, mapping, positions, texts
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.rules.attacher.lacking import lacking
from conformance.rules.attacher.timeline import Attachment, Life, Timeline
from conformance.rules.core import Broken, Finding, Kept, Unproven

_FIX_FIRST = {"INVALID_ARGUMENT", "PERMISSION_DENIED", "UNAUTHENTICATED", "UNIMPLEMENTED"}
STOP_CODES = {
    UNPUBLISH: _FIX_FIRST,
    PUBLISH: _FIX_FIRST
    | {"ALREADY_EXISTS", "FAILED_PRECONDITION", "NOT_FOUND", "RESOURCE_EXHAUSTED"},
}
"""After these the spec tells the caller to stop, or to fix something before it tries again."""

Cause = Literal["not-found", "error", "no-answer", "no-call"]


@dataclass(frozen=True, slots=True)
class EndStateProblem:
    kind: Literal["unattached", "stuck", "leaked", "stale-status"]
    message: str
    evidence: tuple[int, ...]
    left_to: str = ""
    """The ID of the only rule that may count it, or "" if any may."""


def problems(timeline: Timeline, attachment: Attachment) -> list[EndStateProblem]:
    """How the attachment differs from the right end state, as the history stands."""
    find = _attach_problems if attachment.deleted == NEVER else _detach_problems
    return list(find(timeline, attachment))


def pv_problems(timeline: Timeline, pv: Life) -> list[EndStateProblem]:
    if not pv.protected() or not all(a.last.gone for a in timeline.users[pv]):
        return []
    if pv.deleted < NEVER:
        message = f"The attacher's finalizer stays on the deleted, unused {pv.name}."
        left_to = "removal-always-on" if timeline.outlived_publishing(pv) else ""
        return [EndStateProblem("stuck", message, positions(pv.deleted), left_to)]
    if rollbacks := pv.marked(Action.ROLL_BACK):
        message = f"The attacher's finalizer stays on the unused {pv.name}, after its rollback."
        return [EndStateProblem("stuck", message, positions(*rollbacks), "migrated-volumes-detach")]
    return []


def all_problems(timeline: Timeline) -> list[EndStateProblem]:
    found = [p for attachment in timeline.attachments for p in problems(timeline, attachment)]
    return found + [p for pv in timeline.pvs for p in pv_problems(timeline, pv)]


def awaited(timeline: Timeline) -> list[EndStateProblem]:
    """The problems worth waiting on. A leak is not: no object is left to remind the attacher."""
    return [problem for problem in all_problems(timeline) if problem.kind != "leaked"]


def converges(
    timeline: Timeline, attachment: Attachment, *cause: int, rule: str = ""
) -> Iterator[Finding]:
    """Judge the end state of an attachment and its PV, but for a stale `attached: true`."""
    found = [p for p in problems(timeline, attachment) if p.kind != "stale-status"]
    if attachment.pv:
        found += pv_problems(timeline, attachment.pv)
    return verdict_on(timeline, found, *cause, rule=rule)


def verdict_on(
    timeline: Timeline, found: list[EndStateProblem], *cause: int, rule: str = ""
) -> Iterator[Finding]:
    """Count the problems that any rule, or `rule`, may; none if a pair's driver is to blame."""
    if timeline.final == NEVER:
        yield Unproven("the case ended before the attacher had time to finish")
    elif not found:
        yield Kept()
    elif all(step.data.get("fault") == "attacher" for _, step in timeline.steps(Action.STUCK)):
        for problem in (p for p in found if p.left_to in ("", rule)):
            yield Broken(problem.message, timeline.final, positions(*cause, *problem.evidence))


def early_release(timeline: Timeline, attachment: Attachment) -> tuple[Cause, Broken] | None:
    """The first write that reports a detach while the volume may be published, and its cause."""
    for index, before, after in attachment.attacher_changes():
        if index == attachment.released:
            action = "released the VolumeAttachment"
        elif before.attached and not after.attached and not after.gone and after.deleting:
            # Once someone else has taken its finalizer, no-unpublish-without-finalizer applies.
            if attachment.marked(Action.FORGE) and not attachment.protected(index):
                continue
            action = "marked the VolumeAttachment detached"
        else:
            continue
        if not attachment.may_be_published(index) or not timeline.can_publish(index):
            continue
        cause: Cause = "no-call"
        when = "with no OK unpublish since its last publish"
        evidence = positions(attachment.deleted, attachment.publishes[-1].start)
        tried = [call for call in attachment.unpublishes if call.start < index]
        if tried and not (tried[-1].ok and tried[-1].end < index):
            evidence = positions(attachment.deleted, tried[-1].start)
            cause, when = "no-answer", "though its unpublish had got no answer"
            if tried[-1].failed and tried[-1].end < index:
                cause = "not-found" if tried[-1].code == "NOT_FOUND" else "error"
                when = f"after {tried[-1].code}"
        message = f"The attacher {action} {when}."
        if nodes := _published_to(timeline, attachment):
            message += f" {attachment.volume} is still published to {nodes[0]}."
        return cause, Broken(message, index, evidence)
    return None


def _may_stop(attachment: Attachment, calls: list[Exchange]) -> bool:
    """Whether the last answer tells it to fix something first, and the suite has not done that."""
    refused = bool(calls) and calls[-1].code in STOP_CODES[calls[-1].call.rpc]
    return refused and not attachment.marked(Action.CAUSE_FIXED)


def _published_to(timeline: Timeline, attachment: Attachment) -> list[str]:
    return [id for id in attachment.node_ids if (attachment.volume, id) in timeline.still_published]


def _stuck_rule(timeline: Timeline, attachment: Attachment) -> str:
    if timeline.outlived_publishing(attachment):
        return "removal-always-on"
    if attachment.unpublishes:
        return "not-found-retried" if attachment.unpublishes[-1].code == "NOT_FOUND" else ""
    return "missing-ok-detaches" if timeline.vanished(attachment) < attachment.deleted else ""


def _legal(attachment: Attachment) -> bool:
    """Whether there is a CSI volume to attach, with access modes that CSI can express."""
    modes = set(texts(attachment.source.get("accessModes")))
    return bool(mapping(attachment.source, "csi")) and modes != {"ReadWriteOnce", "ReadOnlyMany"}


def _mode_too_narrow(attachment: Attachment) -> bool:
    """Whether the driver refused to share a volume only because it was published for one node."""
    last = attachment.publishes[-1]
    refused = last.code == "FAILED_PRECONDITION" and not last.call.fault and last.single_node
    shared = "ReadWriteMany" in texts(attachment.source.get("accessModes"))
    return refused and shared and not attachment.in_tree


def _attach_problems(timeline: Timeline, attachment: Attachment) -> Iterator[EndStateProblem]:
    pv_deleted = attachment.pv and attachment.pv.deleted < NEVER
    impossible = (
        (_may_stop(attachment, attachment.publishes) and not _mode_too_narrow(attachment))
        or not _legal(attachment)
        or not timeline.node_id(attachment)
        or (not attachment.last.attached and (pv_deleted or lacking(timeline, attachment, NEVER)))
        or timeline.vanished(attachment) < NEVER
    )
    if impossible:
        return
    evidence = positions(attachment.born, *(call.start for call in attachment.calls[-2:]))
    if not attachment.last.attached:
        message = f"The VolumeAttachment of {attachment.volume} was never marked attached."
        yield EndStateProblem("unattached", message, evidence)
    elif timeline.can_publish() and not _published_to(timeline, attachment):
        message = f"{attachment.volume} is not published, but its VolumeAttachment says it is."
        behind = any(s.name == attachment.volume for _, s in timeline.steps(Action.DETACH_BEHIND))
        yield EndStateProblem("unattached", message, evidence, "list-reconciles" if behind else "")


def _detach_problems(timeline: Timeline, attachment: Attachment) -> Iterator[EndStateProblem]:
    evidence = positions(attachment.deleted, *(call.start for call in attachment.calls[-2:]))
    if attachment.protected():
        if not _may_stop(attachment, attachment.unpublishes):
            message = f"The deleted VolumeAttachment of {attachment.volume} was never released."
            yield EndStateProblem("stuck", message, evidence, _stuck_rule(timeline, attachment))
        return
    if attachment.marked(Action.FORGE) or not timeline.can_publish():
        return
    evidence = positions(*evidence, attachment.released)
    if attachment.last.attached and not attachment.last.gone:
        message = f"The released VolumeAttachment of {attachment.volume} still says attached."
        yield EndStateProblem("stale-status", message, evidence)
    # unpublish-original-node judges a leak to an older node ID, and not-found-keeps-finalizer one
    # after NOT_FOUND.
    if len(attachment.node_ids) == 1 and not attachment.replaced:
        early = early_release(timeline, attachment)
        if _published_to(timeline, attachment) and not (early and early[0] == "not-found"):
            node = attachment.node_ids[0]
            message = f"{attachment.volume} is still published to {node}, and nothing records it."
            yield EndStateProblem("leaked", message, evidence)
