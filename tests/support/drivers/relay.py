"""A relay with no driver, and clients and servers that speak in raw bytes."""

import base64
import os
import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from urllib.parse import urlsplit

import trustme

from conformance.driver.launch.credentials import Credentials
from conformance.driver.launch.relay.engine import FaultEngine
from conformance.driver.launch.relay.origin import Origin
from conformance.driver.launch.relay.transports import Gateway, Proxy
from mockdriver.support.loop import run

AUTHORITY = trustme.CA()
PATIENCE = 60


def read_until(peer, end):
    """Byte by byte, so that it takes nothing more. It stops early if the peer hangs up."""
    data = b""
    with suppress(ConnectionError, ssl.SSLEOFError):
        while not (end and data.endswith(end)) and (byte := peer.recv(1 if end else 65536)):
            data += byte
    return data


@contextmanager
def backend(handle, tls=False):
    """Gives its URL. `handle` is given each connection."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("localhost").configure_cert(context)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            peer = self.request
            peer.settimeout(PATIENCE)
            with (
                suppress(OSError),
                context.wrap_socket(peer, server_side=True) if tls else peer as peer,
            ):
                handle(peer)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://localhost:{server.server_address[1]}"
        server.shutdown()


class Relay(ExitStack):
    """`how` is gateway or proxy. It trusts `AUTHORITY`."""

    def __init__(self, how, directory, monkeypatch, *urls):
        super().__init__()
        AUTHORITY.cert_pem.write_to_path(directory / "backend.pem")
        monkeypatch.setenv("SSL_CERT_FILE", os.fspath(directory / "backend.pem"))
        self.credentials = Credentials()
        self.engine = FaultEngine(list(map(Origin.of, urls)), self.credentials)
        self.transport = (Proxy if how == "proxy" else Gateway)(self.engine)
        run(self.transport.start())
        self.callback(lambda: run(self.transport.close()))
        self.variables = self.transport.variables(directory) if how == "proxy" else {}

    @cached_property
    def _trust(self):
        return ssl.create_default_context(cafile=self.variables["AWS_CA_BUNDLE"])

    def inject(self, fault):
        run(self.engine.inject(fault))

    def socket(self):
        address = "127.0.0.1", self.transport.address.port
        return self.enter_context(socket.create_connection(address, PATIENCE))

    @property
    def authorization(self):
        login = urlsplit(self.variables["HTTPS_PROXY"]).netloc.rpartition("@")[0]
        return b"Proxy-Authorization: Basic %s\r\n" % base64.b64encode(login.encode())

    def connect(self, url):
        """A connection on which a client can speak as it would to `url`."""
        peer, url = self.socket(), urlsplit(url)
        if not self.variables:
            return peer
        target = url.netloc.encode()
        peer.sendall(b"CONNECT %s HTTP/1.0\r\n%s\r\n" % (target, self.authorization))
        assert read_until(peer, b"\r\n\r\n").startswith(b"HTTP/1.1 200")
        if url.scheme == "http":
            return peer
        return self.enter_context(self._trust.wrap_socket(peer, server_hostname=url.hostname))
