"""What the mock saw and did, in order, in bounded memory."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

MAX_BYTES = 16 * 1024 * 1024
"""Counted as the messages' size on the wire."""
PAGE_ENTRIES = 1000
PAGE_BYTES = 512 * 1024

Ending = Literal["answered", "abandoned", "disconnected"]

_BLOCK = 256
_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """Seconds since the epoch, on a clock that never steps back."""
    return _EPOCH + time.monotonic()


@dataclass(frozen=True, slots=True)
class CallStarted:
    seq: int
    time: float
    call: int
    rpc: str
    request: dict[str, Any]
    timeout: float | None
    """Seconds that were left until the caller's deadline, if it set one."""
    fault: str
    """The name of the fault that fired, or empty."""


@dataclass(frozen=True, slots=True)
class CallEnded:
    seq: int
    time: float
    call: int
    code: str
    message: str
    response: dict[str, Any]
    ending: Ending


@dataclass(frozen=True, slots=True)
class AttachmentChanged:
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


class Journal:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.last = 0
        self._dropped = 0
        # Entries with their sizes, in blocks: a deque cannot be read from the middle in constant
        # time, and one large dict is rebuilt now and then at twice the memory.
        self._blocks: defaultdict[int, dict[int, tuple[Entry, int]]] = defaultdict(dict)
        self._bytes = 0
        self._grown = asyncio.Event()

    def record(self, kind: type[Entry], size: int, *fields: Any) -> Entry:
        """Add an entry, given the fields that follow `seq` and `time`."""
        self.last += 1
        entry = kind(self.last, now(), *fields)
        self._blocks[self.last // _BLOCK][self.last] = entry, size
        self._bytes += size
        while self.last - self._dropped > (self.capacity if self._bytes <= MAX_BYTES else 1):
            self._dropped += 1
            block = self._blocks[self._dropped // _BLOCK]
            self._bytes -= block.pop(self._dropped)[1]
            if not block:
                del self._blocks[self._dropped // _BLOCK]
        self._grown.set()
        return entry

    def read(self, after: int | None) -> JournalPage:
        if after is None:
            after = self.last
        cursor = start = max(after, self._dropped)
        entries: list[Entry] = []
        page_bytes = 0
        while cursor < self.last and len(entries) < PAGE_ENTRIES and page_bytes < PAGE_BYTES:
            cursor += 1
            entry, size = self._blocks[cursor // _BLOCK][cursor]
            entries.append(entry)
            page_bytes += size
        return JournalPage(tuple(entries), cursor, cursor < self.last, start - after, now())

    async def wait(self, after: int) -> None:
        """Return once there is an entry past `after`."""
        while self.last <= after:
            self._grown.clear()
            await self._grown.wait()
