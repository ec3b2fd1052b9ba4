"""Attaching: what is sent, and what is stored before and after."""

from http import HTTPStatus
from typing import Any

from conformance.attacher.life_cycle import VOLUME_ERRORS, live_through
from conformance.attacher.proxy.writes import WriteFault
from conformance.attacher.stage.attacher import PUBLISHING
from conformance.attacher.stage.objects import Volume
from conformance.attacher.stage.stage import Stage
from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA
from conformance.history.steps import Label
from conformance.kube.client import ApiError
from conformance.run.cases import checks


@checks("attach-needs-ok", "finalizer-before-publish", "request-matches")
def test_slow_publish(stage: Stage) -> None:
    """The driver takes its time to publish, and the objects are read meanwhile."""
    volume = stage.volume()
    publish = stage.driver.hold(PUBLISH, volume)
    volume.create_attachment()
    publish.wait_reached()
    volume.read()
    stage.window()
    publish.clear()
    stage.settle()


@checks("attach-needs-ok", "error-retried", "legal-replies-survived", seconds=3)
def test_publish_fails_with_each_code(stage: Stage) -> None:
    """Publishes fail, each volume's with another code, and later succeed."""
    volumes = {code: stage.volume() for code in VOLUME_ERRORS}
    faults = [stage.driver.fail_publish(volume, code) for code, volume in volumes.items()]
    for volume in volumes.values():
        volume.create_attachment()
    for volume, fault in zip(volumes.values(), faults, strict=True):
        fault.wait_reached()
        volume.wait_error_reported()
        fault.clear()
    stage.settle()


@checks("finalizer-before-publish", fault=("error", "conflict"))
def test_finalizer_write_fails(stage: Stage, fault: WriteFault) -> None:
    """The API server refuses the finalizer twice, for one volume's PV and another's VA."""
    stage.api.require()
    for kind in (VA, PV):
        with stage.coming_volume() as volume:
            stage.api.trap(volume, kind, "", fault=fault, times=2)
        volume.create_attachment()
    stage.settle()


@checks("finalizer-before-publish")
def test_finalizer_write_is_slow(stage: Stage) -> None:
    """The finalizer takes long to be stored, for one volume's PV and another's VA."""
    stage.api.require()
    for kind in (VA, PV):
        with stage.coming_volume() as volume:
            stage.api.interpose(stage.api.trap(volume, kind, "", hold="before"), stage.window)
        volume.create_attachment()
    stage.settle()


@checks("request-matches", "detach-completes", seconds=2)
def test_each_kind_of_volume(stage: Stage) -> None:
    """Volumes of each access type and mode, from PVs and inline specs, come and go."""
    _attach_and_detach(stage, _varied_volumes(stage))


@checks("request-matches", "finalizer-before-publish", seconds=2)
def test_each_kind_of_volume_with_more_capabilities(stage: Stage) -> None:
    """The same, with a driver that publishes read-only and knows the newer access modes."""
    stage.attacher.start([*PUBLISHING, "PUBLISH_READONLY", "SINGLE_NODE_MULTI_WRITER"])
    _attach_and_detach(stage, _varied_volumes(stage))


def _varied_volumes(stage: Stage) -> list[Volume]:
    first, second = stage.node(), stage.node()
    secrets = [stage.secret(compared=True) for _ in range(2)]
    details = {"fsType": "xfs", "volumeAttributes": {"pool": "fast", "tier": "2"}}
    volumes = [
        stage.volume(first, csi=details | secrets[0][0], mountOptions=["noatime", "discard"]),
        stage.volume(second, csi=details | secrets[1][0], mountOptions=["sync"], inline=True),
        stage.volume(second, volumeMode="Block", accessModes=["ReadWriteMany"]),
        stage.volume(first, csi={"readOnly": True}),
        stage.volume(first, accessModes=["ReadOnlyMany"]),
        stage.volume(first, csi={"readOnly": True}, accessModes=["ReadOnlyMany"], inline=True),
    ]
    for volume, (_, value) in zip(volumes, secrets, strict=False):
        for rpc in (PUBLISH, UNPUBLISH):
            stage.driver.fault(rpc, volume, Label.RIGHT_SECRET, match=value, optional=True)
    return [*volumes, volumes[2].on(first)]


def _attach_and_detach(stage: Stage, volumes: list[Volume]) -> None:
    stage.attach(*volumes)
    for volume in (*volumes, *_offer_single_pod_volume(stage)):
        volume.delete_attachment()
    stage.settle()


def _offer_single_pod_volume(stage: Stage) -> list[Volume]:
    """Older clusters and attachers refuse ReadWriteOncePod, so only what is sent for it counts."""
    try:
        volume = stage.volume(accessModes=["ReadWriteOncePod"])
    except ApiError as error:
        if error.status != HTTPStatus.UNPROCESSABLE_ENTITY:
            raise
        return []
    volume.create_attachment()
    volume.wait_error_reported()  # or attached
    stage.catch_up()
    return [volume]


@checks("request-matches")
def test_retries_with_secret(stage: Stage) -> None:
    """Calls that carry a secret fail once, and their retries must carry it too."""
    reference, value = stage.secret(compared=True)
    volume = stage.volume(csi=reference)
    faults: list[dict[str, Any]] = [{"reply": "INTERNAL", "times": 1}, {}]
    for rpc in (PUBLISH, UNPUBLISH):
        for keys in reversed(faults) if stage.live else faults:  # There the newest comes first.
            stage.driver.fault(rpc, volume, Label.RIGHT_SECRET, optional=True, match=value, **keys)
    live_through(stage, [volume])
    stage.settle()


@checks("publish-once", seconds=2)
def test_attach_with_slow_watch(stage: Stage) -> None:
    """The attacher hears of its own writes late, and one at a time."""
    stage.api.require()
    volumes = [stage.volume() for _ in range(2)]
    stage.api.pace_watches()
    for volume in volumes:
        stage.attach(volume)
    stage.settle()
