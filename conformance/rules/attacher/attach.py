"""Rules about attaching."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from conformance.history.calls import NEVER, Exchange, mapping, positions, texts
from conformance.history.events import PV
from conformance.history.steps import Action, Label
from conformance.rules.attacher.end_state import converges
from conformance.rules.attacher.error_reports import (
    error_outlasts_success,
    error_reported,
    wrong_error_codes,
)
from conformance.rules.attacher.repeats import excused
from conformance.rules.attacher.status import full_node_omitted
from conformance.rules.attacher.timeline import REGISTRY, Attachment, Life, Timeline
from conformance.rules.core import Broken, Finding, Kept
from conformance.rules.safety import attachers_act

# Each PV access mode's CSI mode, and the newer one that SINGLE_NODE_MULTI_WRITER also allows.
_MODES = {
    "ReadWriteOnce": ("SINGLE_NODE_WRITER", "SINGLE_NODE_MULTI_WRITER"),
    "ReadWriteOncePod": ("SINGLE_NODE_WRITER", "SINGLE_NODE_SINGLE_WRITER"),
    "ReadOnlyMany": ("MULTI_NODE_READER_ONLY",),
    "ReadWriteMany": ("MULTI_NODE_MULTI_WRITER",),
}
NEWER_MODES = ("SINGLE_NODE_MULTI_WRITER", "SINGLE_NODE_SINGLE_WRITER")


@REGISTRY.rule(
    "attach-needs-ok",
    "baseline",
    "spec",
    "practice",
    must="set `attached: true` only after an OK publish, keep the latest `publish_context` as the "
    "attachment metadata, and show the latest failure in `attachError` until a publish succeeds; "
    "if it sets `errorCode` at all, set it right, and for RESOURCE_EXHAUSTED",
    harm="data at risk",
    otherwise="The kubelet mounts a disk that is not there or looks for it in the wrong place, or "
    "a pod waits with no reason given.",
    fix="Write the status only from an OK reply, and copy its `publish_context`. Write every other "
    "outcome to `attachError`.",
    safety=attachers_act,
)
def attach_needs_ok(timeline: Timeline) -> Iterator[Finding]:
    if not timeline.marked(Action.SWITCH):  # upgrade-keeps-features compares two releases.
        yield from _full_node_unreported(timeline)
    for attachment in timeline.attachments:
        for index, before, after in attachment.attacher_changes():
            if after.attached and not before.attached and timeline.can_publish(index):
                yield _marked_attached(attachment, index, after.metadata)
            elif after.attached and not after.deleting and after.metadata != before.metadata:
                yield from _metadata_replaced(attachment, index, after.metadata)
        failures = [c for c in attachment.publishes if c.failed or c.timed_out]
        yield from error_reported(timeline, attachment, failures)
        yield from wrong_error_codes(timeline, attachment)
        yield from _outdated_status(timeline, attachment)
        disturbed = (
            timeline.stops()
            or timeline.marked(Action.WATCH_EXPIRED)
            or attachment.all_faults
            or (attachment.publishes and not attachment.publishes[-1].ok)
        )
        if attachment.deleted == NEVER and not disturbed:
            yield from (f for f in converges(timeline, attachment) if not isinstance(f, Kept))


def _full_node_unreported(timeline: Timeline) -> Iterator[Broken]:
    """error-code-reported judges an attacher that sets no code. The kubelet reads only this one."""
    coded = [
        index
        for attachment in timeline.attachments
        for index, _, after in attachment.attacher_changes()
        if after.attach_error_code is not None
    ]
    for attachment in timeline.attachments if coded else ():
        if omission := full_node_omitted(attachment):
            yield Broken(omission.message, omission.culprit, (*omission.evidence, coded[0]))


def _outdated_status(timeline: Timeline, attachment: Attachment) -> Iterator[Broken]:
    """Judge what the status says in the end, against the last publish."""
    state, last = attachment.last, attachment.publishes[-1] if attachment.publishes else None
    if not (last and last.ok and state.attached and attachment.deleted == NEVER):
        return
    if timeline.stops(last.start) or attachment.faults:
        return
    if not timeline.next(Action.CAUGHT_UP, last.end) < timeline.final < NEVER:
        return
    context = mapping(last.response, "publish_context")
    earlier = (mapping(call.response, "publish_context") for call in attachment.publishes)
    # The attacher may add keys of its own, and may take an empty context for "as before".
    withdrawn = {key for each in earlier for key in each} - context.keys() if context else set()
    if not context.items() <= state.metadata.items() or withdrawn & state.metadata.keys():
        message = f"The attachment metadata stays {state.metadata}, but the driver gave {context}."
        yield Broken(message, timeline.final, positions(last.start))
    yield from error_outlasts_success(timeline, attachment)


def _metadata_replaced(
    attachment: Attachment, index: int, metadata: dict[str, str]
) -> Iterator[Broken]:
    answered = [call for call in attachment.publishes if call.ok and call.end < index]
    contexts = [mapping(call.response, "publish_context") for call in answered]
    if contexts and not any(context.items() <= metadata.items() for context in contexts):
        message = f"The attachment metadata became {metadata}, but the driver gave {contexts[-1]}."
        yield Broken(message, index, positions(answered[-1].start))


def _marked_attached(attachment: Attachment, index: int, metadata: dict[str, str]) -> Finding:
    earlier = [call for call in attachment.publishes if call.start < index]
    contexts = [mapping(c.response, "publish_context") for c in earlier if c.ok and c.end < index]
    evidence = positions(attachment.born, *(call.start for call in earlier[-1:]))
    if not contexts:
        message = f"The attacher marked {attachment.volume} attached with no OK publish."
        return Broken(message, index, evidence)
    if metadata not in contexts:
        message = f"The attachment metadata is {metadata}, but the driver gave {contexts[-1]}."
        return Broken(message, index, evidence)
    return Kept()


@REGISTRY.rule(
    "request-matches",
    "baseline",
    "spec",
    "practice",
    must="send the PV's handle, the CSINode's ID, the access type and mode, context and secrets, "
    "for PVs and inline specs, map each access mode in one way, and send `readonly` only with "
    "`PUBLISH_READONLY`",
    harm="data at risk",
    otherwise="The driver attaches or detaches the wrong thing, in the wrong mode, or refuses.",
    fix="Build both requests from the volume's spec and this driver's entry in the CSINode.",
    safety=attachers_act,
)
def request_matches(timeline: Timeline) -> Iterator[Finding]:
    for call in timeline.strays:
        yield Broken(f"No VolumeAttachment of this driver names {call.volume!r}.", call.start)
    secrets = {step.name: step.data for _, step in timeline.steps(Action.SECRET)}
    for attachment in timeline.attachments:
        for call in attachment.calls:
            if wrong := list(_differences(timeline, attachment, call, secrets)):
                message = f"In {call.call.rpc} of {attachment.volume}, {'; '.join(wrong)}."
                yield Broken(message, call.start, positions(attachment.born))
            else:
                yield Kept()
    if not timeline.marked(Action.SWITCH):  # upgrade-keeps-features compares two releases.
        yield from _mixed_modes(timeline)


def _mixed_modes(timeline: Timeline) -> Iterator[Broken]:
    """An attacher need not use the newer modes, but one that does must for every kind of volume."""
    sent = [
        (tuple(texts(attachment.source.get("accessModes"))), call)
        for attachment in timeline.attachments
        for call in attachment.publishes
        if "SINGLE_NODE_MULTI_WRITER" in timeline.capabilities(call.start)
    ]
    newer = {modes: call for modes, call in sent if access_mode(call) in NEWER_MODES}
    for modes, call in sent:
        if modes in newer and access_mode(call) == "SINGLE_NODE_WRITER":
            other = newer[modes]
            message = (
                f"Both are {' and '.join(modes)}, but {other.volume} was published as "
                f"{access_mode(other)}, and {call.volume} as SINGLE_NODE_WRITER."
            )
            yield Broken(message, call.start, positions(other.start))


def access_mode(call: Exchange) -> object:
    return mapping(call.call.request, "volume_capability", "access_mode").get("mode")


def _differences(
    timeline: Timeline, attachment: Attachment, call: Exchange, secrets: dict[str, dict[str, Any]]
) -> Iterator[str]:
    request, source = call.call.request, attachment.source
    csi = mapping(source, "csi")
    secret = secrets.get(str(mapping(csi, "controllerPublishSecretRef").get("name")), {})
    ids = timeline.known_node_ids(attachment, call.start) if call.publishes else attachment.node_ids
    fields: list[tuple[str, object, list[Any]]] = [
        ("node_id", call.node, ids),
        ("the secrets' keys", sorted(mapping(request, "secrets")), [texts(secret.get("keys"))]),
    ]
    if call.publishes:
        capabilities = timeline.capabilities(call.start)
        capability = mapping(request, "volume_capability")
        block = source.get("volumeMode") == "Block"
        readonly = bool(csi.get("readOnly")) and "PUBLISH_READONLY" in capabilities
        allowed = 2 if "SINGLE_NODE_MULTI_WRITER" in capabilities else 1
        kinds = texts(source.get("accessModes"))
        if "ReadWriteMany" in kinds:  # Its pods may write.
            kinds = [kind for kind in kinds if kind != "ReadOnlyMany"]
        modes = [mode for kind in kinds for mode in _MODES.get(kind, ())[:allowed]]
        access_type = next((key for key in ("block", "mount") if key in capability), "")
        fields += [
            ("the access type", access_type, ["block" if block else "mount"]),
            ("the access mode", access_mode(call), modes),
            ("readonly", request.get("readonly", False), [readonly]),
        ]
        context = mapping(request, "volume_context")
        if not attachment.in_tree:  # A translation may add attributes of its own.
            fields.append(("the context", context, [mapping(csi, "volumeAttributes")]))
        elif partition := csi.get("partition"):
            fields.append(("the partition", context.get("partition"), [str(partition)]))
        if access_type == "mount" and not block:
            mount = mapping(capability, "mount")
            flags = texts(mount.get("mount_flags"))
            fields.append(("mount_flags", flags, [texts(source.get("mountOptions"))]))
            if csi.get("fsType"):  # Without one, the attacher may choose.
                fields.append(("fs_type", mount.get("fs_type", ""), [csi["fsType"]]))
    for name, sent, right in fields:
        if sent not in right:
            if right:
                yield f"{name} should be {' or '.join(map(repr, right))}, not {sent!r}"
            else:
                yield f"{name} is {sent!r}, though no object gives one"
    if secret.get("compared") and call.call.fault != Label.RIGHT_SECRET:
        yield "the secret's value is not the one in the Secret"


@REGISTRY.rule(
    "finalizer-before-publish",
    "baseline",
    "load balancer",
    must="have its finalizer stored on the VolumeAttachment and the PV before it publishes, and "
    "not publish if that write fails",
    harm="data at risk",
    otherwise="If the object is deleted in between, the disk stays attached with no record.",
    fix="Wait for both finalizer writes to succeed, then call the driver.",
    safety=attachers_act,
)
def finalizer_before_publish(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        for call in attachment.publishes:
            pvs = [pv for pv in attachment.pvs if pv.born < call.start] or attachment.pvs[:1]
            stripped = min((i for pv in pvs for i in pv.marked(Action.FORGE)), default=NEVER)
            for life in (attachment, *pvs[-1:]):
                if (known := _known_during(timeline, life, call)) is None:
                    continue
                if life.kind == PV and stripped < known:
                    continue  # Someone else took its finalizers off.
                if life.protected(known):
                    yield Kept()
                    continue
                refused = [index for index in life.faults if index < call.start]
                yield Broken(
                    f"The attacher published {attachment.volume} while the {life.kind} had no "
                    "finalizer of its own.",
                    call.start,
                    positions(attachment.born, *refused[-1:], known),
                )


def _known_during(timeline: Timeline, life: Life, call: Exchange) -> int | None:
    """A position during the call at which the object's record is up to date, if there is one."""
    if timeline.header.proxied:
        return call.start
    return next((i for i in life.marked(Action.READ) if call.start < i < call.end), None)


@REGISTRY.rule(
    "publish-once",
    "strict",
    "practice",
    must="not repeat an OK publish",
    harm="wasteful",
    otherwise="Each repeat costs the storage system a call, and counts against its rate limits.",
    fix="Do not act on a cached VolumeAttachment that is older than your own last write to it.",
)
def publish_once(timeline: Timeline) -> Iterator[Finding]:
    for attachment in timeline.attachments:
        for first, second in pairwise(attachment.publishes):
            if first.ok and not excused(timeline, attachment, first.start, second):
                message = f"The attacher published {attachment.volume} again after an OK."
                yield Broken(message, second.start, positions(first.start))
        if any(call.ok for call in attachment.publishes) and timeline.final < NEVER:
            yield Kept()
