"""Every reply and effect, over a real socket."""

import socket
import time

import pytest

from mockdriver import Config, ControlError, Fault, MockDriver
from mockdriver.protocol.codes import ERROR_CODES
from mockdriver.protocol.redact import to_dict
from mockdriver.server import late
from tests.mockdriver.caller import (
    PATIENCE,
    PUBLISH,
    UNPUBLISH,
    attached,
    capability,
    time_out_unpublish,
    wait_until_detached,
)


@pytest.fixture(autouse=True)
def _attached_at_first(caller):
    assert caller.publish() == "OK"


@pytest.mark.parametrize("code", ERROR_CODES)
def test_an_error_reaches_the_caller_and_changes_nothing(mock, caller, code):
    mock.add_fault(Fault(rpc=UNPUBLISH, reply=code, message="größe 100%"))
    call = caller.start_unpublish()
    assert (call.code().name, call.details()) == (code, "größe 100%")
    assert attached(mock) == ["node-1"]


# The reply, how its call ends, and whether it detaches when no effect is given.
REPLIES = [
    (None, "OK", "answered", True),
    ("OK", "OK", "answered", True),
    ("INTERNAL", "INTERNAL", "answered", False),
    ("hold", "OK", "answered", True),
    ("timeout", "CANCELLED", "abandoned", False),
    ("disconnect", "UNAVAILABLE", "disconnected", False),
]


@pytest.mark.parametrize("effect", [None, "apply", "skip", "late"])
@pytest.mark.parametrize(("reply", "code", "ending", "by_default"), REPLIES)
def test_reply_and_effect(mock, caller, monkeypatch, reply, code, ending, by_default, effect):
    monkeypatch.setattr(late, "LATE_SECONDS", 3600)
    name = mock.add_fault(Fault(rpc=UNPUBLISH, reply=reply, effect=effect))
    call = caller.start_unpublish()
    mock.wait_for_call(UNPUBLISH)
    if reply == "hold":
        assert attached(mock) == ["node-1"]
        mock.release()
    if reply == "timeout":
        call.cancel()

    assert call.code().name == code
    recorded = mock.wait_for_call(UNPUBLISH, ended=True)
    assert (recorded.code, recorded.ending, recorded.fault) == (code, ending, name)
    at_once = by_default if effect is None else effect == "apply"
    assert attached(mock) == ([] if at_once else ["node-1"])
    if reply == "disconnect":
        assert probe_until_served(caller)[-1] == "OK"
    status = caller.call("ControllerGetVolume", volume_id="vol-1").status
    assert status.published_node_ids == ([] if at_once or effect == "late" else ["node-1"])


def test_a_late_effect_lands_by_itself_once_the_caller_gives_up(mock, caller):
    mock.add_fault(Fault(rpc=UNPUBLISH, reply="timeout", effect="late"))
    call = caller.start_unpublish()
    mock.wait_for_call(UNPUBLISH)
    assert caller.publish("vol-2") == "OK"
    assert attached(mock) == ["node-1"]
    call.cancel()
    wait_until_detached(mock)


def test_a_late_effect_never_undoes_a_later_ok(mock, caller):
    mock.add_fault(Fault(rpc=UNPUBLISH, reply="INTERNAL", effect="late"))
    assert caller.unpublish() == "INTERNAL"
    assert caller.publish() == "OK"
    with mock.fault(rpc="Probe", delay=late.LATE_SECONDS * 2):
        caller.call("Probe")
    assert attached(mock) == ["node-1"]


@pytest.mark.parametrize("keys", [{"reply": "hold"}, {"reply": "timeout"}, {"delay": "1h"}])
def test_a_deadline_abandons_the_call_and_applies_nothing(mock, caller, keys):
    mock.add_fault(Fault(rpc=UNPUBLISH, **keys))
    assert time_out_unpublish(mock, caller).ending == "abandoned"
    assert mock.release() == []
    assert attached(mock) == ["node-1"]


