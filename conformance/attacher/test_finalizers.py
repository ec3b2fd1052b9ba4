"""The PV's finalizer, and living beside other controllers."""

from functools import partial

from conformance.attacher.life_cycle import learn_writes, live_through
from conformance.attacher.stage.objects import OTHER_DRIVER, OTHER_FINALIZER, Volume
from conformance.attacher.stage.stage import Stage
from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA
from conformance.history.steps import Action
from conformance.run.cases import checks


@checks("pv-outlives-attachment")
def test_pv_deleted_while_attached(stage: Stage) -> None:
    """A PV is deleted while two nodes have it, and they detach one after the other."""
    first = stage.volume(accessModes=["ReadWriteMany"])
    second = first.on(stage.node())
    stage.attach(first, second)
    first.delete_pv()
    stage.window(0.2)
    first.delete_attachment()
    first.wait_released()
    unpublish = stage.driver.fail_unpublish(second, "INTERNAL")
    second.delete_attachment()
    unpublish.wait_reached()
    second.touch(PV)
    stage.window(0.2)
    unpublish.clear()
    stage.settle()


@checks("pv-outlives-attachment")
def test_restart_while_deleted_pv_is_attached(stage: Stage) -> None:
    """The attacher starts, and may see the deleted PV before the VolumeAttachment that uses it."""
    stage.attacher.needs_process()
    volume = stage.attached_volume()
    volume.delete_pv()
    stage.attacher.restart()
    stage.catch_up()
    stage.window(0.2)
    volume.delete_attachment()
    stage.settle()


@checks("pv-outlives-attachment", seconds=2)
def test_pv_deleted_between_publishes(stage: Stage) -> None:
    """A PV is deleted while its publish is being retried."""
    volume = stage.volume()
    publish = stage.driver.fail_publish(volume, "INTERNAL")
    volume.create_attachment()
    publish.wait_reached()
    volume.delete_pv()
    stage.catch_up()
    stage.window(1)
    volume.delete_attachment()
    stage.settle()


@checks("pv-outlives-attachment", "finalizer-before-publish")
def test_pv_deleted_during_publish(stage: Stage) -> None:
    """A PV with another finalizer is deleted while its volume is only uncertainly attached."""
    volume = stage.volume(pv_finalizers=[OTHER_FINALIZER])
    publish = stage.driver.hold(PUBLISH, volume)
    volume.create_attachment()
    publish.wait_reached()
    volume.read()
    volume.delete_pv()
    stage.window()
    publish.clear()
    volume.delete_attachment()
    stage.settle()


@checks("pv-outlives-attachment")
def test_attach_of_deleted_pv(stage: Stage) -> None:
    """A second node asks for a PV that is being deleted, and a first for another such PV."""
    used = stage.volume(accessModes=["ReadWriteMany"])
    late = used.on(stage.node())
    unused = stage.volume(pv_finalizers=[OTHER_FINALIZER])
    stage.attach(used)
    used.delete_pv()
    unused.delete_pv()
    stage.catch_up()
    late.create_attachment()
    unused.create_attachment()
    stage.window()
    for volume in (used, late, unused):
        volume.delete_attachment()
    stage.settle()


@checks("others-untouched")
def test_other_drivers_objects(stage: Stage) -> None:
    """Another driver's volumes are attached and deleted, with that attacher's finalizer on."""
    theirs = [f"external-attacher/{OTHER_DRIVER.replace('.', '-')}"]
    wanted = stage.volume(csi={"driver": OTHER_DRIVER})
    going = stage.volume(csi={"driver": OTHER_DRIVER}, pv_finalizers=theirs)
    unused = stage.volume(csi={"driver": OTHER_DRIVER}, pv_finalizers=theirs)
    wanted.create_attachment()
    going.create_attachment(theirs)
    going.delete_attachment()
    going.delete_pv()
    unused.delete_pv()
    stage.attached_volume()  # The attacher is awake, and has seen all of the above.
    stage.window()
    stage.settle()


@checks("others-untouched", "pv-outlives-attachment")
def test_other_finalizers(stage: Stage) -> None:
    """Other finalizers come before and after the attacher's, one of them much like it."""
    volume = stage.volume(pv_finalizers=[OTHER_FINALIZER])
    stage.attach(volume, finalizers=[OTHER_FINALIZER])
    for kind in (VA, PV):
        state = volume.state(kind)
        for own in volume.own_finalizers(state) if state else ():
            domain, _, name = own.rpartition("/")
            volume.add_finalizer(kind, f"{domain or 'other.example'}/{name[:61]}-2")
    stage.catch_up()
    volume.delete_attachment()
    volume.wait_released()
    stage.come_to_rest()
    for finalizer in list(stage.placed_finalizers):
        volume.remove_finalizer(VA, finalizer)
    volume.delete_pv()
    stage.settle()


