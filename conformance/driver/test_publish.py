"""Publishing: again, to a second node, and for things that do not exist."""

from conformance.driver.stage import AT_WRITE, PUBLISH, DriverStage
from conformance.run.cases import checks


@checks("publish-attaches", seconds=5)
def test_publish(stage: DriverStage) -> None:
    """A pod starts, and the volume must be there the moment that the driver says so."""
    stage.needs("is-attached")
    volume = stage.volume()
    for _ in range(2):
        stage.free(volume, stage.node)
        stage.attach_and_look(volume)


@checks("publish-attaches", seconds=4)
def test_publish_retried(stage: DriverStage) -> None:
    """The attacher times out while the attach is under way, and publishes again."""
    stage.needs("is-attached")
    volume = stage.volume()
    for _ in stage.races.abandonments(PUBLISH, volume, then=PUBLISH, points=[AT_WRITE]):
        stage.look(volume)


@checks("publish-idempotent")
def test_publish_twice(stage: DriverStage) -> None:
    """The attacher did not see the first OK, and publishes again."""
    volume = stage.volume()
    stage.attach(volume)
    stage.publish(volume)


@checks("publish-missing-not-found")
def test_publish_missing_volume(stage: DriverStage) -> None:
    """A PersistentVolume names a volume that does not exist."""
    stage.publish(stage.missing_volume(), expect=["NOT_FOUND"])


@checks("publish-missing-not-found")
def test_publish_missing_node(stage: DriverStage) -> None:
    """A pod was scheduled to a node whose machine does not exist."""
    volume = stage.volume()
    stage.publish(volume, stage.absent_node(), expect=["NOT_FOUND"])
    stage.attach(volume)  # So it was the node that the driver could not find.


@checks("publish-elsewhere-refused", "publish-elsewhere-code", seconds=4)
def test_publish_elsewhere(stage: DriverStage) -> None:
    """A second node asks for a single-node volume that the first still has."""
    stage.needs("single-node")
    second = stage.second_node()
    volume = stage.attached_volume()
    if not stage.publish(volume, second, expect=["FAILED_PRECONDITION"]).ok:
        stage.look(volume)


@checks("list-shows-published")
def test_list_published(stage: DriverStage) -> None:
    """The attacher compares its VolumeAttachments with the driver's listing."""
    stage.needs("listing")
    volume = stage.volume()
    stage.attach(volume)
    stage.look_in_listing(volume, stage.node)


@checks("list-shows-published", seconds=4)
def test_list_published_in_pages(stage: DriverStage) -> None:
    """There are more volumes than fit on a page of the listing."""
    stage.needs("listing")
    for volume in stage.attached_volumes(most=2):
        stage.look_in_listing(volume, stage.node, page_size=1)


@checks("list-shows-published")
def test_list_published_to_two_nodes(stage: DriverStage) -> None:
    """The attacher looks in the listing for a multi-node volume that two nodes have."""
    stage.needs("listing")
    second = stage.second_node()
    volume = stage.shared_volume(second)
    stage.look_in_listing(volume, stage.node, second)


@checks("publish-needs-fields")
def test_publish_without_fields(stage: DriverStage) -> None:
    """A publish lacks its volume ID, its node ID or its capability."""
    volume = stage.volume()
    for field in ("volume_id", "node_id", "volume_capability"):
        stage.publish_without(field, volume)
    stage.attach(volume)  # So it was the missing field that the driver objected to.


@checks("publish-incompatible-refused")
def test_publish_incompatible(stage: DriverStage) -> None:
    """A node that has a volume for writing asks for it read-only."""
    stage.needs("read-only")
    volume = stage.volume()
    stage.attach(volume)
    stage.publish(volume, read_only=True, expect=["ALREADY_EXISTS"])


@checks("multi-node-honoured")
def test_publish_to_two_nodes(stage: DriverStage) -> None:
    """Pods on two nodes share a volume that the driver created as multi-node."""
    stage.shared_volume(stage.second_node(), must=True)
