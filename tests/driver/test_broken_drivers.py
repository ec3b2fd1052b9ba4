"""Each rule catches a driver that is broken on purpose."""

import pytest

from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.rules.driver import REGISTRY
from mockdriver.config.quirks import QUIRKS
from mockdriver.plugin import attaching
from tests.support.drivers import launched
from tests.support.drivers.cloud import cloud
from tests.support.drivers.running import run


@pytest.fixture(autouse=True)
def _detach_comes_after_any_look(monkeypatch):
    monkeypatch.setattr(attaching, "OK_BEFORE_DETACH_SECONDS", 3600)


def quirk(name):
    return {"quirks": [name]}


def fault(rpc, **keys):
    return {"faults": [{"rpc": rpc, **keys}]}


OTHER_CONTEXT = {"publish_context": {"devicePath": "/dev/sdz"}}
WRONG_NODE = {"match": {"node_id": "node-2"}, "reply": "INTERNAL"}
LIE = {"reply": "OK", "effect": "skip"}
THREE_LIES = LIE | {"times": 3, "delay": 0.2}
SECOND = {"after_calls": 1}
# The rule, a case that must fail it, and the mock's configuration.
BROKEN = [
    ("unpublish-missing-volume-ok", "missing-volume", {"missing_volume": "not_found"}),
    (
        "unpublish-missing-volume-ok",
        "volume-deleted-while-attached",
        {"missing_volume": "not_found"},
    ),
    ("unpublish-missing-volume-ok", "volume-deleted-after-detach", quirk("internal-when-missing")),
    ("unpublish-missing-node-ok", "missing-node", {"missing_node": "not_found"}),
    ("unpublish-missing-node-ok", "missing-node-and-volume", {"missing_node": "not_found"}),
    ("unpublish-missing-node-ok", "node-deleted-while-attached", {"missing_node": "not_found"}),
    ("unpublish-missing-node-ok", "node-deleted-after-detach", quirk("internal-when-missing")),
    ("unpublish-idempotent", "unpublish-twice", quirk("error-when-detached")),
    ("unpublish-idempotent", "unpublish-never-published", quirk("error-when-detached")),
    ("unpublish-idempotent", "unpublish-detached-by-hand", quirk("error-when-detached")),
    ("unpublish-detaches", "unpublish", quirk("ok-without-detach")),
    ("unpublish-detaches", "unpublish", quirk("ok-before-detach")),
    ("unpublish-keeps-other-node", "unpublish-wrong-node", quirk("ignores-node-id")),
    ("unpublish-keeps-other-node", "unpublish-wrong-node", fault(UNPUBLISH, **WRONG_NODE)),
    ("unpublish-keeps-other-node", "unpublish-old-node-late", quirk("ignores-node-id")),
    ("unpublish-keeps-other-node", "unpublish-one-of-two-nodes", quirk("ignores-node-id")),
    ("unpublish-keeps-other-node", "missing-node-volume-in-use", quirk("ignores-node-id")),
    ("unpublish-all-nodes", "unpublish-no-node-id", quirk("rejects-empty-node-id")),
    ("unpublish-all-nodes", "unpublish-no-node-id-two-nodes", quirk("rejects-empty-node-id")),
    ("unpublish-all-nodes", "unpublish-no-node-id", fault(UNPUBLISH, **LIE, times=1)),
    ("unpublish-needs-volume-id", "unpublish-no-volume-id", fault(UNPUBLISH, reply="OK")),
    ("abandoned-call-converges", "reverse-abandoned-unpublish", quirk("late-detach")),
    ("abandoned-call-converges", "retry-abandoned-unpublish", quirk("late-detach")),
    ("concurrent-calls-converge", "overlapping-unpublishes", fault(UNPUBLISH, **THREE_LIES)),
    ("publish-attaches", "publish", fault(PUBLISH, **LIE, times=2)),
    ("unpublish-stopped-node", "unpublish-stopped-node", fault(UNPUBLISH, **LIE, times=1)),
    ("publish-needs-fields", "publish-without-fields", fault(PUBLISH, reply="OK", times=1)),
    ("publish-incompatible-refused", "publish-incompatible", fault(PUBLISH, **SECOND, reply="OK")),
    ("publish-elsewhere-refused", "publish-elsewhere", quirk("publish-steals")),
    ("publish-elsewhere-code", "publish-elsewhere", quirk("wrong-conflict-code")),
    ("list-shows-published", "list-published", quirk("unlisted-attachment")),
    ("publish-idempotent", "publish-twice", fault(PUBLISH, after_calls=1, reply="ALREADY_EXISTS")),
    ("publish-idempotent", "publish-twice", fault(PUBLISH, after_calls=1, response=OTHER_CONTEXT)),
    ("publish-missing-not-found", "publish-missing-volume", fault(PUBLISH, reply="INTERNAL")),
    ("publish-missing-not-found", "publish-missing-node", fault(PUBLISH, reply="OK")),
]


