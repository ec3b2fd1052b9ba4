"""A gRPC server on one address. It refuses an address that is in use."""

import os
import shutil
import socket
import stat
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_reflection.v1alpha import reflection  # type: ignore[import-untyped]

from mockdriver.protocol.descriptors import POOL
from mockdriver.protocol.endpoints import Endpoint, TcpEndpoint, UnixEndpoint
from mockdriver.support.errors import InputError
from mockdriver.support.sockets import make_socket_folder

_OPTIONS = (
    # With it, two servers share a port and each gets some of the calls.
    ("grpc.so_reuseport", 0),
    # Statistics that nobody reads, and pings that tune long-distance links, cost time in each call.
    ("grpc.enable_channelz", 0),
    ("grpc.http2.bdp_probe", 0),
    # By default grpc cancels some calls of a burst of more than 1,000.
    ("grpc.server.max_pending_requests", 100_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
)


@dataclass
class Listener:
    endpoint: Endpoint
    handler: grpc.GenericRpcHandler
    services: Sequence[str]
    owner_only: bool = False
    _server: grpc.aio.Server | None = None

    async def start(self) -> None:
        try:
            if isinstance(self.endpoint, UnixEndpoint):
                _claim_path(self.endpoint.path)
            else:
                _try_port(self.endpoint)
        except OSError as error:
            raise InputError(f"cannot listen on {self.endpoint}: {error.strerror}") from None

        server = grpc.aio.server(handlers=[self.handler], options=_OPTIONS)
        reflection.enable_server_reflection(self.services, server, POOL)
        try:
            port = server.add_insecure_port(self.endpoint.target)
        except RuntimeError:
            raise InputError(f"cannot listen on {self.endpoint}") from None
        if isinstance(self.endpoint, TcpEndpoint):
            self.endpoint = self.endpoint._replace(port=port)
        elif self.owner_only:
            self.endpoint.path.chmod(0o600)
        elif self.endpoint.path.parent.stat().st_mode & stat.S_ISGID:
            # Such a folder is shared with a group, as with a pod's fsGroup.
            self.endpoint.path.chmod(self.endpoint.path.stat().st_mode | stat.S_IWGRP)
        self._server = server
        await server.start()

    async def stop(self) -> None:
        """Drop every connection. grpc removes its socket's file."""
        server, self._server = self._server, None
        if server is not None:
            await server.stop(grace=None)


def private_socket(stack: AsyncExitStack, name: str) -> UnixEndpoint:
    """An address in a new folder that only this user can enter. `stack` removes the folder."""
    try:
        folder = make_socket_folder("csi-mock-")
    except OSError as error:
        raise InputError(f"cannot make a temporary folder for {name}: {error.strerror}") from None
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    return UnixEndpoint(folder / name)


def _claim_path(path: Path) -> None:
    """Check the path first: grpc would replace a live socket, and gives no reason if it fails."""
    if os.path.lexists(path):
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise InputError(f"cannot listen on {path}: it exists and is not a socket")
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:
                path.unlink()
            else:
                raise InputError(f"cannot listen on {path}: another process is serving there")
    if not path.parent.is_dir():
        raise InputError(f"cannot listen on {path}: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot listen on {path}: the folder {path.parent} is not writable")


def _try_port(endpoint: TcpEndpoint) -> None:
    """Raise the system's reason for a failure, which grpc does not pass on."""
    family = socket.AF_INET6 if endpoint.host.startswith("[") else socket.AF_INET
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind((endpoint.host.strip("[]"), endpoint.port))
