"""The entries of the mock's journal. A class's name is the `type` of its JSON line.

They are not frozen, because each call makes several, and a frozen dataclass is slow to make.
"""

from dataclasses import dataclass
from typing import Any, Literal

Ending = Literal["answered", "abandoned", "disconnected"]


@dataclass(slots=True)
class CallStarted:
    """A CSI call arrived."""

    seq: int
    time: float
    call: int
    rpc: str
    request: dict[str, Any]
    timeout: float | None
    """Seconds that were left until the caller's deadline, if it set one."""
    fault: str
    """The name of the fault that fired, or empty."""
    node: str = ""
    """The node whose own socket the call reached. Empty for the main endpoint."""


@dataclass(slots=True)
class CallEnded:
    """The call with that number ended."""

    seq: int
    time: float
    call: int
    code: str
    message: str
    response: dict[str, Any]
    ending: Ending


@dataclass(slots=True)
class AttachmentChanged:
    """The back end really attached or detached a volume."""

    seq: int
    time: float
    volume: str
    node: str
    published: bool


Entry = CallStarted | CallEnded | AttachmentChanged


@dataclass(frozen=True, slots=True)
class JournalPage:
    entries: tuple[Entry, ...]
    cursor: int
    """Where to read on from."""
    more: bool
    """Whether the page was cut at its size limit."""
    dropped: int
    """How many of the entries that were asked for had already been discarded."""
    now: float
