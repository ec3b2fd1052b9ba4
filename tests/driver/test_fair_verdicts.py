"""No failure for what the spec allows or the set-up causes, and no pass without evidence."""

import secrets

import pytest

from conformance.driver.client.hooks import Result
from conformance.driver.selftest import mock_hooks
from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver import MockDriver
from mockdriver.config import capabilities
from mockdriver.protocol.redact import to_dict
from tests.support.drivers.cloud import cloud
from tests.support.drivers.running import run

ONE_NODE = ("node-1",)


@pytest.mark.parametrize("code", ["ABORTED", "UNAVAILABLE"])
def test_busy_answers_are_retried(start_mock, tmp_path, code):
    mock = start_mock(faults=[{"rpc": "Controller*ublish*", "reply": code, "probability": 0.4}])
    rules = ("unpublish-idempotent", "unpublish-missing-node-ok", "publish-elsewhere-code")
    result = run(mock, tmp_path, *rules, hooks=())
    assert code in result.text()
    assert [result.outcome(rule) for rule in rules] == ["pass"] * 3


@pytest.mark.parametrize("reply", ["ABORTED", "timeout", "UNAUTHENTICATED"])
def test_no_clear_answer_is_inconclusive(start_mock, tmp_path, reply):
    mock = start_mock(faults=[{"rpc": UNPUBLISH, "reply": reply}])
    result = run(mock, tmp_path, "missing-volume", call_timeout=0.4)
    assert result.outcome("unpublish-missing-volume-ok") == "inconclusive"


@pytest.mark.slow
def test_extra_listed_nodes_neither_fail_nor_prove(start_mock, tmp_path):
    def list_more(rpc, response):
        for entry in response.entries if rpc == "ListVolumes" else ():
            entry.status.published_node_ids.extend(["node-1", "node-9"])

    mock = start_mock()
    with cloud(mock, edit=list_more) as driver:
        result = run(mock, tmp_path, endpoint=driver.endpoint, hooks=(), node_id=ONE_NODE)
    assert set(result.outcomes().values()) == {"pass", "skip"}
    assert result.outcome("list-shows-published") == "pass"
    assert result.outcome("unpublish-detaches") == "skip"
    assert "--hook is-attached" in result.reasons("unpublish-detaches")


@pytest.mark.parametrize("nodes", [ONE_NODE, ("node-1", "node-2")])
def test_detach_is_proved_without_hooks(start_mock, tmp_path, nodes):
    result = run(start_mock(), tmp_path, "unpublish", hooks=(), node_id=nodes)
    assert result.outcome("unpublish-detaches") == "pass"


@pytest.mark.parametrize("other", ["publish-steals", "unlisted-attachment"])
def test_false_ok_never_passes_on_a_blind_witness(start_mock, tmp_path, other):
    mock = start_mock(quirks=["ok-without-detach", other])
    nodes = ONE_NODE if other == "unlisted-attachment" else ("node-1", "node-2")
    result = run(mock, tmp_path, "unpublish", hooks=(), node_id=nodes)
    assert result.outcome("unpublish-detaches") == "skip"


def test_listing_that_once_left_a_node_out_is_no_witness(start_mock, tmp_path):
    mock = start_mock(quirks=["unlisted-attachment"])
    result = run(mock, tmp_path, "unpublish-one-of-two-nodes", hooks=())
    assert result.outcome("unpublish-keeps-other-node") == "skip"


def test_a_hook_that_dies_does_not_say_detached(start_mock, tmp_path):
    mock = start_mock(quirks=["ok-without-detach"])
    truth = mock_hooks(mock)["is-attached"]
    died = Result(1, stderr="Traceback (most recent call last):\nKeyError: 'state'")
    hooks = {"is-attached": lambda *ids: died if mock.calls(UNPUBLISH) else truth(*ids)}
    result = run(mock, tmp_path, "unpublish", hooks=hooks, node_id=ONE_NODE)
    assert result.outcome("unpublish-detaches") == "inconclusive"
    assert "KeyError" in result.reasons("unpublish-detaches")
    [judgement] = result.judgements("unpublish-detaches")
    assert judgement.untested == ("the is-attached hook gave no answer after the call",)


