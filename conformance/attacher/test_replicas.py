"""Two replicas with leader election."""

from typing import cast

from conformance.attacher.stage import (
    LONG_DRIVER_NAME,
    PUBLISH,
    UNPUBLISH,
    AttacherStage,
    LeaderFailure,
)
from conformance.run.cases import checks

_MORE_THAN_ITS_WORKERS = 12
_LEASE_DRIVER = LONG_DRIVER_NAME.lower()
"""A Lease may be named after the driver, and its name allows no capitals."""


@checks("one-leader-acts", seconds=5, needs=["process"])
def test_leader_waits_for_driver(stage: AttacherStage) -> None:
    """Two replicas run, and the driver holds a dozen publishes for longer than a lease lasts."""
    stage.replicas.start()
    held = stage.driver.fault(PUBLISH, reply="hold")
    volumes = [stage.volume() for _ in range(_MORE_THAN_ITS_WORKERS)]
    for volume in volumes:
        volume.create_attachment()
    held.wait_reached()
    stage.replicas.outlast_lease()
    held.clear()
    volumes[0].wait_attached()
    volumes[0].delete_attachment()
    stage.settle()


@checks("one-leader-acts", seconds=5, needs=["process"])
def test_leader_waits_for_api(stage: AttacherStage) -> None:
    """Two replicas run, and a dozen attaches use up the leader's rate of API requests."""
    stage.replicas.start(kube_api_qps=3)
    stage.attached_volume()
    volumes = [stage.volume() for _ in range(_MORE_THAN_ITS_WORKERS)]
    for volume in volumes:
        volume.create_attachment()
    stage.replicas.outlast_lease()


@checks(
    "standby-takes-over",
    "one-leader-acts",
    name="leader",
    seconds=3,  # Less than they take, so that not all the cases that only wait start together.
    needs=["process"],
    failure=("killed", "driver-dies", "migrated-driver-dies"),
)
def test_leader_is_lost(stage: AttacherStage, failure: str) -> None:
    """The leader is lost while the driver holds its unpublish, and a standby is waiting."""
    if failure.startswith("migrated"):  # external-attacher connects to such a driver a second time.
        stage.driver.replace_in_tree_plugin()
    stage.replicas.start()
    volume = stage.attached_volume()
    held = stage.driver.fault(UNPUBLISH, volume, reply="hold", times=1)
    volume.delete_attachment()
    held.wait_reached()
    stage.replicas.fail_leader(cast(LeaderFailure, failure.removeprefix("migrated-")))
    volume.delete_pv()
    stage.settle()


@checks("standby-takes-over", "one-leader-acts", seconds=2, needs=["process"])
def test_leader_cut_off(stage: AttacherStage) -> None:
    """The leader cannot reach its Lease. Once the standby has taken it, a volume is detached."""
    stage.replicas.start()
    volume = stage.attached_volume()
    stage.replicas.fail_leader("cut-off")
    stage.replicas.wait_new_leader()
    held = stage.driver.hold(UNPUBLISH, volume)
    volume.delete_attachment()
    stage.wait_for(lambda: held.fired, "the unpublish", optional=True)
    stage.leave_alone(0.2)
    held.clear()
    stage.settle()


@checks("standby-takes-over", "stored-names-kept", seconds=5, needs=["process"])
def test_leader_is_replaced(stage: AttacherStage) -> None:
    """An idle leader is sent SIGTERM while a standby is waiting, and then a volume is detached."""
    stage.driver.rename(_LEASE_DRIVER)
    stage.replicas.start()
    volume = stage.attached_volume()
    stage.replicas.fail_leader("terminated")
    volume.delete_attachment()
    stage.settle()


@checks("lease-released", needs=["process"])
def test_leader_terminated(stage: AttacherStage) -> None:
    """The leader is sent SIGTERM, as in a rolling update."""
    stage.replicas.start(1)
    stage.attached_volume()
    stage.replicas.fail_leader("terminated")


@checks("upgrade-shares-lease", seconds=2, needs=["previous-release"])
def test_upgrade_beside_the_old_leader(stage: AttacherStage) -> None:
    """The new release starts while the previous one leads, and the driver holds a publish."""
    stage.driver.rename(_LEASE_DRIVER)
    stage.replicas.start(upgrade=True)
    volume = stage.volume()
    publish = stage.driver.hold(PUBLISH, volume)
    volume.create_attachment()
    publish.wait_reached()
    stage.catch_up()
    stage.leave_alone(0.5)
