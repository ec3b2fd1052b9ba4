"""The errors that a VolumeAttachment shows, and caches that are cold or stale."""

from functools import partial
from itertools import pairwise

from conformance.attacher.stage import (
    CSI_NODE,
    OTHER_DRIVER,
    OTHER_FINALIZER,
    PV,
    VA,
    AttacherStage,
    DriverFault,
)
from conformance.run.cases import checks


@checks("attach-needs-ok", "error-keeps-finalizer", seconds=2, needs=["own-mock"])
def test_errors_change(stage: AttacherStage) -> None:
    """A publish and an unpublish fail, then fail for another reason, and then succeed."""
    going, wanted = stage.attached_volume(finalizers=[OTHER_FINALIZER]), stage.volume()

    def fail(code: str, words: str) -> list[DriverFault]:
        return [
            stage.driver.fail_publish(wanted, code, message=words),
            stage.driver.fail_unpublish(going, code, message=words),
        ]

    def replaced(words: str) -> bool:
        states = filter(None, (wanted.state(), going.state()))
        return not any(words in f"{s.attach_error} {s.detach_error}" for s in states)

    reasons = "the array is starting", "the array is busy", "the pool is offline"
    faults = fail("INTERNAL", reasons[0])
    wanted.create_attachment()
    going.delete_attachment()
    for earlier, later in pairwise(reasons):  # First the code changes too, and then it does not.
        for fault in faults:
            fault.wait_reached()
        wanted.wait_error_reported()
        going.wait_error_reported()
        stage.catch_up()
        old, faults = faults, fail("UNAVAILABLE", later)
        for fault in old:
            fault.clear()
        stage.wait_for(partial(replaced, earlier), "the new errors", optional=True)
    stage.catch_up()
    for fault in faults:
        fault.wait_reached(fault.fired + 2)  # The second began after the attacher had caught up.
        fault.clear()
    stage.settle()


@checks("attach-needs-ok", "no-stale-error", seconds=2)
def test_success_after_errors(stage: AttacherStage) -> None:
    """A publish and an unpublish succeed, after the attacher has seen its reports of failure."""
    going, wanted = stage.attached_volume(finalizers=[OTHER_FINALIZER]), stage.volume()
    faults = [
        stage.driver.fail_publish(wanted, "INTERNAL"),
        stage.driver.fail_unpublish(going, "INTERNAL"),
    ]
    wanted.create_attachment()
    going.delete_attachment()
    for volume, fault in zip((wanted, going), faults, strict=True):
        fault.wait_reached()
        volume.wait_error_reported()
    stage.catch_up()
    for fault in faults:
        fault.wait_reached(fault.fired + 1)  # The next attempt begins after this one.
        fault.clear()
    stage.settle()


@checks("no-stale-error", needs=["proxy"])
def test_success_before_error_is_seen(stage: AttacherStage) -> None:
    """A publish fails once, and its retry succeeds before the watch has shown the error."""
    volume = stage.volume()
    publish = stage.driver.fail_publish(volume, "INTERNAL")
    stage.catch_up()
    report = stage.api.trap(volume, VA, after="publish-failed", hold="before")
    volume.create_attachment()
    # If its cache lacked the finalizer, it would write that again, and get the error back.
    stage.wait_for(lambda: report.holding and not stage.api.watches_behind, "the error's report")
    stage.leave_alone(0.1)
    stage.api.hold_watches(VA)
    publish.clear()
    report.release()
    stage.leave_alone(0.5)  # One that sends resourceVersion cannot finish before the watch goes on.
    stage.api.release_watches()
    stage.settle()


@checks("no-stale-error", "restart-converges", seconds=2, late=("pvs", "nodes"), needs=["proxy"])
def test_start_with_late(stage: AttacherStage, late: str) -> None:
    """A volume is waiting when the attacher starts, and one of its lists is slow to come."""
    volume = stage.volume()
    with stage.attacher.down():
        volume.create_attachment()
        stage.api.delay_lists(PV if late == "pvs" else CSI_NODE)
    stage.settle()


@checks("pv-outlives-attachment", seconds=7, needs=["proxy"])
def test_start_with_late_attachments(stage: AttacherStage) -> None:
    """The attacher starts, and sees a deleted PV long before the VolumeAttachment that uses it."""
    volume = stage.attached_volume()
    with stage.attacher.down():
        volume.delete_pv()
        stage.api.delay_lists(VA, 6)  # To outlast a short limit on that wait.
    stage.catch_up()
    volume.delete_attachment()
    stage.settle()


@checks("pv-finalizer-once", needs=["proxy"])
def test_second_attach_with_stale_pv(stage: AttacherStage) -> None:
    """A second node asks for a volume before the watch has shown the PV's new finalizer."""
    first = stage.volume(access_mode="ReadWriteMany", pv_finalizers=[OTHER_FINALIZER])
    second = first.on(stage.node())
    stage.catch_up()
    stage.api.hold_watches(PV)
    first.create_attachment()
    stage.leave_alone(0.2)
    second.create_attachment()
    stage.leave_alone()
    stage.api.release_watches()
    stage.settle()


@checks("error-code-reported")
def test_node_is_full(stage: AttacherStage) -> None:
    """A publish meets RESOURCE_EXHAUSTED. Another driver's volume shows what the API stores."""
    volume, other = stage.volume(), stage.volume(csi={"driver": OTHER_DRIVER})
    other.create_attachment()
    other.forge_attach_error()
    publish = stage.driver.fail_publish(volume, "RESOURCE_EXHAUSTED")
    stage.catch_up()
    volume.create_attachment()
    publish.wait_reached()
    volume.wait_error_reported()
    stage.leave_alone(0.2)
