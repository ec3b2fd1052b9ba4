"""Listings that are long, broken off or say little, and publishes that a listing calls for."""

from functools import partial

from conformance.attacher.stage import (
    LISTING,
    OTHER_DRIVER,
    OTHER_FINALIZER,
    PUBLISH,
    PUBLISHING,
    PV,
    VA,
    AttacherStage,
    ClusterVolume,
    DriverFault,
    expire_tokens_in_a_listing,
    lose,
)
from conformance.run.cases import checks

_LIST = "ListVolumes"
_OUTAGE = 5
"""After more failed listings, one that doubles its pauses would outlast the suite's patience."""


@checks("listing-not-misread", "flags-honoured", seconds=3, needs=["own-mock"])
def test_listings_agree_or_fail(stage: AttacherStage) -> None:
    """Listings of several pages agree; then their later pages fail, and then their first.

    Pages are shorter than was asked for, and the first is empty for a while.
    Beside the attached volumes are some that no listing can be compared with.
    """
    stage.attacher.start(LISTING, reconcile_sync=0.15, max_entries=3)
    stage.driver.paginate(2)
    shared, inline = stage.volume(access_mode="ReadWriteMany"), stage.volume(inline=True)
    stage.attach(shared, shared.on(stage.node()), inline, stage.volume(), stage.volume())
    unready = [stage.volume(defer_pv=True), stage.volume(stage.node())]
    unready[1].node.remove_objects()
    stage.catch_up()
    for volume in (*unready, stage.volume(csi={"driver": OTHER_DRIVER})):
        volume.create_attachment()
    first, later = {"starting_token": ""}, {"starting_token": "?*"}
    for reply, response, match in (
        (None, None, first),
        (None, {"next_token": "from-0"}, first),  # The mock's token for the start of its list.
        ("ABORTED", None, later),
        ("INTERNAL", None, None),
    ):
        fault = stage.driver.fault(
            _LIST, reply=reply, response=response, match=match, optional=True
        )
        others = stage.driver.fault(_LIST, optional=True)
        if stage.attacher.offers("reconcile-sync"):  # An attacher need not list at all.
            stage.wait_for(partial(_listed_enough, fault, others), "three listings", optional=True)
        fault.clear()
        others.clear()
    stage.leave_alone(0.1)
    for volume in unready:
        volume.delete_attachment()
    stage.settle()


def _listed_enough(fault: DriverFault, others: DriverFault) -> bool:
    """An attacher that never asks for a later page meets only the second fault."""
    return fault.fired > 3 or others.fired > 12


@checks("listing-not-misread", needs=["own-mock"])
def test_driver_pages_unasked(stage: AttacherStage) -> None:
    """The attacher sets no limit on a listing, and the driver gives one volume a page."""
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    stage.driver.paginate(1)
    stage.attached_volumes(2)
    stage.leave_alone(0.5)
    stage.settle()


@checks("listing-not-misread", seconds=3, needs=["own-mock"])
def test_listing_of_many_pages(stage: AttacherStage) -> None:
    """An attached volume is on the last of more than a hundred pages."""
    stage.attacher.require("reconcile-sync")
    stage.attacher.start(LISTING, reconcile_sync=0.3)
    stage.driver.paginate(1)
    outage = stage.driver.fault(_LIST, reply="UNAVAILABLE", optional=True)
    stage.bulk_volumes([stage.node()] * 101)
    stage.attach(stage.volume(csi={"volumeHandle": "z"}))
    listings = stage.driver.fault(_LIST, match={"starting_token": ""}, times=3, optional=True)
    stage.driver.fault(_LIST, reply="UNAVAILABLE", match={"starting_token": ""}, optional=True)
    outage.clear()
    stage.wait_for(lambda: listings.fired == 3, "three listings", optional=True)
    if not listings.fired:
        stage.does_not_apply("the attacher does not list volumes")
    stage.leave_alone(0.2)


