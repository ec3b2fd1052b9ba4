"""Detaching when the driver fails, is silent, or says NOT_FOUND."""

from conformance.attacher.life_cycle import HOLDERS, VOLUME_ERRORS
from conformance.attacher.stage.attacher import LISTING
from conformance.attacher.stage.objects import Volume
from conformance.attacher.stage.stage import Stage
from conformance.history.events import PUBLISH, PV, UNPUBLISH
from conformance.run.cases import checks

_MISSING = ("volume", "node")


@checks(
    "error-keeps-finalizer",
    "error-retried",
    "finalizer-before-status",
    "legal-replies-survived",
    seconds=3,
    holder=tuple(HOLDERS),
)
def test_unpublish_fails_with_each_code(stage: Stage, holder: str) -> None:
    """Unpublishes fail, each volume's with another code, and later succeed."""
    codes = [code for code in VOLUME_ERRORS if code != "NOT_FOUND"]
    volumes = stage.attached_volumes(len(codes), HOLDERS[holder])
    faults = [stage.driver.fail_unpublish(v, code) for v, code in zip(volumes, codes, strict=True)]
    for volume in volumes:
        volume.delete_attachment()
    for volume, fault in zip(volumes, faults, strict=True):
        fault.wait_reached()
        volume.wait_error_reported()
    stage.window()
    stage.driver.heal()
    stage.settle()


@checks("error-keeps-finalizer", "not-found-keeps-finalizer", "error-retried", seconds=2)
def test_unpublish_fails_after_failed_publish(stage: Stage) -> None:
    """Volumes that are only uncertainly attached meet errors when they are unpublished."""
    for code in ("INTERNAL", "NOT_FOUND"):
        volume = stage.volume()
        publish = stage.driver.fail_publish(volume, "INTERNAL", effect="apply")
        unpublish = stage.driver.fail_unpublish(volume, code)
        volume.create_attachment()
        publish.wait_reached()
        volume.delete_attachment()
        unpublish.wait_reached(2)
        volume.wait_error_reported()
        unpublish.clear()
    stage.settle()


@checks("error-keeps-finalizer", "timeout-retried", seconds=2, missing=_MISSING)
def test_unpublish_fails_with_objects_deleted(stage: Stage, missing: str) -> None:
    """Kubernetes has deleted the PVs or the node; one unpublish fails and another times out."""
    stage.attacher.start(timeout=1)
    volumes = stage.attached_volumes(2)
    stage.driver.fail_unpublish(volumes[0], "INTERNAL", times=2)
    stage.driver.fail_unpublish(volumes[1], "timeout", times=1)
    for volume in volumes:
        volume.delete_pv() if missing == "volume" else volume.node.remove_objects()
    stage.catch_up()
    for volume in volumes:
        volume.delete_attachment()
    stage.settle()


@checks(
    "timeout-retried",
    "attach-needs-ok",
    "finalizer-before-status",
    seconds=3,
    rpc=("publish", "unpublish"),
)
def test_time_out_in(stage: Stage, rpc: str) -> None:
    """The driver does not answer, whether it did the work, did not, or does it later."""
    stage.attacher.start(timeout=1)
    volumes = {effect: stage.volume() for effect in ("skip", "apply", "late")}
    for effect, volume in volumes.items():
        method = PUBLISH if rpc == "publish" else UNPUBLISH
        stage.driver.fault(method, volume, reply="timeout", effect=effect, times=1)
    stage.attach(*volumes.values())
    for volume in volumes.values():
        volume.delete_attachment()
    stage.settle()


@checks("timeout-retried", "attach-needs-ok", seconds=2, effect=("skip", "apply"))
def test_connection_drops(stage: Stage, effect: str) -> None:
    """The driver's connection drops in a publish, and again in an unpublish."""
    stage.needs_own_mock()
    volume = stage.volume()
    stage.driver.fail_publish(volume, "disconnect", effect=effect, times=1)
    stage.driver.fail_unpublish(volume, "disconnect", effect=effect, times=1)
    stage.attach(volume)
    volume.delete_attachment()
    stage.settle()


@checks("timeout-retried", seconds=2)
def test_time_out_while_listing(stage: Stage) -> None:
    """A driver that can be listed answers neither the first listing nor the first unpublish."""
    stage.driver.fault("ListVolumes", None, reply="timeout", times=1, optional=True)
    stage.attacher.start(LISTING, timeout=1, reconcile_sync=0.2)
    volume = stage.attached_volume()
    stage.driver.fail_unpublish(volume, "timeout", times=1)
    volume.delete_attachment()
    stage.settle()


