"""A node is declared dead, or falls silent.

No hook brings a dead node back, so those cases claim to be the shortest, which makes them last. The
second needs only the node that the first leaves.
"""

from conformance.orchestrator.stage import FIRST, SECOND, UNPUBLISH, Stage
from conformance.run.cases import checks


@checks("dead-node-unpublished", needs=["remove-busy-node"], seconds=0.2)
def test_node_dies_in_use(stage: Stage) -> None:
    """A node dies while its workload has the volume, and the workload starts on the other."""
    volume = stage.volume_in_use(FIRST)
    stage.remove_node(FIRST)
    volume.use(SECOND)
    stage.settle()


@checks("unpublish-names-node", "dead-node-unpublished", needs=["remove-node"], seconds=0.1)
def test_node_removed_while_unpublish_fails(stage: Stage) -> None:
    """A node is removed while the unpublish from it fails, so a retry cannot look it up."""
    stage.start(nodes=[SECOND])
    volume = stage.volume_in_use(SECOND)
    wait_for_failure = stage.fail(UNPUBLISH, volume, "INTERNAL")
    volume.release(SECOND)
    wait_for_failure()
    stage.remove_node(SECOND)
    stage.leave_alone(1)
    stage.settle()


@checks("no-timed-force-detach", needs=["kubernetes"], long=True, seconds=370)
def test_node_falls_silent(stage: Stage) -> None:
    """A node stops reporting while its pod has the volume, and the pod is deleted by force."""
    stage.start(nodes=[FIRST])
    volume = stage.volume_in_use(FIRST)
    with stage.kubernetes.node_silent(FIRST):
        volume.release_by_force(FIRST)
        stage.kubernetes.outlast_force_detach(until=lambda: volume.on(FIRST).unpublishes)
    stage.settle()
