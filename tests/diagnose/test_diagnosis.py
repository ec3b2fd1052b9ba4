"""The edges of each cause, on written objects."""

import hashlib
import os

import pytest

from tests.diagnose.objects import (
    DRIVER,
    FINALIZER,
    HOUR,
    NOW,
    csi_driver,
    csi_node,
    dump,
    found,
    lease,
    node,
    pod,
    pv,
    reply,
    va,
)
from tests.support.stuck import findings

APP = "ns/app"
NOT_FOUND, INTERNAL = reply("NotFound"), reply("Internal")
REPLACED = csi_node(node_id="i-new")
DEAD = node(ready="Unknown", in_use=["id-pv"])
PROTECTION = "kubernetes.io/pv-protection"
INLINE = {"inlineVolumeSpec": {"csi": {"volumeHandle": "projects/p/zones/UNSPECIFIED/disks/d"}}}
IN_TREE = {"awsElasticBlockStore": {"volumeID": "aws://zone-a/id-pv"}}
HASHED = "csi-" + hashlib.sha256(f"id-pv{DRIVER}a".encode()).hexdigest()


def detaching(error=None, since=600, **keys):
    return va(deleted=since, error=error, **keys)


def attaching(error=None, since=600, **keys):
    return va(attached=False, created=since, error=error, **keys)


def annotated(ids):
    return node() | {
        "metadata": {"name": "a", "annotations": {"csi.volume.kubernetes.io/nodeid": ids}}
    }


