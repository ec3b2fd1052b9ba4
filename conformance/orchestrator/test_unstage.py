"""A node's own steps go wrong, and the volume must not leave it before they have succeeded."""

from conformance.orchestrator.stage import (
    FIRST,
    NODE_PUBLISH,
    NODE_UNPUBLISH,
    STAGE,
    UNSTAGE,
    Stage,
    WorkloadVolume,
)
from conformance.run.cases import checks

_RULE = "unpublish-after-unstage"
_CALLS = {"stage": STAGE, "node-publish": NODE_PUBLISH}


def _volume_in_use(stage: Stage) -> WorkloadVolume:
    stage.start(nodes=[FIRST])
    return stage.volume_in_use(FIRST)


def _watch_and_settle(stage: Stage, volume: WorkloadVolume) -> None:
    stage.leave_alone(1.5, until=lambda: volume.on(FIRST).unpublishes)
    stage.settle()


def _release_during(stage: Stage, rpc: str, how: str) -> WorkloadVolume:
    volume = _volume_in_use(stage)
    wait_for_call = stage.disturb(rpc, volume, how, applied=False)
    volume.release(FIRST)
    wait_for_call()
    return volume


@checks(_RULE, needs=["node-calls"], how=["held", "fails"], seconds=8)
def test_release_while_unstage(stage: Stage, how: str) -> None:
    """A workload stops, and NodeUnstageVolume hangs or fails for a while."""
    _watch_and_settle(stage, _release_during(stage, UNSTAGE, how))


@checks(_RULE, needs=["node-calls"], seconds=8)
def test_release_while_node_unpublish_fails(stage: Stage) -> None:
    """A workload stops, and NodeUnpublishVolume fails for a while."""
    _watch_and_settle(stage, _release_during(stage, NODE_UNPUBLISH, "fails"))


@checks(_RULE, needs=["node-calls"], call=list(_CALLS), seconds=8)
def test_release_after_time_out_of(stage: Stage, call: str) -> None:
    """A workload is stopped before it starts, and a call to its node took effect without an OK."""
    stage.start(nodes=[FIRST])
    volume = stage.volume()
    wait_for_call = stage.fail(_CALLS[call], volume, "DEADLINE_EXCEEDED", applied=True)
    volume.use(FIRST)
    wait_for_call()
    volume.release(FIRST)
    _watch_and_settle(stage, volume)


@checks(_RULE, needs=["node-calls"], seconds=10)
def test_return_while_unstage_in_doubt(stage: Stage) -> None:
    """A new workload comes to the node after an unstage took effect without an OK, and stops."""
    volume = _volume_in_use(stage)
    wait_for_unstage = stage.fail(UNSTAGE, volume, "DEADLINE_EXCEEDED", applied=True)
    volume.release(FIRST)
    wait_for_unstage()
    volume.use(FIRST)
    stage.leave_alone(1.5, until=lambda: volume.on(FIRST).mounted())
    stage.heal()
    volume.wait_in_use(FIRST)
    volume.release(FIRST)
    stage.settle()


@checks(_RULE, needs=["kubelet"], code=["INTERNAL", "UNAVAILABLE"], seconds=10)
def test_restage_fails_with(stage: Stage, code: str) -> None:
    """While the unstage fails, a new pod comes, its NodeStageVolume fails, and it is deleted."""
    volume = _release_during(stage, UNSTAGE, "fails")
    wait_for_stage = stage.fail(STAGE, volume, code)
    volume.use(FIRST)
    wait_for_stage()
    volume.release(FIRST)
    stage.kubernetes.wait_pods_removed()
    _watch_and_settle(stage, volume)


@checks(_RULE, needs=["kubelet"], by=["SIGTERM", "SIGKILL"], how=["held", "fails"], seconds=10)
def test_kubelet_restarts_by(stage: Stage, by: str, how: str) -> None:
    """The kubelet restarts after a pod has gone, while NodeUnstageVolume hangs or fails."""
    volume = _release_during(stage, UNSTAGE, how)
    stage.kubernetes.wait_pods_removed()
    with stage.kubernetes.kubelet_down(FIRST, gently=by == "SIGTERM"):
        pass
    _watch_and_settle(stage, volume)


@checks(_RULE, needs=["kubelet"], seconds=6)
def test_release_by_force(stage: Stage) -> None:
    """A running pod is deleted by force."""
    _volume_in_use(stage).release_by_force(FIRST)
    stage.settle()


@checks(_RULE, needs=["kubelet"], how=["gracefully", "by-force"], seconds=10)
def test_release_while_kubelet_down(stage: Stage, how: str) -> None:
    """A running pod is deleted while its kubelet is down."""
    volume = _volume_in_use(stage)
    with stage.kubernetes.kubelet_down(FIRST):
        (volume.release if how == "gracefully" else volume.release_by_force)(FIRST)
        stage.leave_alone(0.5)
    stage.settle()


@checks(_RULE, needs=["kubelet"], seconds=10)
def test_kubelet_loses_volume_data(stage: Stage) -> None:
    """While the kubelet is down, its vol_data.json is damaged and the pod is deleted by force."""
    volume = _volume_in_use(stage)
    with stage.kubernetes.kubelet_down(FIRST) as kubelet:
        kubelet.damage_volume_data()
        volume.release_by_force(FIRST)
    stage.settle()
