"""What the state machine leaves out: validation, capabilities, sizes, and the Node service."""

import grpc
import pytest

from mockdriver.protocol.methods import METHODS
from mockdriver.protocol.redact import to_dict
from tests.mockdriver.caller import PUBLISH, UNPUBLISH, capability

GIB = 2**30
USE = {"volume_capability": capability()}
USES = {"volume_capabilities": [capability()]}
REQUIRED = {
    "CreateVolume": {"name": "n", **USES},
    "DeleteVolume": {"volume_id": "v"},
    PUBLISH: {"volume_id": "v", "node_id": "n", **USE},
    UNPUBLISH: {"volume_id": "v"},
    "ValidateVolumeCapabilities": {"volume_id": "v", **USES},
    "ControllerGetVolume": {"volume_id": "v"},
    "NodeStageVolume": {"volume_id": "v", "staging_target_path": "/s", **USE},
    "NodeUnstageVolume": {"volume_id": "v", "staging_target_path": "/s"},
    "NodePublishVolume": {"volume_id": "v", "target_path": "/t", **USE},
    "NodeUnpublishVolume": {"volume_id": "v", "target_path": "/t"},
    "NodeGetVolumeStats": {"volume_id": "v", "volume_path": "/t"},
    "NodeExpandVolume": {"volume_id": "v", "volume_path": "/t"},
    "ControllerExpandVolume": {"volume_id": "v", "capacity_range": {"required_bytes": GIB}},
    "ControllerModifyVolume": {"volume_id": "v"},
    "CreateSnapshot": {"name": "n", "source_volume_id": "v"},
    "DeleteSnapshot": {"snapshot_id": "s"},
    "GetSnapshot": {"snapshot_id": "s"},
}


@pytest.mark.parametrize("rpc", METHODS)
def test_required_fields(mock, caller, rpc):
    mock.configure(capabilities=["all", "GET_SNAPSHOT"])
    fields = REQUIRED.get(rpc, {})
    succeeds = not fields or rpc in ("CreateVolume", "DeleteVolume", "DeleteSnapshot", UNPUBLISH)
    assert caller.code(rpc, **fields) == ("OK" if succeeds else "NOT_FOUND")
    for name in fields:
        call = caller.start(rpc, **{key: fields[key] for key in fields if key != name})
        assert (call.code().name, call.details()) == ("INVALID_ARGUMENT", f"{name} is required")


@pytest.mark.parametrize(
    "broken", [{"mount": {}}, {"access_mode": {"mode": 1}}, capability(mode=99)]
)
def test_an_incomplete_capability_is_refused(caller, broken):
    assert caller.publish(volume_capability=broken) == "INVALID_ARGUMENT"


def test_without_capabilities_there_is_no_controller(mock, caller):
    mock.configure(capabilities=[])
    assert not caller.call("GetPluginCapabilities").capabilities
    assert not caller.call("NodeGetCapabilities").capabilities
    controller = [rpc for rpc, method in METHODS.items() if method.service == "Controller"]
    assert {caller.code(rpc) for rpc in controller} == {"UNIMPLEMENTED"}
    assert [call.rpc for call in mock.calls()][2:] == controller


def test_a_controller_capability_brings_the_service(mock, caller):
    mock.configure(capabilities=["LIST_VOLUMES"])
    assert mock.state().capabilities == ("CONTROLLER_SERVICE", "LIST_VOLUMES")
    assert to_dict(caller.call("GetPluginCapabilities")) == {
        "capabilities": [{"service": {"type": "CONTROLLER_SERVICE"}}]
    }
    assert to_dict(caller.call("ControllerGetCapabilities")) == {
        "capabilities": [{"rpc": {"type": "LIST_VOLUMES"}}]
    }
    assert not caller.call("ListVolumes").entries[0].HasField("status")
    assert caller.publish() == "UNIMPLEMENTED"


@pytest.mark.parametrize(
    ("rpc", "code"), [("SomethingNew", "UNIMPLEMENTED"), (PUBLISH, "INVALID_ARGUMENT")]
)
def test_what_cannot_be_decoded_is_refused_and_journalled(mock, caller, rpc, code):
    with pytest.raises(grpc.RpcError) as refused:
        caller.channel.unary_unary(f"/csi.v1.Controller/{rpc}")(b"\xff\xff", timeout=30)
    assert refused.value.code().name == code
    assert [(call.rpc, call.request, call.code) for call in mock.calls()] == [(rpc, {}, code)]


@pytest.mark.parametrize(
    ("least", "most", "outcome"),
    [
        (0, 0, GIB),
        (5, 0, 5),
        (0, 7, 7),
        (9, 7, "INVALID_ARGUMENT"),
        (-1, 0, "INVALID_ARGUMENT"),
        (2**62, 0, "OUT_OF_RANGE"),
        (2**50, 0, "RESOURCE_EXHAUSTED"),
    ],
)
def test_sizes(caller, least, most, outcome):
    wanted = {"required_bytes": least, "limit_bytes": most}
    call = caller.start("CreateVolume", name="n", capacity_range=wanted, **USES)
    assert (
        call.code().name if call.exception() else call.result().volume.capacity_bytes
    ) == outcome