NOTHING = {
    "attached": [va(), pv(), node(), csi_node(), pod(on="a", phase="Running")],
    "no objects": [],
    "a young attach": [attaching(since=5, finalizers=None), pv(), pod(on="a")],
    "a young attach's first error": [attaching(INTERNAL, since=5)],
    "a young attach's first time-out": [attaching(reply("DeadlineExceeded"), since=16)],
    "a young attach, before the attacher knows the PV": [
        attaching('persistentvolume "pv" not found', since=1)
    ],
    "a young attach to a node that is still registering": [
        attaching(f"CSINode a does not contain driver {DRIVER}", since=5),
    ],
    "a young detach": [detaching(since=100), lease(1)],
    "a young detach of a busy driver": [detaching(reply("Aborted"), since=5)],
    "an old error on an attached volume": [va(error=INTERNAL, error_age=HOUR)],
    "a deleted PV that is still in use": [va(), pv(deleted=HOUR)],
    "a PV that was just deleted": [pv(deleted=2), csi_node()],
    "a deleted PV of no CSI driver": [pv(deleted=HOUR, finalizers=["x/y"], source={"nfs": {}})],
    "no Nodes, PVs or CSINodes in the dump": [va()],
    "CSINodes but no Nodes": [va(), csi_node()],
    "one PV and Node of many": [
        *(va(name, on=name, volume=name) for name in "abcd"),
        pv("a"),
        node("a"),
    ],
    "Longhorn's own kinds": [va(), node("other") | {"apiVersion": "longhorn.io/v1beta2"}],
    "a new ID before the attach": [attaching(since=5), REPLACED],
    "a driver that never published": [va(finalizers=None), csi_driver(False)],
    "in use on a Ready node": [va(), pv(), node(in_use=["id-pv"]), pod()],
    "a shared volume on a dead node": [va(), pv(mode="ReadWriteMany"), DEAD, pod()],
    "a dead node that nobody waits for": [va(), pv(), DEAD],
    "a Node's copy of its ID": [va(), annotated(f'{{"{DRIVER}": "i-a"}}')],
    "a damaged copy": [va(), annotated("[1")],
}
STUCK = {
    "NOT_FOUND at once": ([detaching(NOT_FOUND, since=1)], {"va": "driver-not-found"}),
    "NOT_FOUND for a node that is gone": (
        [detaching(NOT_FOUND), node("b")],
        {"va": "driver-not-found"},
    ),
    "pasted": (
        [detaching(NOT_FOUND.replace(" ", "\u00a0"))],
        {"va": "driver-not-found"},
    ),
    "attached, and a new publish fails": ([va(error=INTERNAL)], {"va": "driver-error"}),
    "NOT_FOUND on attach": ([attaching(NOT_FOUND)], {"va": "driver-error"}),
    "a reply that quotes another": (
        [detaching(reply("Internal", NOT_FOUND))],
        {"va": "driver-error"},
    ),
    "a reply that sounds like the attacher": (
        [detaching(reply("Internal", 'persistentvolume "pv" not found'))],
        {"va": "driver-error"},
    ),
    "the driver's own deadline": (
        [detaching(reply("Internal", "context deadline exceeded"))],
        {"va": "driver-error"},
    ),
    "a cancelled stream": (
        [detaching(reply("Canceled", "stream terminated by RST_STREAM with error code: CANCEL"))],
        {"va": "timeouts"},
    ),
    "replaced, over its error": ([detaching(NOT_FOUND), REPLACED], {"va": "node-replaced"}),
    "replaced, and marked attached": ([va(), REPLACED], {"va": "node-replaced"}),
    "replaced, with no CSINodes": (
        [detaching(NOT_FOUND), annotated(f'{{"{DRIVER}": "i-new"}}')],
        {"va": "node-replaced"},
    ),
    "most nodes of a whole dump are gone": (
        [*(va(name, on=name) for name in "bcd"), node(), csi_node(), csi_driver(True)],
        dict.fromkeys("bcd", "node-gone"),
    ),
    "a finalizer that was retyped with dots": (
        [detaching(finalizers=[f"external-attacher/{DRIVER}"])],
        {"va": "no-attacher"},
    ),
    "a new pod behind a dead node": ([va(), pv(), DEAD, pod(created=5)], {APP: "still-in-use"}),
    "replaced, but no call can be made": (
        [detaching('failed to load secret "n/s": secrets "s" is forbidden'), REPLACED],
        {"va": "secret-gone"},
    ),
    "the Node is gone before its CSINode": ([va(), node("b"), csi_node()], {"va": "node-gone"}),
    "an attach to a node that is gone": (
        [attaching('csinode.storage.k8s.io "a" not found')],
        {"va": "node-gone"},
    ),
    "an attach to a node without the plugin": (
        [attaching(f"CSINode a does not contain driver {DRIVER}"), node()],
        {"va": "driver-error"},
    ),
    "attached, with no PV": ([va(), pv("other")], {"va": "pv-gone"}),
    "silent, with no PV": ([detaching(), pv("other")], {"va": "no-attacher"}),
    "silent, with a live Lease": ([attaching(), lease(1)], {"va": "no-attacher"}),
    "briefly silent, with a dead Lease": (
        [detaching(since=40), lease(HOUR)],
        {"va": "no-attacher"},
    ),
    "an old error and a dead Lease": (
        [detaching(INTERNAL, since=HOUR, error_age=HOUR), lease(HOUR)],
        {"va": "no-attacher"},
    ),
    "an old error and a live Lease": (
        [detaching(INTERNAL, since=HOUR, error_age=HOUR), lease(1)],
        {"va": "driver-error"},
    ),
    "an attach's error does not explain a silent detach": (
        [detaching() | {"status": {"attachError": {"message": INTERNAL}}}],
        {"va": "no-attacher"},
    ),
    "the finalizer of a renamed driver": (
        [detaching(finalizers=["external-attacher/old-name"])],
        {"va": "foreign-finalizer"},
    ),
    "another attacher's finalizer and its error": (
        [detaching(NOT_FOUND, finalizers=["vendor.example/attacher"])],
        {"va": "driver-not-found"},
    ),
    "a foreign finalizer beside the attacher's": (
        [detaching(finalizers=[FINALIZER, "x/y"])],
        {"va": "no-attacher"},
    ),
    "newer attachments have no finalizer": (
        [detaching(), va("new", created=60, finalizers=None)],
        {"va": "attach-not-required"},
    ),
    "a PV of a driver that stopped": (
        [pv(deleted=HOUR), csi_driver(False)],
        {"pv": "attach-not-required"},
    ),
    "a held PV": ([pv(deleted=HOUR), va(volume="other"), pv("other")], {"pv": "pv-held"}),
    "a bound PV": ([pv(deleted=HOUR, finalizers=[PROTECTION])], {"pv": "foreign-finalizer"}),
    "in use, with no VolumeAttachments": ([pv(), DEAD, pod()], {APP: "still-in-use"}),
    "in use, in-tree": ([va(HASHED), pv(source=IN_TREE), DEAD, pod()], {APP: "still-in-use"}),
    "a pod behind a detach, whose own attach fails": (
        [detaching(NOT_FOUND), attaching(INTERNAL, name="new", on="b"), pv(), pod()],
        {"va": "driver-not-found", "new": "driver-error", APP: "driver-not-found"},
    ),
    "a shared volume does not wait for a detach": (
        [detaching(NOT_FOUND), pv(mode="ReadWriteMany"), pod()],
        {"va": "driver-not-found"},
    ),
    "an ephemeral volume": (
        [attaching(INTERNAL), pv(of="app-data"), pod("a", {"ephemeral": {}})],
        {"va": "driver-error", APP: "driver-error"},
    ),
    "an inline volume": (
        [detaching(INTERNAL, source=INLINE), pod("b", {"gcePersistentDisk": {"pdName": "d"}})],
        {"va": "driver-error", APP: "driver-error"},
    ),
    "the released PV of an earlier claim": (
        [detaching(INTERNAL), pv(phase="Released"), pod()],
        {"va": "driver-error"},
    ),
}


