"""Unpublishing when the volume or the node is gone."""

from conformance.driver.stage import DriverStage, Volume
from conformance.run.cases import checks


@checks("unpublish-missing-volume-ok")
def test_missing_volume(stage: DriverStage) -> None:
    """A VolumeAttachment is deleted whose volume does not exist, and was never attached."""
    stage.unpublish(stage.missing_volume())


@checks("unpublish-missing-volume-ok")
def test_volume_deleted_after_detach(stage: DriverStage) -> None:
    """The volume has been detached and deleted when a repeated unpublish arrives."""
    volume = stage.volume(own=True)
    stage.attach(volume)
    stage.detach(volume)
    stage.delete_volume(volume)
    stage.unpublish(volume)


@checks("unpublish-missing-volume-ok")
def test_volume_deleted_while_attached(stage: DriverStage) -> None:
    """An operator deletes an attached volume in the back end."""
    stage.needs("volume-deleted-while-attached")
    volume = stage.attached_volume(own=True)
    stage.backend.delete_volume(volume)
    _unpublish_watched(stage, volume, stage.node)


@checks("unpublish-missing-node-ok")
def test_missing_node(stage: DriverStage) -> None:
    """A VolumeAttachment is deleted whose node never existed."""
    stage.unpublish(stage.volume(), stage.absent_node())


@checks("unpublish-missing-node-ok")
def test_missing_node_and_volume(stage: DriverStage) -> None:
    """Neither the node nor the volume exists."""
    stage.unpublish(stage.missing_volume(), stage.absent_node())


@checks("unpublish-missing-node-ok", "unpublish-keeps-other-node")
def test_missing_node_volume_in_use(stage: DriverStage) -> None:
    """The unpublish for a node that does not exist arrives while another node has the volume."""
    volume = stage.attached_volume()
    stage.unpublish(volume, stage.absent_node())
    stage.look(volume)


@checks("unpublish-missing-node-ok")
def test_node_deleted_after_detach(stage: DriverStage) -> None:
    """The node has been drained and deleted when a repeated unpublish arrives."""
    stage.needs("node-deleted-after-detach")
    node = stage.backend.create_node()
    volume = stage.volume()
    stage.attach(volume, node)
    stage.detach(volume, node)
    stage.backend.delete_node(node)
    stage.unpublish(volume, node)


@checks("unpublish-missing-node-ok", "unpublish-detaches", seconds=3)
def test_node_deleted_while_attached(stage: DriverStage) -> None:
    """A machine is deleted with the volume attached. OK is right only if the volume is free."""
    stage.needs("node-deleted-while-attached")
    node = stage.backend.create_node()
    volume = stage.attached_volume(node)
    stage.backend.delete_node(node)
    _unpublish_watched(stage, volume, node)


def _unpublish_watched(stage: DriverStage, volume: Volume, node: str) -> None:
    """An error is judged by the state before the call, and OK by the state after it."""
    stage.look(volume, node)
    for _ in range(2):  # The first call may detach, and fail all the same.
        answer = stage.unpublish(volume, node)
        stage.look(volume, node)
        if answer.ok:
            break
