"""HTTP/1.1 on one socket. h11 only finds where messages end: bodies pass as they were sent."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import h11

Headers = list[tuple[bytes, bytes]]
Reply = h11.Response | h11.InformationalResponse

_READ_BYTES = 64 * 1024
_MAX_HEAD_BYTES = 1024 * 1024


class Peer:
    """The driver's end of a connection, or the back end's."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writer = writer
        self.ended = False
        """Whether it has sent all that it will."""
        self._reader = reader
        self._unread = bytearray()
        self._parser = h11.Connection(h11.SERVER)
        self._fed = 0
        """How much of `_unread` the parser has."""

    @property
    def has_data(self) -> bool:
        return bool(self._unread)

    async def send(self, data: bytes) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(data)
        await self.writer.drain()

    def end_sending(self) -> None:
        """Pass on that the other side has closed. TLS cannot close only one direction."""
        with suppress(OSError):
            if self.writer.can_write_eof() and not self.writer.is_closing():
                self.writer.write_eof()
                return
        self.writer.close()

    async def wait_readable(self) -> None:
        if not self._unread:
            await self._receive()

    async def wait_ended(self) -> None:
        """What it sends meanwhile, such as a pipelined request, is kept."""
        while not self.ended:
            if len(self._unread) > _MAX_HEAD_BYTES:
                await asyncio.Event().wait()
            await self._receive()

    async def read(self) -> bytes:
        """Whatever comes next, unparsed. It is empty at the end."""
        await self.wait_readable()
        data, self._unread = bytes(self._unread), bytearray()
        return data

    async def request(self) -> h11.Request | None:
        """The head of the next request, unless the connection ends first."""
        self._begin(h11.Connection(h11.SERVER, _MAX_HEAD_BYTES))
        head = await self._head()
        return head if isinstance(head, h11.Request) else None

    async def replies(self, request: h11.Request) -> AsyncIterator[Reply]:
        """The heads of the interim replies to a request, and last that of the final one."""
        self._begin(parser := h11.Connection(h11.CLIENT, _MAX_HEAD_BYTES))
        upgrade = [field for field in request.headers if field[0] == b"upgrade"]
        headers = [(b"host", b"any"), *upgrade]
        parser.send(h11.Request(method=request.method, target="/", headers=headers))
        while True:
            head = await self._head()
            if not isinstance(head, Reply):
                raise ConnectionResetError
            yield head
            if isinstance(head, h11.Response) or head.status_code == 101:
                return

    async def body(self) -> AsyncIterator[tuple[bytes, bytes]]:
        """The body after the last head, in parts: each as it was framed, and its content."""
        content = b""
        while True:
            event = self._parser.next_event()
            if isinstance(event, h11.Data):
                content += event.data
                continue
            if framed := self._take_parsed():
                yield framed, content
            if event is not h11.NEED_DATA:
                return
            content = b""
            await self._feed()

    def _begin(self, parser: h11.Connection) -> None:
        self._parser, self._fed = parser, 0

    async def _head(self) -> object:
        while (event := self._parser.next_event()) is h11.NEED_DATA:
            await self._feed()
        self._take_parsed()
        return event

    async def _feed(self) -> None:
        if self._fed == len(self._unread):
            await self._receive()
        self._parser.receive_data(bytes(self._unread[self._fed :]))  # Nothing means the end.
        self._fed = len(self._unread)

    def _take_parsed(self) -> bytes:
        left = len(self._parser.trailing_data[0])
        parsed = bytes(self._unread[: self._fed - left])
        del self._unread[: len(parsed)]
        self._fed = left
        return parsed

    async def _receive(self) -> None:
        data = b""
        with suppress(OSError):
            data = b"" if self.ended else await self._reader.read(_READ_BYTES)
        self._unread += data
        self.ended = not data


def request_head(request: h11.Request, target: bytes, headers: Headers) -> bytes:
    return _head(b"%s %s HTTP/%s" % (request.method, target, request.http_version), headers)


def reply_head(reply: Reply, headers: Headers) -> bytes:
    return _head(b"HTTP/%s %d %s" % (reply.http_version, reply.status_code, reply.reason), headers)


def own_reply(status: int, headers: Iterable[tuple[bytes, bytes]] = (), body: bytes = b"") -> bytes:
    """A reply of the relay's own, after which it closes the connection."""
    line = b"HTTP/1.1 %d %s" % (status, HTTPStatus(status).phrase.encode())
    framing = [(b"Content-Length", b"%d" % len(body)), (b"Connection", b"close")]
    return _head(line, [*headers, *framing]) + body


def header(head: h11.Request | Reply, name: bytes) -> bytes:
    return b", ".join(value for key, value in head.headers if key == name)


def decoded_headers(head: h11.Request | Reply) -> list[tuple[str, str]]:
    return [(name.decode(), value.decode(errors="replace")) for name, value in head.headers]


async def first_of(*waits: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(wait) for wait in waits]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(*tasks)


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """They have ended when this returns, so that another task may read their sockets."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _head(line: bytes, headers: Headers) -> bytes:
    return b"\r\n".join([line, *(b"%s: %s" % field for field in headers), b"", b""])
