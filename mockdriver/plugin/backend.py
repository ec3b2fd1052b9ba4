"""The storage system that the mock pretends to drive: volumes, nodes and attachments. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

GIB = 1024**3
CAPACITY = 1024**2 * GIB

OnAttachment = Callable[[str, str, bool], None]
"""Is given a volume, a node, and whether the one is now attached to the other."""


@dataclass(frozen=True, slots=True)
class Access:
    """How a volume is used. Mount flags are not kept, because they may hold secrets."""

    mode: str
    block: bool = False
    fs_type: str = ""
    readonly: bool = False

    @property
    def multi_node(self) -> bool:
        return self.mode.startswith("MULTI_NODE")


@dataclass(slots=True)
class Target:
    """A path at which the Node service has published a volume."""

    access: Access
    made: bool
    """Whether the mock made the path, and so may remove it with its content."""


@dataclass(slots=True)
class Mounts:
    """The paths at which one Node service has staged and published a volume."""

    staged: dict[str, Access] = field(default_factory=dict)
    targets: dict[str, Target] = field(default_factory=dict)


@dataclass(slots=True)
class StoredVolume:
    id: str
    serial: int
    """The order of creation. Page tokens hold it, so they stay valid if a volume is deleted."""
    name: str = ""
    capacity_bytes: int = GIB
    source: str = ""
    """The volume that this one is a clone of."""
    fingerprint: str = ""
    """A hash of the CreateVolume request, to tell a retry from another use of the name."""
    attachments: dict[str, Access] = field(default_factory=dict)
    mounts: dict[str, Mounts] = field(default_factory=dict)
    """By the node that owns the Node service. The main endpoint's service has the empty name."""


class MockBackend:
    def __init__(self, on_attachment: OnAttachment) -> None:
        self.volumes: dict[str, StoredVolume] = {}
        self.named: dict[str, StoredVolume] = {}
        self.nodes: dict[str, set[str]] = {}
        """The volumes attached to each node."""
        self.last_serial = 0
        self.free_bytes = CAPACITY
        self._on_attachment = on_attachment

    def add_node(self, node: str) -> None:
        self.nodes.setdefault(node, set())

    def delete_node(self, node: str) -> None:
        for volume_id in sorted(self.nodes.get(node, ())):
            self.detach(volume_id, node)
        self.nodes.pop(node, None)

    def add_volume(self, volume_id: str) -> None:
        if volume_id not in self.volumes:
            self.insert(StoredVolume(volume_id, self.last_serial + 1))

    def set_nodes(self, nodes: Sequence[str]) -> None:
        for node in [node for node in self.nodes if node not in nodes]:
            self.delete_node(node)
        for node in nodes:
            self.add_node(node)

    def set_volumes(self, volume_ids: Sequence[str]) -> None:
        for volume_id in sorted(self.volumes.keys() - set(volume_ids)):
            self.delete_volume(volume_id)
        for volume_id in volume_ids:
            self.add_volume(volume_id)

    def insert(self, volume: StoredVolume) -> None:
        self.volumes[volume.id] = volume
        if volume.name:
            self.named[volume.name] = volume
        for node in volume.attachments:
            self.nodes[node].add(volume.id)
        self.last_serial = max(self.last_serial, volume.serial)
        self.free_bytes -= volume.capacity_bytes

    def delete_volume(self, volume_id: str) -> None:
        self.detach(volume_id)
        if volume := self.volumes.pop(volume_id, None):
            self.named.pop(volume.name, None)
            self.free_bytes += volume.capacity_bytes

    def attach(self, volume_id: str, node: str, access: Access) -> None:
        attachments = self.volumes[volume_id].attachments
        if node not in attachments:
            attachments[node] = access
            self.nodes[node].add(volume_id)
            self._on_attachment(volume_id, node, True)

    def detach(self, volume_id: str, node: str | None = None) -> None:
        """Detach from `node`, or from every node."""
        if volume := self.volumes.get(volume_id):
            for attached in [each for each in volume.attachments if node in (None, each)]:
                del volume.attachments[attached]
                self.nodes[attached].discard(volume_id)
                self._on_attachment(volume_id, attached, False)
