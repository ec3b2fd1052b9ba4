"""What the CSI services share.

A handler changes nothing by itself. It raises `Refusal`, or returns its response together with a
function that makes the change. That lets a fault send the one and skip or delay the other.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from google.protobuf.message import Message

from mockdriver.config import capabilities
from mockdriver.config.schema import Config
from mockdriver.plugin.backend import Access, MockBackend, StoredVolume
from mockdriver.protocol import csi

_MODES = {number: name for name, number in csi.VolumeCapability.AccessMode.Mode.items() if number}


class Proposal(NamedTuple):
    """A successful response, and the change to the back end that it reports."""

    response: Message
    effect: Callable[[], None] | None = None


class Refusal(Exception):
    """An answer with a gRPC error code."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Service:
    def __init__(self, config: Config, backend: MockBackend) -> None:
        self.backend = backend
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.config = config
        self.advertised = capabilities.effective(config.capabilities)

    def volume(self, volume_id: str) -> StoredVolume:
        if volume_id not in self.backend.volumes:
            raise Refusal("NOT_FOUND", f"volume {brief(volume_id)} does not exist")
        return self.backend.volumes[volume_id]

    def topology(self) -> csi.Topology | None:
        """The one zone that holds every node and volume."""
        if "VOLUME_ACCESSIBILITY_CONSTRAINTS" not in self.advertised:
            return None
        return csi.Topology(segments={f"{self.config.name.lower()}/zone": "zone-1"})

    def condition(self) -> csi.VolumeCondition | None:
        if "VOLUME_CONDITION" not in self.advertised:
            return None
        return csi.VolumeCondition(message="healthy")


def require(request: Any, *names: str) -> None:
    for name in names:
        value = getattr(request, name)
        if not (request.HasField(name) if isinstance(value, Message) else value):
            raise Refusal("INVALID_ARGUMENT", f"{name} is required")


def access_of(capability: csi.VolumeCapability, readonly: bool = False) -> Access:
    kind = capability.WhichOneof("access_type")
    if kind is None:
        raise Refusal("INVALID_ARGUMENT", "a volume capability needs either block or mount")
    mode = _MODES.get(capability.access_mode.mode)
    if mode is None:
        raise Refusal("INVALID_ARGUMENT", "a volume capability needs a known access mode")
    return Access(mode, kind == "block", capability.mount.fs_type, readonly)


def brief(text: str) -> str:
    """A caller's text for a status message, which clients drop if it is over some kilobytes."""
    return text if len(text) <= 256 else text[:256] + "..."
