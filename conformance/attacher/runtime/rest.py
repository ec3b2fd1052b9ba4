"""Measures how long the attacher really rests between a failed call and its retry.

By the clock, a pause also holds the time that the attacher waited for a core, the API server, its
watch or this process. So it is sampled while a retry is due, and the time between two samples is
rest if it was idle at both and nothing was recorded. The next sample must find the same, because
after a stall of this process a request may lie unread. The sum is never more than the true pause.
"""

import asyncio
import time

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.waiting import Waiting
from conformance.history.events import Call, Event, Reply
from conformance.recording.recorder import Recorder

_TICK = 0.015


class RestMeter:
    def __init__(self, recorder: Recorder, proxy: Proxy, waiting: Waiting) -> None:
        self._recorder, self._proxy, self._waiting = recorder, proxy, waiting
        self._total = 0.0
        self._volumes: dict[int, str] = {}
        """The volume of each open call."""
        self._failed: dict[str, float] = {}
        """For each volume whose last call failed, the total at that moment."""
        recorder.log.listeners.append(self._see)
        recorder.rested = self._since_failure
        recorder.spawn(self._sample())

    def _since_failure(self, volume: str) -> float | None:
        began = self._failed.pop(volume, None)
        return None if began is None else round(self._total - began, 3)

    def _see(self, event: Event) -> None:
        if isinstance(event, Call) and "volume_id" in event.request:
            self._volumes[event.id] = event.request["volume_id"]
        elif isinstance(event, Reply):
            volume = self._volumes.pop(event.id, None)
            if volume and (event.code != "OK" or event.ending != "answered"):
                self._failed[volume] = self._total

    def _idle(self) -> bool:
        watches = self._proxy.watches
        uninformed = watches.behind() and not watches.holding
        return not (self._proxy.writing or uninformed or self._waiting.busy())

    async def _sample(self) -> None:
        events = self._recorder.log.events
        recorded, idle_at, unconfirmed = 0, None, 0.0
        while True:
            await (asyncio.sleep(_TICK) if self._failed else self._recorder.notified())
            now, idle = time.monotonic(), bool(self._failed) and self._idle()
            if idle and idle_at is not None and recorded == len(events):
                self._total += unconfirmed
                unconfirmed = now - idle_at
            else:
                unconfirmed = 0.0
            recorded, idle_at = len(events), now if idle else None