@checks(
    "listing-not-misread",
    "capabilities-respected",
    only=("list-volumes", "list-volumes-published-nodes"),
    needs=["own-mock"],
)
def test_driver_with_only(stage: AttacherStage, only: str) -> None:
    """The driver has one of the two capabilities that a listing of nodes needs."""
    stage.attacher.start([*PUBLISHING, only.upper().replace("-", "_")], reconcile_sync=0.1)
    stage.attached_volume()
    stage.leave_alone(0.5)
    stage.settle()


@checks("attach-needs-ok", seconds=2, needs=["own-mock"])
def test_republished_as_another_device(stage: AttacherStage) -> None:
    """A volume is detached by hand, and is published again with another path and no LUN."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.volume()
    response = {"publish_context": {"devicePath": "/dev/disk/by-id/first", "lun": "1"}}
    first = stage.driver.fault(PUBLISH, volume, response=response)
    stage.attach(volume)
    first.clear()
    if stage.attacher.offers("reconcile-sync"):
        response = {"publish_context": {"devicePath": "/dev/disk/by-id/another"}}
        publish = stage.driver.fault(PUBLISH, volume, response=response, optional=True)
        volume.detach_behind_its_back()
        stage.wait_for(lambda: publish.fired, "the volume to be published again", optional=True)
        stage.leave_alone(0.2)
        stage.catch_up()
    stage.conclude()


@checks("republish-retried", seconds=6, needs=["own-mock"])
def test_republish_fails(stage: AttacherStage) -> None:
    """One listing shows a volume detached, its publish fails once, and later listings fail."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    if not stage.attacher.offers("reconcile-sync"):
        return
    listing = stage.driver.fault(_LIST, reply="hold", times=1, optional=True)
    stage.wait_for(lambda: listing.fired, "a listing", optional=True)
    stage.driver.fault(_LIST, reply="UNAVAILABLE", optional=True)
    first = stage.driver.fault(PUBLISH, volume, reply="INTERNAL", times=1, optional=True)
    retry = stage.driver.fault(PUBLISH, volume, optional=True)
    volume.detach_behind_its_back()
    listing.clear()
    stage.wait_for(lambda: first.fired, "the volume to be published again", optional=True)
    if first.fired:
        stage.wait_for(lambda: retry.fired, "a retry", optional=True)


@checks("reconciles-all-or-none", seconds=4, needs=["own-mock"])
def test_lost_beside_broken_objects(stage: AttacherStage) -> None:
    """One volume is lost and published again. Then more are, among objects that lack a PV.

    An attacher may visit the objects in random order, so there are many, on both sides of the rest.
    """
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    if not stage.attacher.offers("reconcile-sync"):
        return
    broken = [stage.volume(defer_pv=True) for _ in range(4)]
    volumes = stage.attached_volumes(5)
    if not lose(stage, volumes[0]):
        return
    broken += [stage.volume(defer_pv=True) for _ in range(4)]
    broken += [stage.volume(stage.node()), stage.volume(csi={"driver": OTHER_DRIVER})]
    broken[-2].node.remove_objects()
    stage.catch_up()
    for volume in broken:
        volume.create_attachment()
    stage.catch_up()
    for _ in range(3):  # By luck, one round may visit the objects in a harmless order.
        if not _all_published_again(stage, volumes):
            break
    stage.settle()


def _all_published_again(stage: AttacherStage, volumes: list[ClusterVolume]) -> bool:
    publishes = [stage.driver.fault(PUBLISH, volume, optional=True) for volume in volumes]
    for volume in volumes:
        volume.detach_behind_its_back()
    for _ in range(30):  # The rule counts the listings after which the attacher was seen idle.
        stage.leave_alone(0.04)
        if all(publish.fired for publish in publishes):
            stage.driver.heal()
            stage.catch_up()
            return True
    return False


