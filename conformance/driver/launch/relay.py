"""An HTTP relay between a driver and its back end. It records requests, and fails them on demand.

It adds no credential of its own, and reaches no host but the back end. It lives on the shared
event loop.
"""

import asyncio
import re
import time
from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from conformance.driver.launch.credentials import Credentials
from conformance.driver.launch.requests import BackendRequest, RequestFault, only_logs_in, shape_of

_MAX_BODY_BYTES = 64 * 1024 * 1024
_MAX_PATH = 300
_NAMED_WITHIN = 4096
"""How much of a body is searched for the name of its operation."""
_PER_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
_PER_HOP |= {"expect", "host", "proxy-authorization", "proxy-connection"}
_NOT_ADDED = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
# A client would not send such a cookie back to plain HTTP on loopback.
_COOKIE_LIMITS = re.compile(r";\s*(secure|domain=[^;]*)(?=;|$)", re.IGNORECASE)


class Relay:
    def __init__(self, backend: str, credentials: Credentials) -> None:
        self.requests: list[BackendRequest] = []
        self.trouble = ""
        """Why the back end could not be reached, the last time that it could not."""
        self._backend = backend
        self._origin = str(URL(backend).origin())
        self._credentials = credentials
        self._fault: RequestFault | None = None
        self._matches = 0
        self._held: asyncio.Future[None] | None = None
        self._release = asyncio.Event()
        self._release_on_request = False

    async def start(self) -> str:
        """Return the back end's URL with the relay's address in place of its own."""
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_NOT_ADDED,
            auto_decompress=False,
            max_field_size=64 * 1024,
        )
        server = web.Server(
            self._serve,
            auto_decompress=False,
            access_log=None,
            max_line_size=64 * 1024,
            max_field_size=64 * 1024,
        )
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._address = f"127.0.0.1:{self._runner.addresses[0][1]}"
        return re.sub(r"^\w+://([^/?#]*@)?[^/?#]*", rf"http://\g<1>{self._address}", self._backend)

    async def close(self) -> None:
        await self._runner.cleanup()
        await self._session.close()

    async def inject(self, fault: RequestFault | None) -> None:
        """Replace the fault. A held request is delivered, and answered, before this returns."""
        self._fault, self._matches = fault, 0
        await self._deliver_held()

    async def release_on_request(self) -> None:
        """Deliver the held request just before the next one that could show its effect."""
        self._release_on_request = True

    async def _deliver_held(self) -> None:
        if held := self._held:
            self._release.set()
            await asyncio.shield(held)
            self._held = None
        self._release_on_request = False

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            body = await request.clone(client_max_size=_MAX_BODY_BYTES).read()
        except ConnectionError:
            return _hang_up(request)
        self._credentials.learn(request.headers.items(), request.rel_url.raw_query_string, body)
        headers = " ".join(f"{name}: {value}" for name, value in request.headers.items())
        rest = f"{request.query_string} {body[:_NAMED_WITHIN].decode(errors='replace')} {headers}"
        shape = shape_of(request.method, _path(request), rest)
        if self._release_on_request and not only_logs_in(_path(request)):
            await self._deliver_held()
        match fault := self._fault_for(shape):
            case "500" | "429":
                self._record(request, shape, int(fault), fault)
                message = {"message": "injected by csi-conformance"}
                return web.json_response(message, status=int(fault), headers={"Retry-After": "1"})
            case "dropped":
                self._record(request, shape, 0, fault)
                return _hang_up(request)
            case "held":
                self._held = held = asyncio.get_running_loop().create_future()
                self._release.clear()
                self._record(request, shape, 0, fault)
                try:
                    await self._release.wait()
                    return await self._forward(request, shape, body, "released")
                finally:
                    held.set_result(None)
        return await self._forward(request, shape, body, fault)

    def _fault_for(self, shape: str) -> str:
        fault = self._fault
        if fault is None or fault.shape not in (None, shape):
            return ""
        self._matches += 1
        if self._matches <= fault.skip:
            return ""
        if not fault.lasting:
            self._fault = None
        return fault.kind

    async def _forward(
        self, request: web.BaseRequest, shape: str, body: bytes, fault: str
    ) -> web.StreamResponse:
        target = re.sub(r"^\w+://[^/]*", "", request.raw_path).removeprefix("/")
        try:
            reply = await self._session.request(
                request.method,
                URL(f"{self._origin}/{target}", encoded=True),
                headers=_end_to_end(request.headers, f"http://{self._address}", self._origin),
                data=body or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, OSError) as error:
            # Other errors' text may quote the request.
            connecting = isinstance(error, aiohttp.ClientConnectorError)
            self.trouble = str(error) if connecting else type(error).__name__
            self._record(request, shape, 0, "")
            return _hang_up(request)
        async with reply:
            self._credentials.learn(reply.headers.items(), "", b"")
            self._record(request, shape, reply.status, fault)
            if fault in ("lost", "released"):
                return _hang_up(request)
            headers = _end_to_end(reply.headers, self._origin, f"http://{self._address}")
            for cookie in headers.popall("Set-Cookie", list[str]()):
                headers.add("Set-Cookie", _COOKIE_LIMITS.sub("", cookie))
            response = web.StreamResponse(status=reply.status, headers=headers)
            with suppress(aiohttp.ClientError, OSError):
                await response.prepare(request)
                async for part in reply.content.iter_any():
                    await response.write(part)
                return response
        return _hang_up(request)

    def _record(self, request: web.BaseRequest, shape: str, status: int, fault: str) -> None:
        shown = self._credentials.hide(_path(request))[:_MAX_PATH]
        seen = BackendRequest(time.monotonic(), request.method, shown, shape, status, fault)
        self.requests.append(seen)


def _path(request: web.BaseRequest) -> str:
    """Some servers keep a session's ID in the path, after a semicolon."""
    return request.rel_url.raw_path.partition(";")[0]


def _end_to_end(headers: CIMultiDictProxy[str], old: str, new: str) -> CIMultiDict[str]:
    """The headers to pass on, with URLs such as a redirect's moved to the other side."""
    url = re.compile(rf"(?:^|(?<=<)){re.escape(old)}(?![\w.:@-])")
    return CIMultiDict(
        (name, url.sub(new, value))
        for name, value in headers.items()
        if name.lower() not in _PER_HOP
    )


def _hang_up(request: web.BaseRequest) -> web.StreamResponse:
    if request.transport:
        request.transport.abort()
    return web.Response()
