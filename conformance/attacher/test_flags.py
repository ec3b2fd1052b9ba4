"""The flags that tune an attacher, its workers, and what may cut a back-off short."""

from conformance.attacher.stage import (
    PUBLISH,
    UNPUBLISH,
    USUAL_WORKERS,
    VA,
    AttacherStage,
    ClusterVolume,
    attach_uncertainly,
    live_through,
)
from conformance.run.cases import checks


@checks("flags-honoured", "request-matches", seconds=3, needs=["process"])
def test_flags_are_low(stage: AttacherStage) -> None:
    """A short time-out, two workers, and a back-off that must start anew after a success."""
    stage.attacher.start(timeout=8, retry_interval_max=8, worker_threads=2)
    volumes = [stage.volume() for _ in range(3)]
    if stage.attacher.offers("worker-threads"):
        holds = [stage.driver.fault(PUBLISH, v, reply="hold", optional=True) for v in volumes]
        for volume in volumes:
            volume.create_attachment()
        stage.wait_for(lambda: any(hold.fired for hold in holds), "a publish")
        stage.leave_alone(0.2)
        stage.driver.heal()
    volume = stage.volume()
    if stage.attacher.offers("retry-interval-start"):
        stage.driver.fail_publish(volume, "INTERNAL", times=5)
        stage.driver.fail_unpublish(volume, "INTERNAL", times=2)
    live_through(stage, [volume])
    stage.settle()


@checks("flags-honoured", "request-matches", seconds=3, needs=["process"])
def test_flags_are_high(stage: AttacherStage) -> None:
    """A long time-out, a slow first retry, and a default type of file system."""
    stage.attacher.start(
        timeout=900, retry_interval_start=0.6, retry_interval_max=0.6, default_fstype="btrfs"
    )
    volumes = [
        stage.volume(),
        stage.volume(inline=True),
        stage.volume(csi={"fsType": "xfs"}),
        stage.volume(block=True),
    ]
    stage.driver.fail_unpublish(volumes[0], "INTERNAL", times=2)
    stage.attach(*volumes)
    volumes[0].delete_attachment()
    stage.settle()


@checks("flags-honoured", seconds=5, needs=["proxy"])
def test_time_out_after_slow_write(stage: AttacherStage) -> None:
    """The finalizer's write takes most of the time-out, which is meant for the driver's call."""
    stage.attacher.require("timeout")
    stage.attacher.start(timeout=6)
    volume = stage.volume()
    write = stage.api.trap(volume, VA, "", hold="before")
    # A repeat from a stale cache would have the whole time-out, and so hide the first call's.
    status = stage.api.trap(volume, VA, after="publish-ok", hold="after")
    status.interpose(lambda: stage.leave_alone(0.1))
    volume.create_attachment()
    stage.wait_for(lambda: write.holding, "the attacher's write")
    stage.leave_alone(3.6)
    write.release()
    stage.settle()


@checks("flags-honoured", seconds=3, needs=["process"])
def test_api_rate_is_low(stage: AttacherStage) -> None:
    """Eight volumes are asked for at once, and the attacher may make one request a second."""
    if not all(map(stage.attacher.offers, ("kube-api-qps", "kube-api-burst"))):
        stage.attached_volume()
        return
    stage.attacher.start(kube_api_qps=1, kube_api_burst=2)
    for volume in [stage.volume(inline=True) for _ in range(8)]:
        volume.create_attachment()
    stage.leave_alone(1)


def _wait_out_a_long_back_off(stage: AttacherStage, resync: float | None = None) -> ClusterVolume:
    """A volume whose publish has failed, and is not due again before the case is over."""
    stage.attacher.start(retry_interval_start=120, retry_interval_max=120, resync=resync)
    volume = stage.volume()
    # A look-up that fails in a stale cache would begin the back-off before the first call.
    stage.catch_up()
    stage.leave_alone(0.1)
    attach_uncertainly(stage, volume)
    stage.catch_up()
    return volume


@checks("uncertain-attach-unpublished", needs=["process"])
def test_delete_during_long_back_off(stage: AttacherStage) -> None:
    """Its objects are deleted two minutes before a volume's failed publish is due again."""
    volume = _wait_out_a_long_back_off(stage)
    stage.leave_alone(0.2)
    volume.delete_pv()
    volume.delete_attachment()
    stage.settle()


@checks("resync-keeps-back-off", seconds=3, needs=["process"])
def test_resync_during_long_back_off(stage: AttacherStage) -> None:
    """Two resyncs pass two minutes before a failed publish is due again."""
    _wait_out_a_long_back_off(stage, resync=1)
    stage.leave_alone(2.5)


# It needs the process to set how many workers there are, and how long their calls may hang.
@checks("attach-not-starved", seconds=6, needs=["process"])
def test_attach_while_detaches_hang(stage: AttacherStage) -> None:
    """A detach hangs for each of the attacher's workers, and then a volume is asked for."""
    stage.attacher.start(worker_threads=2)
    volumes = stage.attached_volumes(
        2 if stage.attacher.offers("worker-threads") else USUAL_WORKERS
    )
    holds = [stage.driver.fault(UNPUBLISH, v, reply="hold", optional=True) for v in volumes]
    wanted = stage.volume()
    for volume in volumes:
        volume.delete_attachment()
    stage.wait_for(lambda: all(hold.fired for hold in holds), "each unpublish", optional=True)
    wanted.create_attachment()
    stage.wait_for(lambda: wanted.attached, "the attach", optional=True)
    stage.driver.heal()
    stage.settle()
