"""A new workload wants a volume that an old one had: on another node, or on the same."""

from conformance.orchestrator.stage import FIRST, PUBLISH, SECOND, UNPUBLISH, ManagerWrite, Stage
from conformance.run.cases import checks

_MOVE = ("move-converges", "publish-after-unpublish", "node-status-true")
_RETURN = ("move-converges", "node-status-true")


@checks(*_MOVE, "unpublish-names-node", seconds=3)
def test_move_there_and_back(stage: Stage) -> None:
    """A workload moves to the other node, and back again."""
    volume = stage.volume_in_use(FIRST)
    volume.move(FIRST, SECOND)
    volume.wait_in_use(SECOND)
    volume.move(SECOND, FIRST)
    stage.settle()


@checks(*_MOVE, how=["held", "fails", "in-doubt"], seconds=6)
def test_move_while_unpublish(stage: Stage, how: str) -> None:
    """A workload moves, and the unpublish from its old node hangs or fails for a while."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unpublish = stage.disturb(UNPUBLISH, volume, how)
    volume.move(FIRST, SECOND)
    wait_for_unpublish()
    stage.leave_alone(1.5 if how == "held" else 4, until=lambda: volume.on(SECOND).publishes)
    stage.settle()


@checks(*_MOVE, how=["held", "in-doubt"], seconds=5)
def test_move_while_publish(stage: Stage, how: str) -> None:
    """A workload moves before it starts, and its first publish took effect without an OK."""
    volume = stage.volume()
    wait_for_publish = stage.disturb(PUBLISH, volume, how)
    volume.use(FIRST)
    wait_for_publish()
    stage.delay_node_status(volume, FIRST)
    volume.move(FIRST, SECOND)
    stage.leave_alone(1 if how == "held" else 3, until=lambda: volume.on(SECOND).publishes)
    stage.settle()


@checks(*_MOVE, "unpublish-names-node", needs=["kubernetes"], seconds=4)
def test_second_pod_comes_first(stage: Stage) -> None:
    """A pod on the other node asks for the volume while the old pod still runs."""
    volume = stage.volume_in_use(FIRST)
    volume.use(SECOND)
    stage.leave_alone(1, until=lambda: volume.on(SECOND).publishes)
    volume.release(FIRST)
    stage.settle()


@checks(*_RETURN, seconds=2)
def test_return_at_once(stage: Stage) -> None:
    """A workload is replaced on its own node, with no pause."""
    volume = stage.volume_in_use(FIRST)
    volume.move(FIRST, FIRST)
    stage.leave_alone(0.5)
    stage.settle()


@checks(*_RETURN, needs=["mounts"], seconds=3)
def test_return_while_unmount_held(stage: Stage) -> None:
    """A new workload comes to the node while the old one's unmount hangs."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unmount = stage.hold_unmount(volume)
    volume.release(FIRST)
    wait_for_unmount()
    volume.use(FIRST)
    stage.leave_alone(0.5)
    stage.heal()
    stage.leave_alone(0.5)
    stage.settle()


@checks(*_RETURN, how=["held", "fails", "in-doubt"], seconds=7)
def test_return_while_unpublish(stage: Stage, how: str) -> None:
    """A new workload comes to the node while the unpublish from it hangs or fails."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unpublish = stage.disturb(UNPUBLISH, volume, how)
    volume.release(FIRST)
    wait_for_unpublish()
    if how != "held":  # Let the failure reach whichever part of the orchestrator keeps the state.
        stage.leave_alone(1.5, until=lambda: volume.on(FIRST).listed.at())
    volume.use(FIRST)
    stage.leave_alone(1)
    stage.settle()


@checks(
    *_RETURN, needs=["kubernetes"], write=["unlist", "detach"], how=["held", "fails"], seconds=4
)
def test_return_while(stage: Stage, write: ManagerWrite, how: str) -> None:
    """A new pod comes to the node while the API server holds or refuses a write of the detach."""
    volume = stage.volume_in_use(FIRST)
    wait_for_write = stage.kubernetes.hold_write(write, refuse=how == "fails")
    volume.release(FIRST)
    wait_for_write()
    if how == "fails":  # The pod is to come in the pause before the write is tried again.
        stage.leave_alone(0.3)
    volume.use(FIRST)
    stage.leave_alone(1)
    stage.heal()
    stage.leave_alone(0.5)
    stage.settle()


@checks("node-status-true", needs=["kubernetes"], seconds=3)
def test_use_while_list_fails(stage: Stage) -> None:
    """The API server at first refuses the write that tells the node of an attached volume."""
    volume = stage.volume()
    wait_for_write = stage.kubernetes.hold_write("list", refuse=True)
    volume.use(FIRST)
    wait_for_write()
    stage.settle()


@checks("recreated-volume-attaches", needs=["kubernetes"], seconds=15)
def test_pv_recreated_during_attach(stage: Stage) -> None:
    """While an attach waits for the attacher, the PV is replaced by one with another name."""
    volume = stage.volume()
    with stage.kubernetes.attacher_down():
        volume.use(FIRST)
        stage.kubernetes.wait_attach_queued()
        volume.release(FIRST)
        stage.kubernetes.recreate(volume.id)
        volume.use(FIRST)
    stage.settle()
