"""Takes volumes from attach to deletion, and learns which writes the attacher makes."""

from collections.abc import Sequence

from conformance.attacher.proxy.writes import Point
from conformance.attacher.stage.objects import OTHER_FINALIZER, ClusterVolume
from conformance.attacher.stage.stage import AttacherStage
from mockdriver.protocol.codes import ERROR_CODES

HOLDERS = {"alone": (), "held": (OTHER_FINALIZER,)}
"""The finalizers of others on a VolumeAttachment, by the name that a case gives the situation."""
VOLUME_ERRORS = tuple(code for code in ERROR_CODES if code != "UNIMPLEMENTED")
"""UNIMPLEMENTED is about the method, so an attacher may then send it for no volume at all."""
LONG_DRIVER_NAME = "A-Driver.with-63.Characters".ljust(55, "0") + ".example"
MISLEADING = (
    "the login is not found, does not exist, or was deleted: no such user. Unknown whether the "
    "volume is already attached, already exists, is not attached or already detached"
)
"""An error's message with the words in which an attacher might hope to read success."""
WORDY = MISLEADING + ", and more detail" * 30
"""One that is long too, and still fits into a status."""
FEW_ERRORS = ("INTERNAL", "UNAVAILABLE", "FAILED_PRECONDITION")


def live_through(
    stage: AttacherStage, volumes: Sequence[ClusterVolume], finalizers: Sequence[str] = ()
) -> None:
    """Attach and detach the volumes side by side, and delete their PVs."""
    stage.attach(*volumes, finalizers=finalizers)
    for volume in volumes:
        volume.delete_attachment()
    for volume in volumes:
        volume.wait_released()
        volume.delete_pv()


def fail_first_calls(stage: AttacherStage, volume: ClusterVolume) -> ClusterVolume:
    """Fail its first publish and first unpublish, so that errors are written too."""
    stage.driver.fail_publish(volume, "INTERNAL", times=1)
    stage.driver.fail_unpublish(volume, "INTERNAL", times=1)
    return volume


def learn_writes(
    stage: AttacherStage, finalizers: Sequence[str] = (), with_errors: bool = False
) -> list[Point]:
    """The writes that this attacher makes in every life cycle, and not only by chance."""
    volumes = [
        fail_first_calls(stage, stage.volume()) if with_errors else stage.volume() for _ in range(3)
    ]
    live_through(stage, volumes, finalizers)
    return usual_writes(stage, volumes)


def usual_writes(stage: AttacherStage, volumes: Sequence[ClusterVolume]) -> list[Point]:
    """Let the attacher finish, and return the writes that it made for each of these volumes."""
    stage.settle(final=False)
    first, *others = map(stage.api.writes_of, volumes)
    return [point for point in first if all(point in other for other in others)]
