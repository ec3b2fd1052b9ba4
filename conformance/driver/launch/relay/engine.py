"""Decides what happens to each request of a driver's, and records it. It does no I/O."""

import asyncio
import re
import time
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from conformance.driver.launch.bypass import Traffic
from conformance.driver.launch.credentials import Credentials
from conformance.driver.launch.relay.origin import Origin
from conformance.driver.launch.relay.sessions import Sessions, is_login
from conformance.driver.launch.requests import (
    BackendRequest,
    RequestFault,
    is_background,
    only_logs_in,
    operation_of,
    shape_of,
)

REFUSALS = {"401": 401, "403": 403, "429": 429, "500": 500, "expired": 401}
"""The faults that the relay answers itself, with their statuses."""
_KEPT_BYTES = 64 * 1024
"""How much of a body is searched for credentials and links."""
_NAMED_WITHIN = 4096
"""How much of a body is searched for the name of its operation, and for a volume's."""
_MAX_PATH = 300
_MAX_LINKS = 5
_BURST_SECONDS = 0.002
_LINK = re.compile(r"https?://[\w.-]{1,253}(?::\d{1,5})?", re.ASCII)


@dataclass
class Exchange:
    """A request on its way through the relay, and the start of its reply."""

    method: str
    origin: Origin
    path: str
    query: str
    headers: Sequence[tuple[str, str]]
    opened: bool
    began: float = field(default_factory=time.monotonic)
    sent: bytes = b""
    received: bytes = b""
    compressed: bool = False
    fault: str = ""
    continued: bool = False
    """Whether the relay itself has said "100 Continue"."""
    position: int | None = None
    """That of its latest record."""

    def add_sent(self, content: bytes) -> None:
        self.sent += content[: _KEPT_BYTES - len(self.sent)]

    @property
    def details(self) -> str:
        """Where an operation or a volume may be named, other than in the path."""
        headers = " ".join(f"{name}: {value}" for name, value in self.headers)
        return f"{self.query} {self.sent[:_NAMED_WITHIN].decode(errors='replace')} {headers}"

    @property
    def reply_text(self) -> str:
        body = self.received
        if self.compressed:
            with suppress(zlib.error):
                body = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body, _KEPT_BYTES)
        return body.decode(errors="replace").replace("\\/", "/")

    @property
    def shape(self) -> str:
        return shape_of(self.method, self.origin.host + self.path, self.details)

    @property
    def logs_in(self) -> bool:
        return is_login(self.path, operation_of(self.details))


