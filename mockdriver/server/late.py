"""A fault's `effect: late`: the work is done after the call has ended.

It is done shortly after the end, or sooner: before a call or a control request that it could undo,
or that could make its OK untrue. Only a broken driver lets either happen.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from mockdriver.config import fields
from mockdriver.plugin.call import IncomingCall, Responder, RpcResult
from mockdriver.plugin.plugin import MockPlugin

LATE_SECONDS = 0.05

_CREATING = ("CreateVolume", "CreateSnapshot")
_DELETING = ("DeleteVolume", "DeleteSnapshot")
_ID_FIELDS = (
    "volume_id",
    "source_volume_id",
    "snapshot_id",
    "volume_content_source.volume.volume_id",
    "volume_content_source.snapshot.snapshot_id",
)
_SHARED = {
    "ControllerPublishVolume": "a node's attach limit",
    "CreateVolume": "capacity",
    "ControllerExpandVolume": "capacity",
    "NodePublishVolume": "target paths",
    "NodeUnpublishVolume": "target paths",
}
"""What calls on different volumes compete for in the mock's own back end."""


class LateEffects:
    def __init__(self, driver: Responder) -> None:
        self._driver = driver
        self.pending: dict[IncomingCall, set[str]] = {}
        """The calls whose work is not finished, each with the IDs that it names."""
        self._timers: dict[IncomingCall, asyncio.TimerHandle] = {}
        """For those of them that have ended."""
        self._shared = _SHARED if isinstance(driver, MockPlugin) else {}

    def add(self, call: IncomingCall) -> None:
        self.pending[call] = _ids(call.request)

    def call_ended(self, call: IncomingCall) -> None:
        if call in self.pending:
            loop = asyncio.get_running_loop()
            self._timers[call] = loop.call_later(LATE_SECONDS, self._land, call)

    async def answer(self, call: IncomingCall) -> RpcResult:
        """The true answer to a call whose effect is late."""
        if call.late_work:
            # Done while the call was held. A preview would promise work that nobody will do.
            return await asyncio.shield(call.late_work)
        return self._driver.preview(call)

    async def land_before(self, call: IncomingCall) -> None:
        """Finish the effects that this call depends on."""
        ids, creates = _ids(call.request), call.started.rpc in _CREATING
        shared = self._shared.get(call.started.rpc)

        def depends_on(other: IncomingCall) -> bool:
            if shared and other in self._timers and shared == self._shared.get(other.started.rpc):
                return True
            # A request to create has a name and no ID, so any ID or name may be the same object.
            if other.started.rpc in _CREATING:
                return creates or bool(ids)
            return (creates and other.started.rpc in _DELETING) or bool(ids & self.pending[other])

        await self._land_all(lambda other: other is not call and depends_on(other))

    async def land_ended(self) -> None:
        await self._land_all(lambda call: call in self._timers)

    async def land_everything(self) -> None:
        await self._land_all(lambda _: True)

    def drop(self) -> None:
        for waiting in (*self._timers.values(), *(call.late_work for call in self.pending)):
            if waiting:
                waiting.cancel()
        self._timers.clear()
        self.pending.clear()

    async def _land_all(self, wanted: Callable[[IncomingCall], bool]) -> None:
        while call := next(filter(wanted, self.pending), None):  # more can come during the wait
            await asyncio.wait([self._land(call)])

    def _land(self, call: IncomingCall) -> asyncio.Task[RpcResult]:
        if call.late_work is None:
            call.late_work = asyncio.create_task(self._driver.apply(call))
            call.late_work.add_done_callback(lambda _: self._forget(call))
        return call.late_work

    def _forget(self, call: IncomingCall) -> None:
        self.pending.pop(call, None)
        if timer := self._timers.pop(call, None):
            timer.cancel()


def _ids(request: Any) -> set[str]:
    """The volumes and snapshots that a request names."""
    if request is None:
        return set()
    return {id for path in _ID_FIELDS for id in fields.values(request, path) if id}
