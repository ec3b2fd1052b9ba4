"""The PV's finalizer, and living beside other controllers."""

from functools import partial

from conformance.attacher.stage import (
    OTHER_DRIVER,
    OTHER_FINALIZER,
    PUBLISH,
    PV,
    UNPUBLISH,
    VA,
    AttacherStage,
    ClusterVolume,
    attacher_finalizer,
    learn_writes,
    live_through,
)
from conformance.run.cases import checks


@checks("pv-outlives-attachment")
def test_pv_deleted_while_attached(stage: AttacherStage) -> None:
    """A PV is deleted while two nodes have it, and they detach one after the other."""
    first = stage.volume(access_mode="ReadWriteMany")
    second = first.on(stage.node())
    stage.attach(first, second)
    first.delete_pv()
    stage.leave_alone(0.2)
    first.delete_attachment()
    first.wait_released()
    unpublish = stage.driver.fail_unpublish(second, "INTERNAL")
    second.delete_attachment()
    unpublish.wait_reached()
    second.touch(PV)
    stage.leave_alone(0.2)
    unpublish.clear()
    stage.settle()


@checks("pv-outlives-attachment", needs=["restart"])
def test_restart_while_deleted_pv_is_attached(stage: AttacherStage) -> None:
    """The attacher starts, and may see the deleted PV before the VolumeAttachment that uses it."""
    volume = stage.attached_volume()
    volume.delete_pv()
    stage.attacher.restart()
    stage.catch_up()
    stage.leave_alone(0.2)
    volume.delete_attachment()
    stage.settle()


@checks("pv-outlives-attachment", seconds=2)
def test_pv_deleted_between_publishes(stage: AttacherStage) -> None:
    """A PV is deleted while its publish is being retried."""
    volume = stage.volume()
    publish = stage.driver.fail_publish(volume, "INTERNAL")
    volume.create_attachment()
    publish.wait_reached()
    volume.delete_pv()
    stage.catch_up()
    stage.leave_alone(1)
    volume.delete_attachment()
    stage.settle()


@checks("pv-outlives-attachment", "finalizer-before-publish")
def test_pv_deleted_during_publish(stage: AttacherStage) -> None:
    """A PV with another finalizer is deleted while its volume is only uncertainly attached."""
    volume = stage.volume(pv_finalizers=[OTHER_FINALIZER])
    publish = stage.driver.hold(PUBLISH, volume)
    volume.create_attachment()
    publish.wait_reached()
    volume.read()
    volume.delete_pv()
    stage.leave_alone()
    publish.clear()
    volume.delete_attachment()
    stage.settle()


@checks("pv-outlives-attachment")
def test_attach_of_deleted_pv(stage: AttacherStage) -> None:
    """Nodes ask for two PVs that are being deleted: one in use elsewhere, and one unused."""
    used = stage.volume(access_mode="ReadWriteMany")
    late = used.on(stage.node())
    unused = stage.volume(pv_finalizers=[OTHER_FINALIZER])
    stage.attach(used)
    used.delete_pv()
    unused.delete_pv()
    stage.catch_up()
    late.create_attachment()
    unused.create_attachment()
    stage.leave_alone()
    for volume in (used, late, unused):
        volume.delete_attachment()
    stage.settle()


@checks("others-untouched", "detach-completes")
def test_other_drivers_objects(stage: AttacherStage) -> None:
    """Another driver's volumes are attached and deleted, with that attacher's finalizer on.

    One of them has the same handle and node as a volume that this attacher detaches.
    """
    theirs = [attacher_finalizer(OTHER_DRIVER)]
    ours = stage.volume()
    twin = stage.volume(csi={"driver": OTHER_DRIVER, "volumeHandle": ours.id})
    twin.create_attachment(theirs)
    wanted = stage.volume(csi={"driver": OTHER_DRIVER})
    going = stage.volume(csi={"driver": OTHER_DRIVER}, pv_finalizers=theirs)
    unused = stage.volume(csi={"driver": OTHER_DRIVER}, pv_finalizers=theirs)
    wanted.create_attachment()
    for name in stage.driver.look_alikes:
        stage.volume(csi={"driver": name}).create_attachment()
    going.create_attachment(theirs)
    going.delete_attachment()
    going.delete_pv()
    unused.delete_pv()
    stage.attach(ours)  # The attacher is awake, and has seen all of the above.
    ours.delete_attachment()
    stage.leave_alone()
    stage.settle()


