"""Builds one case's history, in an order that rules can rely on.

Object changes come from one watch a kind, so each object's are complete and in order. Calls come
from the mock's journal. Two barriers merge them:

- `drain()` takes in every call so far. It runs before anything that a call may have caused is
  recorded, so a cause is never after its effect.
- `stored()` waits until a version of an object is recorded. The proxy runs it before the attacher
  can learn of that version, so behind the proxy a change is never after a call that it caused.
"""

import asyncio
import contextlib
import json
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, Literal

import aiohttp

from conformance.history.events import (
    CSI_NODE,
    PV,
    VA,
    Backend,
    Call,
    Change,
    Doubt,
    Event,
    Reply,
    Step,
)
from conformance.history.steps import Action
from conformance.kube.client import Api, Object, explain, lines
from conformance.recording.redaction import Redactor
from mockdriver.control.client import AsyncClient, ControlError
from mockdriver.server.journal import CallEnded, CallStarted, JournalPage

RECORDED = (VA, PV, CSI_NODE)
_WATCH_LAG = 20


class Recorder:
    def __init__(
        self, api: Api, mock: AsyncClient, selector: str, proxied: bool, only: str = ""
    ) -> None:
        """With `only`, the mock is shared, and calls count if their volume ID contains it."""
        self.events: list[Event] = []
        self.current: dict[tuple[str, str], Change] = {}
        self.versions = dict.fromkeys(RECORDED, 0)
        self.open_calls: dict[int, Call] = {}
        self.labels: dict[str, str] = {}
        """What the history calls each of the case's faults."""
        self.fired: Counter[str] = Counter()
        self.secrets = Redactor()
        self.listeners: list[Callable[[Event], None]] = []
        self.selector = selector
        self._api, self._mock, self._proxied, self._only = api, mock, proxied, only
        self._positions: dict[tuple[str, int | None], int] = {}
        self._awaited: dict[tuple[str, int | None], asyncio.Event] = {}
        self._notification = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._draining = asyncio.Lock()
        self._drains = 0
        self._began = time.monotonic()

    async def start(self) -> None:
        page = await self._mock.read_journal(None)
        self._cursor, self._mock_began = page.cursor, page.now - self.now()
        self.spawn(self._follow_journal())
        watches = await asyncio.gather(*(self._open_watch(kind) for kind in RECORDED))
        for kind, response in zip(RECORDED, watches, strict=True):
            self.spawn(self._follow_watch(kind, response))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run something until the case ends. If it fails, the history cannot be trusted."""

        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.doubt(
                    f"recording failed: {type(error).__name__}: {explain(error)}", spoils=True
                )

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finish)

    def now(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def add(self, event: Event) -> None:
        self.events.append(event)
        for listener in self.listeners:
            listener(event)
        self.notify()

    def doubt(self, reason: str, spoils: bool = False) -> None:
        self.add(Doubt(self.now(), reason, spoils))

    async def step(
        self, action: str, text: str, kind: str = "", name: str = "", **data: Any
    ) -> None:
        await self.drain()
        self.add(Step(self.now(), action, text, kind, name, data))

    def notify(self) -> None:
        """Wake whoever waits for something to happen."""
        self._notification.set()
        self._notification = asyncio.Event()

    async def notified(self, timeout: float | None = None) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._notification.wait()

    async def drain(self) -> None:
        wanted = self._drains + 1  # Callers share any read that starts after they asked.
        async with self._draining:
            if self._drains < wanted:
                self._drains += 1
                while self._take(await self._mock.read_journal(self._cursor)):
                    pass

    async def stored(self, kind: str, item: Object, gone: bool = False) -> int | None:
        """Wait for a version that the API server has given out, and return its position."""
        metadata = item.get("metadata", {})
        # The reply to a write that removes an object shows the object, and not its last version.
        gone = gone or ("deletionTimestamp" in metadata and not metadata.get("finalizers"))
        uid = metadata.get("uid") or item.get("details", {}).get("uid", "")
        version = None if gone else int(metadata["resourceVersion"])
        if (uid, version) not in self._positions and (not version or self.versions[kind] < version):
            arrived = self._awaited.setdefault((uid, version), asyncio.Event())
            try:
                async with asyncio.timeout(_WATCH_LAG):
                    await arrived.wait()
            except TimeoutError:
                self.doubt(f"the suite's watch missed a change of a {kind}", spoils=True)
        return self._positions.get((uid, version))

    def credit(self, position: int | None, since: int, by: Literal["suite", "attacher"]) -> bool:
        """Name the author of a change, unless it is older than the write that returned it."""
        if position is None or position < since:
            return False
        change = self.events[position]
        if not isinstance(change, Change) or change.by == "suite":
            return False
        self.events[position] = replace(change, by=by)
        return True

    async def _follow_journal(self) -> None:
        with contextlib.suppress(ControlError):  # The next drain reports it.
            while True:
                self._take(await self._mock.read_journal(self._cursor, wait=5))
                await asyncio.sleep(0.01)

    def _take(self, page: JournalPage) -> bool:
        if page.dropped:
            self.doubt("the mock's journal dropped entries before they were read", spoils=True)
        for entry in page.entries:
            if entry.seq <= self._cursor:
                continue
            t = round(entry.time - self._mock_began, 4)
            if isinstance(entry, CallStarted):
                self._take_call(t, entry)
            elif isinstance(entry, CallEnded):
                if self.open_calls.pop(entry.call, None):
                    response = self._ours(entry.response)
                    self.add(
                        Reply(t, entry.call, entry.code, entry.message, response, entry.ending)
                    )
            elif self._only in entry.volume:
                self.add(Backend(t, entry.volume, entry.node, entry.published))
        self._cursor = max(self._cursor, page.cursor)
        return page.more

    def _take_call(self, t: float, entry: CallStarted) -> None:
        if entry.rpc == "ListVolumes" or self._only in entry.request.get("volume_id", ""):
            self.fired[entry.fault] += 1
            fault = self.labels.get(entry.fault, entry.fault)
            timeout = None if entry.timeout is None else round(entry.timeout, 3)
            self.open_calls[entry.call] = Call(
                t, entry.call, entry.rpc, entry.request, timeout, fault
            )
            self.add(self.open_calls[entry.call])

    def _ours(self, response: dict[str, Any]) -> dict[str, Any]:
        if not self._only or "entries" not in response:
            return response
        return response | {"entries": [e for e in response["entries"] if self._only in str(e)]}

    async def _open_watch(self, kind: str) -> aiohttp.ClientResponse:
        # Version 0 starts anywhere, which loses nothing while the case has no object of the kind.
        query = {
            "watch": "true",
            "labelSelector": self.selector,
            "resourceVersion": str(self.versions[kind]),
        }
        try:
            return await self._api.open("GET", self._api.path(kind), query)
        except (aiohttp.ClientError, OSError) as error:
            raise self._api.unreachable(error) from None

    async def _follow_watch(self, kind: str, response: aiohttp.ClientResponse) -> None:
        while True:
            async with response:
                response.raise_for_status()
                async for line in lines(response):
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise LookupError(
                            f"the suite's watch had a gap ({event['object']['code']})"
                        )
                    if not self._proxied:  # Otherwise the proxy drained when the write came.
                        await self.drain()
                    self._take_change(kind, event["object"], event["type"] == "DELETED")
                    if kind == VA and self.secrets.finds(line.decode()):
                        where = {"where": "the VolumeAttachment"}
                        self.add(Step(self.now(), Action.LEAK, "find a secret", kind, "", where))
            response = await self._open_watch(kind)

    def _take_change(self, kind: str, item: Object, gone: bool) -> None:
        metadata = item["metadata"]
        status = item.get("status", {}) if kind == VA else {}
        before = self.current.get((kind, metadata["name"]))
        new = kind == CSI_NODE or not before or before.uid != metadata["uid"]
        change = Change(
            self.now(),
            kind,
            metadata["name"],
            metadata["uid"],
            int(metadata["resourceVersion"]),
            "cluster" if self._proxied else "attacher",
            gone=gone,
            deleting="deletionTimestamp" in metadata,
            finalizers=() if gone else tuple(metadata.get("finalizers", ())),
            attached=bool(status.get("attached")),
            metadata=status.get("attachmentMetadata") or {},
            attach_error=_error(status, "attachError"),
            detach_error=_error(status, "detachError"),
            spec=item.get("spec", {}) if new else {},
        )
        self.current[kind, change.name] = change
        self.versions[kind] = max(self.versions[kind], change.version)
        key = change.uid, None if gone else change.version
        self._positions[key] = len(self.events)
        self.add(change)
        if arrived := self._awaited.pop(key, None):
            arrived.set()


def _error(status: Object, key: str) -> str | None:
    return None if status.get(key) is None else str(status[key].get("message", ""))
