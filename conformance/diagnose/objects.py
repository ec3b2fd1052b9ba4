"""The fields of Kubernetes' objects that a diagnosis reads. Any of them may be missing."""

import hashlib
import json
from datetime import MAXYEAR, UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, AliasPath, BaseModel, BeforeValidator, Field

from conformance.history.stored_names import FINALIZER_PREFIX, NODE_ID_ANNOTATION, sanitized

T = TypeVar("T")
Many = Annotated[tuple[T, ...], BeforeValidator(lambda items: items or ())]
Text = Annotated[str, BeforeValidator(lambda text: text or "")]


def _with_zone(time: datetime) -> datetime:
    if time.year == MAXYEAR:  # Nothing could be added to it.
        raise ValueError("is too far in the future")
    return time.replace(tzinfo=time.tzinfo or UTC)


Time = Annotated[datetime, AfterValidator(_with_zone)]

CSI_PLUGIN = "kubernetes.io/csi/"
"""A Node's status names a volume by this, its driver, `^` and its handle."""


def _at(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class _Part(BaseModel, frozen=True, defer_build=True, coerce_numbers_to_str=True):
    pass


class _InTree(_Part, frozen=True):
    """A PV's spec or a pod's volume, either of which can name a disk of an in-tree plugin."""

    aws: Text = _at("awsElasticBlockStore", "volumeID", default="")
    azure: Text = _at("azureDisk", "diskURI", default="")
    cinder: Text = _at("cinder", "volumeID", default="")
    gce: Text = _at("gcePersistentDisk", "pdName", default="")
    portworx: Text = _at("portworxVolume", "volumeID", default="")
    vsphere: Text = _at("vsphereVolume", "volumePath", default="")

    @property
    def in_tree_id(self) -> str:
        return self.aws or self.azure or self.cinder or self.gce or self.portworx or self.vsphere


class VolumeSpec(_InTree, frozen=True):
    driver: Text = _at("csi", "driver", default="")
    handle: Text = _at("csi", "volumeHandle", default="")
    modes: Many[str] = _at("accessModes", default=())
    claim_namespace: Text = _at("claimRef", "namespace", default="")
    claim_name: Text = _at("claimRef", "name", default="")

    @property
    def id(self) -> str:
        return self.handle or self.in_tree_id

    @property
    def shared(self) -> bool:
        """Whether Kubernetes lets it be attached to several nodes at once."""
        return "ReadWriteMany" in self.modes or "ReadOnlyMany" in self.modes


class Object(_Part, frozen=True):
    name: str = _at("metadata", "name", default=...)
    namespace: Text = _at("metadata", "namespace", default="")
    created: Time | None = _at("metadata", "creationTimestamp")
    deleted: Time | None = _at("metadata", "deletionTimestamp")
    finalizers: Many[str] = _at("metadata", "finalizers", default=())

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def attachers(self) -> list[str]:
        """The sanitized names of the drivers whose attachers hold it."""
        ours = (each for each in self.finalizers if each.startswith(FINALIZER_PREFIX))
        return [sanitized(each.removeprefix(FINALIZER_PREFIX)) for each in ours]

    def times(self) -> tuple[datetime | None, ...]:
        """Moments that had passed when the object was read."""
        return self.created, self.deleted


class VolumeError(_Part, frozen=True):
    message: Text = ""
    time: Time | None = None
    code: int | None = _at("errorCode")


class VolumeAttachment(Object, frozen=True):
    driver: Text = _at("spec", "attacher", default="")
    node: Text = _at("spec", "nodeName", default="")
    volume: Text = _at("spec", "source", "persistentVolumeName", default="")
    inline: VolumeSpec | None = _at("spec", "source", "inlineVolumeSpec")
    node_id: Text = _at("metadata", "annotations", NODE_ID_ANNOTATION, default="")
    attached: bool | None = _at("status", "attached")
    attach_error: VolumeError | None = _at("status", "attachError")
    detach_error: VolumeError | None = _at("status", "detachError")

    @property
    def detaching(self) -> bool:
        return bool(self.deleted or self.detach_error)

    @property
    def held_by_attacher(self) -> bool:
        return sanitized(self.driver) in self.attachers

    @property
    def error(self) -> VolumeError | None:
        """Of what is under way. An earlier attach's error stays on the object."""
        if self.detaching:
            return self.detach_error
        return None if self.attached else self.attach_error

    def times(self) -> tuple[datetime | None, ...]:
        errors = filter(None, (self.attach_error, self.detach_error))
        return self.created, self.deleted, *(error.time for error in errors)


class PersistentVolume(Object, frozen=True):
    spec: VolumeSpec = Field(default_factory=VolumeSpec)
    phase: Text = _at("status", "phase", default="")


class Claim(Object, frozen=True):
    volume: Text = _at("spec", "volumeName", default="")


class _Condition(_Part, frozen=True):
    type: Text = ""
    status: Text = ""
    heartbeat: Time | None = _at("lastHeartbeatTime")
    since: Time | None = _at("lastTransitionTime")


class _Attached(_Part, frozen=True):
    name: Text = ""


class Node(Object, frozen=True):
    conditions: Many[_Condition] = _at("status", "conditions", default=())
    in_use: Many[str] = _at("status", "volumesInUse", default=())
    attached: Many[_Attached] = _at("status", "volumesAttached", default=())
    ids: Text = _at("metadata", "annotations", "csi.volume.kubernetes.io/nodeid", default="")

    def id_for(self, driver: str) -> str:
        """The kubelet keeps a copy of the CSINode's IDs here, as JSON."""
        try:
            return str(json.loads(self.ids)[driver])
        except (ValueError, LookupError, TypeError, RecursionError):
            return ""

    def attachment_name(self, volume: str) -> str:
        """The name that Kubernetes gives the VolumeAttachment of a volume in the status."""
        driver, _, handle = volume.removeprefix(CSI_PLUGIN).partition("^")
        text = f"{handle}{driver}{self.name}".encode(errors="replace")
        return f"csi-{hashlib.sha256(text).hexdigest()}"

    @property
    def readiness(self) -> _Condition:
        return next((each for each in self.conditions if each.type == "Ready"), _Condition())

    @property
    def not_ready(self) -> bool:
        return self.readiness.status.lower() in ("false", "unknown")

    def times(self) -> tuple[datetime | None, ...]:
        return self.created, self.deleted, self.readiness.heartbeat, self.readiness.since


class _Registration(_Part, frozen=True):
    name: Text = ""
    node_id: Text = _at("nodeID", default="")


class CsiNode(Object, frozen=True):
    drivers: Many[_Registration] = _at("spec", "drivers", default=())

    def id_for(self, driver: str) -> str:
        return next((each.node_id for each in self.drivers if each.name == driver), "")


class CsiDriver(Object, frozen=True):
    attach_required: bool | None = _at("spec", "attachRequired")


class Lease(Object, frozen=True):
    holder: Text = _at("spec", "holderIdentity", default="")
    renewed: Time | None = _at("spec", "renewTime")
    seconds: int | None = _at("spec", "leaseDurationSeconds")

    def times(self) -> tuple[datetime | None, ...]:
        return self.created, self.renewed


class PodVolume(_InTree, frozen=True):
    name: Text = ""
    claim: Text = _at("persistentVolumeClaim", "claimName", default="")
    ephemeral: dict[str, Any] | None = None


class Pod(Object, frozen=True):
    node: Text = _at("spec", "nodeName", default="")
    phase: Text = _at("status", "phase", default="")
    volumes: Many[PodVolume] = _at("spec", "volumes", default=())

    def times(self) -> tuple[datetime | None, ...]:
        return (self.created,)  # Its deletionTimestamp is the end of its grace period.


KINDS: dict[str, tuple[str, str, type[Object]]] = {
    "PersistentVolume": ("", "persistentvolumes", PersistentVolume),
    "VolumeAttachment": ("storage.k8s.io", "volumeattachments", VolumeAttachment),
    "Node": ("", "nodes", Node),
    "CSINode": ("storage.k8s.io", "csinodes", CsiNode),
    "CSIDriver": ("storage.k8s.io", "csidrivers", CsiDriver),
    "Lease": ("coordination.k8s.io", "leases", Lease),
    "Pod": ("", "pods", Pod),
    "PersistentVolumeClaim": ("", "persistentvolumeclaims", Claim),
}
"""Each kind's API group, resource and model."""
