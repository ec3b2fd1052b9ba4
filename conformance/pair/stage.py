"""What a pair scenario is given: the attacher's stage, with volumes that the driver really has."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from conformance.attacher.stage.objects import Volume
from conformance.attacher.stage.stage import Stage
from conformance.driver.resources import storage as driver
from conformance.errors import Stalled
from conformance.history.events import PUBLISH, UNPUBLISH, Backend, Call, Event, Reply
from conformance.history.steps import Action
from conformance.kube.client import Object
from conformance.rules.driver.calls import BUSY
from mockdriver.support.loop import run

_PV_MODES = {
    "MULTI_NODE_READER_ONLY": "ReadOnlyMany",
    "MULTI_NODE_SINGLE_WRITER": "ReadWriteMany",
    "MULTI_NODE_MULTI_WRITER": "ReadWriteMany",
}


class Pair:
    def __init__(self, stage: Stage, storage: driver.Storage) -> None:
        self.stage, self._storage = stage, storage
        self.node = storage.plugin.nodes[0]
        self._calls: dict[int, Call] = {}
        self._busy_since: float | None = None
        stage.runtime.recorder.log.listeners.append(self._see)
        stage.runtime.waiting.excuses.append(self._driver_is_busy)

    @contextmanager
    def storage(self) -> Iterator[driver.Storage]:
        """Use the driver directly, after the attacher's calls so far are in the history."""
        run(self.stage.runtime.recorder.drain())
        yield self._storage

    def start_attacher(self, timeout: float | None = None) -> None:
        # Real storage has rate limits, so the retries are slower than against the mock.
        seconds = timeout or self._storage.options.call_timeout
        self.stage.attacher.start(timeout=seconds, retry_interval_start=0.25, retry_interval_max=2)

    def time_a_cycle(self, volume: driver.Volume) -> float:
        """Publish and unpublish directly, and return how long the slower call took."""
        slowest = 0.0
        with self.storage() as storage:
            for rpc in (PUBLISH, UNPUBLISH):
                began = time.monotonic()
                if not (answer := storage.send(rpc, volume, self.node)).ok:
                    raise Stalled(f"{rpc} failed with {answer}")
                slowest = max(slowest, time.monotonic() - began)
        return slowest

    def persistent_volume(self, volume: driver.Volume, node: str, exists: bool = True) -> Volume:
        """Give Kubernetes the volume and the node. If both exist, the clean-up unpublishes."""
        options = self._storage.options
        if exists:
            self._storage.may_attach(volume, node)
        host = self.stage.node(node)
        if not self.stage.attacher.started:
            self.start_attacher()
        source: Object = {"volumeHandle": volume.id, "volumeAttributes": dict(volume.context)}
        if secrets := attach_secrets(self._storage):
            source |= self.stage.store_secret(secrets)
        return self.stage.volume(
            host,
            csi=source,
            accessModes=[_PV_MODES.get(volume.access_mode, "ReadWriteOnce")],
            volumeMode="Block" if options.access_type == "block" else "Filesystem",
        )

    def look(self, volume: driver.Volume, node: str) -> None:
        """Ask the vendor's hook, if there is one, whether the volume is attached."""
        with self.storage() as storage:
            if "is-attached" in storage.hooks:
                storage.is_attached(volume, node)

    def note_missing(self, id: str) -> None:
        self.stage.step(Action.VANISH, f"the back end has no {id}", name=id)

    def _see(self, event: Event) -> None:
        """There is no back end to look into, so the driver's OK stands for what it did."""
        if isinstance(event, Call) and event.rpc in (PUBLISH, UNPUBLISH) and not event.fault:
            self._calls[event.id] = event
        elif isinstance(event, Reply) and (call := self._calls.pop(event.id, None)):
            self._busy_since = (self._busy_since or event.t) if event.code in BUSY else None
            if event.code == "OK" and event.ending == "answered":
                ids = call.request.get("volume_id", ""), call.request.get("node_id", "")
                self.stage.runtime.recorder.log.add(Backend(event.t, *ids, call.rpc == PUBLISH))

    def _driver_is_busy(self) -> bool:
        since, limit = self._busy_since, self._storage.options.call_timeout
        return since is not None and self.stage.runtime.recorder.log.now() < since + limit


def attach_secrets(storage: driver.Storage) -> dict[str, str]:
    """Kubernetes sends one Secret with both calls, so the publish's value of a key wins."""
    by_rpc = storage.options.secrets.by_rpc
    return by_rpc.get(UNPUBLISH, {}) | by_rpc.get(PUBLISH, {})
