"""Habits of the big clouds' drivers: the harmless ones pass, and the bugs beside them fail."""

import itertools
import threading
import time
from collections import Counter

import pytest

from conformance.driver.client.hooks import Result
from conformance.driver.resources.cleanup import left_behind
from conformance.driver.selftest import mock_hooks
from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver.protocol.redact import to_dict
from tests.support.drivers.cloud import cloud
from tests.support.drivers.running import run

TWO_NODE_CASES = ("unpublish-one-of-two-nodes", "list-published-to-two-nodes")


def holders(mock, volume):
    return set(mock.state().volumes[volume].published_to)


def repeating_refusals(mock, rpc, times):
    """After it has refused a node, the driver repeats that code to so many calls for the node."""
    left = Counter()

    def answer(name, request):
        if name not in (PUBLISH, UNPUBLISH):
            return None
        pair = request.volume_id, request.node_id
        if name == PUBLISH and holders(mock, request.volume_id) - {request.node_id}:
            left[pair] = times
        elif name == rpc and left[pair]:
            left[pair] -= 1
            return "FAILED_PRECONDITION"
        return None

    return answer


def test_a_back_off_that_our_own_check_started_is_outwaited(start_mock, tmp_path):
    mock = start_mock()
    with cloud(mock, answer=repeating_refusals(mock, UNPUBLISH, times=8)) as driver:
        result = run(mock, tmp_path, "unpublish-wrong-node", endpoint=driver.endpoint)
    assert result.outcomes() == {"unpublish-keeps-other-node": "pass"}


@pytest.mark.parametrize("hooks", [(), ("is-attached",)])
@pytest.mark.parametrize(("quirks", "expected"), [([], "pass"), (["ok-without-detach"], "fail")])
def test_a_repeated_refusal_is_no_sign_of_an_attachment(
    start_mock, tmp_path, hooks, quirks, expected
):
    mock = start_mock(quirks=quirks)
    with cloud(mock, answer=repeating_refusals(mock, PUBLISH, times=2)) as driver:
        result = run(mock, tmp_path, "unpublish", endpoint=driver.endpoint, hooks=hooks)
    assert result.outcome("unpublish-detaches") == expected


@pytest.mark.parametrize("nodes", [("node-1",), ("node-1", "node-2")])
def test_a_repeated_refusal_is_no_sign_of_an_attachment_to_a_deleted_node(
    start_mock, tmp_path, nodes
):
    mock = start_mock()
    with cloud(mock, answer=repeating_refusals(mock, PUBLISH, times=2)) as driver:
        case = "node-deleted-while-attached"
        result = run(mock, tmp_path, case, endpoint=driver.endpoint, node_id=nodes)
    assert set(result.outcomes().values()) == {"pass"}


def test_an_error_about_the_request_must_last_too(start_mock, tmp_path):
    mock = start_mock(faults=[{"rpc": UNPUBLISH, "reply": "NOT_FOUND", "times": 3}])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("conformance.driver.client.caller.PERSISTENCE", 60)
        assert run(mock, tmp_path, "missing-node").outcome("unpublish-missing-node-ok") == "pass"


@pytest.mark.parametrize(
    ("code", "times", "timeout", "expected"),
    [("INTERNAL", 8, 120, "pass"), ("ABORTED", 999, 3, "fail")],
)
@pytest.mark.slow
def test_after_a_race_a_driver_has_the_call_timeout_to_recover(
    start_mock, tmp_path, monkeypatch, code, times, timeout, expected
):
    monkeypatch.setattr("conformance.driver.stage.races._MAX_ROUNDS", 1)
    mock, errors = start_mock(), Counter()

    def answer(rpc, request):
        if rpc == UNPUBLISH and driver.refused and len(mock.calls("CreateVolume")) == 1:
            errors[code] += 1
            return code if errors[code] <= times else None
        return None

    with cloud(mock, {PUBLISH: 0.03}, answer=answer) as driver:
        options = {"endpoint": driver.endpoint, "call_timeout": timeout}
        result = run(mock, tmp_path, "overlapping-publishes", **options)
    assert result.outcomes() == {"concurrent-calls-converge": expected}


@pytest.mark.parametrize("slow", [False, True])
def test_a_refusal_with_aborted_costs_one_wait_and_leaks_nothing(start_mock, tmp_path, slow):
    mock, names = start_mock(), []

    def answer(rpc, request):
        wanted = to_dict(request)["volume_capabilities"][0] if rpc == "CreateVolume" else None
        if not wanted or wanted["access_mode"]["mode"].startswith("SINGLE"):
            return None
        if "block" not in wanted or wanted["access_mode"]["mode"].endswith("READER_ONLY"):
            return "INVALID_ARGUMENT"
        names.append(request.name)
        ready = slow and mock.calls("DeleteVolume")[1:]  # It was only slow, and exists after all.
        return None if ready else "ABORTED"

    with cloud(mock, answer=answer) as driver:
        cases = "unpublish-twice", *TWO_NODE_CASES, "missing-volume"
        result = run(mock, tmp_path, *cases, endpoint=driver.endpoint)
    assert [result.outcome(r) for r in ("unpublish-keeps-other-node", "list-shows-published")] == [
        "skip"
    ] * 2
    assert len(set(names)) == 1
    assert (mock.state().volumes, left_behind(tmp_path)) == ({}, [])


