"""The rules as a set: put one harmful act anywhere in a good history, and a required rule fails."""

import random
from dataclasses import replace

import pytest

from conformance.driver.suite import DRIVER_SUITE
from conformance.history.calls import CallIndex
from conformance.history.events import PUBLISH, UNPUBLISH, Call, Reply, Step
from conformance.history.steps import Action
from conformance.rules.evaluation import evaluate
from mockdriver import Config, MockDriver
from tests.support.drivers.cloud import cloud
from tests.support.drivers.running import run

pytestmark = pytest.mark.slow

SEED, TRIES = 23, 200


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    """The histories of a correct driver that is slow, busy, and lists one volume a page."""
    with (
        MockDriver(Config(page_size=1, volumes=["a", "b"])) as mock,
        cloud(mock, {PUBLISH: 0.02, UNPUBLISH: 0.01}) as driver,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr("conformance.driver.stage.races._MAX_ROUNDS", 2)
        result = run(
            mock, tmp_path_factory.mktemp("run"), *DRIVER_SUITE.cases, endpoint=driver.endpoint
        )
        assert set(mock.state().volumes) == {"a", "b"}
    assert driver.refused
    not_passed = {rule for rule, outcome in result.outcomes().items() if outcome != "pass"}
    assert not_passed == {"driver-restart-converges", "session-renewed"}  # These need a relay.
    return [recording.history for recording in result.recordings.values()]


def edited(history, at, *events, replacing=0):
    return replace(
        history, events=(*history.events[:at], *events, *history.events[at + replacing :])
    )


def promised(calls, volume, node, at):
    """What the driver has promised of a pair: attached, detached, or None if nothing is certain."""
    ours = [x for x in calls.exchanges if x.volume == volume and x.start < at]
    about = [x for x in ours if x.node in (node, "")]
    if not about or any(x.end > at for x in ours):
        return None
    last = about[-1]
    rivals = [x for x in about if x.overlaps(last) and x.publishes != last.publishes]
    # Kubernetes never leaves node_id out, so only a strict rule judges the OK to such a call.
    return last.publishes if last.ok and last.node and not rivals else None


def looks(history, attached):
    """Each look by the hook at a pair that the driver has promised to be in this state."""
    calls = CallIndex(history)
    for at, step in calls.steps(Action.ASKED_HOOK):
        volume, node = step.data["volume"], step.data["node"]
        lost = [p for p, _ in calls.steps(Action.VOLUME_MISSING, volume=volume) if p < at]
        lost += [p for p, _ in calls.steps(Action.NODE_MISSING, node=node) if p < at]
        lost += [p for p, _ in calls.steps(Action.NODE_STOPPED, node=node) if p < at]
        if promised(calls, volume, node, at) is attached and not (attached and lost):
            yield at, step


def not_attached_yet(history):
    for at, step in looks(history, True):
        yield edited(history, at, replace(step, data=step.data | {"attached": False}))


def not_detached_yet(history):
    for at, step in looks(history, False):
        yield edited(history, at, replace(step, data=step.data | {"attached": True}))


def still_under_way(history):
    for at, step in [*looks(history, True), *looks(history, False)]:
        yield edited(history, at, replace(step, data=step.data | {"changing": True}))


def second_node_gets_it(history):
    calls = CallIndex(history)
    for x in calls.exchanges:
        if x.publishes and x.single_node and x.code == "FAILED_PRECONDITION":
            changed = edited(history, x.end, replace(x.reply, code="OK"), replacing=1)
            following = history.events[x.end + 1]
            if isinstance(following, Step) and following.action == Action.TRIED_OTHER_NODE:
                took = replace(following, data=following.data | {"code": "OK"})
                changed = edited(changed, x.end + 1, took, replacing=1)
            yield changed


def ok_for_what_is_missing(history):
    for x in CallIndex(history).exchanges:
        if x.publishes and x.code == "NOT_FOUND":
            yield edited(history, x.end, replace(x.reply, code="OK"), replacing=1)


def left_out_of_the_listing(history):
    for at, step in CallIndex(history).steps(Action.LISTED):
        yield edited(history, at, replace(step, data=step.data | {"nodes": []}), replacing=1)


def crashes(history):
    exited = Step(0, Action.DRIVER_EXITED, "", data={"legal": True, "code": 2})
    for at, event in enumerate(history.events):
        if isinstance(event, Call | Reply):
            yield edited(history, at + 1, exited)


def fails_a_required_rule(history):
    judgements = evaluate(history).judgements
    return any(j.outcome == "fail" and j.rule.required_by("proposed") for j in judgements)


@pytest.mark.parametrize(
    "act",
    [
        not_attached_yet,
        not_detached_yet,
        still_under_way,
        second_node_gets_it,
        ok_for_what_is_missing,
        left_out_of_the_listing,
        crashes,
    ],
)
def test_one_harmful_act_fails_a_required_rule(good, act):
    harmed = [changed for history in good for changed in act(history)]
    assert harmed
    sample = random.Random(SEED).sample(harmed, min(TRIES, len(harmed)))
    assert [h.header.case for h in sample if not fails_a_required_rule(h)] == []
