"""The attacher's watches, as the proxy relays them: held, paced or expired on demand."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from conformance.attacher.proxy.clock import Clock
from conformance.attacher.proxy.messages import ApiReply, is_true, relayed_headers
from conformance.history.events import VA
from conformance.kube.client import lines
from conformance.recording.objects import RECORDED, ObjectRecorder
from conformance.recording.recorder import Recorder

_GONE = json.loads(ApiReply.failure(410, "Expired", "too old resource version").body)
_EXPIRED = json.dumps({"type": "ERROR", "object": _GONE}).encode() + b"\n"


@dataclass(eq=False)
class _RelayedWatch:
    kind: str
    listing: bool
    """Whether it is still sending the initial events of a streaming list."""
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    expired: bool = False


class Watches:
    def __init__(self, recorder: Recorder, objects: ObjectRecorder, clock: Clock) -> None:
        self.shown: dict[str, int] = {}
        """For each kind that the attacher lists or watches, the newest version it was sent."""
        self.wait_idle: Callable[[float, float], Awaitable[object]] | None = None
        """Waits until the attacher has been idle for some seconds, up to a limit."""
        self._recorder, self._objects, self._clock = recorder, objects, clock
        self._relays: set[_RelayedWatch] = set()
        self._held: set[str] = set()
        self._pace = 0.0
        self._too_old: dict[str, int] = {}

    def open(self, kind: str) -> bool:
        return any(relay.kind == kind and not relay.listing for relay in self._relays)

    def behind(self, listed_too: bool = False) -> bool:
        """Whether a change has yet to reach the attacher, of a kind that it watches or lists."""
        return any(
            self._objects.versions[kind] > shown and (listed_too or self.open(kind))
            for kind, shown in self.shown.items()
        )

    @property
    def holding(self) -> bool:
        return bool(self._held)

    def hold(self, *kinds: str) -> None:
        self._held.update(kinds or RECORDED)

    def release(self) -> None:
        self._held.clear()
        self._recorder.notify()

    def pace(self, seconds: float) -> None:
        """Deliver VolumeAttachment events one by one, each after so much idle time.

        PVs are not paced: a stale one can make a write fail, and the rules would then have to
        excuse the repeated call that the case is looking for.
        """
        self._pace = seconds

    @property
    def count(self) -> int:
        return len(self._relays)

    def expire(self, *kinds: str) -> None:
        """End the watches of these kinds, or else all, with 410 Gone, losing what was held."""
        lost = set(kinds or RECORDED)
        # Resuming from before what was lost must fail too, as on a real server.
        self._too_old |= {kind: self._objects.versions[kind] for kind in lost}
        for relay in self._relays:
            if relay.kind in lost:
                relay.expired = True
                relay.ended.set()
        self._held -= lost

    def close(self) -> None:
        """End every watch with no error, as a server does every few minutes."""
        for relay in self._relays:
            relay.ended.set()
        self._held.clear()

    async def relay(
        self, kind: str, request: web.BaseRequest, upstream: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers=relayed_headers(upstream))
        await response.prepare(request)
        since = request.query.get("resourceVersion", "")
        listing = is_true(request, "sendInitialEvents")
        resumes = since.isdigit() and since != "0" and not listing
        if resumes and int(since) < self._too_old.get(kind, 0):
            await response.write(_EXPIRED)
            return response
        self._show(kind, int(since) if resumes else self._objects.versions[kind])
        relay = _RelayedWatch(kind, listing)
        self._relays.add(relay)
        self._recorder.notify()
        copying = asyncio.create_task(self._copy(relay, upstream, response))
        ending = asyncio.create_task(relay.ended.wait())
        try:
            await asyncio.wait((copying, ending), return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._relays.discard(relay)
            copying.cancel()
            ending.cancel()
        if relay.expired:
            await response.write(_EXPIRED)
        elif copying.done():
            copying.result()
        return response

    def listed(self, kind: str, version: int) -> None:
        """Count a list as bringing the attacher up to date, unless a watch feeds its cache."""
        if not self.open(kind):
            self._show(kind, version)

    def _show(self, kind: str, version: int) -> None:
        self.shown[kind] = max(self.shown.get(kind, 0), version)

    async def _copy(
        self, relay: _RelayedWatch, upstream: aiohttp.ClientResponse, response: web.StreamResponse
    ) -> None:
        kind = relay.kind
        async for line in lines(upstream):
            event = json.loads(line)
            change = event["type"] in ("ADDED", "MODIFIED", "DELETED")
            if change:
                await self._objects.stored(kind, event["object"], event["type"] == "DELETED")
            # A streaming list is a list: it is neither paced nor held.
            if change and kind == VA and not relay.listing and self._pace and self.wait_idle:
                # With a plain sleep, two events could reach a starved attacher's cache at once.
                await self.wait_idle(self._pace, 20 * self._pace)
            while kind in self._held and not relay.listing:
                await self._recorder.notified()
            if relay.ended.is_set():
                return
            await response.write(self._clock.shown(line) + b"\n")
            if change:
                self._show(kind, int(event["object"]["metadata"]["resourceVersion"]))
            elif event["type"] == "BOOKMARK" and relay.listing:
                relay.listing = False
                self._recorder.notify()
