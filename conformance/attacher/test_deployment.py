"""Volumes from before the CSI driver or before an upgrade, and the attacher's roles."""

from conformance.attacher.stage import (
    GCE_PD,
    LISTING,
    LONG_DRIVER_NAME,
    PUBLISH,
    AttacherStage,
    ClusterVolume,
    attach_uncertainly,
    fail_first_calls,
    live_through,
)
from conformance.run.cases import checks

_OPTIONAL_MODES = (("ReadWriteOnce", "ReadWriteMany"), ("ReadWriteOnce", "ReadOnlyMany"))


def _detach_and_delete(*volumes: ClusterVolume) -> None:
    for volume in volumes:
        volume.delete_attachment()
        volume.delete_pv()


@checks("migrated-volumes-detach", seconds=2, needs=["own-mock"])
def test_in_tree_volumes(stage: AttacherStage) -> None:
    """In-tree PVs and an inline volume are listed and detached, with an error or with no node."""
    stage.driver.replace_in_tree_plugin()
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    plain = stage.attached_in_tree_volume()
    orphan = stage.attached_in_tree_volume(stage.node())
    stage.attach(inline := stage.volume(inline=True))
    stage.leave_alone(0.5)
    stage.driver.fail_unpublish(plain, "INTERNAL", times=1)
    orphan.node.remove_objects()
    stage.catch_up()
    _detach_and_delete(plain, orphan, inline)
    stage.settle()


@checks("migrated-volumes-detach", seconds=2, needs=["own-mock"])
def test_migration_rolled_back(stage: AttacherStage) -> None:
    """A migration is rolled back before a detach, after one, and while the attacher is down."""
    stage.driver.replace_in_tree_plugin()
    before, after, unseen = (stage.attached_in_tree_volume() for _ in range(3))
    before.roll_back_migration()
    stage.catch_up()
    for volume in (before, after, unseen):
        volume.delete_attachment()
    stage.settle(final=False)
    after.roll_back_migration()
    stage.settle(final=False)
    with stage.attacher.down():
        unseen.roll_back_migration()
    stage.settle()


@checks("migrated-volumes-detach", seconds=2, needs=["own-mock"])
def test_in_tree_volumes_listed_in_full(stage: AttacherStage) -> None:
    """The handles of migrated volumes lack the project and zone, which the listing gives."""
    stage.driver.replace_in_tree_plugin(GCE_PD)
    node = stage.node("projects/p/zones/z/instances/node-1")
    ids = [f"projects/p/zones/z/disks/vol-{number}" for number in (1, 2)]
    status = {"published_node_ids": [node.id]}
    entries = [{"volume": {"volume_id": id}, "status": status} for id in ids]
    listings = stage.driver.fault("ListVolumes", response={"entries": entries}, optional=True)
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    volume = stage.attached_in_tree_volume()
    stage.attach(inline := stage.volume(inline=True))
    if stage.attacher.offers("reconcile-sync") and listings.fired:
        listings.wait_reached(listings.fired + 4)
    stage.leave_alone(0.2)
    _detach_and_delete(volume, inline)
    stage.settle()


@checks("list-reconciles", "listing-not-misread", needs=["own-mock"])
def test_in_tree_detached_behind_its_back(stage: AttacherStage) -> None:
    """An in-tree, an inline and a CSI volume are detached by hand, which only a listing shows."""
    stage.attacher.require("reconcile-sync")  # Without it, one case that waits 90 s is enough.
    stage.driver.replace_in_tree_plugin()
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    in_tree = stage.attached_in_tree_volume()
    stage.attach(*(others := [stage.volume(inline=True), stage.volume()]))
    stage.leave_alone(0.1)
    for volume in (in_tree, *others):
        volume.detach_behind_its_back()
    stage.settle()


