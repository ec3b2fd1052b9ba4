"""Rules on written histories, for situations that the mock cannot produce, and on recorded ones."""

from dataclasses import replace
from pathlib import Path

import pytest

from conformance.history.events import (
    PUBLISH,
    UNPUBLISH,
    Backend,
    Call,
    End,
    Header,
    History,
    Reply,
    Step,
    Subject,
)
from conformance.history.jsonl import parse_lines
from conformance.history.steps import Action
from conformance.rules.driver import REGISTRY
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import judge

HOSTPATH = Path(__file__).parent / "hostpath-v1.18.0"
SINGLE = {"volume_capability": {"access_mode": {"mode": "SINGLE_NODE_WRITER"}}}


def judge_case(history):
    return evaluate(history, selected=history.header.rules).judgements


def call(rpc, code="OK", node="n", fault="", ending="answered", context=None, **fields):
    request = {"volume_id": "v", "node_id": node} | (SINGLE if rpc == PUBLISH else {}) | fields
    request = {key: value for key, value in request.items() if value is not None}
    response = {"publish_context": context} if context else {}
    return lambda id: [
        Call(0, id, rpc, request, fault=fault),
        Reply(0, id, code, "", response, ending),
    ]


def step(action, **data):
    return lambda id: [Step(0, action, "", data=data)]


def hook(attached, volume="v"):
    return step(Action.ASKED_HOOK, volume=volume, node="n", attached=attached)


def around(outer, *inner):
    """A call that is open while the other parts happen."""

    def events(id):
        start, end = outer(id)
        return [start, *(e for n, part in enumerate(inner, 1) for e in part(100 * n + id)), end]

    return events


def tried(code):
    """A publish to a second node, sent as a check."""
    parts = call(PUBLISH, code, "m"), step(Action.TRIED_OTHER_NODE, **TRIED, code=code)
    return lambda id: [
        *(e for part in parts for e in part(id)),
        *step(Action.ASIDE, calls=[id])(id),
    ]


def refilled(apart, together):
    """Two volumes get these contexts one after the other, and then those at once."""
    first, second = (
        [call(PUBLISH, volume_id=v, context=c) for v, c in zip("vw", contexts, strict=True)]
        for contexts in (apart, together)
    )
    watched = [hook(False), first[0], hook(True), hook(False, "w"), first[1], hook(True, "w")]
    drained = [around(DETACH, call(UNPUBLISH, volume_id="w")), hook(False), hook(False, "w")]
    return [*watched, *drained, around(*second), hook(True), hook(True, "w")]


def outcome(rule, *parts):
    """The calls are an attacher's, with events in between that mean nothing to these rules."""
    noise = [Step(0, "delete", "", "VolumeAttachment", "va"), Backend(0, "v", "n", True)]
    events = [event for id, part in enumerate(parts) for event in part(id) + noise]
    header = Header("case", Subject("pair", "any"), (rule,))
    return judge_case(History(header, (*events, End(0))))[0].outcome


ATTACH, DETACH = call(PUBLISH), call(UNPUBLISH)
WATCHED = [hook(False), ATTACH, hook(True)]
NOT_FOUND = call(UNPUBLISH, "NOT_FOUND")
INVALID = call(UNPUBLISH, "INVALID_ARGUMENT")
TIMEOUT = call(UNPUBLISH, "DEADLINE_EXCEEDED", ending="abandoned")
NODE_GONE = step(Action.NODE_MISSING, node="n")
VOLUME_GONE = step(Action.VOLUME_MISSING, volume="v")
MOVED = [call(PUBLISH, node="m"), call(PUBLISH, "FAILED_PRECONDITION")]
NO_NODE = call(UNPUBLISH, "INVALID_ARGUMENT", node="")
BUSY = call(UNPUBLISH, "ABORTED")
ERROR = call(UNPUBLISH, "INTERNAL")
DROP = call(UNPUBLISH, "UNAVAILABLE", ending="disconnected")
TRIED = {"volume": "v", "node": "n", "other": "m"}
REFUSED = tried("FAILED_PRECONDITION")
FAULT = step(Action.BACKEND_REQUEST, status=500, fault="500")
DOWN, UP = step(Action.BACKEND_DOWN), step(Action.BACKEND_UP)
KILL = step(Action.DRIVER_KILLED)
CONTROL = step(Action.CONTROL)
OTHER = [hook(False, "w"), call(PUBLISH, volume_id="w"), hook(True, "w")]
DRAIN = [*WATCHED, *OTHER, around(DETACH, call(UNPUBLISH, volume_id="w")), hook(False)]
MULTI = {"volume_capability": {"access_mode": {"mode": "MULTI_NODE_MULTI_WRITER"}}}
SHARED = call(PUBLISH, **MULTI)
NO_CAPABILITY = {"volume_capability": None}
SAFE, RESTART, RUNNING = "unpublish-fails-safe", "driver-restart-converges", "driver-keeps-running"
NODE_OK, VOLUME_OK = "unpublish-missing-node-ok", "unpublish-missing-volume-ok"
ATTACHES, STOPPED, RENEWED = "publish-attaches", "unpublish-stopped-node", "session-renewed"
CHANGING = step(Action.ASKED_HOOK, volume="v", node="n", changing=True)
STILL_BUSY = step(Action.STILL_BUSY, volume="v", node="n")
LATE_PUBLISH = call(PUBLISH, "CANCELLED", ending="abandoned")
UNANSWERED = step(Action.UNANSWERED, volume="v")
STOP = step(Action.NODE_STOPPED, node="n")
EXPIRE = step(Action.SESSIONS_EXPIRED)
EXPIRED = step(Action.BACKEND_REQUEST, status=401, fault="expired")
SERVED = step(Action.BACKEND_REQUEST, status=200, fault="")
SLOTS = [{"lun": "0", "disk": "v"}, {"lun": "1", "disk": "w"}]
PORTALS = [{"lun": "0", "portal": "a"}, {"lun": "1", "portal": "b"}]