@checks("reconciles-all-or-none", seconds=3, needs=["own-mock"])
def test_lost_after_listings_fail(stage: AttacherStage) -> None:
    """A volume is lost three times: at first, after listings fail, and after tokens expire."""
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    if not stage.attacher.offers("reconcile-sync"):
        return
    stage.driver.paginate(1)
    _, volume = stage.attached_volumes(2)
    if lose(stage, volume):
        failure = stage.driver.fault(_LIST, reply="INTERNAL", times=_OUTAGE, optional=True)
        stage.wait_for(lambda: failure.fired == _OUTAGE, "the listings", optional=True)
        if lose(stage, volume):
            expire_tokens_in_a_listing(stage)
            lose(stage, volume)
    stage.settle()


@checks("reconciles-all-or-none", seconds=4, needs=["own-mock"])
def test_lost_in_each_way(stage: AttacherStage) -> None:
    """A lost volume is from before a restart, has a Secret and no annotations, and meets errors."""
    stage.attacher.require("reconcile-sync")
    stage.use_lifelike_objects()
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    first = stage.attached_volume()
    second = stage.volume(stage.node(), csi=stage.secret()[0])  # Its node stays, to give the ID.
    if lose(stage, first):
        stage.attach(second, finalizers=[OTHER_FINALIZER])
        second.strip_annotations()
        stage.attacher.restart()
        stage.catch_up()
        if lose(stage, second):
            stage.driver.fault(PUBLISH, second, reply="INTERNAL", times=2, optional=True)
            lose(stage, second)
        first.node.remove_driver()  # A listing must not be misread for want of the node's ID.
        stage.leave_alone(0.3)
        for volume in (first, second):
            volume.delete_attachment()
    stage.settle()


@checks("list-reconciles", seconds=2, needs=["own-mock"])
def test_lost_and_left_out(stage: AttacherStage) -> None:
    """The driver lists only what is published. Of two lost volumes, it had listed one before."""
    stage.attacher.require("reconcile-sync")
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    volumes = [stage.attached_volume()]
    stage.leave_alone(0.2)
    outage = stage.driver.fault(_LIST, reply="UNAVAILABLE", optional=True)
    volumes.append(stage.attached_volume())
    publishes = [stage.driver.fault(PUBLISH, volume, optional=True) for volume in volumes]
    for volume in volumes:
        volume.detach_behind_its_back()
    empty = stage.driver.fault(_LIST, response={}, optional=True)
    outage.clear()
    stage.wait_for(lambda: all(p.fired for p in publishes), "the publishes", optional=True)
    if all(publish.fired for publish in publishes):
        empty.clear()
        stage.settle()
    else:
        stage.conclude()


@checks("attach-needs-ok", "one-call-at-a-time", "detach-completes", seconds=3, needs=["own-mock"])
def test_listed_while_publishes_are_open(stage: AttacherStage) -> None:
    """Listings pass while one publish fails after its work, and a re-publish is held and undone."""
    stage.attacher.require("reconcile-sync")
    stage.attacher.start(LISTING, reconcile_sync=0.1)
    lost, unsure, slow = stage.attached_volume(), stage.volume(), stage.volume()
    stage.driver.fail_publish(unsure, "DEADLINE_EXCEEDED", effect="apply")
    first_publish = stage.driver.hold(PUBLISH, slow)
    again = stage.driver.fault(PUBLISH, lost, reply="hold", optional=True)
    unsure.create_attachment()
    slow.create_attachment()
    first_publish.wait_reached()
    lost.detach_behind_its_back()
    stage.wait_for(lambda: again.fired, "the volume to be published again", optional=True)
    stage.leave_alone(0.2)
    lost.delete_attachment()
    slow.touch()
    stage.leave_alone(0.3)
    stage.driver.heal()
    stage.settle()


@checks("settled-stays-quiet", "unpublish-needs-deletion", seconds=3, needs=["own-mock", "proxy"])
def test_updates_after_republish_and_restart(stage: AttacherStage) -> None:
    """An attached volume's objects are updated after it was lost, and again after a restart."""

    def update() -> None:
        for _ in range(3):
            volume.touch(VA)
            volume.touch(PV)
            stage.catch_up()

    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    if stage.attacher.offers("reconcile-sync"):
        lose(stage, volume)
    update()
    stage.attacher.restart()
    stage.catch_up()
    update()
    stage.settle()
