"""Detaching when the driver does its job, and the order of the writes that follow."""

from conformance.attacher.stage import (
    FEW_ERRORS,
    HOLDERS,
    OTHER_FINALIZER,
    PUBLISH,
    UNPUBLISH,
    VA,
    VOLUME_ERRORS,
    AttacherStage,
)
from conformance.run.cases import checks


@checks("detach-completes", "finalizer-before-status", holder=tuple(HOLDERS))
def test_detach(stage: AttacherStage, holder: str) -> None:
    """An attached volume is detached, and nothing goes wrong."""
    volume = stage.attached_volume(finalizers=HOLDERS[holder])
    unpublish = stage.driver.hold(UNPUBLISH, volume)
    volume.delete_attachment()
    unpublish.wait_reached()
    stage.leave_alone(0.2)
    unpublish.clear()
    stage.settle()


@checks(
    "unpublish-once", "finalizer-before-status", seconds=2, holder=tuple(HOLDERS), needs=["proxy"]
)
def test_detach_with_slow_watch(stage: AttacherStage, holder: str) -> None:
    """During a detach, the attacher hears of its own writes late, and one at a time."""
    volumes = stage.attached_volumes(2, HOLDERS[holder])
    stage.api.pace_watches()
    for volume in volumes:
        volume.delete_attachment()
        volume.wait_released()
        stage.catch_up()
    stage.leave_alone()
    stage.settle()


@checks("unpublish-once", seconds=3)
def test_detach_with_repeat_held(stage: AttacherStage) -> None:
    """Volumes are detached. A second unpublish is held, and the object is read meanwhile.

    With no proxy to slow the watch, the attacher may win the race with its own writes. So while
    those writes invite a repeat and none comes, more volumes follow.
    """
    for _ in range(1 if stage.has("proxy") else 8):
        volumes = stage.attached_volumes(3)
        repeats = [stage.driver.hold_repeats(UNPUBLISH, volume) for volume in volumes]
        for volume in volumes:
            volume.delete_attachment()
        for repeat in repeats:
            repeat.wait_reached()  # or released
        stage.leave_alone(0.2)
        for repeat in repeats:
            repeat.clear()  # This reads the object first.
        if any(repeat.fired for repeat in repeats) or not stage.invited_a_repeat():
            break
    stage.settle()


@checks("unpublish-once-stale", holder=tuple(HOLDERS), needs=["proxy"])
def test_update_during_unpublish(stage: AttacherStage, holder: str) -> None:
    """Someone annotates the VolumeAttachment during the call, and then the watch stalls."""
    volume = stage.attached_volume(finalizers=HOLDERS[holder])
    unpublish = stage.driver.hold(UNPUBLISH, volume)
    volume.delete_attachment()
    unpublish.wait_reached()
    volume.touch()
    stage.catch_up()
    stage.api.hold_watches()
    unpublish.clear()
    stage.leave_alone()
    stage.api.release_watches()
    stage.settle()


@checks("deleted-before-status-tolerated", holder=tuple(HOLDERS), needs=["proxy"])
def test_gone_before_status(stage: AttacherStage, holder: str) -> None:
    """The VolumeAttachment is gone when the status write comes, and the watch has not said so."""
    volume = stage.attached_volume(finalizers=HOLDERS[holder])
    unpublish = stage.driver.hold(UNPUBLISH, volume)
    write = stage.api.trap(volume, VA, "status", "unpublish-ok", hold="before", optional=True)
    write.interpose(lambda: volume.remove_finalizer(missing_ok=True) if volume.released else None)
    volume.delete_attachment()
    unpublish.wait_reached()
    stage.api.hold_watches()
    unpublish.clear()
    stage.leave_alone()
    stage.api.release_watches()
    volume.wait_released()
    volume.remove_finalizer(missing_ok=True)
    stage.settle()


@checks("no-unpublish-without-finalizer")
def test_released_but_still_marked_attached(stage: AttacherStage) -> None:
    """A detached VolumeAttachment that another finalizer holds says `attached: true`."""
    volume = stage.attached_volume(finalizers=[OTHER_FINALIZER])
    volume.delete_attachment()
    volume.wait_released()
    stage.settle(final=False)
    volume.forge_attached()
    volume.touch()
    stage.leave_alone()


