"""A Node service for each node, and the mode that makes no paths."""

import json

import pytest

from mockdriver import Config, InputError, MockDriver
from tests.mockdriver.caller import capability, python, serving

NODES = {"node-1": None, "node-2": None}
SHARED = "MULTI_NODE_MULTI_WRITER"


@pytest.fixture
def start(cleanup, connect):
    """A mock with vol-1, and callers of its main endpoint and of both nodes."""

    def start(**arguments):
        mock = MockDriver(Config(volumes=["vol-1"]), node_endpoints=NODES, **arguments)
        cleanup.enter_context(mock)
        return mock, *map(connect, [mock.endpoint, *mock.node_endpoints.values()])

    return start


def stage(caller, path="/stage"):
    use = {"volume_id": "vol-1", "volume_capability": capability(SHARED)}
    return caller.code("NodeStageVolume", staging_target_path=path, **use)


def mount(caller, path):
    use = {"volume_id": "vol-1", "volume_capability": capability(SHARED)}
    return caller.code("NodePublishVolume", staging_target_path="/stage", target_path=path, **use)


def unmount(caller, path):
    return caller.code("NodeUnpublishVolume", volume_id="vol-1", target_path=path)


def unstage(caller):
    return caller.code("NodeUnstageVolume", volume_id="vol-1", staging_target_path="/stage")


def test_each_socket_speaks_as_its_node_and_the_journal_says_which(start):
    mock, *callers = start()
    assert [c.call("NodeGetInfo").node_id for c in callers] == ["node-1", "node-1", "node-2"]
    assert [call.node for call in mock.calls()] == ["", "node-1", "node-2"]


def test_staging_and_publishing_are_kept_for_each_node_across_a_restart(start, folder):
    target = f"{folder}/target"
    mock, main, one, two = start(state_file=folder / "state", make_paths=False)
    assert main.publish(node="node-1", mode=SHARED) == "OK"
    assert (stage(one), stage(two)) == ("OK", "FAILED_PRECONDITION")
    assert main.publish(node="node-2", mode=SHARED) == "OK"
    assert (mount(one, target), mount(two, target)) == ("OK", "FAILED_PRECONDITION")
    assert stage(two) == "OK"
    mock.close()

    _, main, one, two = start(state_file=folder / "state", make_paths=False)
    assert (unmount(two, target), unstage(two)) == ("OK", "OK")
    assert unstage(one) == unstage(main) == "FAILED_PRECONDITION"
    assert stage(two, "/elsewhere") == "OK"
    assert (unmount(one, target), unstage(one)) == ("OK", "OK")


@pytest.mark.parametrize("make_paths", [True, False])
def test_paths_are_made_and_removed_unless_that_is_off(start, folder, make_paths):
    _, main, _, two = start(make_paths=make_paths)
    main.publish(node="node-2", mode=SHARED)
    stage(two)
    (folder / "old").mkdir()
    assert mount(two, f"{folder}/new") == mount(two, f"{folder}/old") == "OK"
    assert (folder / "new").exists() == make_paths
    assert unmount(two, f"{folder}/old") == "OK"
    assert (folder / "old").exists() != make_paths


def test_every_socket_comes_back_after_a_disconnect(start, connect):
    mock, _, one, two = start()
    with mock.fault(rpc="NodeGetInfo", reply="hold"), mock.fault(rpc="Probe", reply="disconnect"):
        held = one.start("NodeGetInfo")
        mock.wait_for_call("NodeGetInfo")
        assert two.code("Probe") == held.code().name == "UNAVAILABLE"
    for address in (mock.endpoint, *mock.node_endpoints.values()):
        assert "OK" in (connect(address).code("Probe") for _ in range(100))


def test_from_the_command_line(folder, connect):
    options = [f"--endpoint={folder}/c", f"--node-endpoint=node-2={folder}/n", "--volume=vol-1"]
    with serving(*options, "--no-paths") as (_, ready):
        assert ready["node_endpoints"] == {"node-2": f"unix://{folder}/n"}
        two = connect(f"{folder}/n")
        connect(ready["endpoint"]).publish(node="node-2", mode=SHARED)
        assert stage(two) == mount(two, f"{folder}/no/such/folder") == "OK"
        lines = python("-m", "mockdriver", "journal", "--control", ready["control"]).stdout
    started = [line for line in map(json.loads, lines.splitlines()) if "rpc" in line]
    assert [line.get("node") for line in started] == [None, "node-2", "node-2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"node_endpoints": {"node-3": None}}, "the mock's nodes are node-1, node-2"),
        ({"node_endpoints": {"node-1": "a"}, "endpoint": "a"}, "a socket of its own"),
        ({"node_endpoints": {"node-1": "a", "node-2": "a"}}, "a socket of its own"),
        ({"node_endpoints": NODES, "forward": "a"}, "no Node service of its own"),
    ],
)
def test_what_cannot_work_is_refused(folder, monkeypatch, arguments, message):
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match=message):
        MockDriver(**arguments)
