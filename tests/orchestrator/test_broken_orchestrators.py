"""Each rule catches an orchestrator that breaks it, end to end."""

import pytest

from conformance.rules import rules_of
from conformance.rules.evaluation import evaluate
from tests.orchestrator.running import toy_in_process
from tests.orchestrator.toy import BROKEN


def test_every_rule_has_a_broken_orchestrator():
    on_kubernetes = {"node-status-true", "recreated-volume-attaches"}  # in test_kubernetes.py
    on_kubernetes.add("no-timed-force-detach")  # It takes six minutes, so CI judges a recording.
    caught = {rule for rule, _ in BROKEN.values()} | on_kubernetes
    assert caught == {rule.id for rule in rules_of("orchestrator")}


@pytest.mark.slow
@pytest.mark.parametrize("variant", BROKEN)
def test_it_is_caught(tmp_path, variant):
    rule, case = BROKEN[variant]
    with toy_in_process(tmp_path, variant) as run_case:
        history = run_case(case)
    assert rule in {j.rule.id for j in evaluate(history).judgements if j.broken}
