"""Everyday detaches, and the two that hang in real clusters."""

from conformance.driver.resources.storage import Volume
from conformance.history.events import UNPUBLISH
from conformance.pair.stage import Pair
from conformance.run.cases import checks

_MISSING = ("missing-ok-detaches", "not-found-keeps-finalizer")


@checks(
    "attach-needs-ok",
    "finalizer-before-publish",
    "detach-completes",
    "finalizer-before-status",
    "unpublish-detaches",
)
def test_attach_and_detach(pair: Pair) -> None:
    """A volume is attached and detached, and nothing is disturbed."""
    disk = _new_volume(pair)
    volume = pair.persistent_volume(disk, pair.node)
    pair.look(disk, pair.node)
    pair.stage.attach(volume)
    pair.look(disk, pair.node)
    volume.delete_attachment()
    pair.stage.settle()
    pair.look(disk, pair.node)


@checks("timeout-retried", "unpublish-idempotent", seconds=3)
def test_timed_out_detach(pair: Pair) -> None:
    """The detach happens, but the attacher's call times out, so it asks again."""
    disk = _new_volume(pair)
    pair.start_attacher(timeout=max(1, 4 * pair.time_a_cycle(disk)))
    volume = pair.persistent_volume(disk, pair.node)
    pair.stage.attach(volume)
    silence = pair.stage.driver.fail_unpublish(volume, "timeout")
    volume.delete_attachment()
    silence.wait_reached()
    # The suite makes the call in the attacher's place, so that the history holds its answer.
    with pair.storage() as storage:
        storage.send(UNPUBLISH, disk, pair.node)
    silence.clear()
    pair.stage.settle()


@checks("not-found-keeps-finalizer", "not-found-retried")
def test_passing_not_found(pair: Pair) -> None:
    """The mock answers NOT_FOUND once in the driver's place."""
    volume = pair.persistent_volume(_new_volume(pair), pair.node)
    pair.stage.attach(volume)
    pair.stage.driver.fail_unpublish(volume, "NOT_FOUND", times=1)
    volume.delete_attachment()
    pair.stage.settle()


@checks(*_MISSING, "unpublish-missing-volume-ok", seconds=6)
def test_missing_volume(pair: Pair) -> None:
    """A pod asks for a volume that has been deleted, and gives up."""
    with pair.storage() as storage:
        disk = storage.missing_volume()
    pair.note_missing(disk.id)
    _try_and_give_up(pair, disk, pair.node)


@checks(*_MISSING, "unpublish-missing-node-ok", seconds=6)
def test_missing_node(pair: Pair) -> None:
    """A pod is sent to a node whose machine has been deleted, and gives up."""
    disk = _new_volume(pair)
    with pair.storage() as storage:
        node = storage.absent_node()
    pair.note_missing(node)
    _try_and_give_up(pair, disk, node)


def _new_volume(pair: Pair) -> Volume:
    with pair.storage() as storage:
        return storage.volume()


def _try_and_give_up(pair: Pair, disk: Volume, node: str) -> None:
    volume = pair.persistent_volume(disk, node, exists=False)
    volume.create_attachment()
    pair.stage.require(lambda: volume.answered, "the driver's answer to a publish")
    volume.delete_attachment()
    pair.stage.settle()
