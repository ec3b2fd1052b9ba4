"""Attaching: what is sent, and what is stored before and after."""

from functools import partial
from http import HTTPStatus
from itertools import zip_longest

from conformance.attacher.stage import (
    EBS,
    FEW_ERRORS,
    GCE_PD,
    MISLEADING,
    PUBLISH,
    PUBLISHING,
    PV,
    UNPUBLISH,
    VA,
    VOLUME_ERRORS,
    WORDY,
    ApiError,
    AttacherStage,
    ClusterVolume,
    Label,
    WriteFault,
    fail_first_calls,
    live_through,
)
from conformance.run.cases import checks

_ATTRIBUTES = {
    "pool": "fast",
    "Tier": " 2 ",
    "unset": "",
    "storage.kubernetes.io/csiProvisionerIdentity": "a,b=c",
    "csi.storage.k8s.io/pv/name": "long " * 100,
}
_OTHER_SECRETS = ("nodeStageSecretRef", "nodePublishSecretRef", "controllerExpandSecretRef")


@checks("attach-needs-ok", "finalizer-before-publish", "request-matches")
def test_slow_publish(stage: AttacherStage) -> None:
    """The driver takes its time to publish, and the objects are read meanwhile."""
    volume = stage.volume()
    publish = stage.driver.hold(PUBLISH, volume)
    volume.create_attachment()
    publish.wait_reached()
    volume.read()
    stage.leave_alone()
    publish.clear()
    stage.settle()


@checks(
    "attach-needs-ok", "error-retried", "legal-replies-survived", seconds=3, needs=["many-volumes"]
)
def test_publish_fails_with_each_code(stage: AttacherStage) -> None:
    """Publishes fail, each volume's with another code, and later succeed."""
    volumes = {code: stage.volume() for code in VOLUME_ERRORS}
    faults = [
        stage.driver.fail_publish(volume, code, message=MISLEADING if code in FEW_ERRORS else WORDY)
        for code, volume in volumes.items()
    ]
    for volume in volumes.values():
        volume.create_attachment()
    for volume, fault in zip(volumes.values(), faults, strict=True):
        fault.wait_reached()
        volume.wait_error_reported()
        fault.clear()
    stage.settle()


@checks("finalizer-before-publish", fault=("error", "conflict"), needs=["proxy"])
def test_finalizer_write_fails(stage: AttacherStage, fault: WriteFault) -> None:
    """The API server refuses the finalizer twice, for one volume's PV and another's VA."""
    for kind in (VA, PV):
        volume = stage.volume(defer_pv=True)
        stage.api.trap(volume, kind, "", fault=fault, times=2)
        volume.create_pv()
        volume.create_attachment()
    stage.settle()


@checks("finalizer-before-publish", needs=["proxy"])
def test_finalizer_write_is_slow(stage: AttacherStage) -> None:
    """The finalizer takes long to be stored, for one volume's PV and another's VA."""
    for kind in (VA, PV):
        volume = stage.volume(defer_pv=True)
        stage.api.trap(volume, kind, "", hold="before").interpose(stage.leave_alone)
        volume.create_pv()
        volume.create_attachment()
    stage.settle()


@checks("request-matches", "detach-completes", seconds=2)
def test_each_kind_of_volume(stage: AttacherStage) -> None:
    """Volumes of each access type and mode, from PVs and inline specs, come and go."""
    _attach_and_detach(stage, _varied_volumes(stage))


@checks("request-matches", "finalizer-before-publish", seconds=2, needs=["own-mock"])
def test_each_kind_of_volume_with_more_capabilities(stage: AttacherStage) -> None:
    """Each kind of volume comes and goes, with a driver that has read-only and newer modes."""
    stage.attacher.start([*PUBLISHING, "PUBLISH_READONLY", "SINGLE_NODE_MULTI_WRITER"])
    _attach_and_detach(stage, _varied_volumes(stage, retried=True))


@checks(
    "request-matches",
    "migrated-volumes-detach",
    seconds=2,
    plugin=("ebs", "gce"),
    needs=["own-mock"],
)
def test_each_kind_of_volume_in_tree(stage: AttacherStage, plugin: str) -> None:
    """In-tree PVs with each field that a translation must keep are published at the second try."""
    stage.driver.replace_in_tree_plugin(EBS if plugin == "ebs" else GCE_PD)
    stage.attacher.start([*PUBLISHING, "PUBLISH_READONLY"])
    stage.attached_in_tree_volume()
    volumes = [
        stage.volume(in_tree=True, csi={"readOnly": True}, mount_options=["noexec", "sync"]),
        stage.volume(in_tree=True, csi={"volumeAttributes": {"partition": "2"}}),
        stage.volume(in_tree=True, block=True, access_mode="ReadWriteMany"),
    ]
    live_through(stage, [fail_first_calls(stage, volume) for volume in volumes])
    stage.settle(final=False)
    successor = stage.volume(in_tree=True, names_of=volumes[0])  # Another disk, under old names.
    stage.catch_up()
    live_through(stage, [successor])
    stage.settle()


