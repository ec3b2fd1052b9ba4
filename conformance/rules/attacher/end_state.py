"""What the right end state is, and which releases came too early. Many rules share both."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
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


def problems(timeline: Timeline, attachment: Attachment) -> list[EndStateProblem]:
    """How the attachment differs from the right end state, as the history stands."""
    if attachment.deleted == NEVER:
        return list(_wanted(timeline, attachment))
    return list(_unwanted(timeline, attachment))


def pv_problems(timeline: Timeline, pv: Life) -> list[EndStateProblem]:
    if pv.deleted < NEVER and pv.protected() and all(a.last.gone for a in timeline.users[pv]):
        message = f"The attacher's finalizer stays on the deleted, unused {pv.name}."
        return [EndStateProblem("stuck", message, positions(pv.deleted))]
    return []


def all_problems(timeline: Timeline) -> list[EndStateProblem]:
    found = [p for attachment in timeline.attachments for p in problems(timeline, attachment)]
    return found + [p for pv in timeline.pvs for p in pv_problems(timeline, pv)]


def awaited(timeline: Timeline) -> list[EndStateProblem]:
    """The problems that an attacher may yet mend. It has no record left of a leaked volume."""
    return [problem for problem in all_problems(timeline) if problem.kind != "leaked"]


def converges(timeline: Timeline, attachment: Attachment, *cause: int) -> Iterator[Finding]:
    """Judge the end state of an attachment and its PV. A stale status is not judged here."""
    found = [p for p in problems(timeline, attachment) if p.kind != "stale-status"]
    if attachment.pv:
        found += pv_problems(timeline, attachment.pv)
    return verdict_on(timeline, found, *cause)


def verdict_on(timeline: Timeline, found: list[EndStateProblem], *cause: int) -> Iterator[Finding]:
    if timeline.final == NEVER:
        yield Unproven("the case ended before the attacher had time to finish")
    elif not found:
        yield Kept()
    else:
        for problem in found:
            yield Broken(problem.message, timeline.final, positions(*cause, *problem.evidence))


def early_release(timeline: Timeline, attachment: Attachment) -> tuple[Cause, Broken] | None:
    """The first write that calls the volume detached while it may not be, and what led to it."""
    for index, before, after in attachment.attacher_changes():
        if index == attachment.released:
            action = "released the VolumeAttachment"
        elif before.attached and not after.attached and not after.gone and after.deleting:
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


def may_stop(calls: list[Exchange]) -> bool:
    return bool(calls) and calls[-1].code in STOP_CODES[calls[-1].call.rpc]


def _published_to(timeline: Timeline, attachment: Attachment) -> list[str]:
    return [id for id in attachment.node_ids if (attachment.volume, id) in timeline.still_published]


def _wanted(timeline: Timeline, attachment: Attachment) -> Iterator[EndStateProblem]:
    impossible = (
        may_stop(attachment.publishes)
        or not timeline.node_id(attachment)
        or (attachment.pv and attachment.pv.deleted < NEVER and not attachment.last.attached)
        or any(
            step.name in (attachment.volume, *attachment.node_ids)
            for _, step in timeline.steps(Action.VANISH)
        )
    )
    if impossible:
        return
    evidence = positions(attachment.born, *(call.start for call in attachment.calls[-2:]))
    if not attachment.last.attached:
        message = f"The VolumeAttachment of {attachment.volume} was never marked attached."
        yield EndStateProblem("unattached", message, evidence)
    elif timeline.can_publish() and not _published_to(timeline, attachment):
        message = f"{attachment.volume} is not published, but its VolumeAttachment says it is."
        yield EndStateProblem("unattached", message, evidence)


def _unwanted(timeline: Timeline, attachment: Attachment) -> Iterator[EndStateProblem]:
    evidence = positions(attachment.deleted, *(call.start for call in attachment.calls[-2:]))
    if attachment.protected():
        if not may_stop(attachment.unpublishes):
            message = f"The deleted VolumeAttachment of {attachment.volume} was never released."
            yield EndStateProblem("stuck", message, evidence)
        return
    if attachment.marked(Action.FORGE) or not timeline.can_publish():
        return
    evidence = positions(*evidence, attachment.released)
    if attachment.last.attached and not attachment.last.gone:
        message = f"The released VolumeAttachment of {attachment.volume} still says attached."
        yield EndStateProblem("stale-status", message, evidence)
    # A leak to an older node ID, or after NOT_FOUND, has a rule of its own in another profile.
    node = attachment.node_ids[-1] if attachment.node_ids else ""
    if not attachment.replaced and (attachment.volume, node) in timeline.still_published:
        early = early_release(timeline, attachment)
        if len(attachment.node_ids) == 1 and not (early and early[0] == "not-found"):
            message = f"{attachment.volume} is still published to {node}, and nothing records it."
            yield EndStateProblem("leaked", message, evidence)
