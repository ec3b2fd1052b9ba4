"""Carries the requests of one of the driver's connections, over one connection to the back end.

The two open and close together, so the driver sees the hang-ups that it would see without the
relay, and nothing is ever sent twice.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

import h11

from conformance.driver.launch.relay.engine import REFUSALS, Exchange, FaultEngine
from conformance.driver.launch.relay.origin import Origin
from conformance.driver.launch.relay.trust import client_context
from conformance.driver.launch.relay.wire import (
    Peer,
    Reply,
    cancel,
    decoded_headers,
    first_of,
    header,
    own_reply,
    reply_head,
    request_head,
)

_MAX_BUFFERED_BYTES = 8 * 1024 * 1024
_INJECTED = json.dumps({"message": "injected by csi-conformance"}).encode()
Body = AsyncIterator[tuple[bytes, bytes]]


@dataclass(frozen=True)
class Route:
    """Where a request goes. A transport overrides a method if it must change a head."""

    origin: Origin
    opened: bool = True
    """Whether --backend names it. If not, its requests are neither read nor failed."""

    def request_head(self, request: h11.Request) -> bytes:
        return request_head(request, request.target, request.headers.raw_items())

    def reply_head(self, reply: Reply) -> bytes:
        return reply_head(reply, reply.headers.raw_items())


class Connection:
    def __init__(self, driver: Peer, engine: FaultEngine) -> None:
        self.driver = driver
        self._engine = engine
        self._backend: Peer | None = None
        self._origin: Origin | None = None

    def close(self) -> None:
        self.driver.writer.close()
        self._disconnect()

    async def next_request(self) -> h11.Request | None:
        """None once either side has closed the idle connection."""
        if backend := self._backend:
            await first_of(self.driver.wait_readable(), backend.wait_readable())
            if not self.driver.has_data:
                if backend.has_data:  # Some servers say 408 before they close.
                    await self.driver.send(await backend.read())
                return None
            if backend.ended:
                self._disconnect()
        try:
            return await self.driver.request()
        except h11.RemoteProtocolError:
            if not self.driver.ended:
                self._engine.trouble = "The driver sent the relay something other than HTTP/1.1."
            return None

    async def carry(self, request: h11.Request, route: Route) -> bool:
        """Return whether the connection can take another request."""
        engine, body = self._engine, self.driver.body()
        exchange = engine.begin(
            request.method.decode(),
            route.origin,
            request.target.decode(errors="replace"),
            decoded_headers(request),
            route.opened,
        )
        if not (route.opened and engine.armed):
            return await self._forward(request, route, exchange, b"", body)
        # The fault may depend on the body, and the back end must see nothing of a failed request.
        if header(request, b"expect").lower() == b"100-continue":
            exchange.continued = True
            await self.driver.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        start = bytearray()
        async for framed, content in body:
            exchange.add_sent(content)
            start += framed
            if len(start) > _MAX_BUFFERED_BYTES:
                break
        fault = await engine.decide(exchange)
        if fault == "held":
            async with engine.holding(exchange):
                self._disconnect()  # The back end may have closed it meanwhile.
                return await self._forward(request, route, exchange, bytes(start), body)
        if fault in ("", "lost"):
            return await self._forward(request, route, exchange, bytes(start), body)
        engine.record(exchange, status := REFUSALS.get(fault, 0))
        if status:
            await self.driver.send(_refusal(status, request))
        return False

    async def tunnel(self, origin: Origin, greeting: bytes) -> None:
        """Connect, say `greeting` to the driver, and leave TLS to the two ends."""
        backend = await self._connect(origin._replace(scheme="http"))
        await self.driver.send(greeting)
        await self._pass_unread(backend, origin)

    async def _pass_unread(self, backend: Peer, origin: Origin) -> None:
        async def pipe(source: Peer, sink: Peer, on_data: Callable[[], None]) -> None:
            with suppress(OSError):
                while data := await source.read():
                    on_data()
                    await sink.send(data)
            sink.end_sending()

        await asyncio.gather(
            pipe(self.driver, backend, lambda: self._engine.record_unread(origin)),
            pipe(backend, self.driver, lambda: None),
        )

    async def _forward(
        self, request: h11.Request, route: Route, exchange: Exchange, start: bytes, rest: Body
    ) -> bool:
        engine = self._engine
        try:
            backend = await self._connect(route.origin)
        except OSError:
            exchange.fault = ""
            engine.record(exchange, 0)
            return False
        sent = asyncio.Event()

        async def send() -> None:
            with suppress(OSError, h11.RemoteProtocolError):
                await backend.send(route.request_head(request) + start)
                async for framed, content in rest:
                    exchange.add_sent(content)
                    await backend.send(framed)
                engine.learn_body(exchange)
                sent.set()
                if exchange.fault:  # It must take effect, whatever the driver does.
                    return
                await self.driver.wait_ended()
            backend.end_sending()

        sending = asyncio.create_task(send())
        try:
            reply = await self._final_reply(backend, request, route, exchange)
            if reply:
                engine.record(exchange, reply.status_code, decoded_headers(reply))
            else:
                engine.record(exchange, 0)
            if exchange.fault == "lost":
                return False
            if reply is None:
                await self.driver.send(await backend.read() if backend.has_data else b"")
                return False
            await self.driver.send(route.reply_head(reply))
            if reply.status_code != 101:
                async for framed, content in backend.body():
                    engine.learn_reply(exchange, content)
                    await self.driver.send(framed)
                if not sent.is_set():  # The back end has answered before the end of the body.
                    await first_of(sent.wait(), backend.wait_readable(), asyncio.wait([sending]))
                return sent.is_set()
        finally:
            engine.end_reply(exchange)
            await cancel(sending)
        await self._pass_unread(backend, route.origin)
        return False

    async def _final_reply(
        self, backend: Peer, request: h11.Request, route: Route, exchange: Exchange
    ) -> Reply | None:
        """Pass interim replies on. None if the back end hangs up, or does not speak HTTP."""
        with suppress(OSError, h11.RemoteProtocolError):
            async for reply in backend.replies(request):
                if reply.status_code >= 200 or reply.status_code == 101:
                    return reply
                if not (reply.status_code == 100 and exchange.continued):
                    await self.driver.send(route.reply_head(reply))
        return None

    async def _connect(self, origin: Origin) -> Peer:
        if self._backend is None or self._origin != origin:
            self._disconnect()
            tls = client_context() if origin.scheme == "https" else None
            try:
                streams = await asyncio.open_connection(origin.host, origin.port, ssl=tls)
            except OSError as error:
                self._engine.note_unreachable(origin, error)
                raise
            self._backend, self._origin = Peer(*streams), origin
        return self._backend

    def _disconnect(self) -> None:
        if self._backend:
            self._backend.writer.close()
            self._backend = None


def _refusal(status: int, request: h11.Request) -> bytes:
    headers = [(b"Content-Type", b"application/json")]
    if status == 401:
        headers.append((b"WWW-Authenticate", b'Bearer error="invalid_token"'))
    elif status != 403:
        headers.append((b"Retry-After", b"1"))
    return own_reply(status, headers, b"" if request.method == b"HEAD" else _INJECTED)