def test_a_caller_that_goes_away_abandons_its_call(mock, connect):
    mock.add_fault(Fault(rpc=UNPUBLISH, reply="hold"))
    other = connect(mock.endpoint)
    call = other.start_unpublish(timeout=None)
    assert mock.wait_for_call(UNPUBLISH).timeout is None
    other.channel.close()
    assert mock.wait_for_call(UNPUBLISH, ended=True).ending == "abandoned"
    assert call.code().name == "CANCELLED"


def test_a_released_call_gets_the_answer_that_is_true_by_then(mock, caller):
    with mock.fault(rpc=UNPUBLISH, reply="hold"):
        call = caller.start_unpublish()
        mock.wait_for_call(UNPUBLISH)
        mock.configure(missing_node="not_found")
        mock.delete_node("node-1")
    assert call.code().name == "NOT_FOUND"


def test_calls_are_released_by_id_or_by_fault(mock, caller):
    calls, ids = [], []
    for name in "abc":
        mock.add_fault(Fault(name=name, match={"volume_id": name}, reply="hold"))
        calls.append(caller.start_unpublish(name))
        ids.append(mock.wait_for_call(volume_id=name).id)
    assert mock.release(call=ids[1]) == [ids[1]]
    assert mock.release(fault="a") == [ids[0]]
    assert mock.state().held == (ids[2],)
    mock.clear_faults("c", "never-added")
    assert [call.code().name for call in calls] == ["OK"] * 3
    assert [status.name for status in mock.list_faults()] == ["a", "b"]


def test_probe_answers_while_2000_calls_are_held(mock, caller):
    with mock.fault(rpc=UNPUBLISH, reply="hold"):
        calls = [caller.start_unpublish(timeout=120) for _ in range(2000)]
        mock.wait_for_call(UNPUBLISH, count=2000, timeout=120)
        assert caller.call("Probe").ready.value
        assert len(mock.state().held) == 2000
    assert {call.code().name for call in calls} == {"OK"}


def probe_until_served(caller):
    """The codes on the way. A quick retry can fail on a connection that is still closing."""
    give_up = time.monotonic() + PATIENCE
    codes = [caller.code("Probe")]
    while codes[-1] == "UNAVAILABLE" and time.monotonic() < give_up:
        codes.append(caller.code("Probe"))
    return codes


@pytest.mark.parametrize("endpoint", [None, "127.0.0.1:0"])
def test_disconnect_drops_every_connection_and_the_socket_returns(connect, endpoint):
    faults = [Fault(rpc=UNPUBLISH, reply="hold"), Fault(rpc="Probe", reply="disconnect", times=3)]
    with MockDriver(Config(faults=faults), endpoint=endpoint) as mock:
        held = connect(mock.endpoint).start_unpublish()
        mock.wait_for_call(UNPUBLISH)
        codes = probe_until_served(connect(mock.endpoint))
        assert (codes[:3], codes[-1]) == (["UNAVAILABLE"] * 3, "OK")
        assert held.code().name == "UNAVAILABLE"
        *dropped, served = mock.calls()
        assert [call.rpc for call in dropped if call.fault] == [UNPUBLISH] + ["Probe"] * 3
        assert {call.ending for call in dropped} == {"disconnected"}
        assert served.ending == "answered"


def test_disconnect_also_closes_a_silent_connection(mock, caller):
    with socket.socket(socket.AF_UNIX) as idle:
        idle.settimeout(PATIENCE)
        idle.connect(mock.endpoint.removeprefix("unix://"))
        assert idle.recv(4096), "the server greets first"
        mock.add_fault(Fault(rpc="Probe", reply="disconnect", times=1))
        assert caller.code("Probe") == "UNAVAILABLE"
        while idle.recv(4096):
            pass
    assert probe_until_served(caller)[-1] == "OK"


def test_ok_hides_the_true_error(mock, caller):
    mock.add_fault(Fault(rpc=PUBLISH, reply="OK"))
    assert caller.publish(node="node-2") == "OK"
    assert attached(mock) == ["node-1"]