@checks("va-finalizer-race", seconds=2, change=("added", "removed"))
def test_va_finalizer_is(stage: Stage, change: str) -> None:
    """Someone changes the VolumeAttachment's finalizers just before each write to them."""
    _race_each_write(stage, VA, change)


@checks("pv-finalizer-race", seconds=2, change=("added", "removed"))
def test_pv_finalizer_is(stage: Stage, change: str) -> None:
    """Someone changes the PV's finalizers just before each write to them."""
    _race_each_write(stage, PV, change)


def _race_each_write(stage: Stage, kind: str, change: str) -> None:
    def race(volume: Volume) -> None:
        stage.step(Action.RACE, "overtake the attacher's write", kind, volume.name(kind))
        volume.add_finalizer(kind) if change == "added" else volume.remove_finalizer(kind)

    present = [OTHER_FINALIZER] if change == "removed" else []
    volumes = []
    for point in learn_writes(stage):
        if point.kind == kind and not point.subresource:
            with stage.coming_volume(pv_finalizers=present if kind == PV else ()) as volume:
                write = stage.api.trap_at(volume, point, hold="before")
                stage.api.interpose(write, partial(race, volume))
            volumes.append(volume)
    live_through(stage, volumes, present if kind == VA else ())
    stage.settle()


@checks("va-finalizer-race")
def test_va_finalizers_shift(stage: Stage) -> None:
    """Just before the release, another finalizer moves into the attacher's place in the list."""
    _shift_before_release(stage, VA)


@checks("pv-finalizer-race")
def test_pv_finalizers_shift(stage: Stage) -> None:
    """Just before the release, another finalizer moves into the attacher's place in the list."""
    _shift_before_release(stage, PV)


def _shift_before_release(stage: Stage, kind: str) -> None:
    def shift() -> None:
        stage.step(Action.RACE, "overtake the attacher's write", kind, volume.name(kind))
        volume.remove_finalizer(kind)

    stage.api.require()
    volume = stage.volume(pv_finalizers=[OTHER_FINALIZER] if kind == PV else ())
    stage.attach(volume, finalizers=[OTHER_FINALIZER] if kind == VA else ())
    volume.add_finalizer(kind, "other.example/last")
    stage.catch_up()
    stage.api.interpose(stage.api.trap(volume, kind, "", "unpublish-ok", hold="before"), shift)
    volume.delete_attachment()
    volume.wait_released()
    volume.delete_pv()
    stage.settle()


@checks("va-finalizer-race", "recreated-attaches")
def test_recreated_before_first_write(stage: Stage) -> None:
    """Before the attacher's first write lands, the VA is replaced by one with a finalizer."""

    def replace() -> None:
        volume.delete_attachment()
        volume.create_attachment([OTHER_FINALIZER])
        stage.step(Action.RACE, "overtake the attacher's write", VA, volume.va)

    stage.api.require()
    volume = stage.volume()
    stage.api.interpose(stage.api.trap(volume, VA, "", hold="before"), replace)
    stage.attach(volume)
    stage.settle()


@checks("va-finalizer-race", "recreated-attaches")
def test_recreated_after_lost_release(stage: Stage) -> None:
    """The release loses its reply, and a stale retry meets a new VA with a finalizer."""

    def replace() -> None:
        volume.create_attachment([OTHER_FINALIZER])
        stage.step(Action.RACE, "overtake the attacher's retry", VA, volume.va)

    stage.api.require()
    volume = stage.attached_volume()
    unpublish = stage.driver.hold(UNPUBLISH, volume)
    write = stage.api.trap(volume, VA, "", "unpublish-ok", fault="lost-reply", hold="after")
    stage.api.interpose(write, lambda: None if volume.state() else replace())
    volume.delete_attachment()
    unpublish.wait_reached()
    stage.api.hold_watches()
    unpublish.clear()
    stage.window()
    stage.api.release_watches()
    stage.settle()


@checks("removal-always-on", seconds=6)
def test_driver_stops_publishing(stage: Stage) -> None:
    """An upgrade takes PUBLISH_UNPUBLISH_VOLUME away while a volume is attached."""
    stage.attacher.needs_process()
    volume = stage.attached_volume()
    with stage.attacher.down():
        stage.attacher.advertise(["CONTROLLER_SERVICE"])
    volume.delete_attachment()
    volume.delete_pv()
    stage.settle()