@checks("others-untouched", "pv-outlives-attachment")
def test_other_finalizers(stage: AttacherStage) -> None:
    """Other finalizers come before and after the attacher's, one of them much like it."""
    volume = stage.volume(pv_finalizers=[OTHER_FINALIZER])
    stage.attach(volume, finalizers=[OTHER_FINALIZER])
    placed = [OTHER_FINALIZER]
    for kind in (VA, PV):
        for own in volume.own_finalizers(kind):
            domain, _, name = own.rpartition("/")
            placed.append(f"{domain or 'other.example'}/{name[:61]}-2")
            volume.add_finalizer(kind, placed[-1])
    stage.catch_up()
    volume.delete_attachment()
    volume.wait_released()
    if stage.has("own-mock"):  # On these, the look-alikes are there before the attacher comes.
        placed = list(dict.fromkeys(placed))
        live_through(stage, [stage.volume(pv_finalizers=placed)], placed)
    stage.settle(final=False)
    for finalizer in placed:
        volume.remove_finalizer(VA, finalizer, missing_ok=True)
    volume.delete_pv()
    stage.settle()


@checks("va-finalizer-race", seconds=2, change=("added", "removed"), needs=["proxy"])
def test_va_finalizer_is(stage: AttacherStage, change: str) -> None:
    """Someone changes the VolumeAttachment's finalizers just before each write to them."""
    _race_each_write(stage, VA, change)


@checks("pv-finalizer-race", seconds=2, change=("added", "removed"), needs=["proxy"])
def test_pv_finalizer_is(stage: AttacherStage, change: str) -> None:
    """Someone changes the PV's finalizers just before each write to them."""
    _race_each_write(stage, PV, change)


def _race_each_write(stage: AttacherStage, kind: str, change: str) -> None:
    def race(volume: ClusterVolume) -> None:
        volume.mark_race(kind)
        if change == "added":
            volume.add_finalizer(kind)
        else:
            volume.remove_finalizer(kind, missing_ok=True)

    present = [OTHER_FINALIZER] if change == "removed" else []
    volumes = []
    for point in learn_writes(stage):
        if point.kind == kind and not point.subresource:
            volume = stage.volume(defer_pv=True)
            stage.api.trap_at(volume, point, hold="before").interpose(partial(race, volume))
            volume.create_pv(present if kind == PV else ())
            volumes.append(volume)
    live_through(stage, volumes, present if kind == VA else ())
    stage.settle()


@checks("va-finalizer-race", needs=["proxy"])
def test_va_finalizers_shift(stage: AttacherStage) -> None:
    """Just before the attacher releases a VolumeAttachment, its finalizer moves up the list."""
    _shift_before_release(stage, VA)


@checks("pv-finalizer-race", needs=["proxy"])
def test_pv_finalizers_shift(stage: AttacherStage) -> None:
    """Just before the attacher releases a PV, its finalizer moves up the list."""
    _shift_before_release(stage, PV)


def _shift_before_release(stage: AttacherStage, kind: str) -> None:
    def shift() -> None:
        volume.mark_race(kind)
        volume.remove_finalizer(kind)

    volume = stage.volume(pv_finalizers=[OTHER_FINALIZER] if kind == PV else ())
    stage.attach(volume, finalizers=[OTHER_FINALIZER] if kind == VA else ())
    volume.add_finalizer(kind, "other.example/last")
    stage.catch_up()
    stage.api.trap(volume, kind, "", "unpublish-ok", hold="before").interpose(shift)
    volume.delete_attachment()
    volume.wait_released()
    volume.delete_pv()
    stage.settle()


@checks("va-finalizer-race", "recreated-attaches", needs=["proxy"])
def test_recreated_before_first_write(stage: AttacherStage) -> None:
    """Before the attacher's first write lands, the VA is replaced by one with a finalizer."""

    def replace() -> None:
        volume.delete_attachment()
        volume.create_attachment([OTHER_FINALIZER])
        volume.mark_race(VA)

    volume = stage.volume()
    stage.api.trap(volume, VA, "", hold="before").interpose(replace)
    stage.attach(volume)
    stage.settle()


@checks("va-finalizer-race", "recreated-attaches", needs=["proxy"])
def test_recreated_after_lost_release(stage: AttacherStage) -> None:
    """The release loses its reply, and a stale retry meets a new VA with a finalizer."""

    volume = stage.attached_volume()
    unpublish = stage.driver.hold(UNPUBLISH, volume)
    write = stage.api.trap(volume, VA, "", "unpublish-ok", fault="lost-reply", hold="after")
    volume.delete_attachment()
    unpublish.wait_reached()
    stage.api.hold_watches()
    unpublish.clear()
    # The watch stays held until the attacher has had time to retry against the new object.
    stage.wait_for(lambda: write.holding, "the release")
    if not volume.state():
        volume.create_attachment([OTHER_FINALIZER])
        volume.mark_race(VA)
    write.release()
    stage.leave_alone(0.6)
    stage.api.release_watches()
    stage.settle()


@checks("removal-always-on", seconds=6, needs=["process"])
def test_driver_stops_publishing(stage: AttacherStage) -> None:
    """An upgrade takes PUBLISH_UNPUBLISH_VOLUME away while a volume is attached."""
    volume = stage.attached_volume()
    with stage.attacher.down():
        stage.driver.advertise(["CONTROLLER_SERVICE"])
    volume.delete_attachment()
    volume.delete_pv()
    stage.settle()