@pytest.mark.parametrize("status", [0, 1, 2])
def test_hook_with_one_answer_decides_nothing(start_mock, tmp_path, status):
    hooks = {"is-attached": lambda *ids: Result(status)}
    result = run(start_mock(), tmp_path, "unpublish", hooks=hooks, call_timeout=1)
    assert result.outcome("unpublish-detaches") == "inconclusive"


def test_hook_may_fail_now_and_then(start_mock, tmp_path):
    mock, errors = start_mock(), [Result(2)]
    truth = mock_hooks(mock)["is-attached"]
    hooks = {"is-attached": lambda *ids: errors.pop() if errors else truth(*ids)}
    assert run(mock, tmp_path, "unpublish", hooks=hooks).outcome("unpublish-detaches") == "pass"


@pytest.mark.slow
def test_a_volume_that_moves_does_not_excuse_one_that_could_not(start_mock, tmp_path):
    early = {"rpc": UNPUBLISH, "reply": "OK", "effect": "skip", "times": 1, "delay": 0.05}
    mock = start_mock(faults=[early, {"rpc": UNPUBLISH, "delay": 0.3}])

    def slow_hook(volume, node):
        """The detach lands once the second node has been refused, and before the hook answers."""
        if volume in [lie.request["volume_id"] for lie in mock.calls(UNPUBLISH)[:1]]:
            mock.wait_for_call(PUBLISH, volume_id=volume, node_id="node-2", count=2, ended=True)
            mock.detach(volume, node)
        return mock_hooks(mock)["is-attached"](volume, node)

    result = run(mock, tmp_path, "busy-node", hooks={"is-attached": slow_hook})
    assert "a publish to node-2 is still refused" in result.messages("busy-node-converges")


@pytest.mark.parametrize("hooks", [(), ("is-attached",)])
@pytest.mark.slow
def test_mistyped_second_node_decides_nothing(start_mock, tmp_path, hooks):
    mock = start_mock(missing_node="not_found")
    cases = ("publish-elsewhere", "unpublish-wrong-node", "two-nodes-race")
    result = run(mock, tmp_path, *cases, hooks=hooks, node_id=("node-1", "nodr-2"))
    assert set(result.outcomes().values()) == {"inconclusive"}
    assert "--node-id" in result.reasons("publish-elsewhere-code")


def test_made_up_id_of_the_wrong_format(start_mock, tmp_path):
    refusal = {"rpc": "Controller*", "match": {"node_id": "node-9*"}, "reply": "INVALID_ARGUMENT"}
    mock = start_mock(faults=[refusal])
    cases = ("missing-node", "publish-missing-node")
    result = run(mock, tmp_path, *cases)
    assert set(result.outcomes().values()) == {"skip"}
    assert "--absent-node-id" in result.reasons("unpublish-missing-node-ok")
    assert set(run(mock, tmp_path, *cases, absent_node_id="i-0").outcomes().values()) == {"pass"}


def test_invalid_argument_for_everything_does_not_pass(start_mock, tmp_path):
    mock = start_mock(faults=[{"rpc": UNPUBLISH, "reply": "INVALID_ARGUMENT"}])
    result = run(mock, tmp_path, "unpublish-no-volume-id", "unpublish-never-published")
    assert set(result.outcomes().values()) == {"inconclusive"}


def test_error_after_deletion_while_attached_needs_evidence(start_mock, tmp_path):
    mock = start_mock(missing_volume="not_found")
    result = run(mock, tmp_path, "volume-deleted-while-attached", hooks=("delete-volume",))
    assert result.outcome("unpublish-missing-volume-ok") == "skip"
    assert "--hook is-attached" in result.reasons("unpublish-missing-volume-ok")


def test_listing_rule_does_not_apply_without_the_capability(start_mock, tmp_path):
    mock = start_mock(capabilities=set(capabilities.DEFAULT) - {"LIST_VOLUMES_PUBLISHED_NODES"})
    judgements = run(mock, tmp_path, "list-shows-published").judgements("list-shows-published")
    assert {(j.outcome, j.untested) for j in judgements} == {("skip", ())}
    assert not mock.calls("ListVolumes")


