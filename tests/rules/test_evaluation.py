"""Which rules speak about a history, and about which part of it."""

from conformance.history.events import History, Skip
from conformance.rules.evaluation import evaluate
from tests.rules.attacher.builder import (
    ATTACHED,
    FINAL,
    STOPS_PUBLISHING,
    build,
    delete,
    header,
    listing,
    release,
    send,
    unpublish,
)


def outcomes(history):
    return {j.rule.id: j.outcome for j in evaluate(history).judgements}


def test_an_unsafe_act_after_the_end_state_counts():
    named = header(rules=("attach-needs-ok",))
    history = build([named, ATTACHED, delete(), FINAL, unpublish("INTERNAL"), release()])
    assert outcomes(history)["error-keeps-finalizer"] == "fail"


def test_what_had_no_time_to_finish_spoils_no_rule():
    late_repeat = send("ControllerUnpublishVolume")
    parts = [header(rules=("unpublish-once",)), ATTACHED, delete(), unpublish(), release(), FINAL]
    assert outcomes(build([parts, late_repeat])) == outcomes(build(parts))
    assert len(evaluate(build([parts, late_repeat])).history.events) > len(build(parts).events)


def test_a_case_that_did_not_run_judges_nothing():
    ran = build([header(rules=("capabilities-respected",)), STOPS_PUBLISHING, listing(), FINAL])
    assert outcomes(ran) == {"capabilities-respected": "fail"}
    calls = [e for e in ran.events if type(e).__name__ in ("Step", "Call", "Reply")]
    not_run = History(ran.header, (*calls, Skip(0, "it needs the proxy", "scope")))
    assert outcomes(not_run) == {"capabilities-respected": "skip"}