@checks("upgrade-detaches", seconds=2, needs=["previous-release"])
def test_upgrade(stage: AttacherStage) -> None:
    """After an upgrade, volumes are detached that the previous release attached, or tried to."""
    stage.driver.rename(LONG_DRIVER_NAME)  # What it stores may be named after the driver.
    stage.attacher.use_release("previous")
    plain, early = stage.attached_volumes(2)
    orphan = stage.attached_volume(stage.node())
    stage.attach(inline := stage.volume(inline=True))
    unsure = attach_uncertainly(stage, stage.volume())
    with stage.attacher.down():
        stage.attacher.use_release("current")
        orphan.node.remove_objects()
        _detach_and_delete(early, unsure)
    _detach_and_delete(plain, orphan, inline)
    stage.settle()


@checks("upgrade-detaches", seconds=2, needs=["previous-release"])
def test_upgrade_in_tree(stage: AttacherStage) -> None:
    """After an upgrade, an in-tree PV is detached, and another is attached."""
    stage.attacher.use_release("previous")
    stage.driver.replace_in_tree_plugin()
    volume = stage.attached_in_tree_volume()
    with stage.attacher.down():
        stage.attacher.use_release("current")
    stage.volume(in_tree=True).create_attachment()
    _detach_and_delete(volume)
    stage.settle()


@checks("upgrade-detaches", seconds=2, needs=["previous-release"])
def test_rollback(stage: AttacherStage) -> None:
    """After a rollback, the previous release detaches volumes that the new one attached."""
    stage.node()
    doomed = stage.node()
    # The previous release's own volumes show whether it could do the same for itself.
    stage.attacher.use_release("previous")
    volumes = [stage.attached_volume(), stage.attached_volume(doomed)]
    with stage.attacher.down():
        stage.attacher.use_release("current")
    volumes += [stage.attached_volume(), stage.attached_volume(doomed)]
    with stage.attacher.down():
        stage.attacher.use_release("previous")
        doomed.remove_objects()
    _detach_and_delete(*volumes)
    stage.settle()


@checks("upgrade-keeps-features", seconds=3, needs=["previous-release"])
def test_upgrade_with_optional_features(stage: AttacherStage) -> None:
    """Each release meets the newer access modes, a full node, and a detach behind its back."""
    stage.attacher.use_release("previous")
    stage.attacher.start([*LISTING, "SINGLE_NODE_MULTI_WRITER"], reconcile_sync=0.2)
    reconciled = _try_optional_features(stage, stage.attacher.offers("reconcile-sync"))
    with stage.attacher.down():
        stage.attacher.use_release("current")
    _try_optional_features(stage, reconciled)


def _try_optional_features(stage: AttacherStage, detach: bool) -> bool:
    """Return whether a volume that was detached by hand was published again."""
    plain, full = stage.volume(), stage.volume()
    unusual = [stage.volume(access_mode=modes) for modes in _OPTIONAL_MODES]
    refusal = stage.driver.fail_publish(full, "RESOURCE_EXHAUSTED", times=1)
    for volume in (full, *unusual):
        volume.create_attachment()
    refusal.wait_reached()
    for volume in (full, *unusual):
        volume.wait_error_reported()  # or attached
    stage.leave_alone(0.2)  # The error may be that of a cold cache.
    stage.attach(plain)
    if not detach:
        return False
    publish = stage.driver.fault(PUBLISH, plain, optional=True)
    plain.detach_behind_its_back()
    stage.wait_for(lambda: publish.fired, "the volume to be published again", optional=True)
    return bool(publish.fired)


@checks("within-rbac", needs=["roles"])
def test_with_its_own_roles(stage: AttacherStage) -> None:
    """With only the given rights, volumes are attached, listed and detached, after errors."""
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    reference, _ = stage.secret()
    volumes = [fail_first_calls(stage, stage.volume(csi=reference)), stage.volume(inline=True)]
    orphan = stage.attached_volume(stage.node())
    orphan.node.remove_objects()
    _detach_and_delete(orphan)
    live_through(stage, volumes)
    stage.settle()