@pytest.mark.parametrize(
    ("rule", "parts", "expected"),
    [
        (NODE_OK, [NODE_GONE, call(PUBLISH, "NOT_FOUND"), NOT_FOUND], "fail"),
        (NODE_OK, [NODE_GONE, call(PUBLISH, "INTERNAL"), NOT_FOUND, DETACH], "pass"),
        (NODE_OK, [NODE_GONE, call(UNPUBLISH, "UNKNOWN"), NOT_FOUND, NOT_FOUND], "fail"),
        (NODE_OK, [NODE_GONE, NOT_FOUND, TIMEOUT], "fail"),
        (NODE_OK, [NODE_GONE, call(UNPUBLISH, "UNKNOWN"), BUSY], "inconclusive"),
        (NODE_OK, [NODE_GONE, call(UNPUBLISH, "ABORTED"), DETACH], "pass"),
        (NODE_OK, [NODE_GONE, call(UNPUBLISH, "NOT_FOUND", fault="f"), DETACH], "pass"),
        (NODE_OK, [NODE_GONE, call(UNPUBLISH, fault="f")], "inconclusive"),
        (NODE_OK, [NOT_FOUND, NODE_GONE], "inconclusive"),
        (NODE_OK, [ATTACH, NODE_GONE, NOT_FOUND], "skip"),
        (NODE_OK, [ATTACH, NODE_GONE, DETACH, NOT_FOUND], "fail"),
        (NODE_OK, [*WATCHED, NODE_GONE, hook(True), NOT_FOUND], "skip"),
        (NODE_OK, [*WATCHED, NODE_GONE, hook(False), NOT_FOUND], "fail"),
        (NODE_OK, [ATTACH, DETACH, NODE_GONE, INVALID], "fail"),
        (NODE_OK, [NODE_GONE, VOLUME_GONE, NOT_FOUND], "fail"),
        (VOLUME_OK, [NODE_GONE, VOLUME_GONE, NOT_FOUND], "inconclusive"),
        (VOLUME_OK, [VOLUME_GONE, NOT_FOUND], "fail"),
        (VOLUME_OK, [VOLUME_GONE, TIMEOUT], "inconclusive"),
        ("unpublish-detaches", [*WATCHED, NODE_GONE, DETACH, hook(True)], "fail"),
        ("unpublish-detaches", [*WATCHED, NODE_GONE, NOT_FOUND, hook(True)], "skip"),
        ("unpublish-detaches", [ATTACH, DETACH, hook(False)], "inconclusive"),
        ("unpublish-detaches", [ATTACH, DETACH], "skip"),
        ("unpublish-idempotent", [ATTACH, DETACH, NOT_FOUND], "fail"),
        ("unpublish-idempotent", [ATTACH, DETACH, DETACH], "pass"),
        ("unpublish-idempotent", [ATTACH, DETACH], "inconclusive"),
        ("unpublish-idempotent", [ATTACH, TIMEOUT, NOT_FOUND], "inconclusive"),
        ("unpublish-idempotent", [DETACH, ATTACH, NOT_FOUND], "inconclusive"),
        ("publish-idempotent", [ATTACH, ATTACH], "pass"),
        ("publish-idempotent", [ATTACH, call(PUBLISH, "INTERNAL")], "fail"),
        ("publish-idempotent", [ATTACH, TIMEOUT, call(PUBLISH, "INTERNAL")], "inconclusive"),
        ("publish-idempotent", [ATTACH, NODE_GONE, call(PUBLISH, "NOT_FOUND")], "inconclusive"),
        ("abandoned-call-converges", [*WATCHED, DETACH, hook(False)], "inconclusive"),
        ("abandoned-call-converges", [*WATCHED, TIMEOUT, DETACH, hook(False)], "pass"),
        ("abandoned-call-converges", [*WATCHED, TIMEOUT, call(UNPUBLISH, "INTERNAL")], "fail"),
        (
            "abandoned-call-converges",
            [*WATCHED, TIMEOUT, call(UNPUBLISH, "ABORTED")],
            "inconclusive",
        ),
        ("abandoned-call-converges", [*WATCHED, TIMEOUT, NODE_GONE, NOT_FOUND], "skip"),
        ("abandoned-call-converges", [*WATCHED, TIMEOUT, DETACH, hook(False), *MOVED], "pass"),
        ("abandoned-call-converges", [*WATCHED, TIMEOUT, DETACH, hook(False), NO_NODE], "pass"),
        ("unpublish-detaches", [*WATCHED, DETACH, hook(False), REFUSED, tried("OK")], "fail"),
        ("unpublish-detaches", [*WATCHED, DETACH, hook(False), REFUSED], "pass"),
        ("unpublish-detaches", [*WATCHED, REFUSED, DETACH, hook(True), tried("OK")], "fail"),
        ("unpublish-detaches", [*WATCHED, ERROR, DETACH, hook(False)], "pass"),
        ("publish-idempotent", [ATTACH, call(PUBLISH, "INTERNAL"), ATTACH], "pass"),
        (SAFE, [*WATCHED, around(DETACH, FAULT), hook(True)], "fail"),
        (SAFE, [*WATCHED, around(DETACH, FAULT), hook(False)], "pass"),
        (SAFE, [*WATCHED, around(ERROR, FAULT), DETACH, hook(False)], "pass"),
        (SAFE, [*WATCHED, around(ERROR, FAULT), DETACH, hook(True)], "fail"),
        (SAFE, [*WATCHED, around(ERROR, FAULT), ERROR], "fail"),
        (SAFE, [*WATCHED, around(ERROR, FAULT)], "inconclusive"),
        (SAFE, [*WATCHED, around(ERROR, FAULT), BUSY], "inconclusive"),
        (SAFE, [*WATCHED, around(ERROR, FAULT), BUSY, step(Action.GAVE_UP)], "fail"),
        (SAFE, [*WATCHED, DETACH, around(ATTACH, FAULT), hook(False)], "fail"),
        (SAFE, [*WATCHED, FAULT, DETACH, hook(False)], "inconclusive"),
        (SAFE, [ATTACH, around(DETACH, FAULT)], "skip"),
        (SAFE, [*WATCHED, DOWN, DETACH, UP, hook(True)], "fail"),
        (SAFE, [*WATCHED, DOWN, DETACH, UP, hook(False)], "inconclusive"),
        (SAFE, [*WATCHED, DOWN, around(DETACH, UP), hook(False)], "pass"),
        (SAFE, [*WATCHED, DOWN, DETACH, UP, hook(True), step(Action.CANNOT_ARISE)], "fail"),
        (SAFE, [step(Action.CANNOT_ARISE)], "skip"),
        (RESTART, [*WATCHED, around(DROP, KILL), DETACH, hook(False)], "pass"),
        (RESTART, [*WATCHED, around(DROP, KILL), ATTACH, hook(False)], "fail"),
        (RESTART, [*WATCHED, around(DROP, KILL), ERROR], "fail"),
        (RESTART, [*WATCHED, around(DETACH, KILL), hook(False)], "inconclusive"),
        (RESTART, [*WATCHED, DROP, DETACH, hook(False)], "inconclusive"),
        ("busy-node-converges", [*DRAIN, hook(False, "w")], "pass"),
        ("busy-node-converges", [*DRAIN, hook(True, "w")], "fail"),
        ("busy-node-converges", DRAIN, "skip"),
        ("busy-node-converges", [*WATCHED, *OTHER, DETACH, hook(False)], "inconclusive"),
        ("busy-node-converges", refilled(SLOTS, SLOTS), "pass"),
        ("busy-node-converges", refilled(SLOTS, [SLOTS[0], SLOTS[1] | {"lun": "0"}]), "fail"),
        ("busy-node-converges", refilled([{"lun": "0"}] * 2, [{"lun": "0"}] * 2), "pass"),
        (
            "busy-node-converges",
            refilled(PORTALS, [PORTALS[0], {"lun": "1", "portal": "a"}]),
            "pass",
        ),
        (ATTACHES, WATCHED, "pass"),
        (ATTACHES, [ATTACH], "skip"),
        (ATTACHES, [hook(False), ATTACH, hook(False), hook(True)], "fail"),
        (ATTACHES, [hook(False), ATTACH, hook(False)], "inconclusive"),
        (ATTACHES, [hook(False), LATE_PUBLISH, ATTACH, CHANGING], "fail"),
        (ATTACHES, [*WATCHED, TIMEOUT, ATTACH, hook(False)], "pass"),
        (ATTACHES, [*WATCHED, STILL_BUSY, DETACH, *WATCHED], "pass"),
        (STOPPED, [*WATCHED, STOP, hook(True), DETACH, hook(False)], "pass"),
        (STOPPED, [*WATCHED, STOP, hook(True), ERROR, DETACH, hook(True)], "fail"),
        (STOPPED, [*WATCHED, STOP, hook(True), TIMEOUT], "pass"),
        (STOPPED, [*WATCHED, DETACH, hook(True), STOP], "inconclusive"),
        (RENEWED, [ATTACH, EXPIRE, around(ERROR, EXPIRED), around(DETACH, SERVED)], "pass"),
        (RENEWED, [ATTACH, EXPIRE, around(DETACH, SERVED)], "pass"),
        (RENEWED, [ATTACH, EXPIRE, around(DETACH, EXPIRED)], "fail"),
        (RENEWED, [ATTACH, EXPIRE, around(ERROR, EXPIRED), ERROR], "fail"),
        (RENEWED, [ATTACH, EXPIRE, around(ERROR, SERVED)], "inconclusive"),
        ("unpublish-idempotent", [ATTACH, DETACH, TIMEOUT, TIMEOUT], "inconclusive"),
        ("unpublish-idempotent", [ATTACH, DETACH, TIMEOUT, TIMEOUT, UNANSWERED], "fail"),
        (VOLUME_OK, [VOLUME_GONE, BUSY, UNANSWERED], "fail"),
        (NODE_OK, [*WATCHED, NODE_GONE, CHANGING, NOT_FOUND], "skip"),
        (RUNNING, [ATTACH], "pass"),
        (RUNNING, [DROP, step(Action.DRIVER_EXITED, legal=True), DETACH], "fail"),
        (RUNNING, [DROP, step(Action.DRIVER_EXITED, legal=False), DETACH], "pass"),
        (RUNNING, [DROP, call(UNPUBLISH, "UNAVAILABLE"), DROP, DROP], "fail"),
        (RUNNING, [DROP, DROP, DETACH, DROP, DETACH], "pass"),
        (RUNNING, [around(DROP, DROP), DROP, DETACH], "pass"),
        (RUNNING, [ATTACH, DROP], "inconclusive"),
        ("publish-needs-fields", [call(PUBLISH, "INVALID_ARGUMENT", None), ATTACH], "pass"),
        ("publish-needs-fields", [call(PUBLISH, "INVALID_ARGUMENT", None)], "inconclusive"),
        ("publish-needs-fields", [call(PUBLISH, "NOT_FOUND", None), ATTACH], "fail"),
        ("publish-needs-fields", [call(PUBLISH, **NO_CAPABILITY)], "fail"),
        ("publish-incompatible-refused", [ATTACH, call(PUBLISH, readonly=True)], "fail"),
        (
            "publish-incompatible-refused",
            [ATTACH, call(PUBLISH, "ALREADY_EXISTS", readonly=True)],
            "pass",
        ),
        (
            "publish-incompatible-refused",
            [ATTACH, DETACH, call(PUBLISH, readonly=True)],
            "inconclusive",
        ),
        ("multi-node-honoured", [SHARED, call(PUBLISH, node="m", **MULTI)], "pass"),
        ("multi-node-honoured", [SHARED, call(PUBLISH, "INTERNAL", "m", **MULTI)], "inconclusive"),
        (
            "multi-node-honoured",
            [SHARED, call(PUBLISH, "INTERNAL", "m", **MULTI), DETACH, call(PUBLISH, node="m")],
            "fail",
        ),
        ("multi-node-honoured", [ATTACH, call(PUBLISH, node="m")], "inconclusive"),
        ("abandoned-call-converges", [*WATCHED, TIMEOUT, DETACH, hook(True)], "fail"),
        (
            "abandoned-call-converges",
            [*WATCHED, TIMEOUT, DETACH, hook(True), CONTROL, *OTHER],
            "fail",
        ),
        (
            "abandoned-call-converges",
            [*WATCHED, TIMEOUT, DETACH, hook(True), CONTROL, ATTACH, DETACH, hook(True)],
            "skip",
        ),
        ("concurrent-calls-converge", [*WATCHED, around(ATTACH, call(PUBLISH, node="m"))], "fail"),
        ("concurrent-calls-converge", [*WATCHED, DETACH, DETACH, hook(False)], "inconclusive"),
        (
            "publish-elsewhere-refused",
            [*WATCHED, call(PUBLISH, "INTERNAL", "m"), hook(False), call(PUBLISH, node="m")],
            "fail",
        ),
    ],
)
def test_outcome(rule, parts, expected):
    assert outcome(rule, *parts) == expected