def test_multi_node_mode_is_not_held_to_one_node(start_mock, tmp_path):
    cases = ("publish-elsewhere", "two-nodes-race", "unpublish")
    result = run(start_mock(), tmp_path, *cases, hooks=(), access_mode="MULTI_NODE_MULTI_WRITER")
    assert result.outcome("unpublish-detaches") == "pass"
    assert result.outcome("publish-elsewhere-refused") == "skip"
    assert "--access-mode" in result.reasons("concurrent-calls-converge")


def test_topology_and_context_are_passed_on(start_mock, tmp_path):
    def add_context(rpc, response):
        if rpc == "CreateVolume":
            response.volume.volume_context["pool"] = "fast"

    mock = start_mock(capabilities=capabilities.ALL)
    with cloud(mock, edit=add_context) as driver:
        options = {"node_id": (), "access_type": "block", "create_parameters": {"tier": "1.10"}}
        run(mock, tmp_path, "publish-twice", endpoint=driver.endpoint, **options)
    [create] = mock.calls("CreateVolume")
    topology = mock.calls("NodeGetInfo")[0].response["accessible_topology"]
    assert create.request["accessibility_requirements"]["requisite"] == [topology]
    assert create.request["parameters"] == {"tier": "1.10"}
    publish = mock.calls(PUBLISH)[0].request
    assert publish["volume_context"]["pool"] == "fast"
    assert "block" in publish["volume_capability"]


@pytest.mark.parametrize("blind", [True, False])
@pytest.mark.parametrize(
    ("code", "detaches", "node_ok"),
    [("OK", "fail", "pass"), ("FAILED_PRECONDITION", "skip", "skip"), (None, "pass", "pass")],
)
def test_attachment_that_outlives_its_node(start_mock, tmp_path, blind, code, detaches, node_ok):
    mock, gone = start_mock(), set()
    truth = mock_hooks(mock)
    hooks = truth | {
        "delete-node": lambda node: gone.add(node) or Result(0),
        "is-attached": lambda volume, node: (
            Result(1) if blind and node in gone else truth["is-attached"](volume, node)
        ),
    }

    def answer(rpc, request):
        return code if rpc == UNPUBLISH and request.node_id in gone else None

    with cloud(mock, answer=answer) as driver:
        case = "node-deleted-while-attached"
        result = run(mock, tmp_path, case, endpoint=driver.endpoint, hooks=hooks)
    assert result.outcomes() == {
        "unpublish-detaches": detaches,
        "unpublish-missing-node-ok": node_ok,
    }


@pytest.mark.parametrize(
    "fault", [{"rpc": "CreateVolume"}, {"rpc": PUBLISH, "match": {"node_id": "node-2"}}]
)
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("INTERNAL", "inconclusive"),
        ("UNKNOWN", "inconclusive"),
        ("RESOURCE_EXHAUSTED", "inconclusive"),
        ("INVALID_ARGUMENT", "skip"),
        ("FAILED_PRECONDITION", "skip"),
    ],
)
def test_only_a_refusal_rules_out_two_nodes(start_mock, tmp_path, fault, code, expected):
    mock = start_mock(faults=[fault | {"reply": code}])
    result = run(mock, tmp_path, "list-published-to-two-nodes")
    assert result.outcome("list-shows-published") == expected


@pytest.mark.parametrize(
    ("case", "rule", "stale", "expected"),
    [
        # More listings than fit into a second of growing pauses.
        ("list-published", "list-shows-published", range(8), "pass"),
        ("missing-node-volume-in-use", "unpublish-keeps-other-node", (1, 2), "skip"),
    ],
)
def test_listing_may_lag(start_mock, tmp_path, case, rule, stale, expected):
    def lag(rpc, response):
        if rpc == "ListVolumes" and len(mock.calls(rpc)) - 1 in stale:
            response.entries[0].ClearField("status")

    mock = start_mock()
    with cloud(mock, edit=lag) as driver:
        result = run(mock, tmp_path, case, endpoint=driver.endpoint, hooks=(), node_id=ONE_NODE)
    assert result.outcome(rule) == expected


