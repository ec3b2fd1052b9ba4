"""Rules about reaching the right end state after something went wrong around the attacher."""

from collections.abc import Iterator

from conformance.history.calls import NEVER
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import converges, problems, verdict_on
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Timeline
from conformance.rules.core import Broken, Finding, NotApplicable


@REGISTRY.rule(
    "recreated-attaches",
    "baseline",
    "load balancer",
    must="leave a VolumeAttachment published that was deleted and created again under the same "
    "name, at any point of the detach",
    harm="data at risk",
    otherwise="A pod that restarts on the same node waits for ever, or loses its disk.",
    fix="Key what you remember by UID, not by name, and look again after every detach.",
)
def recreated_attaches(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if attachment.previous and attachment.deleted == NEVER:
            yield from converges(timeline, attachment, attachment.previous.deleted)


@REGISTRY.rule(
    "api-error-converges",
    "baseline",
    "cluster access",
    must="reach the right end state when any one of its writes fails, conflicts or loses its reply",
    harm="stuck",
    otherwise="One hiccup of the API server leaves a pod or a PV hanging.",
    fix="Retry after every failed write, from the object's state and not from where you were.",
)
def api_error_converges(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if faults := attachment.all_faults:
            yield from converges(timeline, attachment, *faults)


@REGISTRY.rule(
    "restart-converges",
    "baseline",
    "load balancer",
    must="reach the right end state when killed at any step, or when changes happen while it is "
    "down",
    harm="stuck",
    otherwise="An upgrade or eviction of the attacher leaves volumes hanging or leaked.",
    fix="Keep all that you need in the objects, and look at each of them at start-up.",
)
def restart_converges(timeline: Timeline) -> Iterator[Finding]:
    if stops := timeline.stops():
        for attachment in timeline.attachments:
            yield from converges(timeline, attachment, *_first_after(attachment, stops))


def _first_after(attachment: Attachment, indexes: list[int]) -> list[int]:
    return [index for index in indexes if index > attachment.born][:1] or indexes[-1:]


@REGISTRY.rule(
    "watch-loss-converges",
    "baseline",
    "load balancer",
    must="keep running and catch up when its watch expires and objects changed or vanished "
    "meanwhile",
    harm="stuck",
    otherwise="After a busy spell or an API server restart, the attacher crashes or goes deaf.",
    fix="On 410 Gone, list again, and treat what the list lacks as deleted.",
)
def watch_loss_converges(timeline: Timeline) -> Iterator[Finding]:
    for index, step in timeline.steps(Action.WATCH_EXPIRED):
        if not step.data.get("watches"):
            yield NotApplicable("the attacher keeps no watch")
            continue
        for crash in timeline.crashes:
            if crash > index:
                yield Broken("The attacher exited after its watch ended.", crash, (index,))
        for attachment in timeline.attachments:
            yield from converges(timeline, attachment, index)


@REGISTRY.rule(
    "status-settles",
    "strict",
    "cluster access",
    must="reach `attached: false` when another finalizer holds the VolumeAttachment, and a write "
    "fails, a reply is lost or it is killed between its two writes",
    harm="stuck",
    otherwise="The VolumeAttachment says attached for ever, so whoever waits on that hangs.",
    fix="Set `attached: false` on any deleted VolumeAttachment that lacks your finalizer.",
)
def status_settles(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        if attachment.released == NEVER or attachment.last.gone:
            continue
        faults = [index for index in attachment.faults if index > attachment.deleted]
        if causes := faults + timeline.stops(attachment.deleted)[:1]:
            stale = [p for p in problems(timeline, attachment) if p.kind == "stale-status"]
            yield from verdict_on(timeline, stale, *causes)
