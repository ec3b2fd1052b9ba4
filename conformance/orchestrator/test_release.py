"""A workload stops, and its volume must leave the node."""

from conformance.orchestrator.stage import FIRST, PUBLISH, SECOND, UNPUBLISH, Stage
from conformance.run.cases import checks

# Left out: NOT_FOUND, which has its own rule, and the codes that ask for another request.
_ERRORS = (
    ("INTERNAL", "UNKNOWN", "DATA_LOSS"),
    ("UNAVAILABLE", "ABORTED", "CANCELLED"),
    ("FAILED_PRECONDITION", "RESOURCE_EXHAUSTED", "ALREADY_EXISTS", "OUT_OF_RANGE"),
)


@checks("release-unpublishes", "unpublish-names-node", "workload-keeps-volume")
def test_release_one_of_two(stage: Stage) -> None:
    """One of two workloads on a node stops, and the other must keep its volume."""
    stage.volume_in_use(FIRST)
    stage.volume_in_use(FIRST).release(FIRST)
    stage.settle()


@checks("release-unpublishes", "unpublish-names-node", needs=["mounts"], seconds=3)
def test_release_with_slow_unmount(stage: Stage) -> None:
    """A workload stops, but its node takes a while to unmount the volume."""
    volume = stage.volume_in_use(FIRST)
    wait_for_unmount = stage.hold_unmount(volume)
    volume.release(FIRST)
    wait_for_unmount()
    stage.leave_alone(1.5, until=lambda: volume.on(FIRST).unpublishes)
    stage.settle()


@checks("release-unpublishes", needs=["kubernetes"], seconds=2)
def test_release_by_finishing(stage: Stage) -> None:
    """A pod runs to its end, and nobody deletes it."""
    volume = stage.volume_in_use(FIRST)
    stage.kubernetes.keep_finished_pods()
    volume.release(FIRST)
    stage.settle()


@checks("release-unpublishes", how=["held", "in-doubt", "times-out"], seconds=4)
def test_release_while_publish(stage: Stage, how: str) -> None:
    """A workload is stopped before it starts, and its publish took effect without an OK."""
    stage.start(short_timeout=how == "times-out")
    volume = stage.volume()
    wait_for_publish = stage.disturb(PUBLISH, volume, how)
    volume.use(FIRST)
    wait_for_publish()
    volume.release(FIRST)
    # The fault lasts, so that no retry removes the doubt before the orchestrator has to decide.
    stage.leave_alone(1 if how == "held" else 3, until=lambda: volume.on(FIRST).unpublishes)
    stage.settle()


@checks("unpublish-retried", "release-unpublishes", seconds=3)
def test_unpublish_fails_with_each_code(stage: Stage) -> None:
    """Unpublishes fail with one error after another, and then succeed."""
    volumes = [stage.volume_in_use(FIRST) for _ in _ERRORS]
    waits = [
        stage.fail(UNPUBLISH, volume, code, times=1)
        for volume, codes in zip(volumes, _ERRORS, strict=True)
        for code in codes
    ]
    for volume in volumes:
        volume.release(FIRST)
    for wait_for_failure in waits:
        wait_for_failure()
    stage.settle()


@checks("unpublish-retried", "release-unpublishes", seconds=9)
def test_unpublish_keeps_failing(stage: Stage) -> None:
    """An unpublish fails up to twenty times in a row, which is more than some callers try."""
    _release_and_keep_failing(stage, "INTERNAL")


@checks("unpublish-not-found-retried", seconds=9)
def test_not_found_lasts(stage: Stage) -> None:
    """An unpublish is answered NOT_FOUND up to twenty times, though the volume is attached."""
    _release_and_keep_failing(stage, "NOT_FOUND")


def _release_and_keep_failing(stage: Stage, code: str) -> None:
    volume = stage.volume_in_use(FIRST)
    wait_for_failures = stage.keep_failing(UNPUBLISH, volume, code)
    volume.release(FIRST)
    wait_for_failures()
    stage.settle()


@checks("unpublish-retried", "release-unpublishes", seconds=4)
def test_unpublish_times_out(stage: Stage) -> None:
    """An unpublish times out twice, with no effect."""
    stage.start(short_timeout=True)
    volume = stage.volume_in_use(FIRST)
    wait_for_timeouts = stage.time_out(UNPUBLISH, volume, times=2)
    volume.release(FIRST)
    wait_for_timeouts()
    stage.settle()


@checks("unpublish-not-found-retried", seconds=5)
def test_move_after_not_found(stage: Stage) -> None:
    """A workload moves, and for a while the driver cannot find the attached volume."""
    volume = stage.volume_in_use(FIRST)
    wait_for_not_found = stage.fail(UNPUBLISH, volume, "NOT_FOUND")
    volume.move(FIRST, SECOND)
    wait_for_not_found()
    stage.leave_alone(1.5)  # A call that was sent at the same time must not pass for a retry.
    stage.settle()
