"""Failed writes, kills, lost watches and re-created objects, at each of the attacher's steps."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from conformance.attacher.stage import (
    LISTING,
    OTHER_FINALIZER,
    PUBLISH,
    UNPUBLISH,
    VA,
    AttacherStage,
    ClusterVolume,
    Point,
    WriteFault,
    fail_first_calls,
    learn_writes,
    live_through,
    usual_writes,
)
from conformance.run.cases import checks

_FAULTS: tuple[WriteFault, ...] = ("error", "conflict", "lost-reply")
When = Literal["before", "after"]


@checks(
    "api-error-converges",
    "finalizer-before-publish",
    "attach-needs-ok",
    seconds=3,
    fault=_FAULTS,
    needs=["proxy"],
)
def test_each_write_meets(stage: AttacherStage, fault: WriteFault) -> None:
    """Each of the attacher's writes goes wrong once, each for a volume of its own."""
    volumes = []
    for point in learn_writes(stage, with_errors=True):
        volume = stage.volume(defer_pv=True)
        stage.api.trap_at(volume, point, fault=fault)
        volume.create_pv()
        volumes.append(fail_first_calls(stage, volume))
    live_through(stage, volumes)
    stage.settle()


@checks(
    "api-error-converges", "status-settles", "finalizer-before-status", seconds=7, needs=["proxy"]
)
def test_held_detach_meets_write_faults(stage: AttacherStage) -> None:
    """Another finalizer holds the VA, and each write after the unpublish goes wrong in each way."""
    volumes = []
    for point in _last_writes(stage):
        for fault in _FAULTS:
            volumes.append(volume := stage.volume())
            stage.api.trap_at(volume, point, fault=fault)
    live_through(stage, volumes, [OTHER_FINALIZER])
    stage.settle()


@checks("restart-converges", "status-settles", seconds=8, needs=["proxy"])
def test_held_detach_is_killed(stage: AttacherStage) -> None:
    """Another finalizer holds the VA, and the attacher is killed around each of its last writes."""
    for point in _last_writes(stage):
        for when in ("before", "after"):
            volume = stage.volume()
            _kill_at(stage, volume, point, when)
            live_through(stage, [volume], [OTHER_FINALIZER])
            stage.catch_up()
    stage.settle()


def _last_writes(stage: AttacherStage) -> list[Point]:
    points = learn_writes(stage, [OTHER_FINALIZER])
    return [point for point in points if point.kind == VA and point.after == "unpublish-ok"]


@checks("restart-converges", seconds=6, when=("before", "after"), needs=["proxy"])
def test_killed_at_each_write(stage: AttacherStage, when: When) -> None:
    """The attacher is killed at each of its writes, each time for a volume of its own."""
    for point in learn_writes(stage, with_errors=True):
        volume = stage.volume(defer_pv=True)
        _kill_at(stage, fail_first_calls(stage, volume), point, when)
        volume.create_pv()
        live_through(stage, [volume])
        stage.settle(final=False)
    stage.settle()


def _kill_at(stage: AttacherStage, volume: ClusterVolume, point: Point, when: When) -> None:
    write = stage.api.trap_at(volume, point, hold=when)

    def kill() -> None:
        with stage.attacher.down():
            stage.api.wait_disconnected()
            write.release()

    write.interpose(kill)


@checks("restart-converges", seconds=2, effect=("skip", "apply"), needs=["restart"])
def test_killed_in_each_call(stage: AttacherStage, effect: str) -> None:
    """The attacher is killed during a publish and an unpublish, which happen or do not."""
    volume = stage.volume()
    for rpc, act in ((PUBLISH, volume.create_attachment), (UNPUBLISH, volume.delete_attachment)):
        call = stage.driver.fault(rpc, volume, reply="timeout", effect=effect, times=1)
        act()
        call.wait_reached()
        stage.attacher.restart()
        stage.settle(final=False)
    stage.settle()


@checks("restart-converges", "uncertain-attach-unpublished", needs=["process"])
def test_killed_in_publish_then_deleted(stage: AttacherStage) -> None:
    """The attacher dies in a publish that succeeds, and the VA is deleted before it is back."""
    volume = stage.volume()
    publish = stage.driver.fail_publish(volume, "timeout", effect="apply", times=1)
    volume.create_attachment()
    publish.wait_reached()
    with stage.attacher.down():
        volume.delete_attachment()
        volume.delete_pv()
    stage.settle()


