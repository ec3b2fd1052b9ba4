"""A fault's `effect: late`: the work is done after the call has ended."""

import asyncio

from mockdriver.plugin.call import IncomingCall, Responder, RpcResult

LATE_SECONDS = 0.05


class LateEffects:
    """Each lands shortly after its call ends, or before its volume's next call if that is sooner.

    So a late effect never undoes a later OK, which only a broken driver would do.
    """

    def __init__(self, driver: Responder) -> None:
        self._driver = driver
        self._pending: dict[IncomingCall, asyncio.Task[RpcResult] | None] = {}
        self._timers: dict[IncomingCall, asyncio.TimerHandle] = {}

    def __bool__(self) -> bool:
        return bool(self._pending)

    def add(self, call: IncomingCall) -> None:
        self._pending[call] = None

    def call_ended(self, call: IncomingCall) -> None:
        if call in self._pending and self._pending[call] is None:
            loop = asyncio.get_running_loop()
            self._timers[call] = loop.call_later(LATE_SECONDS, self._land, call)

    async def land_before(self, call: IncomingCall) -> None:
        """Finish the effects of the other calls on this call's volume."""
        for other in [other for other in self._pending if other.volume == call.volume]:
            if call.volume and other is not call and other in self._pending:
                await asyncio.wait([self._land(other)])

    def drop(self) -> None:
        for waiting in (*self._timers.values(), *self._pending.values()):
            if waiting:
                waiting.cancel()
        self._timers.clear()
        self._pending.clear()

    def _land(self, call: IncomingCall) -> asyncio.Task[RpcResult]:
        if timer := self._timers.pop(call, None):
            timer.cancel()
        task = self._pending[call]
        if task is None:
            task = self._pending[call] = asyncio.create_task(self._driver.apply(call))
            task.add_done_callback(lambda _: self._pending.pop(call, None))
        return task
