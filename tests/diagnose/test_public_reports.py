"""Public reports of stuck volumes, rebuilt with only the objects that each describes.

Each is an old dump with no clock. The causes are model-labelled, from excerpts of the threads.
"""

import pytest

from tests.diagnose.objects import HOUR, csi_driver, csi_node, found, lease, pv, reply, va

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
    # These two show too little. They also have what `diagnose` then asks for.
    "kubernetes-csi/external-attacher#217": (
        [pv(deleted=600, source=IN_TREE, phase="Released"), csi_node()],
        {"pv": "pv-held"},
    ),
    "linode/linode-blockstorage-csi-driver#88": ([va(**FAILING), lease(1)], {"va": "no-attacher"}),
}


@pytest.mark.parametrize("report", REPORTS)
def test_a_report_gets_the_cause_of_its_thread(tmp_path, report):
    objects, causes = REPORTS[report]
    assert found(tmp_path, objects, now=False) == causes
