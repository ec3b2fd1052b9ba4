"""The process's one event loop. grpc.aio has one poller, and misbehaves when loops share it."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_lock = threading.Lock()
_running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on the shared loop, from any other thread, and wait for its result."""
    loop, thread = _start()
    if threading.current_thread() is thread:
        coroutine.close()
        raise RuntimeError("a blocking call on the shared loop would wait for itself")
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()  # if Ctrl-C interrupted the wait, stop the coroutine too


def quieten_grpc() -> None:
    """Keep grpc from logging each closed connection. It reads this variable on first use."""
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")


def _start() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    global _running
    with _lock:
        # A forked child inherits the variable, but not the thread.
        if _running is None or not _running[1].is_alive():
            quieten_grpc()
            import uvloop  # asyncio's own loop, with its TLS, took a third of a run's CPU.

            loop = uvloop.new_event_loop()
            loop.set_exception_handler(_log_unless_closed)
            thread = threading.Thread(target=loop.run_forever, name="csi-loop", daemon=True)
            thread.start()
            _running = loop, thread
        return _running


def _log_unless_closed(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop logs a traceback if a peer hangs up while TLS has bytes to send. That is no fault."""
    # After a broken pipe the transport's `is_closing()` stays false, so only the message tells.
    closed = str(context.get("exception")).endswith("the handler is closed")
    if not (closed and "transport" in context):
        loop.default_exception_handler(context)
