"""Each rule catches an orchestrator that breaks it, end to end."""

from contextlib import ExitStack

import pytest

from conformance.orchestrator.suite import ORCHESTRATOR_SUITE as SUITE
from conformance.rules import rules_of
from conformance.rules.evaluation import evaluate
from conformance.run.settings import Settings
from tests.orchestrator_suite.running import hook_options
from tests.orchestrator_suite.toy import BROKEN


def test_every_rule_has_a_broken_orchestrator():
    on_kubernetes = {"node-status-true", "recreated-volume-attaches"}  # in test_kubernetes.py
    caught = {rule for rule, _ in BROKEN.values()} | on_kubernetes
    assert caught == {rule.id for rule in rules_of("orchestrator")}


@pytest.mark.slow
@pytest.mark.parametrize("variant", BROKEN)
def test_it_is_caught(tmp_path, variant):
    rule, case = BROKEN[variant]
    hooks = tuple(option.removeprefix("--hook=") for option in hook_options(tmp_path, variant))
    # In this process, for a shorter patience than the command allows.
    settings = Settings(hook=hooks, time_scale=0.05)
    with ExitStack() as stack:
        runner = SUITE.runner(settings, SUITE.prepare(settings, tmp_path, stack), tmp_path, stack)
        history = SUITE.run(SUITE.cases[case], runner).history
    assert rule in {j.rule.id for j in evaluate(history).judgements if j.broken}
