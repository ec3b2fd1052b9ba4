"""A work queue: one run at a time for each key, and retries that back off."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

log = logging.getLogger(__name__)


class Queue:
    def __init__(self, work: Callable[[str], Awaitable[None]], start: float, cap: float) -> None:
        self.work, self.start, self.cap = work, start, cap
        self._wanted: dict[str, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def add(self, key: str) -> None:
        if key not in self._wanted:
            self._wanted[key] = asyncio.Event()
            task = asyncio.create_task(self._serve(key))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._wanted[key].set()

    def pause(self, failures: int) -> float:
        return min(self.cap, self.start * 2.0 ** min(failures - 1, 30))

    async def _serve(self, key: str) -> None:
        wanted, failures = self._wanted[key], 0
        while wanted.is_set() or failures:
            wanted.clear()
            try:
                await self.work(key)
                failures = 0
            except Exception as error:
                failures += 1
                log.warning("%s: %s", key, error)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(wanted.wait(), self.pause(failures))
        del self._wanted[key]
