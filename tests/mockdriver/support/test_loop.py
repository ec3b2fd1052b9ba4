"""What the shared event loop logs."""

import asyncio
import socket

import pytest

from mockdriver.support import loop


async def keep_writing(transport):
    for _ in range(100):
        transport.write(b"x")
        await asyncio.sleep(0)


def test_a_write_to_a_peer_that_hung_up_is_not_logged(caplog):
    async def report():
        running = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        transport, _ = await running.create_connection(asyncio.Protocol, sock=ours)
        theirs.close()
        with pytest.raises(RuntimeError) as refused:
            await keep_writing(transport)
        for message, error in [("hung up", refused.value), ("a bug", RuntimeError("another"))]:
            context = {"message": message, "exception": error, "transport": transport}
            running.call_exception_handler(context)

    loop.run(report())
    assert [record.getMessage().splitlines()[0] for record in caplog.records] == ["a bug"]
