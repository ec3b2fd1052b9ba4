"""Volumes that start attached, and the unpublish of what is missing."""

import pytest

from mockdriver import Config, ControlError, InputError, MockDriver
from tests.mockdriver.caller import PATIENCE, UNPUBLISH, attached


@pytest.mark.parametrize(
    ("key", "volume", "node"),
    [("missing_volume", "gone", "node-1"), ("missing_node", "vol-1", "gone")],
)
def test_an_unpublish_of_what_is_missing_can_get_no_answer(mock, key, volume, node):
    mock.configure(**{key: "timeout"})
    pending = mock.csi.start(UNPUBLISH, volume_id=volume, node_id=node, timeout=PATIENCE)
    mock.wait_for_call(UNPUBLISH, timeout=PATIENCE)
    assert mock.csi.unpublish("vol-1", "node-1").ok
    assert mock.calls()[0].ending is None
    pending.cancel()
    assert mock.wait_for_call(UNPUBLISH, ended=True, timeout=PATIENCE).ending == "abandoned"
    assert mock.csi.unpublish(volume, node, timeout=0.05).code == "DEADLINE_EXCEEDED"
    with mock.fault(reply="OK"):
        assert mock.csi.unpublish(volume, node).ok


def test_volumes_start_attached_and_are_so_again_after_a_reset():
    with MockDriver(Config(attachments={"vol-1": ["node-1"], "vol-2": "node-2"})) as mock:
        assert (attached(mock), attached(mock, "vol-2")) == (["node-1"], ["node-2"])
        ext4 = {"mount": {"fs_type": "ext4"}, "access_mode": {"mode": "SINGLE_NODE_WRITER"}}
        assert mock.csi.publish("vol-1", "node-1", volume_capability=ext4).ok
        assert mock.csi.publish("vol-1", "node-2").code == "FAILED_PRECONDITION"
        assert mock.csi.publish("vol-2", "node-1", "MULTI_NODE_MULTI_WRITER").ok
        assert mock.csi.unpublish("vol-1", "node-1").ok
        assert attached(mock) == []
        mock.reset()
        assert (attached(mock), attached(mock, "vol-2")) == (["node-1"], ["node-2"])


def test_configure_replaces_the_attachments(mock):
    assert mock.csi.publish("vol-1", "node-1").ok
    mock.add_node("added")
    mock.configure(attachments={"new": ["added"]})
    assert (attached(mock), attached(mock, "new")) == ([], ["added"])


def test_an_attachment_to_an_unknown_node_changes_nothing(mock):
    complaint = "attachments.vol-1: unknown node 'node-3'"
    with pytest.raises(InputError, match=complaint):
        MockDriver(Config(attachments={"vol-1": ["node-3"]}))
    with pytest.raises(ControlError, match=complaint):
        mock.configure(attachments={"vol-1": ["node-3"]}, name="other")
    assert mock.state().name == Config().name


def test_the_state_file_wins_over_the_configured_attachments(folder):
    config = Config(attachments={"vol-1": ["node-1"], "vol-2": ["node-1"]})
    with MockDriver(config, state_file=folder / "state") as mock:
        assert mock.csi.unpublish("vol-1", "node-1").ok
    with MockDriver(config, state_file=folder / "state") as mock:
        assert (attached(mock), attached(mock, "vol-2")) == ([], ["node-1"])
        assert mock.csi.publish("vol-2", "node-1").ok