@checks("no-unpublish-without-finalizer", needs=["process"])
def test_finalizer_removed_while_down(stage: AttacherStage) -> None:
    """The attacher starts, and finds an attached, deleted VA without its finalizer."""
    volume = stage.attached_volume(finalizers=[OTHER_FINALIZER])
    with stage.attacher.down():
        volume.strip_own_finalizer()
        volume.delete_attachment()
    stage.catch_up()
    stage.leave_alone()


@checks("uncertain-attach-unpublished", seconds=2, effect=("skip", "apply"), needs=["many-volumes"])
def test_delete_after_failed_publish(stage: AttacherStage, effect: str) -> None:
    """Publishes fail, with or without attaching the disk, and the VolumeAttachments are deleted."""
    # The attacher cannot tell the two variants apart, so only the harmful one needs every code.
    volumes = {c: stage.volume() for c in (VOLUME_ERRORS if effect == "apply" else FEW_ERRORS)}
    faults = [stage.driver.fail_publish(v, code, effect=effect) for code, v in volumes.items()]
    for volume in volumes.values():
        volume.create_attachment()
    for volume, publish in zip(volumes.values(), faults, strict=True):
        publish.wait_reached()
        volume.wait_error_reported()
        volume.delete_attachment()
    stage.settle()


@checks("uncertain-attach-unpublished", "attach-needs-ok", seconds=3)
def test_delete_after_publish_timed_out(stage: AttacherStage) -> None:
    """Publishes time out, whatever the driver did, and the VolumeAttachments are deleted."""
    stage.attacher.start(timeout=1)
    volumes = {effect: stage.volume() for effect in ("skip", "apply", "late")}
    faults = [stage.driver.fail_publish(v, "timeout", effect=e) for e, v in volumes.items()]
    for volume in volumes.values():
        volume.create_attachment()
    for volume, publish in zip(volumes.values(), faults, strict=True):
        publish.wait_reached()
        volume.wait_error_reported()
        volume.delete_attachment()
    stage.settle()


@checks("uncertain-attach-unpublished", "one-call-at-a-time", holder=tuple(HOLDERS))
def test_delete_during_publish(stage: AttacherStage, holder: str) -> None:
    """The VolumeAttachment is deleted while its publish is still running."""
    volume = stage.volume()
    publish = stage.driver.hold(PUBLISH, volume)
    volume.create_attachment(HOLDERS[holder])
    publish.wait_reached()
    volume.delete_attachment()
    stage.leave_alone()
    publish.clear()
    stage.settle()


@checks("one-call-at-a-time", rpc=("publish", "unpublish"))
def test_updates_during(stage: AttacherStage, rpc: str) -> None:
    """The VolumeAttachment is updated, and resyncs pass, while a call is running."""
    stage.attacher.start(resync=1)
    volume = stage.volume()
    call = stage.driver.hold(PUBLISH if rpc == "publish" else UNPUBLISH, volume)
    volume.create_attachment()
    if rpc == "unpublish":
        volume.wait_attached()
        volume.delete_attachment()
    call.wait_reached()
    volume.touch()
    stage.leave_alone(1.1)
    call.clear()
    stage.settle()


@checks("detaches-independent", seconds=2, reply=("hold", "INTERNAL"))
def test_one_of_a_batch_meets(stage: AttacherStage, reply: str) -> None:
    """The first detach of a node's volumes hangs or fails, and stays so until the rest are done."""
    blocked, *others = stage.attached_volumes(4)
    unpublish = stage.driver.fail_unpublish(blocked, reply)
    blocked.delete_attachment()
    unpublish.wait_reached()
    for volume in others:
        volume.delete_attachment()
    stage.wait_for(
        lambda: all(volume.released for volume in others), "the other detaches", optional=True
    )
    stage.leave_alone(0.1)
    unpublish.clear()
    stage.settle()