@pytest.mark.parametrize("rule", [rule.id for rule in REGISTRY.rules])
def test_nothing_passes_on_an_empty_or_garbled_history(rule):
    actions = (Action.ASIDE, Action.LISTED, Action.ASKED_HOOK, Action.NODE_MISSING)
    garbled = [step(action, volume=[], node={}, nodes=3, calls=None) for action in actions]
    assert outcome(rule) == outcome(rule, *garbled) == "inconclusive"


@pytest.mark.parametrize(("caller", "advised"), [("suite", True), ("attacher", False)])
def test_second_node_is_advised_only_where_it_would_be_tried(caller, advised):
    events = []
    for id, rpc in enumerate((PUBLISH, UNPUBLISH)):
        request = {"volume_id": "v", "node_id": "n"}
        events += [Call(0, id, rpc, request, caller=caller), Reply(0, id, "OK")]
    header = Header("case", Subject("driver", "any"), ("unpublish-detaches",))
    [reason] = judge_case(History(header, (*events, End(0))))[0].untested
    assert "--hook is-attached" in reason
    assert ("--node-id" in reason) == advised


def test_a_driver_that_is_always_busy_after_its_ok_leaves_a_gap():
    parts = [*WATCHED, STILL_BUSY, DETACH, *WATCHED, STILL_BUSY]
    events = [event for id, part in enumerate(parts) for event in part(id)]
    header = Header("case", Subject("driver", "any"), (ATTACHES,))
    [reason] = judge_case(History(header, (*events, End(0))))[0].untested
    assert "a quicker --hook is-attached" in reason


