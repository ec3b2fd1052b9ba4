"""Each rule catches an attacher that breaks it."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from conformance.history.jsonl import dump_lines
from conformance.kube.rbac import grant, load_roles
from conformance.rules import rules_of
from mockdriver.support.loop import run
from tests.support.attachers import (  # noqa: F401
    broken_calls,
    broken_features,
    broken_invariants,
    broken_process,
    broken_rarely,
    broken_regressions,
    broken_shortcuts,
    broken_writes,
    registry,
)
from tests.support.running import CASES, RBAC, run_case, with_variant


@pytest.fixture(scope="module")
def runs(environment, request):
    """Gives a variant's run of a case. Cases mostly wait, so all the selected ones start now."""
    items = [item for item in request.session.items if item.module is request.module]
    chosen = [item.callspec.params for item in items if hasattr(item, "callspec")]
    roles = load_roles(RBAC, elects=False)
    run(grant(environment.api, roles))
    # The reference is the previous release, and a case that is about roles gets its roles.
    extended = replace(environment, previous=environment.command, account=roles.account)

    def subject(variant, case):
        about_roles = "roles" in CASES[case].needs
        return with_variant(extended if about_roles else replace(extended, account=None), variant)

    with ThreadPoolExecutor(6) as pool:
        started = {
            (variant, case): pool.submit(run_case, subject(variant, case), case, attempts=1)
            for variant, case in dict.fromkeys((p["variant"], p["case"]) for p in chosen)
        }
        yield lambda variant, case: started[variant, case].result()
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize(("variant", "rule", "case"), registry.BROKEN)
@pytest.mark.slow
def test_the_rule_catches_the_bug(runs, variant, rule, case):
    recording, judgements = runs(variant, case)
    assert judgements[rule].outcome == "fail", (judgements[rule].reason, recording.log)
    assert "Traceback" not in recording.log, "the variant should have a bug, not crash"
    for broken in judgements[rule].broken:
        assert max(broken.culprit, *broken.evidence, 0) < len(recording.history.events)


@pytest.mark.parametrize(
    ("variant", "case"),
    [("LogsRequests", "secret-in-log"), ("QuotesTheRequestInErrors", "secret-in-attachment")],
)
@pytest.mark.slow
def test_a_leaked_secret_is_kept_out_of_the_record(runs, variant, case):
    recording, _ = runs(variant, case)
    text = recording.log + "".join(dump_lines(recording.history))
    assert "'key': '<redacted>'" in text
    assert not re.search("[0-9a-f]{32}", text)


def test_every_rule_has_a_broken_attacher():
    assert {rule for _, rule, _ in registry.BROKEN} == {rule.id for rule in rules_of("attacher")}


def test_every_rule_has_a_case():
    named = {rule for case in CASES.values() for rule in case.rules}
    assert named == {rule.id for rule in rules_of("attacher")}
