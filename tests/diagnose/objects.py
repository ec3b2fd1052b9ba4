"""Small Kubernetes objects, and what `diagnose` makes of them."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.stuck import findings

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
DRIVER, FINALIZER = "disk.example.org", "external-attacher/disk-example-org"
HOUR = 3600


def ago(seconds):
    return None if seconds is None else (NOW - timedelta(seconds=seconds)).isoformat()


def _object(kind, name, created=HOUR, deleted=None, metadata=(), **parts):
    times = {"creationTimestamp": ago(created), "deletionTimestamp": ago(deleted)}
    return {"kind": kind, "metadata": {"name": name} | times | dict(metadata)} | parts


def va(name="va", on="a", volume="pv", finalizers=(FINALIZER,), node_id="i-a", **keys):
    """Attached, unless `attached=False`. An `error` is of the detach if it is `deleted`."""
    status = {"attached": keys.pop("attached", True)}
    if error := keys.pop("error", None):
        field = "attachError" if keys.get("deleted") is None else "detachError"
        status[field] = {"message": error, "time": ago(keys.pop("error_age", 1))}
    annotations = node_id and {"csi.alpha.kubernetes.io/node-id": node_id}
    source = keys.pop("source", {"persistentVolumeName": volume})
    spec = {"attacher": DRIVER, "nodeName": on, "source": source}
    metadata = {"finalizers": finalizers, "annotations": annotations}
    return _object("VolumeAttachment", name, metadata=metadata, spec=spec, status=status, **keys)


def pv(name="pv", finalizers=(FINALIZER,), mode="ReadWriteOnce", phase="Bound", **keys):
    spec = keys.pop("source", {"csi": {"driver": DRIVER, "volumeHandle": f"id-{name}"}})
    spec |= {"accessModes": [mode], "claimRef": {"namespace": "ns", "name": keys.pop("of", name)}}
    keys |= {"metadata": {"finalizers": finalizers}, "status": {"phase": phase}}
    return _object("PersistentVolume", name, spec=spec, **keys)


def node(name="a", ready="True", in_use=(), attached=(), heartbeat=None):
    status = {
        "conditions": [{"type": "Ready", "status": ready, "lastHeartbeatTime": ago(heartbeat)}],
        "volumesInUse": [f"kubernetes.io/csi/{DRIVER}^{handle}" for handle in in_use],
        "volumesAttached": [{"name": f"kubernetes.io/csi/{DRIVER}^{h}"} for h in attached],
    }
    return _object("Node", name, status=status)


def csi_node(name="a", node_id="i-a"):
    return _object("CSINode", name, spec={"drivers": [{"name": DRIVER, "nodeID": node_id}]})


def csi_driver(attach_required):
    return _object("CSIDriver", DRIVER, spec={"attachRequired": attach_required})


def lease(renewed, name="external-attacher-leader-disk-example-org"):
    spec = {"holderIdentity": "ctl-0", "renewTime": ago(renewed), "leaseDurationSeconds": 15}
    return _object("Lease", name, metadata={"namespace": "kube-system"}, spec=spec)


def pod(on="b", volume=None, phase="Pending", **keys):
    volume = {"name": "data"} | (volume or {"persistentVolumeClaim": {"claimName": "pv"}})
    keys |= {"metadata": {"namespace": "ns"}, "status": {"phase": phase}}
    return _object("Pod", "app", spec={"nodeName": on, "volumes": [volume]}, **keys)


def reply(code, text="no"):
    return f"rpc error: code = {code} desc = {text}"


def dump(folder, objects):
    path = folder / "dump.json"
    path.write_text(json.dumps({"kind": "List", "items": objects}))
    return path


def found(folder, objects, now=True):
    """The causes by name. Without `now`, the file is saved long after its objects' times."""
    options = [f"--now={ago(0)}"] if now else []
    return {each["name"]: each["cause"] for each in findings(dump(folder, objects), *options)}
