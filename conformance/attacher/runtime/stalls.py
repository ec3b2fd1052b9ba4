"""Measures how long the suite's own side stands still: etcd, the API server, or this process.

An attacher that is sent no events and gets no answers looks just like one that is stuck. So a
heartbeat reads from etcd, through the API server, for as long as the case runs.
"""

import asyncio
import time
from contextlib import suppress

from conformance.errors import SetupError
from conformance.history.events import PV
from conformance.kube.client import Api

_PERIOD = 1.0
_GRACE = 0.5
"""A beat may be this late on a machine that is merely busy."""


class StallMeter:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._stalls: list[tuple[float, float]] = []
        """When each ended, and how long it had lasted."""
        self._beaten = asyncio.Condition()
        self._hurry = asyncio.Event()

    async def run(self) -> None:
        while True:
            began = _time_not_computing()
            with suppress(TimeoutError):
                async with asyncio.timeout(_PERIOD):
                    await self._hurry.wait()
            self._hurry.clear()
            pause = min(_time_not_computing() - began, _PERIOD)
            try:
                await self._api.find(PV, "csi-conformance-heartbeat")  # No cache answers this.
                late = _time_not_computing() - began - pause - _GRACE
            except SetupError:
                late = _time_not_computing() - began
            if late > 0:
                self._stalls.append((time.monotonic(), late))
            async with self._beaten:
                self._beaten.notify_all()

    async def stalled_since(self, moment: float) -> float:
        """The seconds lost since then, by `time.monotonic`. It waits out a stall that goes on."""
        async with self._beaten:
            self._hurry.set()
            await self._beaten.wait()
        return sum(min(length, end - moment) for end, length in self._stalls if end > moment)


def _time_not_computing() -> float:
    """Judging a long history delays the heartbeat too, and is no stall."""
    return time.monotonic() - time.thread_time()