@checks(
    "request-matches", only=("publish-readonly", "single-node-multi-writer"), needs=["own-mock"]
)
def test_volumes_with_only(stage: AttacherStage, only: str) -> None:
    """Writable and read-only volumes come and go, with a driver that has one more capability."""
    stage.attacher.start([*PUBLISHING, only.upper().replace("-", "_")])
    # IDs are opaque, so nothing in them may be folded, cut or escaped.
    node = stage.node("projects/P/zones/z/Node 1")
    plain = stage.volume(node, csi={"volumeHandle": "Pool#a/Vol 1,b%2F"})
    _attach_and_detach(stage, [plain, stage.volume(csi={"readOnly": True})])


def _varied_volumes(stage: AttacherStage, retried: bool = False) -> list[ClusterVolume]:
    """A `retried` publish is built from the attacher's cache, and not from a write's reply."""
    first, second = stage.node(), stage.node()
    secrets = [stage.secret(compared=True) for _ in range(2)]
    details = {"fsType": "XFS", "volumeAttributes": _ATTRIBUTES}
    options = ["ro", "noatime", "atime", 'context="a,B"', "noatime", "rw"]  # The last one wins.
    # These Secrets are for other calls than the attacher's.
    [reference] = secrets[0][0].values()
    not_its_own = dict.fromkeys(_OTHER_SECRETS, reference)
    volumes = [
        stage.volume(first, csi=details | secrets[0][0], mount_options=options),
        stage.volume(second, csi=details | secrets[1][0], mount_options=["sync"], inline=True),
        stage.volume(second, block=True, access_mode="ReadWriteMany"),
        stage.volume(first, csi={"readOnly": True} | not_its_own, access_mode="ReadWriteMany"),
        stage.volume(second, block=True, csi=details | {"readOnly": True}),
        stage.volume(first, access_mode="ReadOnlyMany", mount_options=["noexec"]),
        stage.volume(first, csi={"readOnly": True}, access_mode="ReadOnlyMany", inline=True),
    ]
    for volume, secret in zip_longest(volumes, secrets):
        value, label = (secret[1], Label.RIGHT_SECRET) if secret else (None, None)
        fault = partial(stage.driver.fault, volume=volume, label=label, match=value, optional=True)
        if retried:
            fault(PUBLISH, reply="INTERNAL", times=2)
        for rpc in (PUBLISH, UNPUBLISH) if secret else ():
            fault(rpc)
    return [*volumes, volumes[2].on(first)]


def _attach_and_detach(stage: AttacherStage, volumes: list[ClusterVolume]) -> None:
    stage.attach(*volumes)
    for volume in (*volumes, *_offer_single_pod_volume(stage)):
        volume.delete_attachment()
    stage.settle()


def _offer_single_pod_volume(stage: AttacherStage) -> list[ClusterVolume]:
    """Older clusters and attachers refuse ReadWriteOncePod, so only what is sent for it counts."""
    try:
        volume = stage.volume(access_mode="ReadWriteOncePod")
    except ApiError as error:
        if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise
        return []
    volume.create_attachment()
    volume.wait_error_reported()  # or attached
    stage.catch_up()
    return [volume]


@checks("request-matches")
def test_retries_with_secret(stage: AttacherStage) -> None:
    """Calls that carry a secret fail once, and their retries must carry it too."""
    reference, value = stage.secret(compared=True)
    volume = stage.volume(csi=reference)
    faults = [("INTERNAL", 1), (None, None)]
    if not stage.has("own-mock"):  # In a shared mock, the newest fault comes first.
        faults.reverse()
    for rpc in (PUBLISH, UNPUBLISH):
        for reply, times in faults:
            stage.driver.fault(
                rpc,
                volume,
                label=Label.RIGHT_SECRET,
                optional=True,
                match=value,
                reply=reply,
                times=times,
            )
    live_through(stage, [volume])
    stage.settle()


@checks("publish-once", seconds=2, needs=["proxy"])
def test_attach_with_slow_watch(stage: AttacherStage) -> None:
    """During an attach, the attacher hears of its own writes late, and one at a time."""
    volumes = [stage.volume() for _ in range(2)]
    stage.api.pace_watches()
    for volume in volumes:
        stage.attach(volume)
    stage.settle()
