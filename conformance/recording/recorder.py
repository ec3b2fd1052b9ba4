"""Feeds an event log from the mock's journal, in an order that rules can rely on.

A history has several sources: the scenario, the mock's journal, and, where there is an API server,
the watches of `objects.py` and the proxy. Each is in order by itself, but each arrives with its
own delay. Two barriers merge them:

- `Recorder.drain()` takes in every call so far. It runs before anything that a call may have
  caused is recorded, so a cause is never after its effect.
- `ObjectRecorder.stored()` waits until a version of an object is recorded. The proxy runs it before
  the attacher can learn of that version, so a change is never after a call that it caused.

Both recorders live on the shared event loop. Other threads add to the log directly.
"""

import asyncio
import contextlib
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any

from conformance.history.calls import mapping
from conformance.history.events import Backend, Call, Reply
from conformance.recording.log import EventLog
from mockdriver.control.client import AsyncClient, ControlError
from mockdriver.protocol.journal import CallEnded, CallStarted, JournalPage

_FIRST_OWN_CALL = 10**9
"""The suite's own calls to a driver are numbered clear of those in the journal."""


class Recorder:
    def __init__(self, log: EventLog, mock: AsyncClient, only: str = "") -> None:
        """With `only`, the mock is shared, and calls count if their volume ID contains it."""
        self.log = log
        self.open_calls: dict[int, Call] = {}
        self.labels: dict[str, str] = {}
        """What the history calls each of the case's faults."""
        self.fired: Counter[str] = Counter()
        self.rested: Callable[[str], float | None] = lambda volume: None
        """Gives `Call.rested` for the volume's next call."""
        self.listed: set[str] | None = None
        """If set, a listing is recorded with only these volumes, and not a vendor's others."""
        self.others_called = float("-inf")
        """When a shared mock last got a call for a volume that is not this case's."""
        self._mock, self._only = mock, only
        self._waiters: list[asyncio.Future[None]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._draining = asyncio.Lock()
        self._drains = 0

    async def start(self) -> None:
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()
        self.log.call_ids = itertools.count(_FIRST_OWN_CALL)
        self.log.listeners.append(lambda _: self.notify())
        page = await self._mock.read_journal(None)
        self._cursor, self._mock_began = page.cursor, page.now - self.log.now()
        self.spawn(self._follow_journal())

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run something until the case ends. If it fails, the history cannot be trusted."""

        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.log.doubt(f"recording failed: {type(error).__name__}: {error}", spoils=True)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finish)

    async def step(
        self, action: str, text: str, kind: str = "", name: str = "", **data: Any
    ) -> None:
        """Record a step of the suite's, after every call that came before it."""
        await self.drain()
        self.log.step(action, text, kind, name, **data)

    def notify(self) -> None:
        """Wake whoever waits for something to happen. Any thread may call it."""
        if threading.current_thread() is not self._thread:
            self._loop.call_soon_threadsafe(self.notify)
            return
        for waiter in self._waiters:
            _wake(waiter)

    async def notified(self, timeout: float | None = None) -> None:
        self._waiters.append(waiter := self._loop.create_future())
        timer = None if timeout is None else self._loop.call_later(timeout, _wake, waiter)
        try:
            await waiter
        finally:
            self._waiters.remove(waiter)
            if timer:
                timer.cancel()

    async def drain(self) -> None:
        wanted = self._drains + 1  # Callers share any read that starts after they asked.
        async with self._draining:
            if self._drains < wanted:
                self._drains += 1
                while self._take(await self._mock.read_journal(self._cursor)):
                    pass

    async def _follow_journal(self) -> None:
        with contextlib.suppress(ControlError):  # The next drain reports it.
            while True:
                self._take(await self._mock.read_journal(self._cursor, wait=5))
                await asyncio.sleep(0.01)

    def _take(self, page: JournalPage) -> bool:
        if page.dropped:
            self.log.doubt("the mock's journal dropped entries before they were read", spoils=True)
        for entry in page.entries:
            if entry.seq <= self._cursor:
                continue
            t = round(entry.time - self._mock_began, 4)
            if isinstance(entry, CallStarted):
                self._take_call(t, entry)
            elif isinstance(entry, CallEnded):
                if self.open_calls.pop(entry.call, None):
                    response = self._ours(entry.response)
                    self.log.add(
                        Reply(t, entry.call, entry.code, entry.message, response, entry.ending)
                    )
            elif self._only in entry.volume:
                self.log.add(Backend(t, entry.volume, entry.node, entry.published))
        self._cursor = max(self._cursor, page.cursor)
        return page.more

    def _take_call(self, t: float, entry: CallStarted) -> None:
        if entry.rpc == "ListVolumes" or self._only in entry.request.get("volume_id", ""):
            self.fired[entry.fault] += 1
            fault = self.labels.get(entry.fault, entry.fault)
            timeout = None if entry.timeout is None else round(entry.timeout, 3)
            rested = self.rested(entry.request.get("volume_id", ""))
            self.open_calls[entry.call] = Call(
                t,
                entry.call,
                entry.rpc,
                entry.request,
                timeout,
                fault,
                rested=rested,
                node=entry.node,
            )
            self.log.add(self.open_calls[entry.call])
        elif "volume_id" in entry.request:
            self.others_called = t

    def _ours(self, response: dict[str, Any]) -> dict[str, Any]:
        if self.listed is not None and "entries" in response:
            entries = [(mapping(e, "volume").get("volume_id"), e) for e in response["entries"]]
            return response | {"entries": [entry for id, entry in entries if id in self.listed]}
        if not self._only or "entries" not in response:
            return response
        return response | {"entries": [e for e in response["entries"] if self._only in str(e)]}


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
