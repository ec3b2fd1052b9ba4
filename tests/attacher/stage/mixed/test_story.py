"""A mixed case that fails is shrunk to a short story, which `explore` replays."""

from conformance.explore.plan import load_plan
from conformance.explore.trial import attempt
from conformance.rules import rules_of
from tests.support.running import run_case, with_variant


def test_a_failure_is_shrunk_and_its_plan_replays(environment, tmp_path, monkeypatch):
    monkeypatch.setattr("conformance.attacher.stage.mixed.story._SHRINK_SECONDS", 90)
    guilty = with_variant(environment, "DetachesEverythingAtEachStart")
    recording, judgements = run_case(guilty, "mixed-3", attempts=1)
    assert judgements["unpublish-needs-deletion"].outcome == "fail"

    (tmp_path / "plan.json").write_text(recording.files["plan.json"])
    plan = load_plan(tmp_path / "plan.json")
    assert plan.dump() == recording.files["plan.json"]
    verbs = [move.do for move in plan.program.moves]
    assert (verbs[0], verbs[-1]) == ("attach", "restart")
    assert len(verbs) <= 4
    assert str(plan.program) in recording.history.header.summary
    symptoms = attempt(guilty, plan, rules_of("attacher")).symptoms
    assert {rule for rule, _ in symptoms} == {"unpublish-needs-deletion"}