@checks("restart-converges", seconds=2, needs=["process"])
def test_changes_while_down(stage: AttacherStage) -> None:
    """Objects are created, deleted and removed while the attacher is down."""
    change_everything = _prepare_changes(stage)
    with stage.attacher.down():
        change_everything()
    stage.settle()


@checks("watch-loss-converges", seconds=3, needs=["proxy"])
def test_changes_while_watch_is_lost(stage: AttacherStage) -> None:
    """Objects are created, deleted and removed, and then the watch expires without telling."""
    change_everything = _prepare_changes(stage)
    stage.api.hold_watches()
    change_everything()
    stage.api.expire_watches()
    stage.settle()


@checks("watch-loss-converges", seconds=3, needs=["proxy"])
def test_removed_while_one_watch_is_lost(stage: AttacherStage) -> None:
    """The last user of a deleted PV goes unseen, and only that watch expires.

    No new list of PVs prompts a second look, so the attacher must notice what its list lacks.
    """
    volume = stage.attached_volume(finalizers=[OTHER_FINALIZER])
    volume.delete_attachment()
    volume.delete_pv()
    stage.settle(final=False)
    stage.api.hold_watches(VA)
    volume.remove_finalizer()
    stage.api.expire_watches(VA)
    stage.settle()


@checks("watch-loss-converges", seconds=2, needs=["proxy"])
def test_changes_after_watch_is_closed(stage: AttacherStage) -> None:
    """The API server ends the watches with no error, as it does every few minutes."""
    attached, wanted = stage.attached_volume(), stage.volume()
    stage.api.close_watches()
    attached.delete_attachment()
    wanted.create_attachment()
    stage.settle()


def _prepare_changes(stage: AttacherStage) -> Callable[[], None]:
    """Bring volumes to where each needs a different reaction to the changes that are returned."""
    deleted, unused, lingering, recreated = (stage.volume() for _ in range(4))
    wanted, never_used, forced = (stage.volume() for _ in range(3))
    stage.attach(deleted, unused, forced)
    stage.attach(lingering, recreated, finalizers=[OTHER_FINALIZER])
    for volume in (unused, lingering, recreated):
        volume.delete_attachment()
    lingering.delete_pv()
    stage.settle(final=False)

    def change_everything() -> None:
        wanted.create_attachment()
        deleted.delete_attachment()
        unused.delete_pv()
        never_used.delete_pv()
        lingering.remove_finalizer()  # Its PV has waited for this, and no event will tell of it.
        recreated.remove_finalizer()
        recreated.create_attachment()
        forced.delete_attachment()
        forced.strip_own_finalizer()
        forced.create_attachment()

    return change_everything


@checks("recreated-attaches", "detach-completes")
def test_recreated_at_once(stage: AttacherStage) -> None:
    """A pod restarts on the same node, three times, as fast as the detaches allow."""
    volume = stage.attached_volume()
    for _ in range(3):
        volume.delete_attachment()
        stage.wait_for(lambda: not volume.state(), "the VolumeAttachment to go")
        volume.create_attachment()
        volume.wait_attached()
    stage.leave_alone()
    stage.settle()


@checks("recreated-attaches", seconds=2, watch=("prompt", "held"), needs=["proxy"])
def test_recreated_at_each_write_with_watch(stage: AttacherStage, watch: str) -> None:
    """The new VolumeAttachment appears around each write that ends the old one's detach."""

    def recreate(volume: ClusterVolume) -> None:
        if watch == "held":
            stage.api.hold_watches(VA)
        if not volume.state():
            volume.create_attachment()

    points = [p for p in learn_writes(stage) if p.kind == VA and p.after == "unpublish-ok"]
    for point in points:
        volume = stage.attached_volume()
        write = stage.api.trap_at(volume, point, hold="before" if point.subresource else "after")
        write.interpose(partial(recreate, volume))
        volume.delete_attachment()
        stage.wait_for(partial(getattr, write, "sprung"), "the attacher's write")
        stage.leave_alone(0.2)
        stage.api.release_watches()
        stage.settle(final=False)
    stage.settle()


