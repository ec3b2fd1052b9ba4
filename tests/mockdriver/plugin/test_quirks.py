"""Each quirk, seen from outside, beside what the mock does without it."""

import time

import pytest

from mockdriver.config.quirks import QUIRKS
from mockdriver.plugin import attaching, plugin
from tests.mockdriver.caller import UNPUBLISH, attached, time_out_unpublish, wait_until_detached


def missing(caller):
    return caller.unpublish("gone"), caller.unpublish(node="gone")


def twice(caller):
    return caller.unpublish(), caller.unpublish()


def move(caller):
    return caller.unpublish(), caller.publish(node="node-2")


def wrong_node(caller):
    return caller.unpublish(node="node-2"), listed(caller)


def all_nodes(caller):
    return caller.unpublish(node=""), listed(caller)


def second_node(caller):
    return caller.publish(node="node-2"), listed(caller)


def listed(caller):
    return list(caller.call("ListVolumes").entries[0].status.published_node_ids)


REFUSED = ("FAILED_PRECONDITION", ["node-1"])
CASES = {
    "internal-when-missing": (missing, ("OK", "OK"), ("INTERNAL", "INTERNAL")),
    "error-when-detached": (twice, ("OK", "OK"), ("OK", "INTERNAL")),
    "ok-without-detach": (move, ("OK", "OK"), ("OK", "FAILED_PRECONDITION")),
    "ok-before-detach": (move, ("OK", "OK"), ("OK", "FAILED_PRECONDITION")),
    "ignores-node-id": (wrong_node, ("OK", ["node-1"]), ("OK", [])),
    "rejects-empty-node-id": (all_nodes, ("OK", []), ("INVALID_ARGUMENT", ["node-1"])),
    "publish-steals": (second_node, REFUSED, ("OK", ["node-2"])),
    "wrong-conflict-code": (second_node, REFUSED, ("ALREADY_EXISTS", ["node-1"])),
    "unlisted-attachment": (listed, ["node-1"], []),
}


@pytest.mark.parametrize("quirk", [quirk for quirk in QUIRKS if quirk != "late-detach"])
def test_quirk(mock, caller, monkeypatch, quirk):
    monkeypatch.setattr(attaching, "OK_BEFORE_DETACH_SECONDS", 3600)
    observe, healthy, broken = CASES[quirk]
    for quirks, expected in [([], healthy), ([quirk], broken)]:
        mock.reset()
        mock.configure(quirks=quirks)
        assert caller.publish() == "OK"
        assert observe(caller) == expected


def test_ok_before_detach_does_detach_in_the_end(mock, caller):
    mock.configure(quirks=["ok-before-detach"])
    assert (caller.publish(), caller.unpublish()) == ("OK", "OK")
    wait_until_detached(mock)


def test_a_volume_that_was_reported_detached_can_be_deleted(mock, caller):
    mock.configure(quirks=["ok-without-detach"])
    assert (caller.publish(), caller.unpublish()) == ("OK", "OK")
    assert caller.code("DeleteVolume", volume_id="vol-1") == "OK"


def test_late_detach_undoes_the_next_publish_once(mock, caller, monkeypatch):
    monkeypatch.setattr(plugin, "LATE_DETACH_SECONDS", 3600)
    mock.configure(quirks=["late-detach"])
    caller.publish()
    call = caller.start_unpublish()
    mock.wait_for_call(UNPUBLISH)
    call.cancel()
    mock.wait_for_call(UNPUBLISH, ended=True)
    assert attached(mock) == ["node-1"]
    assert (caller.publish(), attached(mock)) == ("OK", [])
    assert (caller.publish(), attached(mock)) == ("OK", ["node-1"])


def test_late_detach_goes_by_the_deadline_when_the_mock_is_held_up(mock, caller, monkeypatch):
    answer = plugin.MockPlugin.answer

    async def held_up(self, call):
        # With the loop blocked, the detach is due before the news that the caller has gone.
        if call.started.rpc == UNPUBLISH:
            time.sleep(max(call.time_left(), 0) + 0.01)
        return await answer(self, call)

    monkeypatch.setattr(plugin.MockPlugin, "answer", held_up)
    monkeypatch.setattr(plugin, "LATE_DETACH_SECONDS", 0)
    mock.configure(quirks=["late-detach"])
    caller.publish()
    assert time_out_unpublish(mock, caller).ending == "abandoned"
    assert attached(mock) == ["node-1"]
    assert (caller.publish(), attached(mock)) == ("OK", [])


def test_late_detach_spares_a_patient_caller(mock, caller):
    mock.configure(quirks=["late-detach"])
    assert (caller.publish(), caller.unpublish(), attached(mock)) == ("OK", "OK", [])
    assert (caller.publish(), attached(mock)) == ("OK", ["node-1"])
