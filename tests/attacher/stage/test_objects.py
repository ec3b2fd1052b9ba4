"""The verbs of a volume that users' own tests rely on, and how a stuck one is reported."""

import pytest

from conformance.attacher.runner import run_scenario
from conformance.attacher.runtime.case import CaseRuntime
from conformance.history.events import PUBLISH, PV, UNPUBLISH
from conformance.history.in_tree import GCE_PD
from conformance.rules.evaluation import evaluate
from tests.support.running import with_variant


def failures(environment, scenario):
    history = run_scenario(environment, scenario, "own", (), "").history
    return {judgement.rule.id for judgement in evaluate(history).judgements}


def test_a_labelled_in_tree_volume_shows_its_calls(environment):
    def scenario(stage):
        stage.driver.replace_in_tree_plugin(GCE_PD)
        volume = stage.volume(in_tree=True, labels={"topology.kubernetes.io/zone": "us-east1-b"})
        stage.driver.fail_unpublish(volume, "INTERNAL", times=1)
        stage.attach(volume)
        volume.delete_attachment()
        stage.settle()
        calls = [(call.rpc, call.code) for call in volume.calls]
        assert calls == [(PUBLISH, "OK"), (UNPUBLISH, "INTERNAL"), (UNPUBLISH, "OK")]
        handle = "projects/UNSPECIFIED/zones/us-east1-b/disks/vol-1"
        assert volume.calls[0].request["volume_id"] == handle

    assert failures(with_variant(environment, "Migrator"), scenario) == set()


def test_removing_a_finalizer_that_was_never_there_is_an_error(environment):
    def scenario(stage):
        volume = stage.attached_volume()
        with pytest.raises(ValueError, match=r"it has reference.*use force_delete_pv"):
            volume.remove_finalizer(PV)
        volume.force_delete_pv()
        assert volume.state(PV) is None

    assert failures(environment, scenario) == set()


def test_a_stuck_volume_fails_a_rule_though_the_test_names_none(environment):
    def scenario(stage):
        volume = stage.attached_volume()
        volume.delete_attachment()
        volume.wait_released()

    assert failures(with_variant(environment, "NeverReleases"), scenario) == {"detach-completes"}


def test_a_deletion_cannot_overtake_a_finalizer(environment, monkeypatch):
    async def delete_after_a_finalizer(runtime, kind, name, version=None):
        versions.append(version)
        if len(versions) == 1:
            await runtime.patch(kind, name, {"metadata": {"finalizers": ["late.example/keep"]}})
        await delete(runtime, kind, name, version)

    def scenario(stage):
        volume = stage.volume()
        volume.delete_pv()
        stage.wait_for(lambda: volume.state(PV).deleting, "the deletion")
        volume.remove_finalizer(PV, "late.example/keep")

    versions, delete = [], CaseRuntime.delete
    monkeypatch.setattr(CaseRuntime, "delete", delete_after_a_finalizer)
    assert failures(environment, scenario) == set()
    assert (bool(versions[0]), versions[-1]) == (True, None)
