"""Keeps out of the cases a race of the controller manager's that is slow, but not wrong.

When a pod returns to a node, an attach may find the old VolumeAttachment still being deleted. It
looks again half a second later, fails, and is retried with back-off. But if the object goes within
that half second, the attach waits two minutes for it to come back, and only then starts again.

So the controller manager is shown such a deletion just after an attempt has failed, which it
reports in an Event. If the two meet all the same, the case waits out the two minutes.
"""

import time
from collections.abc import Collection

from conformance.attacher.runtime.waiting import Waiting
from conformance.orchestrator.nodes.node import Node

_FIRST_FAILURE_SECONDS = 1
_NEXT_FAILURE_SECONDS = 20
_ATTACH_SECONDS = 135


class DeletionPacer:
    def __init__(self, waiting: Waiting, nodes: Collection[Node]) -> None:
        self._waiting, self._nodes = waiting, nodes
        self._failures = 0
        self._deleted: dict[str, float] = {}

    async def before_deletion(self, name: str) -> None:
        if any(node.waits_for(name) for node in self._nodes):
            self._deleted[name] = time.monotonic()
            seen = self._failures
            seconds = _NEXT_FAILURE_SECONDS if seen else _FIRST_FAILURE_SECONDS
            await self._waiting.watch(seconds, lambda: self._failures > seen)

    def attach_failed(self) -> None:
        self._failures += 1
        # Otherwise chance decides whether the next attach or the next status comes first.
        for node in self._nodes:
            node.heartbeat_due.set()

    def created(self, name: str) -> None:
        self._deleted.pop(name, None)

    def forget(self) -> None:
        """The controller manager was killed, and its attempts with it."""
        self._failures = 0
        self._deleted.clear()

    def excuses_delay(self) -> bool:
        return any(time.monotonic() < at + _ATTACH_SECONDS for at in self._deleted.values())
