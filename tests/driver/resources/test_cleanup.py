"""What the suite made is removed, and nothing else is."""

import pytest

from conformance.driver.client.hooks import Result
from conformance.driver.selftest import mock_hooks
from conformance.driver.suite import sections
from conformance.errors import SetupError, UsageError
from conformance.history.events import PUBLISH, UNPUBLISH
from tests.support.drivers.running import run


def test_create_whose_reply_is_lost_is_found_by_name(start_mock, tmp_path):
    lost = {"rpc": "CreateVolume", "reply": "INTERNAL", "effect": "apply", "times": 2}
    mock = start_mock(faults=[lost])
    assert run(mock, tmp_path, "publish-twice").outcome("publish-idempotent") == "pass"
    assert len(mock.calls("DeleteVolume")) == 1
    assert mock.state().volumes == {}


@pytest.mark.slow
def test_volume_that_cannot_be_deleted_is_named(start_mock, tmp_path, capsys):
    mock = start_mock(faults=[{"rpc": "DeleteVolume", "reply": "INTERNAL"}])
    run(mock, tmp_path, "publish-twice", hooks=(), call_timeout=1)
    [volume] = mock.state().volumes
    assert f"left behind: volume {volume}" in capsys.readouterr().err
    [section] = sections([], tmp_path)
    [(_, text)] = section.rows
    assert text.startswith(f"volume {volume} ")
    assert section.caveat == "1 volume left behind"
    assert section.data == {"items": [text]}


def test_report_has_no_section_when_nothing_remains(start_mock, tmp_path):
    assert sections([], tmp_path) == []
    run(start_mock(), tmp_path, "publish-twice")
    assert sections([], tmp_path) == []


@pytest.mark.slow
def test_run_stops_at_three_leaked_volumes(start_mock, tmp_path):
    mock = start_mock(faults=[{"rpc": "DeleteVolume", "reply": "INTERNAL"}])
    with pytest.raises(SetupError, match="3 volumes could not be deleted"):
        run(mock, tmp_path, hooks=())
    assert len(mock.state().volumes) == len(sections([], tmp_path)[0].rows) == 3


def test_run_stops_at_three_leaked_nodes(start_mock, tmp_path):
    mock = start_mock()
    hooks = mock_hooks(mock) | {"delete-node": lambda node: Result(2)}
    with pytest.raises(SetupError, match="3 nodes could not be deleted"):
        run(mock, tmp_path, hooks=hooks, node_id=("node-1",))
    assert len(mock.state().nodes) == 2 + 3


def test_refused_create_stops_the_run(start_mock, tmp_path, capsys):
    mock = start_mock(faults=[{"rpc": "CreateVolume", "reply": "INVALID_ARGUMENT"}])
    with pytest.raises(SetupError, match="--parameters"):
        run(mock, tmp_path, "publish-twice")
    assert "left behind" not in capsys.readouterr().err


@pytest.mark.slow
def test_given_volume_is_left_as_found(start_mock, tmp_path):
    mock = start_mock(volumes=["mine"])
    before = mock.state()
    result = run(mock, tmp_path, volume_id="mine", absent_volume_id="none")
    outcomes = result.outcomes()
    assert outcomes.pop("busy-node-converges") == outcomes.pop("multi-node-honoured") == "skip"
    assert set(outcomes.values()) == {"pass"}
    assert mock.state() == before
    assert not mock.calls("CreateVolume") + mock.calls("DeleteVolume")


def test_given_volume_is_freed_by_the_hook_after_a_false_ok(start_mock, tmp_path):
    mock = start_mock(volumes=["mine"], quirks=["ok-without-detach"])
    run(mock, tmp_path, "unpublish", volume_id="mine")
    assert mock.state().volumes["mine"].published_to == ()


def test_given_volume_that_stays_attached_is_named(start_mock, tmp_path, capsys):
    mock = start_mock(volumes=["mine"], faults=[{"rpc": UNPUBLISH, "reply": "INTERNAL"}])
    run(mock, tmp_path, "publish-twice", hooks=(), volume_id="mine")
    assert "your volume mine may still be published to node-1" in capsys.readouterr().err

    for hooks in [(), ("is-attached",)]:
        calls = len(mock.calls(UNPUBLISH))
        directory = tmp_path / f"again-{len(hooks)}"
        directory.mkdir()
        with pytest.raises(UsageError, match="mine is attached to node-1"):
            run(mock, directory, hooks=hooks, volume_id="mine")
        assert len(mock.calls(UNPUBLISH)) == calls


def test_hidden_volume_named_as_absent_is_not_deleted(start_mock, tmp_path):
    mock = start_mock(
        volumes=["real"],
        capabilities=["CONTROLLER_SERVICE", "CREATE_DELETE_VOLUME", "PUBLISH_UNPUBLISH_VOLUME"],
        faults=[{"rpc": "ValidateVolumeCapabilities", "reply": "UNIMPLEMENTED"}],
    )
    run(mock, tmp_path, "publish-missing-volume", absent_volume_id="real")
    assert mock.calls(PUBLISH)[0].code == "OK"
    assert mock.state().volumes["real"].published_to == ()


def test_existing_node_from_create_node_is_not_deleted(start_mock, tmp_path):
    mock = start_mock()
    hooks = mock_hooks(mock) | {"create-node": lambda name: Result(0, "node-2\n")}
    with pytest.raises(SetupError, match="not a new node"):
        run(mock, tmp_path, "node-deleted-while-attached", hooks=hooks)
    assert mock.state().nodes == ("node-1", "node-2")


def test_node_of_a_failed_create_node_is_deleted_and_named(start_mock, tmp_path, capsys):
    def half_done(name):
        mock.add_node(name)
        return Result(1)

    mock = start_mock()
    hooks = mock_hooks(mock) | {"create-node": half_done}
    run(mock, tmp_path, "node-deleted-after-detach", hooks=hooks)
    assert mock.state().nodes == ("node-1", "node-2")
    assert "perhaps a node named csi-conformance-" in capsys.readouterr().err
