"""The gRPC channel to a driver, and why there may be none."""

import socket
import ssl
from contextlib import ExitStack, suppress
from typing import Any

import grpc

from conformance.driver.client.forwarder import Forwarder
from conformance.process.children import private_directory
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, UnixEndpoint, parse_endpoint
from mockdriver.support.loop import run

CONNECT_SECONDS = 5.0


class Connection:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self._forwarder = Forwarder(parse_endpoint(endpoint))
        with ExitStack() as stack:
            self._socket = UnixEndpoint(stack.enter_context(private_directory()) / "csi.sock")
            run(self._forwarder.start(self._socket.path))
            stack.callback(lambda: run(self._forwarder.close()))
            self.channel = grpc.insecure_channel(self._socket.target, CHANNEL_OPTIONS)
            self._stack = stack.pop_all()

    @property
    def losses(self) -> int:
        """It rises before the calls on a lost connection fail."""
        return self._forwarder.losses

    @property
    def failure(self) -> str:
        """Why there is no connection to the driver, if the latest attempt failed."""
        reason = self._forwarder.failure
        return reason and f"cannot connect to {self.endpoint}: {reason}"

    def close(self) -> None:
        self.channel.close()
        self._stack.close()

    def reconnect(self) -> None:
        """A new channel waits out no back-off, and has no dead socket to stumble over."""
        self.channel.close()
        self.channel = grpc.insecure_channel(self._socket.target, CHANNEL_OPTIONS)

    def answers(self, within: float) -> bool:
        """Whether a gRPC server is there, whatever it has to say."""
        # The server's gRPC library answers for an unknown service, however slow the driver is.
        ask: Any = self.channel.unary_unary("/csi_conformance.Reachability/Check")
        try:
            ask(b"", timeout=within, wait_for_ready=True)
        except grpc.RpcError as error:
            return error.code().name not in ("DEADLINE_EXCEEDED", "UNAVAILABLE")
        return True

    def diagnose(self) -> str:
        """Why nothing answers."""
        address = parse_endpoint(self.endpoint)
        try:
            if isinstance(address, UnixEndpoint):
                with socket.socket(socket.AF_UNIX) as peer:
                    peer.connect(str(address.path))
                    return _what_listens(peer)
            host = address.host.strip("[]")
            with socket.create_connection((host, address.port), CONNECT_SECONDS) as peer:
                return _what_listens(peer)
        except PermissionError:
            return "this user may not open the socket, so run the suite as the driver's user"
        except OSError as error:
            return f"{(error.strerror or str(error)).lower()}; is it running?"


def _what_listens(peer: socket.socket) -> str:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # Nothing is sent.
    context.set_alpn_protocols(["h2"])
    peer.settimeout(CONNECT_SECONDS)
    tls = "it speaks TLS and the suite does not, so give the driver's plain socket"
    with suppress(OSError):
        try:
            context.wrap_socket(peer).close()
            return tls
        except ssl.SSLError as error:
            if "ALERT" in (error.reason or ""):  # It wants a certificate, for one.
                return tls
    return "something listens there, but it does not speak gRPC"
