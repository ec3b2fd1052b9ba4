import pytest

from conformance.history.in_tree import EBS, GCE_PD, ZONE_LABELS, translated

OLD, NEW = ZONE_LABELS


@pytest.mark.parametrize(
    ("labels", "place"),
    [
        ({}, "zones/UNSPECIFIED"),
        ({NEW: "us-east1-b"}, "zones/us-east1-b"),
        ({NEW: "us-east1-b", OLD: "us-east1-c"}, "zones/us-east1-c"),
        ({NEW: "us-east1-b__us-east1-c"}, "regions/us-east1"),
    ],
)
def test_a_gce_disks_id_follows_its_zones(labels, place):
    csi = translated({GCE_PD.source: {"pdName": "d"}}, labels)["csi"]
    assert csi["volumeHandle"] == f"projects/UNSPECIFIED/{place}/disks/d"


def test_an_ebs_volumes_id_loses_its_zone():
    csi = {"volumeHandle": "vol-1", "readOnly": True, "fsType": "ext4"}
    assert csi.items() <= translated({EBS.source: EBS.disk(csi)})["csi"].items()


def test_only_a_gce_disk_is_narrowed_to_one_writer():
    shared = {"accessModes": ["ReadWriteMany"]}
    assert translated(shared | {GCE_PD.source: {"pdName": "d"}})["accessModes"] == ["ReadWriteOnce"]
    assert "accessModes" not in translated(shared | {EBS.source: {"volumeID": "d"}})
