"""What a live run leaves to --long."""

from conformance.attacher.live_plan import VARIANTS, needs_of
from conformance.attacher.suite import ATTACHER_SUITE


def test_leaving_out_the_variants_leaves_no_rule_without_a_case():
    cases = ATTACHER_SUITE.cases
    quick = [case for case in cases.values() if set(needs_of(case)) <= {"many-failures"}]
    kept = {rule for case in quick for rule in case.rules}
    assert {rule for name in VARIANTS for rule in cases[name].rules} <= kept
