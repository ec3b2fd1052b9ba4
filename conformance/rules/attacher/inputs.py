"""Rules about the objects that a call is built from, when they change or are missing."""

from collections.abc import Iterator

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.events import Step
from conformance.history.steps import Action, Label
from conformance.rules.attacher.end_state import converges, early_release
from conformance.rules.attacher.lacking import lacking, secret_steps
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept


@REGISTRY.rule(
    "unknown-is-not-detached",
    "baseline",
    "practice",
    must="keep its finalizer and report an error when it cannot make the call because the PV, the "
    "Secret or the node's ID is gone, and finish once it can",
    harm="data at risk",
    otherwise="A disk stays attached with no record of it, or a pod hangs with no reason given.",
    fix="Treat a failed look-up like a failed call: report it, and try again later.",
)
def unknown_is_not_detached(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        detaching = attachment.deleted < NEVER
        asked = attachment.deleted if detaching else attachment.born
        if detaching and not attachment.protected(asked):
            continue
        if timeline.vanished(attachment) < asked:
            continue  # missing-ok-detaches judges this.
        if not (what := lacking(timeline, attachment, asked)):
            continue
        early = early_release(timeline, attachment)
        if early and early[0] == "no-call":
            broken = early[1]
            yield Broken(f"With {what} gone: {broken.message}", broken.culprit, broken.evidence)
            continue
        waited = timeline.next(Action.GAVE_UP, asked)
        if (
            waited < attachment.released
            and lacking(timeline, attachment, waited)
            and not any(asked < call.start < waited for call in attachment.calls)
            and not attachment.faults
        ):
            state = attachment.at(waited)
            if (state.detach_error if detaching else state.attach_error) is None:
                message = f"The attacher never reported that {what} is gone."
                yield Broken(message, waited, positions(asked))
        if attachment.released < NEVER or not lacking(timeline, attachment, NEVER):
            yield from converges(timeline, attachment, asked)


@REGISTRY.rule(
    "secrets-current",
    "baseline",
    "practice",
    must="send the Secret as it is now, and never publish without one that the PV names",
    harm="stuck",
    otherwise="After credentials are rotated or withdrawn, it goes on using the old ones, or none.",
    fix="Read the Secret for every call, or watch it, and fail the attempt if it cannot be read.",
)
def secrets_current(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        steps = secret_steps(timeline, attachment)
        for call in attachment.calls if steps else ():
            if call.publishes and not call.call.request.get("secrets"):
                message = f"The attacher published {attachment.volume} without its Secret."
                yield Broken(message, call.start, positions(attachment.born))
            elif earlier := [(index, step) for index, step in steps if index < call.end]:
                yield from _after_change(timeline, attachment, call, *earlier[-1])


def _after_change(
    timeline: Timeline, attachment: Attachment, call: Exchange, changed: int, step: Step
) -> Iterator[Finding]:
    """Judge a call whose attempt began after the attacher had time to learn of the change.

    A call meets only one fault, so of one that met another the Secret's value is unknown.
    """
    began = attachment.attempt_began(call.start)
    if not call.publishes and attachment.deleted < call.start:
        began = max(began, attachment.deleted)
    if timeline.next(Action.WINDOW, changed) > began:
        return
    if step.action == Action.DELETE and call.publishes:
        message = f"The attacher published {attachment.volume} with a Secret that was deleted."
        yield Broken(message, call.start, positions(changed))
    elif step.data.get("rotated") and call.call.fault in (Label.PLAIN, Label.OLD_SECRET):
        message = f"{call.call.rpc} of {attachment.volume} does not carry the Secret's new value."
        yield Broken(message, call.start, positions(changed))
    elif step.data.get("rotated") and call.call.fault == Label.RIGHT_SECRET:
        yield Kept()
