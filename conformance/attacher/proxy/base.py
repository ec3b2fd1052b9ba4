"""What every proxy in front of the API server does, whichever program is its client."""

import asyncio
import hmac
import logging
import socket
import ssl
from abc import ABC, abstractmethod
from collections.abc import Collection, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import aiohttp
from aiohttp import web

from conformance.attacher.proxy.messages import ApiReply, ApiRequest
from conformance.errors import SetupError
from conformance.kube.client import Api, explain
from conformance.recording.recorder import Recorder

T = TypeVar("T")
_QUIET = logging.Logger("csi-conformance proxy", logging.CRITICAL)


class ApiProxy(ABC):
    """Listens on loopback, checks the client's token, and shows it only one case's objects."""

    isolated: ClassVar[Collection[str]]
    """The resources whose lists and watches get the case's label selector."""

    def __init__(self, api: Api, recorder: Recorder, selector: str, token: str) -> None:
        self.in_flight = 0
        """How many requests wait for the API server. One that a trap holds is not counted."""
        self.clients: set[int] = set()
        """The replicas that have made a request. A program that runs alone is number 0."""
        self._api, self._recorder, self._selector = api, recorder, selector
        self._authorization = f"Bearer {token}".encode()
        self._writing: set[asyncio.Task[Any]] = set()

    @abstractmethod
    async def _serve(self, request: ApiRequest, replica: int) -> web.StreamResponse:
        """Answer a request that is authenticated, and has the selector if it needs one."""

    @abstractmethod
    async def _send(self, request: ApiRequest, body: bytes | None) -> aiohttp.ClientResponse:
        """Pass a request to the API server."""

    async def start(self, tls: ssl.SSLContext) -> str:
        """Listen, and return the URL."""
        self._web = web.Server(
            self._handle, handler_cancellation=True, access_log=None, logger=_QUIET
        )
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self._server = await asyncio.get_running_loop().create_server(
            self._web, sock=listener, ssl=tls, backlog=1024
        )
        return f"https://127.0.0.1:{listener.getsockname()[1]}"

    async def disconnect(self) -> None:
        """Drop the client's connections, and wait for the writes that it had already sent."""
        for connection in self._web.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.gather(*self._writing, return_exceptions=True)

    async def aclose(self) -> None:
        self._server.close()
        for task in self._writing:
            task.cancel()
        await self.disconnect()

    @property
    def connected(self) -> bool:
        return any(connection.transport for connection in self._web.connections)

    @property
    def writing(self) -> bool:
        return bool(self._writing)

    async def _handle(self, http: web.BaseRequest) -> web.StreamResponse:
        # A replica's token ends in a dot and its number.
        given, _, number = http.headers.get("Authorization", "").partition(".")
        if not hmac.compare_digest(given.encode(errors="replace"), self._authorization):
            return ApiReply.failure(401, "Unauthorized", "Unauthorized").response()
        self.clients.add(replica := int(number) if number.isdecimal() else 0)
        request = ApiRequest.of(http)
        if request.resource in self.isolated and (request.watch or not request.name):
            selectors = [request.query.get("labelSelector"), self._selector]
            request.query["labelSelector"] = ",".join(filter(None, selectors))
        try:
            return await self._serve(request, replica)
        except (aiohttp.ClientError, OSError, SetupError) as error:
            if not request.caller_left:
                reason = f"the proxy lost the API server: {explain(error)}"
                self._recorder.log.doubt(reason, spoils=True)
            return ApiReply.failure(502, "InternalError", "the API server is gone").response()

    @contextmanager
    def _awaiting_server(self) -> Iterator[None]:
        self.in_flight += 1
        try:
            yield
        finally:
            self.in_flight -= 1

    async def _forward(self, request: ApiRequest, body: bytes | None = None) -> ApiReply:
        with self._awaiting_server():
            async with await self._send(request, body) as upstream:
                return await ApiReply.read(upstream)

    async def _complete(self, write: Coroutine[Any, Any, T]) -> T:
        """A write that has been sent takes effect, even if the client dies while it waits."""
        task = asyncio.create_task(write)
        self._writing.add(task)
        task.add_done_callback(self._writing.discard)
        return await asyncio.shield(task)