@pytest.mark.slow
def test_listing_failure_names_the_option(start_mock, tmp_path):
    mock = start_mock(quirks=["unlisted-attachment"])
    result = run(mock, tmp_path, "list-published", call_timeout=2)
    [judgement] = result.judgements("list-shows-published")
    assert "--time-scale" in judgement.broken[0].message


@pytest.mark.parametrize("reply", ["INTERNAL", "UNKNOWN", "RESOURCE_EXHAUSTED", "timeout"])
def test_an_error_that_passes_is_no_failure(start_mock, tmp_path, reply):
    faults = [{"rpc": rpc, "reply": reply, "times": 2} for rpc in ("CreateVolume", UNPUBLISH)]
    result = run(start_mock(faults=faults), tmp_path, "missing-node", call_timeout=0.5)
    assert result.outcome("unpublish-missing-node-ok") == "pass"


def test_a_long_message_keeps_its_code_also_through_a_forwarding_mock(start_mock, tmp_path):
    driver = start_mock()

    with cloud(driver, answer=lambda rpc, _: rpc == UNPUBLISH and "NOT_FOUND") as front:
        front.refusal = "x" * 20_000
        with MockDriver(forward=front.endpoint) as forwarder:
            result = run(driver, tmp_path, "missing-node", endpoint=forwarder.endpoint)
    assert "answered NOT_FOUND" in result.messages("unpublish-missing-node-ok")
    assert "--absent-node-id" in result.messages("unpublish-missing-node-ok")


@pytest.mark.parametrize(("mode", "type"), [("MULTI_WRITER", "block"), ("READER_ONLY", "mount")])
def test_other_kinds_of_multi_node_volume_are_tried(start_mock, tmp_path, mode, type):
    def refuse_others(rpc, request):
        wanted = to_dict(request)["volume_capabilities"][0] if rpc == "CreateVolume" else None
        if wanted and not (type in wanted and wanted["access_mode"]["mode"].endswith(mode)):
            return "INVALID_ARGUMENT"
        return None

    mock = start_mock()
    with cloud(mock, answer=refuse_others) as driver:
        result = run(mock, tmp_path, "unpublish-one-of-two-nodes", endpoint=driver.endpoint)
    assert result.outcome("unpublish-keeps-other-node") == "pass"


def test_listing_starts_again_after_aborted(start_mock, tmp_path):
    stale = {"rpc": "ListVolumes", "after_calls": 1, "times": 1, "reply": "ABORTED"}
    mock = start_mock(page_size=1, volumes=["a"], faults=[stale])
    assert run(mock, tmp_path, "list-published").outcome("list-shows-published") == "pass"
    assert [bool(call.request) for call in mock.calls("ListVolumes")] == [False, True, False, True]


def test_endless_pages_end_at_the_call_timeout(start_mock, tmp_path):
    def more(rpc, request):
        return "OK" if rpc == "ListVolumes" else None

    mock = start_mock()
    with cloud(mock, {"ListVolumes": 0.01}, answer=more) as driver:
        driver.empty = lambda method: method.response(next_token=secrets.token_hex())
        result = run(mock, tmp_path, "list-published", endpoint=driver.endpoint, call_timeout=1)
    assert "within --call-timeout" in result.reasons("list-shows-published")


@pytest.mark.parametrize(
    ("hooks", "config", "expected"),
    [
        ({}, {}, "skip"),
        ({"delete-volume": lambda volume: Result(1)}, {}, "skip"),
        (None, {"missing_volume": "not_found"}, "fail"),
    ],
)
def test_a_declaration_hides_no_failure(start_mock, tmp_path, hooks, config, expected):
    case = "volume-deleted-while-attached"
    result = run(start_mock(**config), tmp_path, case, hooks=hooks, cannot_arise={case: "locked"})
    [judgement] = result.judgements("unpublish-missing-volume-ok")
    assert (judgement.outcome, judgement.untested) == (expected, ())
