"""A wait that ends while the suite's own side stands still is no evidence."""

import threading

import psutil
import pytest

from conformance.attacher.runner import run_scenario
from conformance.history.events import UNPUBLISH
from conformance.rules.evaluation import evaluate


@pytest.mark.slow
def test_a_correct_attacher_is_not_blamed_for_a_stopped_etcd(environment):
    (etcd,) = [child for child in psutil.Process().children() if child.name() == "etcd"]

    def scenario(stage):
        volume = stage.attached_volume()
        held = stage.driver.hold(UNPUBLISH, volume)
        volume.delete_attachment()
        held.wait_reached()
        etcd.suspend()
        resume.start()
        held.clear()
        stage.settle(patience=0.3)  # By the clock, this wait ends after 1.8 s.

    resume = threading.Timer(5, etcd.resume)
    history = run_scenario(environment, scenario, "stall", ("detach-completes",), "").history
    resume.join()
    judgement = evaluate(history).judgements[0]
    assert (judgement.outcome, "stood still" in judgement.reason) == ("inconclusive", True)
