"""Lets every process of a run call the methods of an object that one of them holds."""

import pickle
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from conformance.errors import SetupError
from conformance.process.children import private_directory


def serve(target: object, stack: ExitStack) -> str:
    """Return the address for `Remote`. Pickles are safe there, as only this user can reach it."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with suppress(OSError, EOFError):  # The caller was interrupted.
                name, arguments = pickle.load(self.rfile)
                try:
                    outcome = getattr(target, name)(*arguments)
                except Exception as error:
                    outcome = error
                self.wfile.write(pickle.dumps(outcome))

    address = str(stack.enter_context(private_directory()) / "remote.sock")
    server = stack.enter_context(socketserver.ThreadingUnixStreamServer(address, Handler))
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    stack.callback(server.shutdown)
    return address


class Remote:
    """Stands for the served object. Its methods take no keyword arguments."""

    def __init__(self, address: str) -> None:
        self._address = address

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as replies:
                try:
                    peer.connect(self._address)
                    peer.sendall(pickle.dumps((name, arguments)))
                    outcome = pickle.load(replies)
                except (OSError, EOFError):
                    raise SetupError("the run's first process has ended") from None
            if isinstance(outcome, Exception):
                raise outcome
            return outcome

        return call
