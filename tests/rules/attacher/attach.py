"""Histories for the rules in conformance/rules/attacher/attach.py."""

from conformance.history.events import PUBLISH, PV, VA
from conformance.history.steps import Action, Label
from tests.rules.attacher.builder import (
    ATTACH,
    ATTACH_ERROR,
    ATTACHED,
    CAUGHT_UP,
    CONTEXT,
    CONTROLLER,
    CREATED,
    DETACH,
    FINAL,
    GAVE_UP,
    HANGS,
    LISTS,
    MOUNT,
    OTHER,
    OWN,
    PROTECTED,
    PUBLISHING,
    RESTART,
    advertise,
    answer,
    attached,
    create_pv,
    create_va,
    delete,
    edit,
    failed_write,
    header,
    listing,
    mark_attached,
    node,
    page,
    protect,
    publish,
    recorded_late,
    send,
    step,
    unpublish,
    volume_spec,
    write,
)
from tests.rules.attacher.rows import breaks, keeps, never

SECRET = {"controllerPublishSecretRef": {"name": "s"}}
KEY = {"key": "<redacted>"}
COMPARED = step(Action.SECRET, "s", keys=["key"], compared=True)
BLOCK = {"block": {}, "access_mode": MOUNT["access_mode"]}
READONLY = advertise(CONTROLLER, PUBLISHING, "PUBLISH_READONLY")
NEW_MODES = advertise(CONTROLLER, PUBLISHING, "SINGLE_NODE_MULTI_WRITER")
FULL = [PROTECTED, publish("RESOURCE_EXHAUSTED", message="full")]
CODED = [create_pv("a"), create_va("a"), protect("a"), publish("INTERNAL", volume="a")]
CODED += [write(VA, "a", attach_error="failed", attach_error_code=13)]
NO_PROXY = header(proxied=False)
READ = [step(Action.READ, "v", VA), step(Action.READ, "v", PV)]


BUSY = publish("UNAVAILABLE", message="busy")


def busy(code):
    first = [publish("INTERNAL", message="odd"), write(attach_error="odd", attach_error_code=13)]
    return [PROTECTED, first, BUSY, write(attach_error="busy", attach_error_code=code)]


def volume(**spec):
    return [create_pv(**spec), create_va(), protect()]


def publish_with(mode="SINGLE_NODE_WRITER", **mount):
    return publish(volume_capability={"mount": mount, "access_mode": {"mode": mode}})


MANY = ["ReadOnlyMany", "ReadWriteMany"]
EDITED = [create_pv(), edit(PV, spec=volume_spec(mountOptions=["sync"])), create_va(), protect()]
PARTITIONED = volume(awsElasticBlockStore={"volumeID": "v", "partition": 2})