def test_a_name_is_one_volume_and_takes_capacity_once(caller):
    free = caller.call("GetCapacity").available_capacity
    volume = caller.create("n").volume
    assert caller.create("n").volume == volume
    for other in ({"parameters": {"a": "b"}}, {"capacity_range": {"required_bytes": 2 * GIB}}):
        assert caller.code("CreateVolume", name="n", **USES, **other) == "ALREADY_EXISTS"
    assert caller.call("GetCapacity").available_capacity == free - GIB
    caller.call("DeleteVolume", volume_id=volume.volume_id)
    assert caller.call("GetCapacity").available_capacity == free


def test_a_clone_is_as_large_as_its_source(caller):
    original = caller.create("a", capacity_range={"required_bytes": 3 * GIB}).volume
    source = {"volume": {"volume_id": original.volume_id}}
    clone = caller.create("b", volume_content_source=source).volume
    assert (clone.capacity_bytes, to_dict(clone.content_source)) == (3 * GIB, source)


def test_topology(mock, caller):
    mock.configure(capabilities=["CREATE_DELETE_VOLUME", "VOLUME_ACCESSIBILITY_CONSTRAINTS"])
    here = caller.call("NodeGetInfo").accessible_topology
    assert dict(here.segments) == {"mock.csi.example.org/zone": "zone-1"}
    volume = caller.create("a", accessibility_requirements={"requisite": [here]}).volume
    assert list(volume.accessible_topology) == [here]
    elsewhere = {"requisite": [{"segments": {"zone": "other"}}]}
    code = caller.code("CreateVolume", name="b", accessibility_requirements=elsewhere, **USES)
    assert code == "RESOURCE_EXHAUSTED"


def test_pages_survive_deletions(mock, caller):
    mock.configure(volumes=["vol-1", "vol-2", "c", "d", "e"], page_size=2)
    assert len(caller.call("ListVolumes", max_entries=1).entries) == 1
    first = caller.call("ListVolumes")
    mock.delete_volume("vol-1")
    mock.delete_volume("c")
    second = caller.call("ListVolumes", starting_token=first.next_token, max_entries=9)
    ids = [entry.volume.volume_id for page in (first, second) for entry in page.entries]
    assert (ids, second.next_token) == (["vol-1", "vol-2", "d", "e"], "")
    assert caller.code("ListVolumes", starting_token="nonsense") == "ABORTED"
    assert caller.code("ListVolumes", max_entries=-1) == "INVALID_ARGUMENT"


def test_required_secrets(mock, caller):
    mock.configure(required_secrets={PUBLISH: {"pin": "0755"}})
    assert caller.publish() == caller.publish(secrets={"pin": "755"}) == "UNAUTHENTICATED"
    assert caller.publish(secrets={"pin": "0755", "more": "x"}) == caller.unpublish() == "OK"


@pytest.mark.parametrize("kind", ["mount", "block"])
def test_the_life_of_a_volume_on_a_node(caller, folder, kind):
    use = {"volume_capability": capability(kind=kind)}
    staging = {"volume_id": "vol-1", "staging_target_path": str(folder)}
    target = folder / "target"
    publish = {**staging, **use, "target_path": str(target)}

    assert caller.code("NodeStageVolume", **staging, **use) == "FAILED_PRECONDITION"
    caller.publish(**use)
    assert caller.code("NodePublishVolume", **publish) == "FAILED_PRECONDITION"
    for _ in range(2):
        caller.call("NodeStageVolume", **staging, **use)
        caller.call("NodePublishVolume", **publish)
    assert target.is_dir() if kind == "mount" else target.is_file()
    assert caller.code("NodePublishVolume", **publish, readonly=True) == "ALREADY_EXISTS"
    second = publish | {"target_path": str(folder / "second")}
    assert caller.code("NodePublishVolume", **second) == "FAILED_PRECONDITION"
    stats = caller.call("NodeGetVolumeStats", volume_id="vol-1", volume_path=str(target))
    assert stats.usage[0].total == GIB
    assert caller.code("NodeUnstageVolume", **staging) == "FAILED_PRECONDITION"
    for _ in range(2):
        caller.call("NodeUnpublishVolume", volume_id="vol-1", target_path=str(target))
        caller.call("NodeUnstageVolume", **staging)
    assert list(folder.iterdir()) == []


def test_the_node_removes_no_content_from_a_folder_that_it_did_not_make(mock, caller, folder):
    mock.configure(capabilities=[])
    (folder / "precious").write_text("kept")
    target = {"volume_id": "vol-1", "target_path": str(folder)}
    caller.call("NodeUnpublishVolume", **target)
    caller.call("NodePublishVolume", **target, **USE)
    caller.call("NodeUnpublishVolume", **target)
    assert (folder / "precious").read_text() == "kept"


def test_a_target_that_cannot_be_made_is_an_error(mock, caller, folder):
    mock.configure(capabilities=[])
    for path, code in [("relative", "INVALID_ARGUMENT"), (f"{folder}/no/parent", "INTERNAL")]:
        assert caller.code("NodePublishVolume", volume_id="vol-1", target_path=path, **USE) == code
