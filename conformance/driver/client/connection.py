"""The gRPC channel to a driver, and why there may be none."""

import socket
import ssl
from contextlib import suppress
from typing import Any

import grpc

from mockdriver.protocol.endpoints import (
    CHANNEL_OPTIONS,
    UnixEndpoint,
    grpc_target,
    parse_endpoint,
)

CONNECT_SECONDS = 5.0


class Connection:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self.channel = grpc.insecure_channel(grpc_target(endpoint), CHANNEL_OPTIONS)

    def close(self) -> None:
        self.channel.close()

    def reconnect(self) -> None:
        """A new channel waits out no back-off, and has no dead socket to stumble over."""
        self.close()
        self.channel = grpc.insecure_channel(grpc_target(self.endpoint), CHANNEL_OPTIONS)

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
