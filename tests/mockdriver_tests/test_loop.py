"""What the shared event loop logs."""

import asyncio
import socket

import pytest

from mockdriver.support import loop


@pytest.mark.parametrize("closed", [True, False])
def test_an_error_is_logged_only_while_its_connection_is_open(caplog, closed):
    async def report():
        running = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        with theirs:
            transport, _ = await running.create_connection(asyncio.Protocol, sock=ours)
            if closed:
                transport.abort()
            running.call_exception_handler({"message": "Fatal error", "transport": transport})
            transport.close()

    loop.run(report())
    assert ("Fatal error" in caplog.text) != closed
