"""Detaching when the driver fails, is silent, or says NOT_FOUND."""

from conformance.attacher.stage import (
    FEW_ERRORS,
    HOLDERS,
    LISTING,
    PUBLISH,
    PV,
    UNPUBLISH,
    VOLUME_ERRORS,
    WORDY,
    AttacherStage,
    ClusterVolume,
)
from conformance.run.cases import checks

_MISSING = ("volume", "node")
_DENIED = ("UNAUTHENTICATED", "PERMISSION_DENIED", "INVALID_ARGUMENT")
"""What drivers answer to a Secret that is out of date, or lacks a key."""


@checks(
    "error-keeps-finalizer",
    "error-retried",
    "finalizer-before-status",
    "legal-replies-survived",
    seconds=3,
    holder=tuple(HOLDERS),
    needs=["many-volumes"],
)
def test_unpublish_fails_with_each_code(stage: AttacherStage, holder: str) -> None:
    """Unpublishes fail, each volume's with another code, and later succeed."""
    if holder == "held":
        stage.use_lifelike_objects()
    # What a code means does not depend on the holder, so only one variant needs them all.
    codes = [c for c in (VOLUME_ERRORS if holder == "alone" else FEW_ERRORS) if c != "NOT_FOUND"]
    volumes = stage.attached_volumes(len(codes), HOLDERS[holder])
    faults = [
        stage.driver.fail_unpublish(volume, code, message=WORDY)
        for volume, code in zip(volumes, codes, strict=True)
    ]
    for volume in volumes:
        volume.delete_attachment()
    for volume, fault in zip(volumes, faults, strict=True):
        fault.wait_reached()
        volume.wait_error_reported()
    stage.leave_alone()
    stage.driver.heal()
    stage.settle()


@checks(
    "error-keeps-finalizer",
    "not-found-keeps-finalizer",
    "error-retried",
    "not-found-retried",
    seconds=2,
)
def test_unpublish_fails_after_failed_publish(stage: AttacherStage) -> None:
    """Volumes that are only uncertainly attached meet errors when they are unpublished."""
    for code in ("INTERNAL", "NOT_FOUND"):
        _fail_both_calls(stage, code)
    stage.settle()


def _fail_both_calls(stage: AttacherStage, code: str) -> None:
    volume = stage.volume()
    publish = stage.driver.fail_publish(volume, "INTERNAL", effect="apply")
    unpublish = stage.driver.fail_unpublish(volume, code)
    volume.create_attachment()
    publish.wait_reached()
    volume.delete_attachment()
    unpublish.wait_reached()
    # Without a retry the case goes on, since only one of its rules asks for one after NOT_FOUND.
    stage.wait_for(lambda: unpublish.fired > 1 or volume.released, "a retry", optional=True)
    volume.wait_error_reported()
    unpublish.clear()


@checks("error-keeps-finalizer", "timeout-retried", seconds=2, missing=_MISSING)
def test_unpublish_fails_with_objects_deleted(stage: AttacherStage, missing: str) -> None:
    """Kubernetes has deleted the PVs or the node; one unpublish fails and another times out."""
    stage.use_lifelike_objects()
    stage.attacher.start(timeout=1)
    volumes = stage.attached_volumes(2)
    stage.driver.fail_unpublish(volumes[0], "INTERNAL", times=2)
    stage.driver.fail_unpublish(volumes[1], "timeout", times=1)
    for volume in volumes:
        if missing == "volume":
            volume.delete_pv()
        else:
            volume.node.remove_objects()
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
def test_time_out_in(stage: AttacherStage, rpc: str) -> None:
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


@checks("timeout-retried", seconds=3, needs=["own-mock"])
def test_unpublish_keeps_timing_out(stage: AttacherStage) -> None:
    """An unpublish gets no answer until the status shows that."""
    stage.attacher.start(timeout=1)
    volume = stage.attached_volume()
    silence = stage.driver.fail_unpublish(volume, "timeout")
    volume.delete_attachment()
    silence.wait_reached()
    volume.wait_error_reported()
    silence.clear()
    stage.settle()


@checks(
    "timeout-retried", "attach-needs-ok", seconds=2, effect=("skip", "apply"), needs=["own-mock"]
)
def test_connection_drops(stage: AttacherStage, effect: str) -> None:
    """The driver's connection drops in a publish, and again in an unpublish."""
    volume = stage.volume()
    stage.driver.fail_publish(volume, "disconnect", effect=effect, times=1)
    stage.driver.fail_unpublish(volume, "disconnect", effect=effect, times=1)
    stage.attach(volume)
    volume.delete_attachment()
    stage.settle()


@checks("timeout-retried", seconds=2, needs=["own-mock"])
def test_time_out_while_listing(stage: AttacherStage) -> None:
    """A driver that can be listed answers neither the first listing nor the first unpublish."""
    stage.driver.fault("ListVolumes", reply="timeout", times=1, optional=True)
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
def test_not_found_then_ok(stage: AttacherStage, missing: str, holder: str) -> None:
    """The driver cannot find a volume or node that is still attached, and then it can."""
    volume = stage.attached_volume(finalizers=HOLDERS[holder])
    _detach_through_not_found(stage, volume, missing)