@checks(
    "not-found-keeps-finalizer",
    "not-found-retried",
    "legal-replies-survived",
    missing=_MISSING,
    holder=tuple(HOLDERS),
)
def test_not_found_then_ok(stage: Stage, missing: str, holder: str) -> None:
    """The driver cannot find a volume or node that is still attached, and then it can."""
    volume = stage.attached_volume(finalizers=HOLDERS[holder])
    _detach_through_not_found(stage, volume, missing)


@checks("not-found-keeps-finalizer", "not-found-retried", missing=_MISSING)
def test_not_found_with_objects_deleted(stage: Stage, missing: str) -> None:
    """Kubernetes too has deleted the PV or the node, which proves nothing about the disk."""
    volume = stage.attached_volume()
    volume.delete_pv() if missing == "volume" else volume.node.remove_objects()
    stage.catch_up()
    _detach_through_not_found(stage, volume, missing)


@checks("not-found-keeps-finalizer", "not-found-retried", listed=("listed", "unlisted"))
def test_not_found_and(stage: Stage, listed: str) -> None:
    """The same with `ListVolumes`, which shows the volume published or has lost it too."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    if listed == "unlisted":
        stage.driver.fault("ListVolumes", None, response={}, optional=True)
    _detach_through_not_found(stage, volume, "volume")


def _detach_through_not_found(stage: Stage, volume: Volume, missing: str) -> None:
    unpublish = stage.driver.fail_unpublish(volume, "NOT_FOUND", message=f"{missing} not found")
    volume.delete_attachment()
    unpublish.wait_reached(3)
    unpublish.clear()
    stage.settle()


@checks("unimplemented-not-retried", "attach-needs-ok", "error-keeps-finalizer")
def test_unimplemented(stage: Stage) -> None:
    """One volume's publish and another's unpublish meet UNIMPLEMENTED."""
    attached, wanted = stage.attached_volume(), stage.volume()
    publish = stage.driver.fail_publish(wanted, "UNIMPLEMENTED")
    unpublish = stage.driver.fail_unpublish(attached, "UNIMPLEMENTED")
    wanted.create_attachment()
    attached.delete_attachment()
    publish.wait_reached()
    unpublish.wait_reached()
    wanted.wait_error_reported()
    attached.wait_error_reported()
    stage.window(0.6)
    attached.read()


@checks("long-error-reported", seconds=6)
def test_long_error(stage: Stage) -> None:
    """The driver's message is too long for the status: in characters, or only in bytes."""
    # Whatever the attacher puts in front, a cut by bytes splits a character in one of the last two.
    messages = "stack trace " * 150, "é" * 700, "x" + "é" * 700
    volumes = stage.attached_volumes(len(messages))
    for volume, message in zip(volumes, messages, strict=True):
        stage.driver.fail_unpublish(volume, "INTERNAL", message=message)
        volume.delete_attachment()

    def reported(volume: Volume) -> bool:
        return (state := volume.state()) is None or state.detach_error is not None

    stage.wait(lambda: all(map(reported, volumes)), "detachError")


@checks("no-publish-during-detach", seconds=2)
def test_updates_while_detach_fails(stage: Stage) -> None:
    """A detach keeps failing while its objects are updated and resyncs pass."""
    stage.attacher.start(resync=1)
    volume = stage.attached_volume()
    unpublish = stage.driver.fail_unpublish(volume, "INTERNAL", effect="apply")
    volume.delete_attachment()
    unpublish.wait_reached()
    volume.touch()
    volume.touch(PV)
    stage.window(1.1)
    unpublish.clear()
    stage.settle()


@checks("no-publish-during-detach", seconds=2)
def test_restart_and_listing_while_detach_fails(stage: Stage) -> None:
    """The disk is off but the call fails, so listings disagree; and the attacher restarts."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    unpublish = stage.driver.fail_unpublish(volume, "INTERNAL", effect="apply")
    volume.delete_attachment()
    unpublish.wait_reached()
    stage.window()
    stage.attacher.restart()
    stage.window()
    unpublish.clear()
    stage.settle()


@checks("no-publish-during-detach", seconds=2)
def test_detach_during_listing(stage: Stage) -> None:
    """A whole detach happens during one slow listing, which then shows the volume unpublished."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    listing = stage.driver.fault("ListVolumes", None, reply="hold", times=1, optional=True)
    if stage.attacher.offers("reconcile-sync"):  # An attacher need not list at all.
        stage.wait(lambda: listing.fired, "a listing")
    volume.delete_attachment()
    stage.window()
    listing.clear()
    volume.wait_released()
    stage.window()
    stage.settle()
