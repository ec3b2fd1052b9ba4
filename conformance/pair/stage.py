"""What a pair scenario is given: the attacher's stage, with volumes that the driver really has."""

import time
from contextlib import suppress

from conformance.attacher.stage import AttacherStage, ClusterVolume
from conformance.driver.client.caller import Caller
from conformance.driver.resources.listing import list_volumes
from conformance.driver.resources.storage import Storage
from conformance.driver.resources.storage import Volume as Disk
from conformance.errors import Stalled
from conformance.history.calls import CallIndex
from conformance.history.events import PUBLISH, UNPUBLISH, Backend, Call, Event, Reply
from conformance.history.steps import Action
from conformance.kube.client import Object
from conformance.rules.driver.calls import BUSY

__all__ = ["Disk", "PairStage"]

_PV_MODES = {
    "MULTI_NODE_READER_ONLY": "ReadOnlyMany",
    "MULTI_NODE_SINGLE_WRITER": "ReadWriteMany",
    "MULTI_NODE_MULTI_WRITER": "ReadWriteMany",
}


class PairStage:
    def __init__(self, stage: AttacherStage, storage: Storage, caller: Caller) -> None:
        self.stage, self._storage = stage, storage
        self._caller, self._monitor = caller, caller.monitor
        self.node = storage.plugin.nodes[0]
        self._calls: dict[int, Call] = {}
        self._busy_since: float | None = None
        self._volumes: set[str] = set()
        stage.driver.record_listings_of(self._volumes)
        storage.log.listeners.append(self._see)
        stage.driver.is_slow_while(self._driver_is_busy)

    def new_disk(self) -> Disk:
        """Have the driver create a volume, or take the one that the user gave."""
        return self._directly().volume()

    def missing_disk(self) -> Disk:
        """A volume that the driver does not have."""
        disk = self._directly().missing_volume()
        self._note_missing(disk.id)
        return disk

    def absent_node(self) -> str:
        """The ID of a node that the driver does not have."""
        node = self._directly().absent_node()
        self._note_missing(node)
        return node

    def unpublish_directly(self, disk: Disk) -> None:
        """Make the call in the attacher's place, so that the history holds the driver's answer."""
        self._directly().send(UNPUBLISH, disk, self.node)

    def start_attacher(self, timeout: float | None = None) -> None:
        """Call it only to set the deadline. Real storage has rate limits, so retries are slow."""
        seconds = timeout or self._storage.options.call_timeout
        self.stage.attacher.start(timeout=seconds, retry_interval_start=0.25, retry_interval_max=2)

    def time_a_cycle(self, volume: Disk) -> float:
        """Publish and unpublish directly, and return how long the slower call took.

        A listing counts too: the attacher starts with one, and a long one holds the mock up.
        """
        began = time.monotonic()
        if self._storage.plugin.lists_nodes:
            self.stage.driver.record_calls()
            with suppress(Stalled):
                list_volumes(self._caller)
        slowest = time.monotonic() - began
        for rpc in (PUBLISH, UNPUBLISH):
            began = time.monotonic()
            if not (answer := self._directly().send(rpc, volume, self.node)).ok:
                raise Stalled(f"{rpc} failed with {answer}")
            slowest = max(slowest, time.monotonic() - began)
        return slowest

    def persistent_volume(self, volume: Disk, node: str, exists: bool = True) -> ClusterVolume:
        """Give Kubernetes the volume and the node. If both exist, the clean-up unpublishes."""
        options = self._storage.options
        self._volumes.add(volume.id)
        if exists:
            self._storage.may_attach(volume, node)
        host = self.stage.node(node)
        if not self.stage.attacher.started:
            self.start_attacher()
        source: Object = {"volumeHandle": volume.id, "volumeAttributes": dict(volume.context)}
        if secrets := _attach_secrets(self._storage):
            source |= self.stage.store_secret(secrets)
        if options.fs_type:
            source["fsType"] = options.fs_type
        return self.stage.volume(
            host,
            csi=source,
            access_mode=_PV_MODES.get(volume.access_mode, "ReadWriteOnce"),
            block=options.access_type == "block",
            mount_options=options.mount_flags,
        )

    def look(self, volume: Disk, node: str) -> None:
        """Ask the vendor's hook, if there is one, whether the volume is attached."""
        if "is-attached" in self._storage.hooks:
            self._directly().is_attached(volume, node)

    def check_driver(self) -> None:
        """Record the driver's exit, if it has exited, with the call that it did not answer."""
        storage = self._directly()
        calls = [x for x in CallIndex(storage.history()).exchanges if not x.call.fault]
        suspects = [x for x in calls if x.code == "UNAVAILABLE"] or calls[-1:]
        self._monitor.check(str(suspects[0]) if suspects else "an earlier case")

    def _directly(self) -> Storage:
        self.stage.driver.record_calls()
        return self._storage

    def _note_missing(self, id: str) -> None:
        self._storage.log.step(Action.VANISH, f"the back end has no {id}", name=id)

    def _see(self, event: Event) -> None:
        """A real back end cannot be seen, so record each OK as a change in it."""
        if isinstance(event, Call) and event.rpc in (PUBLISH, UNPUBLISH) and not event.fault:
            self._calls[event.id] = event
        elif isinstance(event, Reply) and (call := self._calls.pop(event.id, None)):
            self._busy_since = (self._busy_since or event.t) if event.code in BUSY else None
            if event.code == "OK" and event.ending == "answered":
                ids = call.request.get("volume_id", ""), call.request.get("node_id", "")
                self._storage.log.add(Backend(event.t, *ids, call.rpc == PUBLISH))

    def _driver_is_busy(self) -> bool:
        if self._monitor.has_exited():
            return False
        since, limit = self._busy_since, self._storage.options.call_timeout
        return since is not None and self._storage.log.now() < since + limit


def _attach_secrets(storage: Storage) -> dict[str, str]:
    """Kubernetes sends one Secret with both calls, so the publish's value of a key wins."""
    by_rpc = storage.options.call_secrets.by_rpc
    return by_rpc.get(UNPUBLISH, {}) | by_rpc.get(PUBLISH, {})
