"""The rules ask for behaviour, not for the reference attacher's design."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.running import CASES, run_case, with_variant


def not_passed(environment, variant, names):
    names = sorted(names, key=lambda name: -CASES[name].seconds)
    run = partial(run_case, with_variant(environment, variant))
    with ThreadPoolExecutor(6) as pool:
        runs = dict(zip(names, pool.map(run, names), strict=True))
    for name, (_, judgements) in runs.items():
        if any(j.outcome == "inconclusive" for j in judgements.values()):
            runs[name] = run(name)  # Alone, in case the others made the machine too busy.
    return {
        rule: (j.outcome, j.reason if j.outcome == "skip" else (name, j.reason, j.broken))
        for name, (_, judgements) in runs.items()
        for rule, j in judgements.items()
        if j.outcome != "pass" or j.untested
    }


@pytest.mark.parametrize(
    ("variant", "expected"),
    [("Putter", {}), ("Poller", {"watch-loss-converges": ("skip", "the attacher keeps no watch")})],
)
def test_another_design_passes_every_rule(environment, variant, expected):
    # Their election is the reference's, and the other cases left out need what they lack.
    others = "leader-", "in-tree-", "migration-", "upgrade", "rollback", "with-its-own-roles"
    names = [name for name in CASES if not name.startswith(others)]
    # The cases of one scenario share its summary. One design gets the first, the other the last.
    one_each = {CASES[name].summary: name for name in names[:: -1 if variant == "Putter" else 1]}
    assert not_passed(environment, variant, one_each.values()) == expected


def test_an_attacher_may_protect_a_pv_early_and_give_up_on_a_method(environment):
    names = (
        *("each-write-meets-error", "killed-at-each-write-before", "finalizer-write-fails-error"),
        *("finalizer-write-is-slow", "pv-finalizer-is-added", "unimplemented"),
        *("publish-fails-with-each-code", "unpublish-fails-with-each-code-alone"),
    )
    assert not_passed(environment, "Eager", names) == {}
