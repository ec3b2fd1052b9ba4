"""The controller is killed at each step of an attach and of a detach.

`then` is where the volume is wanted when the controller comes back. A call that is cut short leaves
the back end in the other state, so that doing nothing after the restart never passes.
"""

from conformance.orchestrator.stage import FIRST, PUBLISH, SECOND, UNPUBLISH, Stage, WorkloadVolume
from conformance.run.cases import checks

_RULES = ("controller-restart-converges", "node-status-true")
_STAYING = ("release", "stay")
_LEAVING = ("release", "return")


def _restart(stage: Stage, volume: WorkloadVolume, then: str) -> None:
    with stage.restart():
        if then in ("release", "move") and volume.on(FIRST).wanted():
            volume.release(FIRST)
        if then in ("return", "move"):
            volume.use(SECOND if then == "move" else FIRST)
    # The fault lasts, so that the new controller too must act before it knows the outcome.
    stage.leave_alone(1, until=lambda: then != "stay" and stage.view().settled())


@checks(*_RULES, needs=["restart"], then=[*_STAYING, "move"], seconds=4)
def test_restart_in_use_then(stage: Stage, then: str) -> None:
    """The controller is killed while a workload has the volume."""
    _restart(stage, stage.volume_in_use(FIRST), then)
    stage.settle()


@checks(*_RULES, needs=["restart"], seconds=5)
def test_restart_and_carry_on(stage: Stage) -> None:
    """After a restart a second volume comes to the node, and then the first one moves."""
    volume = stage.volume_in_use(FIRST)
    with stage.restart():
        pass
    stage.volume_in_use(FIRST)
    volume.move(FIRST, SECOND)
    stage.settle()


@checks(*_RULES, needs=["restart"], how=["held", "fails"], then=[*_STAYING, "move"], seconds=5)
def test_restart_while_publish(stage: Stage, how: str, then: str) -> None:
    """The controller is killed while a publish hangs or fails."""
    volume = stage.volume()
    wait_for_publish = stage.disturb(PUBLISH, volume, how, applied=then != "stay")
    volume.use(FIRST)
    wait_for_publish()
    _restart(stage, volume, then)
    stage.settle()


@checks(*_RULES, needs=["restart"], how=["held", "fails"], then=_LEAVING, seconds=5)
def test_restart_while_unpublish(stage: Stage, how: str, then: str) -> None:
    """The controller is killed while an unpublish hangs or fails."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unpublish = stage.disturb(UNPUBLISH, volume, how, applied=then == "return")
    volume.release(FIRST)
    wait_for_unpublish()
    _restart(stage, volume, then)
    stage.settle()


@checks(*_RULES, needs=["restart"], seconds=8)
def test_return_after_restart(stage: Stage) -> None:
    """A new controller sees an unpublish fail, and only then a workload returns to the node."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unpublish = stage.disturb(UNPUBLISH, volume, "in-doubt")
    volume.release(FIRST)
    wait_for_unpublish()
    with stage.restart():
        pass
    stage.leave_alone(2, until=lambda: volume.on(FIRST).listed.at())
    volume.use(FIRST)
    stage.leave_alone(1)
    stage.settle()


@checks(*_RULES, "unpublish-names-node", needs=["restart", "mounts"], seconds=5)
def test_restart_while_unmount_held(stage: Stage) -> None:
    """The controller is killed while a node is slow to unmount, which it must still wait for."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unmount = stage.hold_unmount(volume)
    volume.release(FIRST)
    wait_for_unmount()
    with stage.restart():
        pass
    stage.leave_alone(1.5, until=lambda: volume.on(FIRST).unpublishes)
    stage.settle()


@checks(*_RULES, "publish-after-unpublish", needs=["restart"], seconds=8)
def test_restart_during_failing_move(stage: Stage) -> None:
    """The controller is killed during a move, whose unpublish fails before and after."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unpublish = stage.fail(UNPUBLISH, volume, "INTERNAL")
    volume.release(FIRST)
    wait_for_unpublish()
    with stage.restart():
        volume.use(SECOND)
    stage.leave_alone(4, until=lambda: volume.on(SECOND).publishes)
    stage.settle()


@checks(*_RULES, needs=["kubernetes"], then=[*_STAYING, "move"], seconds=4)
def test_restart_before_list_then(stage: Stage, then: str) -> None:
    """The controller manager is killed after an attach, before the node's status says so."""
    volume = stage.volume()
    wait_for_write = stage.kubernetes.hold_write("list")
    volume.use(FIRST)
    wait_for_write()
    _restart(stage, volume, then)
    stage.settle()


@checks(*_RULES, needs=["kubernetes"], then=[*_LEAVING, "move"], seconds=4)
def test_restart_before_detach_then(stage: Stage, then: str) -> None:
    """The controller manager is killed after it has unlisted a volume, before it detaches it."""
    volume = stage.volume_in_use(FIRST)
    wait_for_write = stage.kubernetes.hold_write("detach")
    volume.release(FIRST)
    wait_for_write()
    _restart(stage, volume, then)
    stage.settle()


@checks(*_RULES, "publish-after-unpublish", needs=["kubernetes"], seconds=8)
def test_restart_before_failing_detach(stage: Stage) -> None:
    """The controller manager is killed just before a move's detach, which then keeps failing."""
    volume = stage.volume_in_use(FIRST)
    wait_for_write = stage.kubernetes.hold_write("detach")
    wait_for_unpublish = stage.fail(UNPUBLISH, volume, "INTERNAL")
    volume.release(FIRST)
    wait_for_write()
    with stage.restart():
        volume.use(SECOND)
    wait_for_unpublish()
    stage.leave_alone(4, until=lambda: volume.on(SECOND).publishes)
    stage.settle()