@checks("finalizer-before-publish", "detach-completes", seconds=2, needs=["proxy"])
def test_deleted_before_each_write(stage: AttacherStage) -> None:
    """The VolumeAttachment is deleted just before each write of its attach lands."""
    stage.attach(*(plain := [stage.volume() for _ in range(3)]))
    for point in usual_writes(stage, plain):
        volume = stage.volume()
        write = stage.api.trap_at(volume, point, hold="before")
        write.interpose(volume.delete_attachment)
        volume.create_attachment()
        stage.wait_for(partial(getattr, write, "sprung"), "the attacher's write")
    stage.leave_alone()
    stage.settle()


@checks("api-error-converges", "detach-completes", seconds=3, needs=["proxy"])
def test_deleted_while_each_write_fails(stage: AttacherStage) -> None:
    """The VolumeAttachment is deleted while a write of its attach keeps failing."""
    stage.attach(*(plain := [stage.volume() for _ in range(3)]))
    for point in usual_writes(stage, plain):
        volume = stage.volume(defer_pv=True)
        write = stage.api.trap_at(volume, point, fault="error", times=100)
        volume.create_pv()
        volume.create_attachment()
        stage.wait_for(partial(getattr, write, "sprung"), "the attacher's write")
        volume.delete_attachment()
        stage.catch_up()
        write.release()
    plain[0].delete_attachment()
    stage.settle()


@checks("attach-completes", "finalizer-before-publish", seconds=2, needs=["own-mock"])
def test_names_reused(stage: AttacherStage) -> None:
    """A VolumeAttachment and its PV go, and come back under the same names, as in a restore."""
    _live_twice(stage)


@checks("attach-completes", seconds=2, needs=["own-mock"])
def test_names_reused_with_no_attach_needed(stage: AttacherStage) -> None:
    """The objects come back under the same names, for a driver that publishes nothing."""
    stage.attacher.start([])
    stage.volume(inline=True).create_attachment()
    _live_twice(stage)


def _live_twice(stage: AttacherStage) -> None:
    volume = stage.attached_volume()
    volume.delete_attachment()
    volume.delete_pv()
    stage.settle(final=False)
    volume.create_pv()
    stage.catch_up()
    volume.create_attachment()
    stage.settle()


@checks("list-reconciles", "listing-not-misread", seconds=2, needs=["own-mock"])
def test_detached_behind_its_back(stage: AttacherStage) -> None:
    """Volumes are detached by hand, so that only `ListVolumes` shows it.

    They are on its first and last page, and one stays on a second node, whose ID begins with the
    first's. The first listing fails.
    """
    stage.driver.fault("ListVolumes", reply="INTERNAL", times=1, optional=True)
    stage.attacher.start(LISTING, reconcile_sync=0.3, max_entries=2)
    stage.driver.paginate(2)
    volumes = stage.attached_volumes(4)
    shared = stage.volume(access_mode="ReadWriteMany")
    stage.attach(shared, shared.on(stage.node(f"{shared.node.id}0")))
    stage.leave_alone(0.1)
    volumes[0].detach_behind_its_back()
    shared.detach_behind_its_back()
    # Without the flag, external-attacher's default of a minute is the best guess.
    stage.settle(patience=0 if stage.attacher.offers("reconcile-sync") else 90)


@checks("publish-once", seconds=2, needs=["own-mock", "proxy"])
def test_nothing_changes(stage: AttacherStage) -> None:
    """Listings that agree, resyncs and an update pass while a volume stays attached."""
    # A stale cache or listing could repeat the attach by chance. So until the attacher has seen its
    # own status write, listings fail and the write's reply is held.
    listings = stage.driver.fault("ListVolumes", reply="UNAVAILABLE", optional=True)
    stage.attacher.start(LISTING, reconcile_sync=0.2, resync=1)
    volume = stage.volume()
    write = stage.api.trap(volume, VA, "status", "publish-ok", hold="after")
    volume.create_attachment()
    stage.wait_for(lambda: write.holding and not stage.api.watches_behind, "the status write")
    stage.leave_alone(0.1)
    write.release()
    stage.catch_up()
    listings.clear()
    volume.touch()
    stage.leave_alone(1.1)
    stage.settle()
