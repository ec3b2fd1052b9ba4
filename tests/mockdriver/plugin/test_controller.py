"""The spec's answers to repeats and conflicts, page tokens, and capabilities of a later CSI."""

import pytest

from mockdriver import Config, ControlError, MockDriver
from mockdriver.plugin.backend import MockBackend
from mockdriver.plugin.controller import ControllerService
from mockdriver.protocol import csi
from tests.mockdriver.caller import capability


def test_a_repeated_create_must_be_accessible_from_its_topology(mock):
    def create(*zones):
        requisite = [{"segments": {"mock.csi.example.org/zone": zone}} for zone in zones]
        keys = {"name": "disk", "volume_capabilities": [capability()]}
        return mock.csi.call(
            "CreateVolume", keys, accessibility_requirements={"requisite": requisite}
        ).code

    mock.configure(capabilities="all")
    codes = [create("zone-1"), create("zone-2"), create("zone-2", "zone-1"), create()]
    assert codes == ["OK", "ALREADY_EXISTS", "OK", "OK"]


def test_a_modification_must_not_be_empty(mock):
    mock.configure(capabilities="all")
    reply = mock.csi.call("ControllerModifyVolume", volume_id="vol-1")
    assert (reply.code, reply.message) == ("INVALID_ARGUMENT", "mutable_parameters is required")


@pytest.mark.parametrize("freed_by", ["unstage", "deleting the node"])
def test_a_mounted_volume_is_not_deleted(mock, freed_by):
    mock.configure(capabilities=["CREATE_DELETE_VOLUME", "STAGE_UNSTAGE_VOLUME"])
    where = {"volume_id": "vol-1", "staging_target_path": "/staging"}
    assert mock.csi.call("NodeStageVolume", where, volume_capability=capability()).ok
    assert mock.csi.call("DeleteVolume", volume_id="vol-1").code == "FAILED_PRECONDITION"
    if freed_by == "unstage":
        assert mock.csi.call("NodeUnstageVolume", where).ok
    else:
        mock.delete_node("node-1")
    assert mock.csi.call("DeleteVolume", volume_id="vol-1").ok


def test_page_tokens_expire_on_demand(mock):
    def first_token():
        return mock.csi.call("ListVolumes", max_entries=1).response["next_token"]

    for _ in range(2):
        token = first_token()
        assert mock.csi.call("ListVolumes", starting_token=token).ok
        mock.expire_page_tokens()
        assert mock.csi.call("ListVolumes", starting_token=token).code == "ABORTED"


def test_a_page_does_not_visit_the_volumes_before_it():
    class Counted(int):
        comparisons = 0

        def __lt__(self, other):
            Counted.comparisons += 1
            return int(self) < other

        def __ge__(self, other):
            return not self < other

    backend = MockBackend(lambda *_: None)
    backend.set_volumes([f"vol-{number}" for number in range(1, 4097)])
    for volume in backend.volumes.values():
        volume.serial = Counted(volume.serial)
    request = csi.ListVolumesRequest(max_entries=2, starting_token="from-4000")
    page = ControllerService(Config(), backend, None).ListVolumes(request).response
    assert [entry.volume.volume_id for entry in page.entries] == ["vol-4000", "vol-4001"]
    assert Counted.comparisons < 20


def test_each_service_advertises_an_unknown_capability():
    with MockDriver(Config(unknown_capabilities=[99])) as mock:
        for rpc, kind in [
            ("GetPluginCapabilities", "service"),
            ("ControllerGetCapabilities", "rpc"),
            ("NodeGetCapabilities", "rpc"),
        ]:
            assert {kind: {"type": 99}} in mock.csi.call(rpc).response["capabilities"]
        with pytest.raises(ControlError, match="must be greater than 15"):
            mock.configure(unknown_capabilities=[2])
