"""Takes volumes from attach to deletion, and learns which writes the attacher makes."""

from collections.abc import Callable, Sequence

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


def attach_uncertainly(
    stage: AttacherStage, volume: ClusterVolume, finalizers: Sequence[str] = ()
) -> ClusterVolume:
    """Have each publish attach the disk and fail, and wait until the status shows the error."""
    publish = stage.driver.fail_publish(volume, "INTERNAL", effect="apply")
    volume.create_attachment(finalizers)
    publish.wait_reached()
    volume.wait_error_reported()
    return volume


def volumes_lacking_an_object(
    stage: AttacherStage, attached: bool
) -> tuple[list[ClusterVolume], Callable[[], None]]:
    """Three volumes that lack a PV, a Secret and a node, and a function that brings those back."""
    secret, _ = stage.secret()
    no_pv, no_secret = stage.volume(defer_pv=not attached), stage.volume(csi=secret)
    no_node = stage.volume(stage.node())
    if attached:
        stage.attach(no_pv, no_secret, no_node)
        no_pv.force_delete_pv()
    stage.delete_secret(secret)
    no_node.node.remove_objects()
    no_node.strip_annotations()
    stage.catch_up()
    stage.leave_alone(0.2)

    def restore() -> None:
        no_pv.create_pv()
        stage.rotate_secret(secret)
        no_node.node.restore_objects()

    return [no_pv, no_secret, no_node], restore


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
