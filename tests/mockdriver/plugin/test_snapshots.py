"""What the state machine leaves out of snapshots, expansion and modification."""

import time

import pytest

from mockdriver import Config, ControlError, SnapshotState
from mockdriver.config import capabilities
from mockdriver.plugin.controller import ControllerService
from mockdriver.plugin.identity import IdentityService
from mockdriver.plugin.node import NodeService
from mockdriver.protocol.methods import METHODS
from mockdriver.protocol.redact import to_dict
from tests.mockdriver.caller import capability, serving

GIB = 2**30
NEW = [rpc for rpc in METHODS if any(word in rpc for word in ("Snapshot", "Expand", "Modify"))]


@pytest.fixture(autouse=True)
def _everything_on(mock):
    mock.configure(capabilities="all")


def take(caller, name="s", volume="vol-1", **fields):
    return caller.call("CreateSnapshot", name=name, source_volume_id=volume, **fields).snapshot


def restore(caller, snapshot, **fields):
    source = {"snapshot": {"snapshot_id": snapshot.snapshot_id}}
    request = {"name": "r", "volume_capabilities": [capability()], "volume_content_source": source}
    return caller.start("CreateVolume", **request, **fields)


def expand(caller, size, **fields):
    wanted = {"required_bytes": size}
    return caller.start(
        "ControllerExpandVolume", volume_id="vol-1", capacity_range=wanted, **fields
    )


def advertised(caller):
    """By service, what it says of itself."""
    return [
        [
            kind["type"]
            for each in to_dict(caller.call(rpc))["capabilities"]
            for kind in each.values()
        ]
        for rpc in ("GetPluginCapabilities", "ControllerGetCapabilities", "NodeGetCapabilities")
    ]


def test_every_method_has_a_handler():
    services = {"Identity": IdentityService, "Controller": ControllerService, "Node": NodeService}
    handled = {
        (name, rpc) for name, kind in services.items() for rpc in dir(kind) if rpc[0].isupper()
    }
    assert handled == {(method.service, method.name) for method in METHODS.values()}
    assert capabilities.NEEDED_BY.keys() <= METHODS.keys()
    assert set(capabilities.NEEDED_BY.values()) <= set(capabilities.KNOWN)


def test_a_plain_mock_advertises_and_serves_nothing_new(mock, caller):
    mock.reset()
    both = ["VOLUME_CONDITION", "SINGLE_NODE_MULTI_WRITER"]
    assert advertised(caller) == [
        ["CONTROLLER_SERVICE"],
        [
            "CREATE_DELETE_VOLUME",
            "PUBLISH_UNPUBLISH_VOLUME",
            "LIST_VOLUMES",
            "GET_CAPACITY",
            "CLONE_VOLUME",
            "PUBLISH_READONLY",
            "LIST_VOLUMES_PUBLISHED_NODES",
            "VOLUME_CONDITION",
            "GET_VOLUME",
            "SINGLE_NODE_MULTI_WRITER",
        ],
        ["STAGE_UNSTAGE_VOLUME", "GET_VOLUME_STATS", *both],
    ]
    assert [caller.code(rpc) for rpc in NEW] == ["UNIMPLEMENTED"] * 7


def test_the_option_adds_to_the_capabilities(folder, connect):
    with serving(f"--endpoint={folder}/csi", "--capability=expand-volume") as (_, ready):
        plugin, controller, node = advertised(connect(ready["endpoint"]))
    assert plugin == ["CONTROLLER_SERVICE", "ONLINE"]
    assert (controller[0], controller[-1]) == ("CREATE_DELETE_VOLUME", "EXPAND_VOLUME")
    assert node[-1] == "EXPAND_VOLUME"


def test_all_can_be_spelt_in_several_ways():
    assert Config(capabilities="All") == Config(capabilities=["GET_VOLUME", "all"]) != Config()


def test_a_snapshot_that_is_not_ready_cannot_be_restored_yet(mock, caller):
    mock.configure(snapshot_ready_after="1h")
    before, snapshot = int(time.time()), take(caller)
    assert before <= snapshot.creation_time.seconds <= time.time()
    assert (take(caller), snapshot.ready_to_use) == (snapshot, False)
    assert restore(caller, snapshot).code().name == "UNAVAILABLE"
    mock.finish_snapshot(snapshot.snapshot_id)
    assert mock.state().snapshots == {snapshot.snapshot_id: SnapshotState("s", "vol-1", GIB, True)}
    source = restore(caller, snapshot).result().volume.content_source
    assert source.snapshot.snapshot_id == snapshot.snapshot_id


