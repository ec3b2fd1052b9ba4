"""The attacher suite's waits, for a subject that may have more than one program."""

import asyncio
from collections.abc import Callable

from conformance.attacher.runtime.waiting import Waiting

_TICK = 0.05
_NEVER_IDLE = 10
"""A subject that is never idle is watched for this many times as long, by the clock."""


class OrchestratorWaiting(Waiting):
    also_busy: Callable[[], bool] = staticmethod(lambda: False)
    also_stopped: Callable[[], bool] = staticmethod(lambda: False)

    def busy(self) -> bool:
        return super().busy() or self.also_busy()

    def stopped(self) -> bool:
        return super().stopped() or self.also_stopped()

    async def watch(self, seconds: float, until: Callable[[], object]) -> bool:
        """Wait for something that need not happen, for that long of idle time. Say if it did."""
        idle, limit = 0.0, await self._now() + _NEVER_IDLE * seconds
        while idle < seconds and await self._now() < limit:
            if until():
                return True
            await asyncio.sleep(_TICK)
            idle += 0 if self.busy() else _TICK
        return False