@pytest.mark.parametrize(
    ("rpc", "response"),
    [
        ("Probe", {}),
        ("Probe", {"ready": False}),
        ("ControllerGetCapabilities", {"capabilities": [{"rpc": {"type": 99}}, {}]}),
        ("GetCapacity", {"available_capacity": 2**62 + 1}),
    ],
)
def test_a_response_replaces_the_body(mock, caller, rpc, response):
    mock.add_fault(Fault(rpc=rpc, response=response))
    assert to_dict(caller.call(rpc)) == response
    assert mock.calls(rpc)[0].response == response


def test_a_response_leaves_an_error_alone(mock, caller):
    mock.add_fault(Fault(rpc=PUBLISH, response={}))
    assert caller.publish("no-such-volume") == "NOT_FOUND"


def test_faults_apply_in_order_and_are_used_up(mock, caller):
    mock.add_fault(Fault(rpc="Probe", after_calls=1, times=2, reply="ABORTED"))
    mock.add_fault(Fault(rpc="Probe", times=2, reply="INTERNAL"))
    mock.add_fault(Fault(rpc="Pr*", times=1, reply="UNKNOWN"), first=True)
    codes = [caller.code("Probe") for _ in range(6)]
    assert codes == ["UNKNOWN", "INTERNAL", "ABORTED", "ABORTED", "INTERNAL", "OK"]
    assert [status.fired for status in mock.list_faults()] == [1, 2, 2]


@pytest.mark.parametrize(
    ("match", "matches"),
    [
        ({"volume_id": "vol-*", "node_id": "node-[12]"}, True),
        ({"volume_id": "vol-*", "node_id": "node-2"}, False),
        ({"volume_id": "VOL-1"}, False),
        ({"volume_capability.access_mode.mode": "SINGLE_*"}, True),
        ({"volume_capability.mount.mount_flags": "noatime"}, True),
        ({"volume_capability.mount.fs_type": ""}, True),
        ({"volume_context.example.org/tier": "gold"}, True),
        ({"volume_context.absent": "*"}, False),
        ({"secrets.pin": "0755"}, True),
        ({"readonly": False}, True),
        ({"readonly": "True"}, False),
    ],
)
def test_match(mock, caller, match, matches):
    mock.add_fault(Fault(rpc=PUBLISH, match=match, name="label"))
    code = caller.publish(
        volume_capability=capability() | {"mount": {"mount_flags": ["ro", "noatime"]}},
        volume_context={"example.org/tier": "gold"},
        secrets={"pin": "0755"},
    )
    assert code == "OK"
    assert mock.calls(PUBLISH)[-1].fault == ("label" if matches else "")


def test_probability_follows_the_seed(mock, caller):
    def draw(seed):
        mock.configure(seed=seed, faults=[Fault(rpc="Probe", probability=0.25, reply="ABORTED")])
        return [caller.code("Probe") for _ in range(40)]

    first = draw(1)
    assert 4 <= first.count("ABORTED") <= 16
    assert draw(1) == first != draw(2)


def test_a_listed_fault_is_the_one_that_was_added_without_its_secrets(mock):
    keys = {"name": "x", "rpc": PUBLISH, "delay": "1us", "times": 2, "response": {}}
    mock.add_fault(Fault(**keys, match={"secrets.pin": "0755", "node_id": "n"}))
    (listed,) = mock.list_faults()
    assert listed.fault == Fault(**keys, match={"secrets.pin": "<redacted>", "node_id": "n"})
    with pytest.raises(ControlError, match="already a fault named 'x'"):
        mock.add_fault(Fault(name="x"))


def test_reset_aborts_a_held_call(mock, caller):
    mock.add_fault(Fault(rpc=PUBLISH, reply="hold"))
    call = caller.start(
        PUBLISH, volume_id="vol-2", node_id="node-1", volume_capability=capability()
    )
    mock.wait_for_call(volume_id="vol-2")
    mock.reset()
    assert call.code().name == "ABORTED"
    assert attached(mock, "vol-1") == attached(mock, "vol-2") == mock.list_faults() == []
