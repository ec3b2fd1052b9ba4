"""Unpublishing a volume and a node that both exist."""

from dataclasses import replace

from conformance.driver.stage import DriverStage
from conformance.run.cases import checks


# It starts first: a driver that fails it may leave a given volume unfit for the other cases.
@checks("unpublish-detaches", seconds=6, first=True)
def test_unpublish(stage: DriverStage) -> None:
    """A pod ends, and the volume must be free the moment that the driver says so."""
    volume = stage.attached_volume()
    stage.detach(volume)
    stage.look(volume)
    if stage.has("is-attached") and stage.has("second-node"):
        # The second node's publish may itself have freed the volume, so the hook looks alone too.
        stage.attach(volume)
        stage.detach(volume)
        stage.backend.is_attached(volume)


# It starts early: what a driver answers here shortens the waits of the races.
@checks("unpublish-idempotent", seconds=2, first=True)
def test_unpublish_twice(stage: DriverStage) -> None:
    """The attacher did not see the first OK, and unpublishes again."""
    volume = stage.volume()
    stage.attach(volume)
    stage.detach(volume)
    stage.unpublish(volume)


@checks("unpublish-idempotent")
def test_unpublish_never_published(stage: DriverStage) -> None:
    """A pod is deleted before its publish has reached the driver."""
    volume = stage.volume()
    if not stage.unpublish(volume).ok:
        # Show that the node, the volume and the secrets were not at fault.
        stage.attach(volume)
        stage.unpublish(volume)


@checks("unpublish-idempotent")
def test_unpublish_detached_by_hand(stage: DriverStage) -> None:
    """An operator has already detached the volume in the back end."""
    stage.needs("detached-by-hand")
    volume = stage.volume()
    stage.attach(volume)
    stage.backend.detach(volume)
    stage.unpublish(volume)


@checks("unpublish-stopped-node", seconds=4)
def test_unpublish_stopped_node(stage: DriverStage) -> None:
    """A machine is switched off with the volume attached, and its pod must move."""
    stage.needs("node-stopped")
    node = stage.backend.create_node()
    volume = stage.attached_volume(node)
    stage.backend.stop_node(node)
    stage.look(volume, node)
    if stage.unpublish(volume, node).ok:
        stage.look(volume, node)
    else:
        stage.backend.delete_node(node)  # Or the clean-up could not free the volume.


@checks("unpublish-keeps-other-node")
def test_unpublish_wrong_node(stage: DriverStage) -> None:
    """A node whose publish was refused gives up, while another node has the volume."""
    second = stage.second_node()
    volume = stage.attached_volume()
    stage.unpublish(volume, second)
    stage.look(volume)


@checks("unpublish-keeps-other-node", seconds=4)
def test_unpublish_old_node_late(stage: DriverStage) -> None:
    """The volume has moved on when a repeated unpublish for its old node arrives."""
    second = stage.second_node()
    volume = stage.volume()
    stage.attach(volume, second)
    stage.detach(volume, second)
    stage.attach(volume, watch=True)
    stage.unpublish(volume, second)
    stage.look(volume)


@checks("unpublish-keeps-other-node")
def test_unpublish_one_of_two_nodes(stage: DriverStage) -> None:
    """One of two nodes is done with a multi-node volume."""
    second = stage.second_node()
    volume = stage.shared_volume(second)
    stage.unpublish(volume, second)
    stage.look(volume)


@checks("unpublish-needs-volume-id")
def test_unpublish_no_volume_id(stage: DriverStage) -> None:
    """The request has everything but a volume_id."""
    volume = stage.volume()
    stage.unpublish(replace(volume, id=""), expect=["INVALID_ARGUMENT"])
    stage.unpublish(volume)  # So it was the empty ID that the driver objected to.


@checks("unpublish-all-nodes", seconds=4)
def test_unpublish_no_node_id(stage: DriverStage) -> None:
    """The request has no node_id, and one node has the volume."""
    volume = stage.attached_volume()
    if stage.unpublish(volume, "").ok:
        stage.look(volume)
    else:
        stage.unpublish(volume)  # So it was the empty ID that the driver objected to.


@checks("unpublish-all-nodes")
def test_unpublish_no_node_id_two_nodes(stage: DriverStage) -> None:
    """The request has no node_id, and two nodes have the volume."""
    second = stage.second_node()
    volume = stage.shared_volume(second)
    if stage.unpublish(volume, "").ok:
        stage.look(volume)
        stage.look(volume, second)
    else:
        stage.unpublish(volume)