def test_a_multi_node_volume_that_no_second_node_gets_is_only_a_warning(start_mock, tmp_path):
    mock = start_mock()

    def answer(rpc, request):
        return (
            rpc == PUBLISH and holders(mock, request.volume_id) - {request.node_id} and "INTERNAL"
        )

    with cloud(mock, answer=answer) as driver:
        cases = *TWO_NODE_CASES, "publish-to-two-nodes"
        result = run(mock, tmp_path, *cases, endpoint=driver.endpoint)
    assert result.outcomes() == {
        "unpublish-keeps-other-node": "skip",
        "list-shows-published": "skip",
        "multi-node-honoured": "fail",
    }
    assert mock.state().volumes == {}


@pytest.mark.parametrize("code", ["INTERNAL", "UNAVAILABLE", "UNKNOWN"])
def test_an_answer_that_quotes_a_lost_connection_is_no_crash(start_mock, tmp_path, code):
    quoting = {"rpc": UNPUBLISH, "reply": code, "message": "Connection reset by peer", "times": 3}
    result = run(start_mock(faults=[quoting]), tmp_path, "missing-node")
    assert "disconnected" not in result.text()
    assert "driver-keeps-running" not in result.failed()


@pytest.mark.parametrize("how", ["hangs", "ABORTED"])
@pytest.mark.slow
def test_no_answer_to_a_call_with_nothing_to_do_fails(start_mock, tmp_path, how):
    mock, over = start_mock(), threading.Event()

    def answer(rpc, request):
        if rpc != UNPUBLISH or holders(mock, request.volume_id):
            return None
        return over.wait(60) and "CANCELLED" if how == "hangs" else how

    with cloud(mock, answer=answer) as driver:
        result = run(mock, tmp_path, "unpublish-twice", endpoint=driver.endpoint, call_timeout=1)
        over.set()
    assert "though it served other calls" in result.messages("unpublish-idempotent")


@pytest.mark.parametrize(
    ("case", "rpc", "rule"),
    [("publish", PUBLISH, "publish-attaches"), ("unpublish", UNPUBLISH, "unpublish-detaches")],
)
def test_an_ok_while_the_hook_sees_work_under_way_fails(start_mock, tmp_path, case, rpc, rule):
    mock, once = start_mock(), [Result(3)]
    truth = mock_hooks(mock)["is-attached"]
    asked = itertools.count()

    def hook(*ids):
        return once.pop() if next(asked) == (1 if rpc == PUBLISH else 2) else truth(*ids)

    result = run(mock, tmp_path, case, hooks={"is-attached": hook})
    assert "still under way" in result.messages(rule)


@pytest.mark.parametrize(
    ("code", "stop_detaches", "expected"),
    [
        (None, False, "pass"),
        ("INTERNAL", False, "pass"),
        ("OK", False, "fail"),
        ("OK", True, "skip"),
    ],
)
def test_a_node_that_is_switched_off(start_mock, tmp_path, code, stop_detaches, expected):
    mock, stopped = start_mock(), set()

    def stop(node):
        stopped.add(node)
        for volume in mock.state().volumes if stop_detaches else ():
            mock.detach(volume, node)
        return Result(0)

    def answer(rpc, request):
        there = rpc == UNPUBLISH and request.node_id in stopped & set(mock.state().nodes)
        return code if there else None

    with cloud(mock, answer=answer) as driver:
        hooks = mock_hooks(mock) | {"stop-node": stop}
        result = run(
            mock, tmp_path, "unpublish-stopped-node", endpoint=driver.endpoint, hooks=hooks
        )
    assert result.outcomes() == {"unpublish-stopped-node": expected}
    assert (mock.state().volumes, mock.state().nodes) == ({}, ("node-1", "node-2"))


@pytest.mark.parametrize(("counts", "expected"), [("ended", "fail"), ("nothing", "pass")])
def test_overlapping_publishes_that_get_one_slot(start_mock, tmp_path, counts, expected):
    mock, chosen = start_mock(), threading.local()

    def choose(rpc, request):
        if rpc == PUBLISH:
            volumes = mock.state().volumes.values()
            taken = sum(request.node_id in volume.published_to for volume in volumes)
            chosen.slot = taken if counts == "ended" else 0
            time.sleep(0.1)

    def edit(rpc, response):
        if rpc == PUBLISH:
            response.publish_context.clear()
            response.publish_context["slot"] = str(chosen.slot)

    with cloud(mock, {UNPUBLISH: 0.02}, answer=choose, edit=edit) as driver:
        options = {"endpoint": driver.endpoint, "node_id": ("node-1",)}
        result = run(mock, tmp_path, "busy-node", **options)
    assert result.outcome("busy-node-converges") == expected


@pytest.mark.parametrize(
    ("volumes", "pages", "expected"), [(0, False, "fail"), (120, True, "pass")]
)
def test_a_listing_is_read_in_small_pages(start_mock, tmp_path, volumes, pages, expected):
    def edit(rpc, response):
        if rpc == "ListVolumes" and not pages:
            response.next_token = ""

    mock = start_mock(volumes=[f"a-{number}" for number in range(volumes)])
    with cloud(mock, edit=edit) as driver:
        options = {"endpoint": driver.endpoint, "call_timeout": 120 if pages else 1}
        result = run(mock, tmp_path, "list-published-in-pages", **options)
    assert result.outcome("list-shows-published") == expected