def test_second_node_is_not_advised_once_one_was_tried():
    parts = [ATTACH, tried("OK"), DETACH]
    events = [event for id, part in enumerate(parts) for event in part(id)]
    events = [replace(e, caller="suite") if isinstance(e, Call) else e for e in events]
    header = Header("case", Subject("driver", "any"), ("unpublish-detaches",))
    [reason] = judge_case(History(header, (*events, End(0))))[0].untested
    assert "--node-id" not in reason


def test_a_crash_is_quoted_with_its_cause_above_a_long_trace():
    log = "\n".join(["panic: nil map", *["main.(*Driver).Unpublish(0xc000012345)"] * 30, "exit"])
    exited = Step(0, Action.DRIVER_EXITED, "", data={"legal": True, "message": log})
    history = History(Header("case", Subject("driver", "any"), (RUNNING,)), (exited, End(0)))
    [broken] = judge(history, [rule for rule in REGISTRY.rules if rule.id == RUNNING])[0].broken
    assert "panic: nil map ... " in broken.message
    assert broken.message.endswith("| exit")


def test_recorded_hostpath_histories():
    outcomes = {}
    for path in HOSTPATH.glob("*.jsonl"):
        for judgement in judge_case(parse_lines(path.read_text().splitlines())):
            outcomes.setdefault(judgement.rule.id, set()).add(judgement.outcome)
    assert outcomes == {
        "publish-idempotent": {"pass"},
        "unpublish-detaches": {"pass"},
        "unpublish-idempotent": {"pass"},
        "unpublish-missing-volume-ok": {"pass"},
        "unpublish-missing-node-ok": {"fail"},
    }


def test_no_rule_that_hostpath_keeps_fails_on_another_rules_history():
    histories = [parse_lines(path.read_text().splitlines()) for path in HOSTPATH.glob("*.jsonl")]
    judgements = [j for history in histories for j in judge(history, REGISTRY.rules)]
    assert {j.rule.id for j in judgements if j.broken} == {NODE_OK}


def test_the_page_of_rules_has_a_fix_for_every_rule():
    page = " ".join((Path(__file__).parents[3] / "docs" / "rules.md").read_text().split())
    assert [rule.id for rule in REGISTRY.rules if not rule.fix or rule.fix not in page] == []