def test_a_snapshot_becomes_ready_by_itself(mock, caller):
    mock.configure(snapshot_ready_after="1ms")
    take(caller)
    time.sleep(0.002)
    assert take(caller).ready_to_use


def test_a_restored_volume_cannot_be_smaller_than_its_snapshot(caller):
    small = {"limit_bytes": GIB - 1}
    assert restore(caller, take(caller), capacity_range=small).code().name == "OUT_OF_RANGE"


def test_snapshots_can_be_steered_and_reset(mock, caller):
    first, second = take(caller, "a").snapshot_id, take(caller, "b").snapshot_id
    mock.delete_snapshot(first)
    assert list(mock.state().snapshots) == [second]
    with pytest.raises(ControlError, match="does not exist"):
        mock.finish_snapshot(first)
    mock.reset()
    assert mock.state().snapshots == {}


def test_faults_secrets_and_the_journal_cover_snapshots(mock, caller):
    mock.configure(required_secrets={"CreateSnapshot": {"pw": "hunter2"}})
    assert caller.code("CreateSnapshot", name="s", source_volume_id="vol-1") == "UNAUTHENTICATED"
    response = {"snapshot": {"creation_time": "1970-01-01T00:01:00Z"}}
    with mock.fault(rpc="CreateSnapshot", match={"source_volume_id": "vol-1"}, response=response):
        take(caller, secrets={"pw": "hunter2"})
    call = mock.calls("CreateSnapshot", name="s")[-1]
    assert call.request["secrets"] == {"pw": "<redacted>"}
    assert call.response == {"snapshot": {"creation_time": {"seconds": 60}}}
    assert len(mock.state().snapshots) == 1


def test_expansion_on_the_controller_and_then_on_the_node(caller):
    on_node = {
        "volume_id": "vol-1",
        "volume_path": "/s",
        "capacity_range": {"required_bytes": 2 * GIB},
    }
    caller.publish()
    assert caller.code("NodeExpandVolume", **on_node) == "NOT_FOUND"
    use = {"volume_id": "vol-1", "volume_capability": capability()}
    caller.call("NodeStageVolume", staging_target_path="/s", **use)
    assert caller.code("NodeExpandVolume", **on_node) == "OUT_OF_RANGE"
    assert expand(caller, 2 * GIB).result().node_expansion_required
    assert caller.call("NodeExpandVolume", **on_node).capacity_bytes == 2 * GIB
    block = capability(kind="block")
    assert not expand(caller, 3 * GIB, volume_capability=block).result().node_expansion_required


@pytest.mark.parametrize(
    ("size", "code"),
    [
        (0, "INVALID_ARGUMENT"),
        (-1, "INVALID_ARGUMENT"),
        (2**50, "RESOURCE_EXHAUSTED"),
        (2**60, "OUT_OF_RANGE"),
    ],
)
def test_sizes_that_cannot_be_had(caller, size, code):
    assert expand(caller, size).code().name == code


def test_offline_expansion_needs_a_detached_volume(mock, caller):
    mock.configure(expansion="offline")
    assert advertised(caller)[0][-1] == "OFFLINE"
    caller.publish()
    assert expand(caller, 2 * GIB).code().name == "FAILED_PRECONDITION"
    caller.unpublish()
    assert expand(caller, 2 * GIB).code().name == "OK"


def test_mutable_parameters_are_those_that_are_configured(mock, caller):
    mock.configure(mutable_parameters=["tier"])
    request = {"name": "n", "volume_capabilities": [capability()]}
    codes = [
        caller.code("CreateVolume", **request, mutable_parameters=parameters)
        for parameters in ({"iops": "1"}, {"tier": "hot"}, {"tier": "cold"})
    ]
    assert codes == ["INVALID_ARGUMENT", "OK", "ALREADY_EXISTS"]
    assert [*mock.state().volumes.values()][-1].mutable_parameters == {"tier": "hot"}
