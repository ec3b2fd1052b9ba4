"""Carries a gRPC channel's bytes to the driver, so as to see when the driver hangs up.

gRPC gives a lost connection the same codes that a driver may answer with, and a driver's message
may quote the loss of another connection. The forwarder knows of a loss before gRPC does.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

from mockdriver.protocol.endpoints import Endpoint, UnixEndpoint

_CHUNK_BYTES = 256 * 1024


class Forwarder:
    """It lives on the shared event loop."""

    def __init__(self, driver: Endpoint) -> None:
        self.losses = 0
        """How often the driver has closed a connection on which it had spoken."""
        self.failure = ""
        """Why the latest attempt to connect failed, if it did."""
        self._driver = driver
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, path: Path) -> None:
        self._server = await asyncio.start_unix_server(self._accept, path)

    async def close(self) -> None:
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._carry(reader, writer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if isinstance(driver := self._driver, UnixEndpoint):
                replies, requests = await asyncio.open_unix_connection(str(driver.path))
            else:
                replies, requests = await asyncio.open_connection(
                    driver.host.strip("[]"), driver.port
                )
        except OSError as error:
            self.failure = (error.strerror or str(error)).lower()
            return
        self.failure = ""
        sending = asyncio.create_task(_copy(reader, requests))
        sending.add_done_callback(lambda _: requests.close())
        try:
            if await _copy(replies, writer) and not reader.at_eof():
                self.losses += 1
        finally:
            sending.cancel()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
    """Copy until either side closes, and return whether there was anything to copy."""
    copied = False
    with suppress(OSError):
        while (data := await reader.read(_CHUNK_BYTES)) and not writer.is_closing():
            copied = True
            writer.write(data)
            await writer.drain()
    return copied
