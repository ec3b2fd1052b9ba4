"""An API server that refuses the attacher for a long time, and in every way."""

from functools import partial

from conformance.attacher.stage import (
    PV,
    STORM,
    VA,
    AttacherStage,
    learn_writes,
    live_through,
    volumes_lacking_an_object,
)
from conformance.run.cases import checks


@checks("api-error-converges", "finalizer-before-publish", seconds=5, needs=["fast-retries"])
def test_each_write_is_refused_twenty_times(stage: AttacherStage) -> None:
    """Each write meets each status that a server or a webhook gives, to outlast any limit."""
    _retry_quickly(stage)
    volumes = []
    for point in learn_writes(stage):
        volumes.append(volume := stage.volume(defer_pv=True))
        stage.api.trap_at(volume, point, fault="refusals", times=20)
        volume.create_pv()
    live_through(stage, volumes)
    stage.settle()


@checks("api-error-converges", seconds=2, needs=["fast-retries"])
def test_no_attach_needed_and_refused_twenty_times(stage: AttacherStage) -> None:
    """The driver needs no attach, and the status write meets each refusal, to outlast any limit."""
    _retry_quickly(stage, capabilities=[])
    volume = stage.volume()
    stage.api.trap(volume, VA, fault="refusals", times=20)
    volume.create_attachment()
    stage.settle()


def _retry_quickly(stage: AttacherStage, capabilities: list[str] | None = None) -> None:
    stage.attacher.start(capabilities, retry_interval_start=0.01, retry_interval_max=0.04)


@checks("retry-backs-off", "api-error-converges", seconds=4, needs=["fast-retries"])
def test_attempts_fail_outside_the_driver(stage: AttacherStage) -> None:
    """Volumes are stuck at each write, or for want of each object, and must not cause a storm."""
    stage.attacher.start(retry_interval_start=0.2, retry_interval_max=0.8)
    attached, unused = stage.attached_volumes(2)
    unused.delete_attachment()
    stage.settle(final=False)
    lacking, restore = volumes_lacking_an_object(stage, attached=False)
    wanted, refused = stage.volume(), stage.volume()
    refuse = partial(stage.api.trap, fault="error", times=STORM + 10)
    traps = [
        refuse(refused, VA, ""),
        refuse(wanted, VA, after="publish-ok"),
        refuse(attached, VA, after="unpublish-ok"),
    ]
    if unused.own_finalizers(PV):  # It may release a PV as soon as that is unused.
        traps.append(refuse(unused, PV))
    for volume in (wanted, refused, *lacking):
        volume.create_attachment()
    attached.delete_attachment()
    unused.delete_pv()
    stage.wait_for(lambda: all(trap.sprung for trap in traps), "each write")
    stage.leave_alone(0.6)
    stage.heal()
    restore()
    stage.settle()


@checks(
    "attach-completes", "detach-completes", "pv-outlives-attachment", seconds=3, needs=["proxy"]
)
def test_reads_fail(stage: AttacherStage) -> None:
    """No object can be read for a while, in which volumes with a Secret come and go."""
    secret, _ = stage.secret()
    going, kept, wanted = (stage.volume(csi=secret) for _ in range(3))
    stage.attach(going, kept)
    stage.api.fail_reads()
    wanted.create_attachment()
    going.delete_attachment()
    kept.delete_pv()
    stage.leave_alone(1)
    stage.heal()
    stage.settle()