@checks("not-found-keeps-finalizer", "not-found-retried", missing=_MISSING)
def test_not_found_with_objects_deleted(stage: AttacherStage, missing: str) -> None:
    """Kubernetes too has deleted the PV or the node, which proves nothing about the disk."""
    stage.use_lifelike_objects()
    volume = stage.attached_volume()
    if missing == "volume":
        volume.delete_pv()
    else:
        volume.node.remove_objects()
    stage.catch_up()
    _detach_through_not_found(stage, volume, missing)


@checks(
    "not-found-keeps-finalizer",
    "not-found-retried",
    listed=("listed", "unlisted"),
    needs=["own-mock"],
)
def test_not_found_and(stage: AttacherStage, listed: str) -> None:
    """Unpublishes meet NOT_FOUND, while `ListVolumes` shows the volume published or lacks it."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    if listed == "unlisted":
        stage.driver.fault("ListVolumes", response={}, optional=True)
    _detach_through_not_found(stage, volume, "volume")


def _detach_through_not_found(stage: AttacherStage, volume: ClusterVolume, missing: str) -> None:
    unpublish = stage.driver.fail_unpublish(volume, "NOT_FOUND", message=f"{missing} not found")
    volume.delete_attachment()
    unpublish.wait_reached(3)
    unpublish.clear()
    stage.settle()


@checks("unimplemented-not-retried", "attach-needs-ok", "error-keeps-finalizer")
def test_unimplemented(stage: AttacherStage) -> None:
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
    stage.leave_alone(0.6)
    attached.read()


@checks("error-retried", seconds=3, needs=["own-mock"])
def test_causes_of_refusals_are_fixed(stage: AttacherStage) -> None:
    """Calls meet the codes that ask for a fix first. Then a Secret, a node or a rival changes."""
    secret, _ = stage.secret()
    rival, crowded, unknown = stage.attached_volume(), stage.volume(), stage.volume(stage.node())
    refused = [
        (PUBLISH, rival.on(stage.node()), "FAILED_PRECONDITION"),
        (PUBLISH, crowded, "RESOURCE_EXHAUSTED"),
        (PUBLISH, unknown, "NOT_FOUND"),
        *(
            (rpc, stage.volume(csi=secret), code)
            for rpc in (PUBLISH, UNPUBLISH)
            for code in _DENIED
        ),
    ]
    stage.attach(*(volume for rpc, volume, _ in refused if rpc == UNPUBLISH))
    faults = [stage.driver.fault(rpc, volume, reply=code) for rpc, volume, code in refused]
    for rpc, volume, _ in refused:
        (volume.create_attachment if rpc == PUBLISH else volume.delete_attachment)()
    for fault in faults:
        fault.wait_reached()
    stage.leave_alone(0.2)  # Its own writes may still wake an attacher that means to stop.
    stage.driver.heal()
    rival.delete_attachment()
    rival.wait_released()
    unknown.node.reinstall_driver()
    stage.rotate_secret(secret)
    for _, volume, _ in refused:
        volume.mark_cause_fixed()
    stage.settle()


@checks("long-error-reported", seconds=6, needs=["time"])
def test_long_error(stage: AttacherStage) -> None:
    """The driver's message is too long for the status: in characters, or only in bytes."""
    # Whatever the attacher puts in front, a cut by bytes splits a character in one of the last two.
    messages = "stack trace " * 150, "é" * 700, "x" + "é" * 700
    volumes = stage.attached_volumes(len(messages))
    for volume, message in zip(volumes, messages, strict=True):
        stage.driver.fail_unpublish(volume, "INTERNAL", message=message)
        volume.delete_attachment()

    def reported(volume: ClusterVolume) -> bool:
        return (state := volume.state()) is None or state.detach_error is not None

    stage.wait_for(lambda: all(map(reported, volumes)), "detachError", optional=True)
    stage.driver.heal()
    stage.settle()


@checks("no-publish-during-detach", seconds=2)
def test_updates_while_detach_fails(stage: AttacherStage) -> None:
    """A detach keeps failing while its objects are updated and resyncs pass."""
    stage.attacher.start(resync=1)
    volume = stage.attached_volume()
    unpublish = stage.driver.fail_unpublish(volume, "INTERNAL", effect="apply")
    volume.delete_attachment()
    unpublish.wait_reached()
    volume.touch()
    volume.touch(PV)
    stage.leave_alone(1.1)
    unpublish.clear()
    stage.settle()


@checks("no-publish-during-detach", seconds=2, needs=["own-mock"])
def test_restart_and_listing_while_detach_fails(stage: AttacherStage) -> None:
    """The disk is off but the call fails, so listings disagree; and the attacher restarts."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    unpublish = stage.driver.fail_unpublish(volume, "INTERNAL", effect="apply")
    volume.delete_attachment()
    unpublish.wait_reached()
    stage.leave_alone()
    stage.attacher.restart()
    stage.leave_alone()
    unpublish.clear()
    stage.settle()


@checks("no-publish-during-detach", seconds=2, needs=["own-mock"])
def test_detach_during_listing(stage: AttacherStage) -> None:
    """A whole detach happens during one slow listing, which then shows the volume unpublished."""
    stage.attacher.start(LISTING, reconcile_sync=0.2)
    volume = stage.attached_volume()
    listing = stage.driver.fault("ListVolumes", reply="hold", times=1, optional=True)
    if stage.attacher.offers("reconcile-sync"):  # An attacher need not list at all.
        stage.wait_for(lambda: listing.fired, "a listing", optional=True)
    volume.delete_attachment()
    stage.leave_alone()
    listing.clear()
    volume.wait_released()
    stage.leave_alone()
    stage.settle()
