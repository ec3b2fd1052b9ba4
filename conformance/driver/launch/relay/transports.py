"""The two ways in which a driver reaches the relay: at another URL, or through a proxy."""

import asyncio
import base64
import hmac
import re
import secrets
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import h11

from conformance.driver.launch.relay.connection import Connection, Route
from conformance.driver.launch.relay.engine import FaultEngine
from conformance.driver.launch.relay.origin import DEFAULT_PORTS, Origin
from conformance.driver.launch.relay.trust import (
    CA_VARIABLES,
    issue_certificates,
    trusted_certificates,
)
from conformance.driver.launch.relay.wire import (
    Headers,
    Peer,
    Reply,
    cancel,
    header,
    own_reply,
    reply_head,
    request_head,
)

_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_FOR_THE_PROXY = (b"proxy-authorization", b"proxy-connection")
# A client would not send such a cookie back to plain HTTP on loopback.
_COOKIE_LIMITS = re.compile(rb";\s*(secure|domain=[^;]*)(?=;|$)", re.IGNORECASE)


class Transport(ABC):
    """Listens on loopback."""

    address: Origin

    def __init__(self, engine: FaultEngine) -> None:
        self._engine = engine
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=1024)
        self.address = Origin("http", "127.0.0.1", self._server.sockets[0].getsockname()[1])

    async def close(self) -> None:
        self._server.close()
        await cancel(*self._tasks)

    @abstractmethod
    async def _serve(self, connection: Connection) -> None: ...

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._run(Peer(reader, writer)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run(self, driver: Peer) -> None:
        connection = Connection(driver, self._engine)
        try:
            with suppress(OSError, h11.RemoteProtocolError):
                await self._serve(connection)
        finally:
            connection.close()

    async def _carry_all(self, connection: Connection, route: Route) -> None:
        while request := await connection.next_request():
            if not await connection.carry(request, route):
                return


class Gateway(Transport):
    """For `{backend}`: plain HTTP at an address that stands for the back end's."""

    def url_for(self, backend: str) -> str:
        return re.sub(
            r"^\w+://([^/?#]*@)?[^/?#]*", rf"http://\g<1>{self.address.authority}", backend
        )

    async def _serve(self, connection: Connection) -> None:
        await self._carry_all(connection, _Moved(self._engine.backends[0], relay=self.address))


@dataclass(frozen=True, kw_only=True)
class _Moved(Route):
    """Moves URLs in headers, such as a redirect's, to the side that they go to."""

    relay: Origin

    def request_head(self, request: h11.Request) -> bytes:
        host = self.origin.authority.encode()
        moved = move_urls(request.headers.raw_items(), self.relay, self.origin)
        headers = [(name, host if name.lower() == b"host" else value) for name, value in moved]
        return request_head(request, _origin_form(request.target), headers)

    def reply_head(self, reply: Reply) -> bytes:
        headers = [
            (name, _COOKIE_LIMITS.sub(b"", value) if name.lower() == b"set-cookie" else value)
            for name, value in move_urls(reply.headers.raw_items(), self.origin, self.relay)
        ]
        return reply_head(reply, headers)


class Proxy(Transport):
    """Opens TLS to the hosts of --backend, and tunnels the others. It needs a password."""

    def __init__(self, engine: FaultEngine) -> None:
        super().__init__(engine)
        self.password = secrets.token_hex(24)
        self._authorization = base64.b64encode(f"driver:{self.password}".encode())
        hosts = {origin.host for origin in engine.backends if origin.scheme == "https"}
        self._authority, self._contexts = issue_certificates(hosts)

    def variables(self, directory: Path) -> dict[str, str]:
        """Those that send a driver here. It still trusts what it did, for the tunnelled hosts."""
        bundle = directory / "ca-bundle.pem"
        bundle.write_bytes(self._authority + trusted_certificates())
        url = f"http://driver:{self.password}@{self.address.authority}"
        proxies = ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy")
        return dict.fromkeys(proxies, url) | dict.fromkeys(CA_VARIABLES, str(bundle))

    async def _serve(self, connection: Connection) -> None:
        driver, engine = connection.driver, self._engine
        while request := await connection.next_request():
            given = header(request, b"proxy-authorization").rpartition(b" ")[2]
            if not hmac.compare_digest(given, self._authorization):
                engine.trouble = "A request to the relay lacked the password in HTTPS_PROXY."
                challenge = (b"Proxy-Authenticate", b'Basic realm="csi-conformance"')
                return await driver.send(own_reply(407, [challenge]))
            connect = request.method == b"CONNECT"
            try:
                origin = Origin.of(("https://" if connect else "") + request.target.decode())
            except ValueError:
                return await driver.send(own_reply(400))
            if connect:
                return await self._connect(connection, origin)
            if origin not in engine.backends:
                engine.unopened.add(str(origin))
            if not await connection.carry(request, _Proxied(origin, origin in engine.backends)):
                break
        return None

    async def _connect(self, connection: Connection, wanted: Origin) -> None:
        driver, engine = connection.driver, self._engine
        named = [o for o in engine.backends if (o.host, o.port) == (wanted.host, wanted.port)]
        if not named:
            engine.unopened.add(str(wanted))
            engine.record_unread(wanted)
            try:
                await connection.tunnel(wanted, _ESTABLISHED)
            except OSError:
                await driver.send(own_reply(502))
            return
        origin = named[0]
        driver.writer.write(_ESTABLISHED)
        if origin.scheme == "https":
            try:
                await driver.writer.start_tls(self._contexts[origin.host])
            except OSError:
                engine.trouble = (
                    f"The driver broke off TLS with the relay, for {origin}. It must speak "
                    f"HTTP/1.1, and trust the file in one of {', '.join(CA_VARIABLES)}."
                )
                raise
        await self._carry_all(connection, Route(origin))


class _Proxied(Route):
    """A request in clear text, which names its host to the proxy in its first line."""

    def request_head(self, request: h11.Request) -> bytes:
        headers = [f for f in request.headers.raw_items() if f[0].lower() not in _FOR_THE_PROXY]
        return request_head(request, _origin_form(request.target), headers)


def _origin_form(target: bytes) -> bytes:
    return re.sub(rb"^\w+://[^/?]*/?", b"/", target)


def move_urls(headers: Headers, old: Origin, new: Origin) -> Headers:
    port = f"(?::{old.port})?" if old.port == DEFAULT_PORTS[old.scheme] else ""
    url = re.compile(rf"(?i)(?:^|(?<=<)){re.escape(str(old))}{port}(?![\w.:@-])".encode())
    return [(name, url.sub(str(new).encode(), value)) for name, value in headers]
