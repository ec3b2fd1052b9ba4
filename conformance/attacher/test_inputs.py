"""The PV, the Secret and the node's ID, when they change, are missing or make no sense."""

from collections.abc import Callable

from conformance.attacher.stage import (
    LISTING,
    OTHER_FINALIZER,
    PUBLISH,
    PV,
    UNPUBLISH,
    AttacherStage,
    ClusterVolume,
    Label,
    live_through,
    volumes_lacking_an_object,
)
from conformance.run.cases import checks


@checks("unknown-is-not-detached", seconds=2)
def test_detach_lacks_an_object(stage: AttacherStage) -> None:
    """Three volumes are to be detached, but a PV, a Secret and a node's ID are gone for a while."""
    if stage.has("own-mock"):
        stage.use_lifelike_objects()
    volumes, restore = volumes_lacking_an_object(stage, attached=True)
    for volume in volumes:
        volume.delete_attachment()
    _restore_after_errors(stage, volumes, restore)


@checks("unknown-is-not-detached", "attach-needs-ok", "request-matches", seconds=2)
def test_attach_lacks_an_object(stage: AttacherStage) -> None:
    """Three volumes are asked for, but a PV, a Secret and a node's ID come only later."""
    volumes, restore = volumes_lacking_an_object(stage, attached=False)
    for volume in volumes:
        volume.create_attachment()
    _restore_after_errors(stage, volumes, restore)


def _restore_after_errors(
    stage: AttacherStage, volumes: list[ClusterVolume], restore: Callable[[], None]
) -> None:
    for volume in volumes:
        volume.wait_error_reported()
    stage.leave_alone(0.2)
    for volume in volumes:
        volume.read()
    restore()
    stage.settle()


@checks("secrets-current", seconds=2)
def test_secret_is_rotated(stage: AttacherStage) -> None:
    """A Secret changes while a publish is retried; later it is deleted, and then made again."""
    secret, old = stage.secret()
    attached, retried, late = (stage.volume(csi=secret) for _ in range(3))
    stage.attach(attached)
    refusal = stage.driver.fault(
        PUBLISH, retried, reply="INTERNAL", match=old, label=Label.OLD_SECRET
    )
    retried.create_attachment()
    refusal.wait_reached()

    def rotate(*calls: tuple[str, ClusterVolume]) -> None:
        new = stage.rotate_secret(secret)
        for rpc, volume in calls:
            stage.driver.fault(rpc, volume, label=Label.RIGHT_SECRET, match=new, optional=True)
        stage.leave_alone(0.2)

    rotate((PUBLISH, retried), (UNPUBLISH, attached))
    attached.delete_attachment()
    attached.wait_released()
    refused = refusal.fired
    stage.wait_for(lambda: retried.attached or refusal.fired > refused + 1, "two more retries")
    refusal.clear()
    retried.wait_attached()
    stage.catch_up()

    stage.delete_secret(secret)
    stage.leave_alone(0.2)
    late.create_attachment()
    late.wait_error_reported()
    rotate((PUBLISH, late))
    stage.settle()


@checks("detach-after-node-gone", seconds=2)
def test_node_replaced_and_then_gone(stage: AttacherStage) -> None:
    """A publish fails on the old machine, and succeeds on the new one, whose objects then go."""
    volume = stage.volume()
    old = {"node_id": volume.node.id}
    publish = stage.driver.fault(PUBLISH, volume, reply="INTERNAL", match=old)
    volume.create_attachment()
    publish.wait_reached()
    volume.node.replace()
    volume.wait_attached()
    stage.catch_up()
    volume.node.remove_objects()
    stage.catch_up()
    volume.delete_attachment()
    stage.settle()


@checks("request-matches", "attach-completes", "detach-after-node-gone", needs=["own-mock"])
def test_driver_is_reinstalled(stage: AttacherStage) -> None:
    """A volume is asked for while the CSINode lacks the driver, which comes back with a new ID."""
    node = stage.attached_volume().node
    node.remove_driver()
    stage.catch_up()
    (volume := stage.volume(node)).create_attachment([OTHER_FINALIZER])
    volume.wait_error_reported()
    node.reinstall_driver()
    volume.wait_attached()
    stage.catch_up()
    node.remove_objects()
    stage.catch_up()
    volume.delete_attachment()
    stage.settle()


@checks("request-matches", "attach-completes", seconds=2, needs=["own-mock"])
def test_volume_is_redefined(stage: AttacherStage) -> None:
    """Between attaches a PV is edited, gets a twin, and gives its name to another disk's."""
    first = stage.volume(access_mode="ReadWriteMany", mount_options=["sync"])
    stage.attach(first)
    first.delete_attachment()
    stage.settle(final=False)
    first.edit_pv({"mountOptions": ["noatime"], "accessModes": ["ReadOnlyMany"]})
    details = {"fsType": "xfs", "volumeAttributes": {"pool": "slow"}} | stage.secret()[0]
    twin = stage.volume(
        stage.node(), access_mode="ReadOnlyMany", csi=details | {"volumeHandle": first.id}
    )
    stage.catch_up()
    stage.attach(first, twin)
    first.delete_attachment()
    first.delete_pv()
    stage.settle(final=False)
    stage.wait_for(lambda: not first.state(PV), "the PV to go")
    successor = stage.volume(twin.node, block=True, csi=stage.secret()[0], names_of=first)
    stage.catch_up()
    live_through(stage, [successor])
    twin.delete_attachment()
    stage.settle()


@checks("keeps-running", seconds=2, needs=["own-mock"])
def test_pvs_that_cannot_be_served(stage: AttacherStage) -> None:
    """One PV is not a CSI volume, one has a malformed disk ID, and one's access modes conflict."""
    stage.driver.replace_in_tree_plugin()
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    nfs, malformed, conflicting = volumes = [stage.volume(defer_pv=True) for _ in range(3)]
    nfs.create_pv(fields={"csi": None, "nfs": {"server": "nfs.invalid", "path": "/"}})
    disk = {"volumeID": "aws://zone-a/no-id"}
    malformed.create_pv(fields={"csi": None, "awsElasticBlockStore": disk})
    conflicting.create_pv(fields={"accessModes": ["ReadWriteOnce", "ReadOnlyMany"]})
    for volume in volumes:
        volume.create_attachment()
    stage.leave_alone(0.3)
    for volume in volumes:
        volume.delete_attachment()
    volume = stage.attached_volume()
    volume.delete_attachment()
    volume.wait_released()
    stage.catch_up()
    stage.conclude()  # No end state is the right one for the three.


@checks("migrated-volumes-detach", needs=["own-mock"])
def test_migration_of_annotated_pv_rolled_back(stage: AttacherStage) -> None:
    """A migration is rolled back, and the PV keeps an annotation, as a provisioned one does."""
    stage.driver.replace_in_tree_plugin()
    volume = stage.attached_in_tree_volume()
    volume.touch(PV)
    volume.roll_back_migration()
    volume.delete_attachment()
    stage.settle()
