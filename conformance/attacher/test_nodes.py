"""Volumes and nodes that go away, or are replaced, while they are attached."""

from conformance.attacher.stage import UNPUBLISH, AttacherStage
from conformance.run.cases import checks


@checks("detach-after-node-gone", gone=("objects", "driver-entry"))
def test_node_loses_its(stage: AttacherStage, gone: str) -> None:
    """Kubernetes forgets the node's ID before the volume is detached."""
    volume = stage.attached_volume()
    if gone == "objects":
        volume.node.remove_objects()
    else:
        volume.node.remove_driver()
    stage.catch_up()
    volume.delete_attachment()
    stage.settle()


@checks("detach-after-node-gone")
def test_node_goes_before_any_ok(stage: AttacherStage) -> None:
    """The node goes after a publish that only seemed to fail, and before another volume's first."""
    uncertain, never_tried = stage.volume(), stage.volume()
    publish = stage.driver.fail_publish(uncertain, "INTERNAL", effect="apply")
    uncertain.create_attachment()
    publish.wait_reached()
    uncertain.node.remove_objects()
    stage.catch_up()
    never_tried.create_attachment()
    stage.leave_alone(0.2)
    never_tried.delete_pv()  # It may have been protected before the node was missed.
    stage.catch_up()
    uncertain.delete_attachment()
    never_tried.delete_attachment()
    stage.settle()


@checks("request-matches")
def test_attach_to_replaced_node(stage: AttacherStage) -> None:
    """A node that the attacher has served is replaced, and the new machine needs a volume."""
    node = stage.attached_volume().node
    node.replace()
    stage.catch_up()
    stage.attached_volume(node)
    stage.settle()


@checks("request-matches", seconds=2)
def test_retry_to_replaced_node(stage: AttacherStage) -> None:
    """A node is replaced while a publish to it is being retried."""
    volume = stage.volume()
    publish = stage.driver.fail_publish(volume, "INTERNAL")
    volume.create_attachment()
    publish.wait_reached()
    volume.node.replace()
    stage.catch_up()
    publish.wait_reached(publish.fired + 1)  # This attempt may have begun before the change.
    publish.clear()
    stage.settle()


@checks("detach-after-node-gone", "restart-converges", needs=["process"])
def test_node_goes_while_down(stage: AttacherStage) -> None:
    """The node goes while the attacher is down, so it cannot remember the ID."""
    volume = stage.attached_volume()
    with stage.attacher.down():
        volume.node.remove_objects()
        volume.delete_attachment()
    stage.settle()


@checks("missing-ok-detaches", missing=("volume", "node", "both"))
def test_ok_for_missing(stage: AttacherStage, missing: str) -> None:
    """The disk or the machine is deleted while attached, and the driver says OK."""
    volume = stage.attached_volume()
    stage.driver.fail_unpublish(volume, "OK")  # A shared mock may be set to say NOT_FOUND.
    if missing != "node":
        volume.vanish()
    if missing != "volume":
        volume.node.vanish()
    volume.delete_attachment()
    stage.settle()


@checks("unpublish-original-node")
def test_node_replaced(stage: AttacherStage) -> None:
    """A new machine takes the node's name while the volume is attached to the old one."""
    volume = stage.attached_volume()
    volume.node.replace()
    stage.catch_up()
    volume.delete_attachment()
    stage.settle()


@checks("unpublish-original-node")
def test_old_node_fails(stage: AttacherStage) -> None:
    """The node was replaced, and the first unpublish from the old machine fails."""
    volume = stage.attached_volume()
    old = {"node_id": volume.node.id}
    stage.driver.fault(UNPUBLISH, volume, reply="INTERNAL", match=old, times=1, optional=True)
    volume.node.replace()
    stage.catch_up()
    volume.delete_attachment()
    stage.settle()


@checks("unpublish-original-node")
def test_node_replaced_between_publishes(stage: AttacherStage) -> None:
    """A publish that seemed to fail reached the old machine, and its retry the new one."""
    volume = stage.volume(access_mode="ReadWriteMany")
    publish = stage.driver.fail_publish(volume, "INTERNAL", effect="apply")
    volume.create_attachment()
    publish.wait_reached()
    volume.node.replace()
    stage.catch_up()
    publish.clear()
    volume.wait_attached()
    volume.delete_attachment()
    stage.settle()


@checks("request-matches", "attach-completes", seconds=2, needs=["own-mock"])
def test_node_goes_between_publishes(stage: AttacherStage) -> None:
    """A publish fails, and the node's objects go. Later a new machine takes its name."""
    node = stage.node()
    volume = stage.volume(node)
    publish = stage.driver.fail_publish(volume, "INTERNAL")
    volume.create_attachment()
    publish.wait_reached()
    node.remove_objects()
    stage.catch_up()
    stage.leave_alone(1)
    publish.clear()
    node.replace()
    stage.settle()
