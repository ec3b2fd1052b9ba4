"""Public reports of stuck volumes, rebuilt with only the objects that each describes.

Each is an old dump with no clock. The causes are model-labelled, from excerpts of the threads.
"""

import pytest

from tests.diagnose.objects import (
    HOUR,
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
from tests.support.stuck import diagnose

DETACHING = {"deleted": 600}
FAILING = {"attached": False, "created": 600}
IN_TREE = {"awsElasticBlockStore": {"volumeID": "aws://zone-a/vol-1"}}
PROVISIONER = "external-provisioner.volume.kubernetes.io/finalizer"
REPORTS = {
    "piraeusdatastore/linstor-csi#52": (
        [va(**DETACHING, error=reply("Internal", "unpublish of pv failed: 404 Not Found"))],
        {"va": "driver-error"},
    ),
    "kubernetes-sigs/vsphere-csi-driver#526": (
        [va(**DETACHING, error=reply("Internal", "no machine for a. Error: node wasn't found"))],
        {"va": "driver-error"},
    ),
    "huaweicloud/huaweicloud-csi-driver#175": (
        [va(**DETACHING, error=reply("NotFound", "no volume id-pv")), pv(deleted=500)],
        {"va": "driver-not-found", "pv": "driver-not-found"},
    ),
    "kubernetes/kubernetes#72335": (
        [va(**DETACHING, node_id=None, error='node "a" not found')],
        {"va": "node-gone"},
    ),
    "kubernetes/kubernetes#67853": (
        [va(**DETACHING, node_id=None, error='node "a" has no NodeID annotation')],
        {"va": "node-gone"},
    ),
    "kubernetes-csi/external-attacher#235": (
        [va(**DETACHING, error='persistentvolume "pv" not found')],
        {"va": "pv-gone"},
    ),
    "kubernetes-csi/external-attacher#66": (
        [va(**FAILING, error='PersistentVolume "pv" is marked for deletion'), pv(deleted=100)],
        {"va": "pv-gone", "pv": "pv-gone"},
    ),
    "kubernetes/kubernetes#77104": (
        [va(**FAILING, error=reply("DeadlineExceeded", "context deadline exceeded"))],
        {"va": "timeouts"},
    ),
    "kubernetes-csi/external-attacher#233": ([va(**DETACHING)], {"va": "no-attacher"}),
    "kubernetes-csi/external-provisioner#1217": (
        [pv(deleted=HOUR, finalizers=[PROVISIONER], phase="Released")],
        {"pv": "foreign-finalizer"},
    ),
    "kubernetes/kubernetes#129664": (
        [va(), pv(), csi_driver(attach_required=False)],
        {"va": "attach-not-required"},
    ),
    "rook/rook#16956": (
        [va(**DETACHING, error=reply("Unknown", 'no publish secret: secrets "rbd" not found'))],
        {"va": "secret-gone"},
    ),
    "huaweicloud/huaweicloud-csi-driver#171": (
        [va(**DETACHING, error=reply("NotFound", "no such instance")), node("b"), csi_node("b")],
        {"va": "driver-not-found"},
    ),
    "hetznercloud/csi-driver#337": (
        [va(), pv(), node(ready="Unknown", in_use=["id-pv"]), node("b"), pod(created=600)],
        {"ns/app": "still-in-use"},
    ),
    "longhorn/longhorn#9934": (
        [va(**DETACHING, error=reply("DeadlineExceeded", "pv did not leave a")), pv(), pod("a")],
        {"va": "timeouts", "ns/app": "timeouts"},
    ),
    "kubernetes-sigs/aws-ebs-csi-driver#1395": (
        [va(**DETACHING, error='persistentvolume "pv" not found')],
        {"va": "pv-gone"},
    ),
    "kubernetes-sigs/vsphere-csi-driver#2506": (
        [va(**FAILING, error=reply("Internal", "cannot attach: ResourceInUse")), pv(), pod("a")],
        {"va": "driver-error", "ns/app": "driver-error"},
    ),
    "kubernetes-csi/external-provisioner#1277": (
        [pv(deleted=HOUR, finalizers=[PROVISIONER], phase="Released")],
        {"pv": "foreign-finalizer"},
    ),
    # These three show too little. They also have what `diagnose` then asks for.
    "kubernetes-csi/external-attacher#217": (
        [pv(deleted=600, source=IN_TREE, phase="Released"), csi_node()],
        {"pv": "pv-held"},
    ),
    "linode/linode-blockstorage-csi-driver#88": ([va(**FAILING), lease(1)], {"va": "no-attacher"}),
    "scaleway/scaleway-csi#39": (
        [va(**FAILING), pv(), pod("a"), lease(1, "node-a")],
        {"va": "no-attacher", "ns/app": "no-attacher"},
    ),
}
HINTS = {
    "kubernetes/kubernetes#97230": ([va(), pv(), node()], "may have forgotten"),
    "hetznercloud/csi-driver#505": ([va(), pv(), csi_node(), csi_node("b")], "another: a, b."),
    "kubernetes-sigs/vsphere-csi-driver#221": (
        [va(), pv(), node(ready="Unknown", in_use=["id-pv"])],
        "still list volumes in use: a.",
    ),
}


@pytest.mark.parametrize("report", REPORTS)
def test_a_report_gets_the_cause_of_its_thread(tmp_path, report):
    objects, causes = REPORTS[report]
    assert found(tmp_path, objects, now=False) == causes


@pytest.mark.parametrize("report", HINTS)
def test_a_report_that_fits_no_cause_gets_a_note(tmp_path, report):
    objects, hint = HINTS[report]
    result = diagnose(dump(tmp_path, objects))
    assert result.exit_code == 0
    assert hint in " ".join(result.output.split())