@pytest.mark.parametrize("name", NOTHING)
def test_nothing_is_stuck(tmp_path, name):
    assert found(tmp_path, NOTHING[name]) == {}


@pytest.mark.parametrize("name", STUCK)
def test_the_cause(tmp_path, name):
    objects, causes = STUCK[name]
    assert found(tmp_path, objects) == causes


@pytest.mark.parametrize(
    ("objects", "saved_after", "stuck"),
    [
        ([detaching(since=5)], 1, False),
        ([detaching(since=5)], HOUR, True),
        ([detaching(since=5), lease(2, "node-a")], HOUR, False),
        ([detaching(since=5), node(heartbeat=200)], HOUR, False),
        ([detaching(since=5), node(heartbeat=1)], 200, True),
        ([detaching(since=5), node(heartbeat=1), lease(2, "node-a")], 200, False),
        ([detaching(since=5), lease(6)], HOUR, True),
        ([detaching(since=5), lease(HOUR, "long-dead")], HOUR, True),
        ([detaching(since=5), pod(deleted=-HOUR), lease(2, "node-a")], HOUR, False),
        ([attaching(since=5)], HOUR, False),
        ([attaching(since=600), pv(created=1)], HOUR, True),
    ],
)
def test_a_dump_is_as_old_as_its_file_unless_heartbeats_say_otherwise(
    tmp_path, objects, saved_after, stuck
):
    path = dump(tmp_path, objects)
    os.utime(path, (0, NOW.timestamp() + saved_after))
    assert [each["cause"] for each in findings(path)] == ["no-attacher"] * stuck


def test_data_at_risk_comes_first_and_then_what_keeps_a_pod_waiting(tmp_path):
    objects = [
        detaching(NOT_FOUND, name="unused", on="b", volume="other"),
        detaching(INTERNAL, name="awaited", on="b"),
        va("wrong", volume="other"),
        REPLACED,
        csi_node("b"),
        pv(),
        pv("other"),
        pod(on="c"),
    ]
    assert list(found(tmp_path, objects)) == ["wrong", "awaited", APP, "unused"]
