"""The public CSI client, and the `call` subcommand on top of it."""

import grpc
import pytest

from mockdriver import CsiClient, CsiReply, InputError
from tests.mockdriver.caller import PUBLISH, UNPUBLISH, attached, python


def test_a_volume_is_published_and_unpublished(mock):
    reply = mock.csi.publish("vol-1", "node-1", secrets={"key": "value"})
    assert reply.ok
    assert reply.response["publish_context"]["devicePath"].startswith("/dev/")
    assert mock.calls(PUBLISH)[0].request["secrets"] == {"key": "<redacted>"}
    assert mock.csi.publish("vol-1", "node-2").code == "FAILED_PRECONDITION"
    assert mock.csi.unpublish("vol-1") == CsiReply("OK", "", {})
    assert attached(mock) == []


def test_a_reply_may_be_a_status_code(mock):
    with mock.fault(reply=grpc.StatusCode.NOT_FOUND, message="gone"):
        assert mock.csi.call("Probe") == CsiReply("NOT_FOUND", "gone", {})


def test_a_started_call_can_be_released_or_cancelled(mock):
    with CsiClient(mock.endpoint, timeout=60) as client, mock.fault(reply="hold") as fault:
        kept, dropped = client.start("Probe"), client.start("GetPluginInfo")
        mock.wait_for_call(count=2, timeout=60)
        dropped.cancel()
        fault.release()
        assert (kept.result().response, dropped.result().code) == ({"ready": True}, "CANCELLED")


@pytest.mark.parametrize(
    ("rpc", "keys", "complaint"),
    [
        ("Prob", {}, "did you mean 'Probe'"),
        (UNPUBLISH, {"volumes_id": "v"}, "did you mean 'volume_id'"),
        (PUBLISH, {"volume_capability": "rw"}, "must be a mapping"),
    ],
)
def test_a_bad_request_is_not_sent(mock, rpc, keys, complaint):
    with pytest.raises(InputError, match=complaint):
        mock.csi.call(rpc, **keys)
    assert mock.calls() == []


def test_the_command_calls_and_configures(mock):
    def command(*arguments):
        addresses = {"CSI_ENDPOINT": mock.endpoint, "CSI_MOCK_CONTROL": mock.control}
        result = python("-m", "mockdriver", *arguments, **addresses)
        return result.returncode, result.stdout + result.stderr

    assert command("configure", "{missing-volume: NotFound}") == (0, "")
    assert command("call", UNPUBLISH, "{volume_id: no}") == (
        1,
        "NOT_FOUND volume no does not exist\n",
    )
    assert command("call", "Probe") == (0, 'OK {"ready": true}\n')
    code, complaint = command("configure", "missing_volume=ok")
    assert (code, "must be keys and values" in complaint) == (2, True)
