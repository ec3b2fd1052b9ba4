"""The rules ask for behaviour, not for the reference attacher's design."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.attacher_suite.running import CASES, run_case, with_variant


@pytest.mark.parametrize(
    ("variant", "not_passed"),
    [("Putter", {}), ("Poller", {"watch-loss-converges": ("skip", "the attacher keeps no watch")})],
)
def test_another_design_passes_every_rule(site, variant, not_passed):
    names = sorted(CASES, key=lambda name: -CASES[name].seconds)
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(partial(run_case, with_variant(site, variant)), names))
    others = {
        rule: (j.outcome, j.reason if j.outcome == "skip" else (name, j.reason, j.broken))
        for name, (_, judgements) in zip(names, runs, strict=True)
        for rule, j in judgements.items()
        if j.outcome != "pass" or j.untested
    }
    assert others == not_passed
