"""Everyday detaches, and the two that hang in real clusters."""

from conformance.pair.stage import Disk, PairStage
from conformance.run.cases import checks

_MISSING = ("missing-ok-detaches", "not-found-keeps-finalizer")


@checks(
    "attach-needs-ok",
    "finalizer-before-publish",
    "detach-completes",
    "finalizer-before-status",
    "unpublish-detaches",
    "driver-keeps-running",
)
def test_attach_and_detach(pair: PairStage) -> None:
    """A volume is attached and detached, and nothing is disturbed."""
    disk = pair.new_disk()
    volume = pair.persistent_volume(disk, pair.node)
    pair.look(disk, pair.node)
    pair.stage.attach(volume)
    pair.look(disk, pair.node)
    volume.delete_attachment()
    pair.stage.settle()
    pair.look(disk, pair.node)


@checks("timeout-retried", "unpublish-idempotent", seconds=3)
def test_timed_out_detach(pair: PairStage) -> None:
    """The detach happens, but the attacher's call times out, so it asks again."""
    disk = pair.new_disk()
    pair.start_attacher(timeout=max(1, 4 * pair.time_a_cycle(disk)))
    volume = pair.persistent_volume(disk, pair.node)
    pair.stage.attach(volume)
    silence = pair.stage.driver.fail_unpublish(volume, "timeout")
    volume.delete_attachment()
    silence.wait_reached()
    pair.unpublish_directly(disk)
    silence.clear()
    pair.stage.settle()


@checks("not-found-keeps-finalizer", "not-found-retried")
def test_passing_not_found(pair: PairStage) -> None:
    """An unpublish meets NOT_FOUND once, which the mock answers in the driver's place."""
    volume = pair.persistent_volume(pair.new_disk(), pair.node)
    pair.stage.attach(volume)
    pair.stage.driver.fail_unpublish(volume, "NOT_FOUND", times=1)
    volume.delete_attachment()
    pair.stage.settle()


@checks(*_MISSING, "unpublish-missing-volume-ok", seconds=6)
def test_missing_volume(pair: PairStage) -> None:
    """A pod asks for a volume that has been deleted, and gives up."""
    _try_and_give_up(pair, pair.missing_disk(), pair.node)


@checks(*_MISSING, "unpublish-missing-node-ok", seconds=6)
def test_missing_node(pair: PairStage) -> None:
    """A pod is sent to a node whose machine has been deleted, and gives up."""
    _try_and_give_up(pair, pair.new_disk(), pair.absent_node())


def _try_and_give_up(pair: PairStage, disk: Disk, node: str) -> None:
    volume = pair.persistent_volume(disk, node, exists=False)
    volume.create_attachment()
    try:
        pair.stage.wait_for(lambda: volume.answered, "the driver's answer to a publish")
    finally:  # Or a publish could reach the driver once the mock's faults are cleared.
        volume.delete_attachment()
    pair.stage.settle()
