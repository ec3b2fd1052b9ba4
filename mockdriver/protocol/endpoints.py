"""Addresses as CSI tools write them: a path, unix://PATH, HOST:PORT or tcp://HOST:PORT."""

import ipaddress
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from mockdriver.support.errors import InputError

CHANNEL_OPTIONS: tuple[tuple[str, int | str], ...] = (
    # grpc would send even loopback traffic to $http_proxy.
    ("grpc.enable_http_proxy", 0),
    # Go servers reject the authority that grpc derives from a socket's path.
    ("grpc.default_authority", "localhost"),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 250),
    # A new channel must not inherit the back-off of an older one to the same address.
    ("grpc.use_local_subchannel_pool", 1),
    # A retry inside grpc would reach the subject without being recorded.
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", 64 * 1024 * 1024),
    # An error's message is metadata. Past this limit, grpc reports RESOURCE_EXHAUSTED instead.
    ("grpc.max_metadata_size", 16 * 1024 * 1024),
    ("grpc.absolute_max_metadata_size", 16 * 1024 * 1024),
)

MAX_SOCKET_PATH = 103
"""Bytes. Linux allows 107, macOS 103."""

_FORMS = "write a socket's path, unix:///PATH, HOST:PORT or tcp://HOST:PORT"
_HOST_PORT = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]*):([0-9]{1,9})", re.ASCII)


class UnixEndpoint(NamedTuple):
    path: Path

    def __str__(self) -> str:
        return f"unix://{self.path}"

    @property
    def target(self) -> str:
        return f"unix:{quote(str(self.path))}"


class TcpEndpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def target(self) -> str:
        return str(self)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"


Endpoint = UnixEndpoint | TcpEndpoint


def grpc_target(endpoint: str) -> str:
    """The address as `grpc.insecure_channel` takes it."""
    return parse_endpoint(endpoint).target


def parse_endpoint(endpoint: str, *, only_to_listen: bool = False) -> Endpoint:
    text = endpoint.strip()
    unix = re.fullmatch(r"unix:(?://)?(.*)", text, re.IGNORECASE)
    address = re.sub(r"^(tcp://|dns:///)", "", text, flags=re.IGNORECASE)
    if not unix and (tcp := _HOST_PORT.fullmatch(address)):
        if int(tcp[2]) > 65535:
            raise InputError(f"{endpoint!r} is not an endpoint: the highest port is 65535")
        return TcpEndpoint(tcp[1] or "127.0.0.1", int(tcp[2]))
    name = unix[1] if unix else text
    like_tcp = not unix and ("://" in text or text.isdigit() or (":" in text and "/" not in text))
    if like_tcp or not name or not text.isprintable():
        raise InputError(f"{endpoint!r} is not an endpoint: {_FORMS}")
    path = Path(name).absolute()
    if (length := len(bytes(path))) > MAX_SOCKET_PATH:
        raise InputError(
            f"the socket path {path} has {length} bytes, and the limit is {MAX_SOCKET_PATH}"
        )
    if "," in str(path) and not only_to_listen:
        raise InputError(
            f"the socket path {path} has a comma, which gRPC's client takes for a list; "
            "give another path, such as a symbolic link"
        )
    return UnixEndpoint(path)
