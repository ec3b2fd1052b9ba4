"""Measures how long the attacher is idle between a failed call and its retry.

Real time also includes its waits for a core, the API server, its watch and this process. So it is
sampled while a retry is due, and only proven idle time counts: never more than the true pause.
"""

import asyncio

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.idle_clock import IdleClock
from conformance.attacher.runtime.waiting import Waiting
from conformance.history.events import Call, Event, Reply
from conformance.recording.recorder import Recorder

_TICK = 0.015


class RestMeter:
    def __init__(self, recorder: Recorder, proxy: Proxy, waiting: Waiting) -> None:
        self._recorder, self._proxy, self._waiting = recorder, proxy, waiting
        self._clock = IdleClock(self._busy)
        self._volumes: dict[int, str] = {}
        """The volume of each open call."""
        self._failed: dict[str, float] = {}
        """For each volume whose last call failed, the idle time up to that moment."""
        recorder.log.listeners.append(self._see)
        recorder.rested = self._since_failure
        recorder.spawn(self._sample())

    def _since_failure(self, volume: str) -> float | None:
        began = self._failed.pop(volume, None)
        return None if began is None else round(self._clock.proven - began, 3)

    def _see(self, event: Event) -> None:
        self._clock.interrupt()
        if isinstance(event, Call) and "volume_id" in event.request:
            self._volumes[event.id] = event.request["volume_id"]
        elif isinstance(event, Reply):
            volume = self._volumes.pop(event.id, None)
            if volume and (event.code != "OK" or event.ending != "answered"):
                self._failed[volume] = self._clock.proven

    def _busy(self) -> bool:
        watches = self._proxy.watches
        uninformed = watches.behind() and not watches.holding
        return bool(self._proxy.writing) or uninformed or self._waiting.busy()

    async def _sample(self) -> None:
        while True:
            await (asyncio.sleep(_TICK) if self._failed else self._recorder.notified())
            if self._failed:
                self._clock.sample()
