"""Rules about being a good client of the plugin."""

from collections.abc import Iterator

from conformance.history.calls import NEVER, positions
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import converges
from conformance.rules.attacher.timeline import REGISTRY, Timeline
from conformance.rules.core import Broken, Finding, Kept

_NEEDS = {
    PUBLISH: "PUBLISH_UNPUBLISH_VOLUME",
    UNPUBLISH: "PUBLISH_UNPUBLISH_VOLUME",
    "ListVolumes": "LIST_VOLUMES",
    "ControllerGetVolume": "GET_VOLUME",
    "GetCapacity": "GET_CAPACITY",
    "CreateVolume": "CREATE_DELETE_VOLUME",
    "DeleteVolume": "CREATE_DELETE_VOLUME",
}


@REGISTRY.rule(
    "capabilities-respected",
    "baseline",
    "spec",
    "practice",
    must="call only what the driver advertises, and, if it sends `Probe`, wait until that is ready",
    harm="stuck",
    otherwise="Volumes of a driver that needs no attach never start, and one that is still "
    "starting gets work.",
    fix="Probe until ready, read both lists of capabilities, and without "
    "`PUBLISH_UNPUBLISH_VOLUME` just mark each VolumeAttachment attached.",
)
def capabilities_respected(timeline: Timeline) -> Iterator[Finding]:
    probes = [call for call in timeline.exchanges if call.call.rpc == "Probe"]
    readies = [call.end for call in probes if call.ok and call.response.get("ready") is not False]
    ready = min(readies, default=NEVER)
    # The spec lets a caller do without Probe.
    warned = min((call.end for call in probes), default=NEVER)
    reported: set[str] = set()
    # With no proxy the mock is shared, and a call that names no volume belongs to no case.
    for call in (c for c in timeline.exchanges if c.volume or timeline.header.proxied):
        rpc, offered = call.call.rpc, timeline.capabilities(call.start)
        if rpc in _NEEDS and warned < call.start < ready:
            message = f"The attacher sent {rpc} before Probe had answered ready."
        elif rpc in _NEEDS and _NEEDS[rpc] not in offered:
            message = f"The attacher sent {rpc}, but the driver does not advertise {_NEEDS[rpc]}."
        elif rpc == "ControllerGetCapabilities" and not offered:
            message = f"The attacher sent {rpc}, but the driver has no Controller service."
        else:
            continue
        if message not in reported:
            reported.add(message)
            evidence = [probe.start for probe in probes if probe.start < call.start][-1:]
            yield Broken(message, call.start, positions(*evidence))
    for attachment in timeline.attachments:
        if not timeline.can_publish(attachment.born):
            yield from converges(timeline, attachment)
        elif attachment.publishes:
            yield Kept()


@REGISTRY.rule(
    "secrets-not-leaked",
    "baseline",
    "spec",
    must="keep secret values out of its log and of the VolumeAttachment",
    harm="data at risk",
    otherwise="Whoever can read logs or VolumeAttachments gets the storage system's credentials.",
    fix="Strip the fields marked `csi_secret` before you log a request or put it in an error.",
)
def secrets_not_leaked(timeline: Timeline) -> Iterator[Finding]:
    sent = [call.start for call in timeline.exchanges if call.call.request.get("secrets")]
    for index, step in timeline.steps(Action.LEAK):
        message = f"The value of a secret is in {step.data.get('where')}."
        yield Broken(message, index, positions(*sent[:1]))
    if sent and timeline.next(Action.SEARCHED, sent[0]) < NEVER:
        yield Kept()