@pytest.mark.parametrize(("rule", "case", "config"), BROKEN)
def test_caught_and_nothing_left(start_mock, tmp_path, rule, case, config):
    mock = start_mock(**config)
    options = {"call_timeout": 3} if rule == "list-shows-published" else {}
    assert run(mock, tmp_path, case, **options).outcome(rule) == "fail"
    assert mock.state().volumes == {}
    assert mock.state().nodes == ("node-1", "node-2")


@pytest.mark.parametrize(
    ("name", "rule", "cases"),
    [
        ("ok-without-detach", "unpublish-detaches", "overlapping-unpublishes unpublish-no-node-id"),
        ("ok-without-detach", "unpublish-detaches", "busy-node retry-abandoned-unpublish"),
        ("error-when-detached", "unpublish-idempotent", "unpublish-wrong-node"),
        ("publish-steals", "publish-elsewhere-refused", "two-nodes-race"),
    ],
)
@pytest.mark.slow
def test_one_bug_fails_one_rule(start_mock, tmp_path, name, rule, cases):
    mock = start_mock(**quirk(name), **fault("Controller*ublishVolume", delay=0.03))
    result = run(mock, tmp_path, *cases.split())
    assert result.failed() == {rule}
    for other in result.outcomes().keys() - {rule}:
        assert f"until the driver keeps {rule}" in result.reasons(other)


def test_a_request_that_drops_the_connection_each_time(start_mock, tmp_path):
    mock = start_mock(**fault(UNPUBLISH, match={"node_id": "gone"}, reply="disconnect"))
    result = run(mock, tmp_path, "missing-node", absent_node_id="gone")
    assert result.failed() == {"driver-keeps-running"}


def test_every_rule_and_quirk_has_a_row():
    elsewhere = {"multi-node-honoured"}  # In test_cloud_habits.py.
    assert {rule for rule, _, _ in BROKEN + launched.BROKEN} | elsewhere == {
        rule.id for rule in REGISTRY.rules
    }
    assert {name for _, _, config in BROKEN for name in config.get("quirks", ())} == set(QUIRKS)


@pytest.mark.parametrize(
    ("name", "case", "rule", "nodes"),
    [
        ("ok-without-detach", "unpublish", "unpublish-detaches", 2),
        ("ok-before-detach", "unpublish", "unpublish-detaches", 2),
        ("ignores-node-id", "unpublish-wrong-node", "unpublish-keeps-other-node", 2),
        ("ignores-node-id", "missing-node-volume-in-use", "unpublish-keeps-other-node", 1),
        ("late-detach", "reverse-abandoned-unpublish", "abandoned-call-converges", 1),
    ],
)
@pytest.mark.slow
def test_caught_without_hooks(start_mock, tmp_path, name, case, rule, nodes):
    mock = start_mock(**quirk(name))
    node_id = ("node-1", "node-2")[:nodes]
    result = run(mock, tmp_path, case, hooks=(), node_id=node_id, call_timeout=3)
    assert result.outcome(rule) == "fail"


@pytest.mark.parametrize(("slow", "case"), [(PUBLISH, "publish"), (UNPUBLISH, "unpublish")])
@pytest.mark.slow
def test_work_that_outlives_its_caller_without_a_lock(start_mock, tmp_path, slow, case):
    mock = start_mock()
    with cloud(mock, {slow: 0.3}, busy=None) as driver:
        result = run(mock, tmp_path, f"reverse-abandoned-{case}", endpoint=driver.endpoint)
    assert result.outcome("abandoned-call-converges") == "fail"
    assert mock.state().volumes == {}
