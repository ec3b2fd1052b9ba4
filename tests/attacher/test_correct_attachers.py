"""The rules ask for behaviour, not for the reference attacher's design."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.support.running import CASES, run_case, with_variant

# Each design meets the cases in which it differs from the reference, which passes them all.
DESIGNS = {
    # It writes whole objects, spares the last write, and retries at once and with jitter.
    "Putter": (
        *("detach-held", "detach-with-slow-watch-alone", "update-during-unpublish-held"),
        *("gone-before-status-alone", "other-finalizers", "va-finalizer-is-added"),
        *("pv-finalizers-shift", "recreated-after-lost-release", "each-write-meets-conflict"),
        *("held-detach-is-killed", "recreated-at-each-write-with-watch-held", "long-error"),
        *("fast-failures-internal", "not-found-twenty-times", "slow-failures", "flags-are-low"),
        *("success-before-error-is-seen", "unimplemented", "republish-fails", "mixed-1"),
        *("each-write-is-refused-twenty-times", "attempts-fail-outside-the-driver"),
    ),
    # It keeps no watch, and writes JSON and strategic merge patches.
    "Poller": (
        *("attach-with-slow-watch", "detach-with-slow-watch-held", "each-kind-of-volume"),
        *("attach-of-deleted-pv", "other-drivers-objects", "pv-finalizer-is-removed"),
        *("va-finalizers-shift", "each-write-meets-lost-reply", "changes-while-watch-is-lost"),
        *("changes-while-down", "nothing-changes", "secret-is-rotated", "start-with-late-pvs"),
        *("attach-to-replaced-node", "lost-beside-broken-objects", "mixed-3"),
        *("finalizer-removed-while-down", "resync-during-long-back-off", "reads-fail"),
    ),
    # It protects a PV early, and gives up on a method.
    "Eager": (
        *("killed-at-each-write-before", "finalizer-write-fails-error", "unimplemented"),
        *("finalizer-write-is-slow", "pv-finalizer-is-added", "publish-fails-with-each-code"),
    ),
}


@pytest.mark.parametrize("variant", DESIGNS)
def test_another_design_passes_every_rule(environment, variant):
    names = sorted(DESIGNS[variant], key=lambda name: -CASES[name].seconds)
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(partial(run_case, with_variant(environment, variant)), names))
    not_passed = {
        rule: (j.outcome, j.reason if j.outcome == "skip" else (name, j.reason, j.broken))
        for name, (_, judgements) in zip(names, runs, strict=True)
        for rule, j in judgements.items()
        if j.outcome != "pass" or j.untested
    }
    no_watch = {"watch-loss-converges": ("skip", "the attacher keeps no watch")}
    assert not_passed == (no_watch if variant == "Poller" else {})
