"""Publishing: again, to a second node, and for things that do not exist."""

from conformance.driver.stage import DriverStage
from conformance.run.cases import checks


@checks("publish-idempotent")
def test_publish_twice(stage: DriverStage) -> None:
    """The attacher did not see the first OK, and publishes again."""
    volume = stage.volume()
    stage.attach(volume, stage.node)
    stage.publish(volume, stage.node)


@checks("publish-missing-not-found")
def test_publish_missing_volume(stage: DriverStage) -> None:
    """A PersistentVolume names a volume that does not exist."""
    stage.publish(stage.missing_volume(), stage.node)


@checks("publish-missing-not-found")
def test_publish_missing_node(stage: DriverStage) -> None:
    """A pod was scheduled to a node whose machine does not exist."""
    volume = stage.volume()
    stage.publish(volume, stage.absent_node())
    stage.attach(volume, stage.node)  # So it was the node that the driver could not find.


@checks("publish-elsewhere-refused", "publish-elsewhere-code")
def test_publish_elsewhere(stage: DriverStage) -> None:
    """A second node asks for a single-node volume that the first still has."""
    stage.needs_single_node_mode()
    second = stage.second_node()
    volume = stage.volume()
    stage.attach_watched(volume, stage.node)
    if not stage.publish(volume, second).ok:
        stage.look(volume, stage.node)


@checks("list-shows-published")
def test_list_published(stage: DriverStage) -> None:
    """The attacher compares its VolumeAttachments with the driver's listing."""
    stage.needs_listing()
    volume = stage.volume()
    stage.attach(volume, stage.node)
    stage.witness.await_listing(volume, stage.node)


@checks("list-shows-published")
def test_list_published_to_two_nodes(stage: DriverStage) -> None:
    """The same for a multi-node volume that two nodes have."""
    stage.needs_listing()
    second = stage.second_node()
    volume = stage.multi_node_volume()
    stage.attach_to_both(volume, stage.node, second)
    stage.witness.await_listing(volume, stage.node, second)
