"""What the CSI services share.

A handler changes nothing by itself. It raises `Refusal`, or returns its response together with a
function that makes the change. That lets a fault send the one and skip or delay the other.
"""

import hashlib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from google.protobuf.message import Message

from mockdriver.config import capabilities
from mockdriver.config.schema import Config
from mockdriver.plugin.backend import (
    CAPACITY,
    Access,
    MockBackend,
    Stored,
    StoredSnapshot,
    StoredVolume,
)
from mockdriver.protocol import csi

MAX_NAME_BYTES = 128
_BANNED_IN_NAMES = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_MODES = {number: name for name, number in csi.VolumeCapability.AccessMode.Mode.items() if number}

_shared_access = lru_cache(maxsize=256)(Access)
"""Most attachments have one of a few uses, and a frozen dataclass is slow to make."""


@dataclass(slots=True)
class Proposal:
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

    def snapshot(self, snapshot_id: str) -> StoredSnapshot:
        if snapshot_id not in self.backend.snapshots:
            raise Refusal("NOT_FOUND", f"snapshot {brief(snapshot_id)} does not exist")
        return self.backend.snapshots[snapshot_id]

    def new_id(self, kind: str, name: str) -> tuple[str, int]:
        """An ID and its serial. No ID is used twice, so that what was deleted stays missing."""
        serial = self.backend.last_serial + 1
        return f"{kind}-{hashlib.sha256(f'{serial} {name}'.encode()).hexdigest()[:16]}", serial

    def page(
        self, request: Any, since: Callable[[int], Iterable[Stored]]
    ) -> tuple[list[Stored], str]:
        """The items that a listing's request asks for, and the token of the next page.

        `since` gives the items from a serial on.
        """
        if request.max_entries < 0:
            raise Refusal("INVALID_ARGUMENT", "max_entries must not be negative")
        start, generation = 0, self.backend.token_generation
        if request.starting_token:
            token = re.fullmatch(r"from-([0-9]{1,18})(?:-([0-9]{1,18}))?", request.starting_token)
            if token is None or (start := int(token[1])) > self.backend.last_serial:
                raise Refusal("ABORTED", "starting_token is not valid; list from the start")
            if int(token[2] or 0) != generation:
                raise Refusal("ABORTED", "starting_token has expired; list from the start")
        limit = min(filter(None, (request.max_entries, self.config.page_size)), default=None)
        page: list[Stored] = []
        for item in since(start):
            if len(page) == limit:
                return page, f"from-{item.serial}" + (f"-{generation}" if generation else "")
            page.append(item)
        return page, ""

    def capabilities_among(self, known: Iterable[str]) -> list[str | int]:
        """What a service that knows these capabilities advertises."""
        return [*(n for n in known if n in self.advertised), *self.config.unknown_capabilities]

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


def check_name(name: str) -> None:
    if len(name.encode()) > MAX_NAME_BYTES or _BANNED_IN_NAMES.search(name):
        raise Refusal(
            "INVALID_ARGUMENT",
            f"name must have at most {MAX_NAME_BYTES} bytes and no control characters",
        )


def bounds(wanted: csi.CapacityRange) -> tuple[int, int]:
    least, most = wanted.required_bytes, wanted.limit_bytes
    if least < 0 or most < 0 or 0 < most < least:
        raise Refusal("INVALID_ARGUMENT", "capacity_range is negative, or its limit is too low")
    return least, min(most or CAPACITY, CAPACITY)


def access_of(capability: csi.VolumeCapability, readonly: bool = False) -> Access:
    kind = capability.WhichOneof("access_type")
    if kind is None:
        raise Refusal("INVALID_ARGUMENT", "a volume capability needs either block or mount")
    mode = _MODES.get(capability.access_mode.mode)
    if mode is None:
        raise Refusal("INVALID_ARGUMENT", "a volume capability needs a known access mode")
    return _shared_access(mode, kind == "block", capability.mount.fs_type, readonly)


def brief(text: str) -> str:
    """A caller's text for a status message, which clients drop if it is over some kilobytes."""
    return text if len(text) <= 256 else text[:256] + "..."