class FaultEngine:
    def __init__(self, backends: Sequence[Origin], credentials: Credentials) -> None:
        self.backends = backends
        self.requests: list[BackendRequest] = []
        self.unread: dict[str, list[float]] = {}
        """For each origin, when the driver sent it bytes in a tunnel or after an upgrade."""
        self.unopened: set[str] = set()
        """The hosts that the driver has asked the proxy for, and that --backend does not name."""
        self.volumes: set[str] = set()
        """The IDs of the run's volumes. A request that names one is never background traffic."""
        self.sessions = Sessions()
        self.trouble = ""
        """A sentence on the last connection that could not be made."""
        self._credentials = credentials
        self._fault: RequestFault | None = None
        self._matches = 0
        self._held: asyncio.Future[None] | None = None
        self._release = asyncio.Event()
        self._release_on_request = False

    async def inject(self, fault: RequestFault | None) -> None:
        """Replace the fault. A held request is delivered, and answered, before this returns."""
        self._fault, self._matches = fault, 0
        self.sessions.expire(fault is not None and fault.kind == "expired")
        await self._deliver_held()

    async def release_on_request(self) -> None:
        """Deliver the held request just before the next one that could show its effect."""
        self._release_on_request = True

    @property
    def armed(self) -> bool:
        """Whether a request needs `decide`. If not, it can be passed on as it arrives."""
        return self._fault is not None or self._held is not None

    def begin(
        self,
        method: str,
        origin: Origin,
        target: str,
        headers: Sequence[tuple[str, str]],
        opened: bool = True,
    ) -> Exchange:
        path, _, query = re.sub(r"^\w+://[^/?]*", "", target).partition("?")
        # Some servers keep a session's ID in the path, after a semicolon.
        exchange = Exchange(method, origin, path.partition(";")[0] or "/", query, headers, opened)
        if opened:
            self._credentials.learn(headers, query, b"")
            self.sessions.see_request(headers, query)
        else:
            self.record_unread(origin)
        return exchange

    def learn_body(self, exchange: Exchange) -> None:
        if exchange.opened and exchange.sent:
            self._credentials.learn((), "", exchange.sent)

    async def decide(self, exchange: Exchange) -> str:
        """The kind of the fault that this request meets, or ""."""
        self.learn_body(exchange)
        if self._in_background(exchange):
            return ""
        if self._release_on_request and not only_logs_in(exchange.path):
            await self._deliver_held()
        fault = self._fault
        if fault is None or fault.shape not in (None, exchange.shape):
            return ""
        if fault.kind == "expired" and (
            exchange.logs_in or not self.sessions.is_expired(exchange.headers, exchange.query)
        ):
            return ""
        self._matches += 1
        if self._matches <= fault.skip:
            return ""
        if not fault.lasting:
            self._fault = None
        exchange.fault = fault.kind
        return fault.kind

    @asynccontextmanager
    async def holding(self, exchange: Exchange) -> AsyncIterator[None]:
        """Wait for the request's release. The block delivers it."""
        self._held = held = asyncio.get_running_loop().create_future()
        self._release.clear()
        self.record(exchange, 0)
        try:
            await self._release.wait()
            exchange.fault = "released"
            yield
        finally:
            held.set_result(None)

    def record(
        self, exchange: Exchange, status: int, headers: Sequence[tuple[str, str]] = ()
    ) -> None:
        """Call it before the driver can see the outcome. `headers` are those of the reply."""
        if not exchange.opened:
            return
        if headers:
            exchange.compressed = any(name == "content-encoding" for name, _ in headers)
            self._credentials.learn(headers, "", b"")
            if exchange.logs_in:
                self.sessions.hand_out(" ".join(value for _, value in headers))
        if self._in_background(exchange):
            return
        exchange.position = len(self.requests)
        self.requests.append(
            BackendRequest(
                time.monotonic(),
                exchange.method,
                self._credentials.hide_in_path(exchange.path)[:_MAX_PATH],
                exchange.shape,
                status,
                exchange.fault,
                operation=operation_of(exchange.details),
                origin=str(exchange.origin),
                began=exchange.began,
                digest=hash((exchange.method, exchange.path, exchange.query, exchange.sent)),
            )
        )

    def learn_reply(self, exchange: Exchange, content: bytes) -> None:
        """Take in the next part of a reply's body, before the driver can use what it says."""
        if not exchange.opened or len(exchange.received) >= _KEPT_BYTES:
            return
        exchange.received = (exchange.received + content)[:_KEPT_BYTES]
        text = exchange.reply_text
        if exchange.logs_in:
            self._credentials.learn((), "", text.encode())
            self.sessions.hand_out(text)
        if exchange.position is not None and (found := _LINK.findall(text)):
            links = tuple(dict.fromkeys(found))[:_MAX_LINKS]
            self.requests[exchange.position] = replace(
                self.requests[exchange.position], links=links
            )

    def end_reply(self, exchange: Exchange) -> None:
        if exchange.received:
            self._credentials.learn_reply(exchange.reply_text)

    def record_unread(self, origin: Origin) -> None:
        """The driver has sent bytes that the relay passes on unread."""
        now, times = time.monotonic(), self.unread.setdefault(str(origin), [])
        if not times or now - times[-1] > _BURST_SECONDS:
            times.append(now)

    def traffic(self, start: float, end: float) -> Traffic:
        """What the driver sent between two times of `time.monotonic`."""
        unread = [
            o for o, times in list(self.unread.items()) if any(start < t < end for t in times)
        ]
        return Traffic([r for r in self.requests if start < r.began < end], set(unread))

    def note_unreachable(self, origin: Origin, error: OSError) -> None:
        if origin in self.backends:
            self.trouble = f"The relay could not reach --backend {origin}: {error}."

    def _in_background(self, exchange: Exchange) -> bool:
        return is_background(exchange.path, exchange.details, self.volumes)

    async def _deliver_held(self) -> None:
        if held := self._held:
            self._release.set()
            await asyncio.shield(held)
            self._held = None
        self._release_on_request = False
