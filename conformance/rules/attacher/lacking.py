"""Whether the objects that a call is built from exist."""

from conformance.history.calls import mapping
from conformance.history.events import PV, SECRET, Step
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import Attachment, Timeline


def lacking(timeline: Timeline, attachment: Attachment, index: int) -> str:
    """What a call for the attachment needs, and the API did not have at that point; or ""."""
    if name := attachment.pv_name:
        lives = [pv for pv in timeline.named[PV, name] if pv.born < index]
        if not lives or lives[-1].at(index).gone:
            return "the PV"
    steps = [step for i, step in secret_steps(timeline, attachment) if i < index]
    if steps and steps[-1].action == Action.DELETE:
        return "the Secret"
    return "" if timeline.node_id(attachment, index) else "the node's ID"


def secret_steps(timeline: Timeline, attachment: Attachment) -> list[tuple[int, Step]]:
    """Where the suite stored or deleted the volume's Secret."""
    name = mapping(attachment.source, "csi", "controllerPublishSecretRef").get("name")
    if not name:
        return []
    deletions = [(i, step) for i, step in timeline.steps(Action.DELETE) if step.kind == SECRET]
    steps = sorted([*timeline.steps(Action.SECRET), *deletions], key=lambda each: each[0])
    return [(index, step) for index, step in steps if step.name == name]
