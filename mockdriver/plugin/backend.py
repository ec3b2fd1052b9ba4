"""The storage system that the mock pretends to drive: volumes, snapshots and nodes. No I/O."""

import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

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


ANY_ACCESS = Access("")
"""Of an attachment that was configured, and not asked for. It suits whatever is asked later."""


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
    snapshot: str = ""
    """The snapshot that it was restored from."""
    fingerprint: str = ""
    """A hash of the CreateVolume request, to tell a retry from another use of the name."""
    mutable_parameters: dict[str, str] = field(default_factory=dict)
    attachments: dict[str, Access] = field(default_factory=dict)
    mounts: dict[str, Mounts] = field(default_factory=dict)
    """By the node that owns the Node service. The main endpoint's service has the empty name."""


@dataclass(slots=True)
class StoredSnapshot:
    id: str
    serial: int
    name: str
    source: str
    size_bytes: int
    fingerprint: str
    created_at: float
    """Seconds since the epoch, like `ready_at`."""
    ready_at: float

    @property
    def ready(self) -> bool:
        return self.ready_at <= time.time()


Stored = TypeVar("Stored", StoredVolume, StoredSnapshot)


class BySerial(Generic[Stored]):
    """Objects in the order of creation, so that a page of a listing starts without a scan."""

    def __init__(self) -> None:
        self._items: list[Stored] = []

    def put(self, item: Stored) -> None:
        self.remove(item)
        self._items.insert(self._index(item.serial), item)

    def remove(self, item: Stored) -> None:
        index = self._index(item.serial)
        if index < len(self._items) and self._items[index].id == item.id:
            del self._items[index]

    def since(self, serial: int) -> Iterator[Stored]:
        return map(self._items.__getitem__, range(self._index(serial), len(self._items)))

    def _index(self, serial: int) -> int:
        if not self._items or self._items[-1].serial < serial:
            return len(self._items)
        return bisect_left(self._items, serial, key=lambda item: item.serial)


@dataclass(slots=True)
class Unsaved:
    """What was added, changed or deleted since the last save."""

    volumes: set[str] = field(default_factory=set)
    snapshots: set[str] = field(default_factory=set)
    nodes: bool = False

    def __bool__(self) -> bool:
        return bool(self.volumes or self.snapshots or self.nodes)

    def clear(self) -> None:
        self.volumes, self.snapshots, self.nodes = set(), set(), False


class MockBackend:
    """Every change goes through a method of this class, which notes it in `unsaved`."""

    def __init__(self, on_attachment: OnAttachment) -> None:
        self.volumes: dict[str, StoredVolume] = {}
        self.named: dict[str, StoredVolume] = {}
        self.snapshots: dict[str, StoredSnapshot] = {}
        self.named_snapshots: dict[str, StoredSnapshot] = {}
        self.volume_order = BySerial[StoredVolume]()
        self.snapshot_order = BySerial[StoredSnapshot]()
        self.token_generation = 0
        """Page tokens of an earlier generation have expired."""
        self.unsaved = Unsaved()
        self.nodes: dict[str, set[str]] = {}
        """The volumes attached to each node."""
        self.last_serial = 0
        self.free_bytes = CAPACITY
        self._on_attachment = on_attachment

    def add_node(self, node: str) -> None:
        self.nodes.setdefault(node, set())
        self.unsaved.nodes = True

    def delete_node(self, node: str) -> None:
        for volume_id in sorted(self.nodes.get(node, ())):
            self.detach(volume_id, node)
        self.nodes.pop(node, None)
        self.unsaved.nodes = True

    def add_volume(self, volume_id: str) -> None:
        if volume_id not in self.volumes:
            self.insert(StoredVolume(volume_id, self.last_serial + 1))

    def set_nodes(self, nodes: Sequence[str]) -> None:
        for node in sorted(self.nodes.keys() - set(nodes)):
            self.delete_node(node)
        for node in nodes:
            self.add_node(node)

    def set_volumes(self, volume_ids: Sequence[str]) -> None:
        for volume_id in sorted(self.volumes.keys() - set(volume_ids)):
            self.delete_volume(volume_id)
        for volume_id in volume_ids:
            self.add_volume(volume_id)

    def set_attachments(self, attachments: Mapping[str, Sequence[str]]) -> None:
        """Attach these volumes, adding those that are missing, and detach all else."""
        for node, volume_ids in self.nodes.items():
            for volume_id in sorted(volume_ids):
                if node not in attachments.get(volume_id, ()):
                    self.detach(volume_id, node)
        for volume_id, nodes in attachments.items():
            self.add_volume(volume_id)
            for node in nodes:
                self.attach(volume_id, node, ANY_ACCESS)

    def insert(self, volume: StoredVolume) -> None:
        self.volumes[volume.id] = volume
        self.volume_order.put(volume)
        if volume.name:
            self.named[volume.name] = volume
        for node in volume.attachments:
            self.nodes[node].add(volume.id)
        self.last_serial = max(self.last_serial, volume.serial)
        self.free_bytes -= volume.capacity_bytes
        self.unsaved.volumes.add(volume.id)

    def delete_volume(self, volume_id: str) -> None:
        self.detach(volume_id)
        if volume := self.volumes.pop(volume_id, None):
            self.volume_order.remove(volume)
            self.named.pop(volume.name, None)
            self.free_bytes += volume.capacity_bytes
            self.unsaved.volumes.add(volume_id)

    def resize(self, volume: StoredVolume, capacity_bytes: int) -> None:
        self.free_bytes -= capacity_bytes - volume.capacity_bytes
        volume.capacity_bytes = capacity_bytes
        self.unsaved.volumes.add(volume.id)

    def modify(self, volume: StoredVolume, parameters: Mapping[str, str]) -> None:
        volume.mutable_parameters.update(parameters)
        self.unsaved.volumes.add(volume.id)

    def set_mounts(self, volume: StoredVolume, node: str, mounts: Mounts) -> None:
        if mounts.staged or mounts.targets:
            volume.mounts[node] = mounts
        else:
            volume.mounts.pop(node, None)
        self.unsaved.volumes.add(volume.id)

    def put_snapshot(self, snapshot: StoredSnapshot) -> None:
        self.snapshots[snapshot.id] = self.named_snapshots[snapshot.name] = snapshot
        self.snapshot_order.put(snapshot)
        self.last_serial = max(self.last_serial, snapshot.serial)
        self.unsaved.snapshots.add(snapshot.id)

    def delete_snapshot(self, snapshot_id: str) -> None:
        if snapshot := self.snapshots.pop(snapshot_id, None):
            self.snapshot_order.remove(snapshot)
            self.named_snapshots.pop(snapshot.name, None)
            self.unsaved.snapshots.add(snapshot_id)

    def attach(self, volume_id: str, node: str, access: Access) -> None:
        attachments = self.volumes[volume_id].attachments
        if node not in attachments:
            attachments[node] = access
            self.nodes[node].add(volume_id)
            self.unsaved.volumes.add(volume_id)
            self._on_attachment(volume_id, node, True)

    def detach(self, volume_id: str, node: str | None = None) -> None:
        """Detach from `node`, or from every node."""
        if volume := self.volumes.get(volume_id):
            for attached in list(volume.attachments) if node is None else [node]:
                if volume.attachments.pop(attached, None) is None:
                    continue
                self.nodes[attached].discard(volume_id)
                self.unsaved.volumes.add(volume_id)
                self._on_attachment(volume_id, attached, False)
