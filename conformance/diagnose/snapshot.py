"""A cluster's objects at one moment, indexed. It tells what is absent from what is unknown."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from conformance.diagnose.clock import Clock
from conformance.diagnose.objects import (
    CSI_PLUGIN,
    KINDS,
    Claim,
    CsiDriver,
    CsiNode,
    Lease,
    Node,
    Object,
    PersistentVolume,
    Pod,
    VolumeAttachment,
    VolumeSpec,
)
from conformance.history.stored_names import LEASE_PREFIX, sanitized

_NEVER = datetime.min.replace(tzinfo=UTC)
_RARELY_DUMPED = {"CSIDriver", "Lease"}
_Kind = TypeVar("_Kind", bound=Object)


def inline_key(volume_id: str) -> str:
    """Migration to CSI adds or drops what comes before the last slash, such as a zone."""
    return f"inline volume {volume_id.rpartition('/')[2]}"


class Snapshot:
    def __init__(
        self, objects: Sequence[Object], clock: Clock, listed: Collection[str] | None = None
    ) -> None:
        """`listed` has the kinds that were read in full. For a dump that must be inferred."""

        def index(kind: type[_Kind]) -> dict[str, _Kind]:
            return {each.key: each for each in objects if type(each) is kind}

        self.clock = clock
        self.attachments, self.volumes = index(VolumeAttachment), index(PersistentVolume)
        self.nodes, self.csi_nodes = index(Node), index(CsiNode)
        self.pods, self.claims = index(Pod), index(Claim)
        self.attachments_of: dict[str, list[VolumeAttachment]] = defaultdict(list)
        for attachment in self.attachments.values():
            self.attachments_of[attachment.volume].append(attachment)
        self._detaching = {self.volume_key(a): a for a in self.attachments.values() if a.deleted}
        self.not_attaching = {
            sanitized(name)
            for name, driver in index(CsiDriver).items()
            if driver.attach_required is False
        }
        self._leases = {
            lease.name.removeprefix(LEASE_PREFIX): lease
            for lease in sorted(index(Lease).values(), key=lambda each: each.renewed or _NEVER)
            if lease.name.startswith(LEASE_PREFIX)
        }
        self._newest: dict[tuple[str, bool], datetime] = defaultdict(lambda: _NEVER)
        for each in self.attachments.values():
            if each.created and (each.held_by_attacher or (each.attached and not each.deleted)):
                key = sanitized(each.driver), each.held_by_attacher
                self._newest[key] = max(self._newest[key], each.created)
        self.from_cluster = listed is not None
        self.listed = set(self._seemingly_listed(objects) if listed is None else listed)

    def lease(self, driver: str) -> Lease | None:
        """The attacher's. `driver` is sanitized, here and below."""
        return self._leases.get(driver)

    def attaches_without_finalizer(self, driver: str) -> bool:
        """Whether the attacher has taken to marking volumes attached without calling the driver."""
        return self._newest[driver, False] > self._newest[driver, True] > _NEVER

    def volume_gone(self, attachment: VolumeAttachment) -> bool:
        known = attachment.volume and "PersistentVolume" in self.listed
        return bool(known and attachment.volume not in self.volumes)

    def node_gone(self, name: str) -> bool:
        if not name or name in self.nodes:
            return False
        if name in self.csi_nodes:  # It outlives its Node until the garbage collector comes.
            return "Node" in self.listed and bool(self.nodes)
        return "Node" in self.listed or "CSINode" in self.listed

    @staticmethod
    def volume_key(attachment: VolumeAttachment) -> str:
        return inline_key(attachment.inline.id) if attachment.inline else attachment.volume

    def detach_ahead_of(self, attachment: VolumeAttachment) -> VolumeAttachment | None:
        """Once a detach has failed, Kubernetes asks for the next attach without waiting for it."""
        spec = self.spec(attachment)
        return None if spec and spec.shared else self._detaching.get(self.volume_key(attachment))

    def spec(self, attachment: VolumeAttachment) -> VolumeSpec | None:
        volume = self.volumes.get(attachment.volume)
        return volume.spec if volume else attachment.inline

    def registered_id(self, attachment: VolumeAttachment) -> str:
        node = self.csi_nodes.get(attachment.node) or self.nodes.get(attachment.node)
        return node.id_for(attachment.driver) if node else ""

    def _seemingly_listed(self, objects: Sequence[Object]) -> set[str]:
        present = set(map(type, objects))
        kinds = {kind for kind, (_, _, model) in KINDS.items() if model in present}
        # Someone who dumps every VolumeAttachment and one PV has not lost all the other PVs.
        nodes = {each.node for each in self.attachments.values()}
        for kind, named, found in (
            ("PersistentVolume", self.attachments_of.keys(), self.volumes),
            ("Node", nodes, self.nodes),
            ("CSINode", nodes, self.csi_nodes),
        ):
            if len(named - found.keys()) > 2 * len(found):
                kinds.discard(kind)
        # But a small cluster can have lost most of its nodes. These are the marks of a whole dump.
        if self.nodes and self.nodes.keys() == self.csi_nodes.keys() and kinds & _RARELY_DUMPED:
            kinds |= {"Node", "CSINode"}
        # `kubectl get` leaves no trace of a kind that has no objects. Who dumps these kinds asks
        # for VolumeAttachments too, but a Node may show that there must be some.
        attached = (volume.name for node in self.nodes.values() for volume in node.attached)
        if kinds & {"CSINode", "CSIDriver"} and not any(n.startswith(CSI_PLUGIN) for n in attached):
            kinds.add("VolumeAttachment")
        return kinds