TABLES = {
    "attach-needs-ok": [
        keeps("the failure's code", busy(14), CAUGHT_UP, BUSY, BUSY),
        keeps("an earlier code, from a cache that may be stale", busy(13), BUSY, BUSY),
        breaks("an earlier failure's code", busy(13), CAUGHT_UP, BUSY, BUSY, says="still 13"),
        keeps("no code for any error", FULL, write(attach_error="full")),
        keeps("a code for each", CODED, FULL, write(attach_error="full", attach_error_code=8)),
        keeps("no code for a failed look-up", CODED, FULL, write(attach_error="no PV")),
        breaks("a code for others", CODED, FULL, write(attach_error="full"), says="is not set"),
        breaks("a wrong code", FULL, write(attach_error="full", attach_error_code=2), says="is 2"),
        breaks(
            "an old device path",
            [
                LISTS,
                ATTACHED,
                listing(),
                publish(response={"publish_context": {"devicePath": "b"}}),
            ],
            [CAUGHT_UP, FINAL],
            says="metadata stays",
        ),
        breaks(
            "a key that the driver no longer gives",
            [LISTS, ATTACHED, listing(), publish(response={"publish_context": {"lun": "1"}})],
            [write(metadata=CONTEXT | {"lun": "1"}), CAUGHT_UP, FINAL],
            says="metadata stays",
        ),
        keeps(
            "the old context after an empty one",
            [LISTS, ATTACHED, listing(), publish(response={}), CAUGHT_UP, FINAL],
        ),
        breaks(
            "an error that it has seen stays",
            [PROTECTED, publish("INTERNAL"), ATTACH_ERROR, CAUGHT_UP, publish("INTERNAL"), ATTACH],
            [CAUGHT_UP, FINAL],
            says="still shows attachError",
        ),
        keeps("attached after OK", ATTACHED, FINAL),
        keeps("a failure is reported", PROTECTED, publish("INTERNAL"), ATTACH_ERROR),
        keeps("a time-out is reported", PROTECTED, publish("timeout"), ATTACH_ERROR),
        keeps("a retry succeeds before any report", PROTECTED, publish("INTERNAL"), ATTACH, HANGS),
        breaks("no call", PROTECTED, mark_attached(), says="no OK publish"),
        breaks("after an error", PROTECTED, publish("INTERNAL"), mark_attached(), says="no OK"),
        breaks(
            "before the reply", PROTECTED, send(PUBLISH), mark_attached(), answer(), says="no OK"
        ),
        breaks("no metadata", PROTECTED, publish(), write(attached=True), says="metadata is {}"),
        breaks("silent failure", PROTECTED, publish("INTERNAL"), GAVE_UP, says="attachError"),
        breaks("silent time-out", PROTECTED, publish("timeout"), GAVE_UP, says="a time-out"),
        breaks("no status after OK", PROTECTED, publish(), HANGS, says="never marked attached"),
        breaks("ignored", CREATED, HANGS, says="never marked attached"),
        never("nobody waited for the report", PROTECTED, publish("INTERNAL")),
        never(
            "the driver needs no attach",
            advertise(CONTROLLER),
            CREATED,
            write(attached=True),
            FINAL,
        ),
    ],
    "request-matches": [
        keeps("a plain PV", ATTACHED, delete(), DETACH),
        keeps("an inline spec", create_va(inline=volume_spec()), write(add=[OWN]), publish()),
        keeps("a block volume", volume(volumeMode="Block"), publish(volume_capability=BLOCK)),
        keeps(
            "readonly with the capability",
            READONLY,
            volume(csi={"readOnly": True}),
            publish(readonly=True),
        ),
        keeps("writable without the capability", volume(csi={"readOnly": True}), publish()),
        keeps(
            "a newer mode with the capability",
            NEW_MODES,
            PROTECTED,
            publish_with("SINGLE_NODE_MULTI_WRITER"),
        ),
        keeps("any file system if the PV names none", PROTECTED, publish_with(fs_type="ext4")),
        keeps(
            "the secret",
            COMPARED,
            volume(csi=SECRET),
            publish(secrets=KEY, fault=Label.RIGHT_SECRET),
        ),
        keeps("an old node ID from a stale cache", node("m"), PROTECTED, publish()),
        keeps(
            "a new node ID that it saw before the suite did",
            *(NO_PROXY, PROTECTED, recorded_late(node("m"), publish(node="m"))),
        ),
        breaks(
            "a node ID that nobody has yet registered",
            *(NO_PROXY, PROTECTED, publish(node="m"), node("m")),
            says="node_id",
        ),
        breaks("another volume", PROTECTED, publish(volume="w"), says="names 'w'"),
        breaks("the node's name", PROTECTED, publish(node="host"), says="node_id"),
        breaks("no node to unpublish", ATTACHED, delete(), unpublish(node=""), says="node_id"),
        breaks("an old node ID", node("m"), CAUGHT_UP, PROTECTED, publish(), says="node_id"),
        keeps("the older mode throughout", NEW_MODES, attached("a"), ATTACHED),
        keeps(
            "a newer mode for one access mode alone",
            [NEW_MODES, attached("a"), volume(accessModes=["ReadWriteOncePod"])],
            publish_with("SINGLE_NODE_SINGLE_WRITER"),
        ),
        breaks(
            "a newer mode for some volumes only",
            [NEW_MODES, attached("a"), PROTECTED, publish_with("SINGLE_NODE_MULTI_WRITER")],
            says="and a as SINGLE_NODE_WRITER",
        ),
        breaks("mount for block", volume(volumeMode="Block"), publish(), says="access type"),
        breaks("another mode", volume(accessModes=["ReadWriteMany"]), publish(), says="mode"),
        breaks(
            "a newer mode without the capability",
            PROTECTED,
            publish_with("SINGLE_NODE_MULTI_WRITER"),
            says="access mode",
        ),
        breaks(
            "readonly without the capability",
            volume(csi={"readOnly": True}),
            publish(readonly=True),
            says="readonly",
        ),
        breaks(
            "readonly is lost", READONLY, volume(csi={"readOnly": True}), publish(), says="readonly"
        ),
        breaks(
            "no context", volume(csi={"volumeAttributes": {"a": "b"}}), publish(), says="context"
        ),
        breaks("no mount options", volume(mountOptions=["ro"]), publish(), says="mount_flags"),
        breaks("no file system", volume(csi={"fsType": "xfs"}), publish(), says="fs_type"),
        breaks("no secret", COMPARED, volume(csi=SECRET), publish(), says="secrets' keys"),
        breaks("a wrong secret", COMPARED, volume(csi=SECRET), publish(secrets=KEY), says="value"),
        never("no call", PROTECTED),
        keeps(
            "writers among the modes",
            volume(accessModes=MANY),
            publish_with("MULTI_NODE_MULTI_WRITER"),
        ),
        breaks(
            "read-only, though pods may write",
            volume(accessModes=MANY),
            publish_with("MULTI_NODE_READER_ONLY"),
            says="the access mode",
        ),
        keeps("an edited PV", EDITED, publish_with(mount_flags=["sync"])),
        breaks("a PV as it was before an edit", EDITED, publish(), says="mount_flags"),
        keeps("a partition", PARTITIONED, publish(volume_context={"partition": "2"})),
        breaks("the whole disk for a partition", PARTITIONED, publish(), says="the partition"),
    ],
    "finalizer-before-publish": [
        keeps("both finalizers first", ATTACHED),
        keeps(
            "on a PV that was made again",
            *(create_pv(), delete(PV), create_va(), create_pv()),
            *(protect(), publish()),
        ),
        keeps(
            "on a PV that was replaced before the write",
            *(CREATED, delete(PV), create_pv(), protect(), publish()),
        ),
        breaks(
            "none on the PV that replaced it",
            *(CREATED, delete(PV), create_pv(), write(add=[OWN]), publish()),
            says="PersistentVolume",
        ),
        keeps("after a retried write", CREATED, failed_write(), protect(), publish()),
        keeps(
            "seen late without a proxy", NO_PROXY, CREATED, send(PUBLISH), protect(), READ, answer()
        ),
        keeps(
            "someone stripped the PV's", PROTECTED, edit(PV, Action.FORGE, remove=[OWN]), publish()
        ),
        breaks("none on the VA", CREATED, write(PV, add=[OWN]), publish(), says="VolumeAttachment"),
        breaks("none on the PV", CREATED, write(add=[OWN]), publish(), says="PersistentVolume"),
        breaks(
            "stored during the call", CREATED, send(PUBLISH), protect(), answer(), says="had no"
        ),
        breaks(
            "the write failed",
            CREATED,
            write(PV, add=[OWN]),
            failed_write(),
            publish(),
            says="had no",
        ),
        breaks(
            "only another's",
            create_pv(),
            create_va(finalizers=[OTHER]),
            write(PV, add=[OWN]),
            publish(),
            says="of its own",
        ),
        breaks(
            "read without a proxy", NO_PROXY, CREATED, send(PUBLISH), READ, answer(), says="had no"
        ),
        never("no publish", PROTECTED),
        never("not read without a proxy", NO_PROXY, CREATED, publish(), protect()),
    ],
    "publish-once": [
        keeps("once", ATTACHED, FINAL),
        keeps("again after an error", PROTECTED, publish("INTERNAL"), ATTACH, FINAL),
        keeps("again after a restart", PROTECTED, publish(), RESTART, ATTACH, FINAL),
        keeps("again after a failed write", PROTECTED, publish(), failed_write(), ATTACH, FINAL),
        keeps("again after a listing that disagrees", LISTS, ATTACHED, listing(), publish(), FINAL),
        breaks(
            "after half a listing", LISTS, ATTACHED, page(next_token="2"), publish(), says="again"
        ),
        breaks("twice", ATTACHED, publish(), FINAL, says="again after an OK"),
        breaks(
            "after a listing that agrees",
            LISTS,
            ATTACHED,
            listing(),
            publish(),
            listing("n"),
            publish(),
            says="again",
        ),
        breaks("a restart before the first", RESTART, ATTACHED, publish(), says="again"),
        never("no OK", PROTECTED, publish("INVALID_ARGUMENT"), ATTACH_ERROR, FINAL),
        never("no time for a repeat", ATTACHED),
    ],
}
