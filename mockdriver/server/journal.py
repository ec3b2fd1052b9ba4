"""What the mock saw and did, in order, in bounded memory."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from mockdriver.protocol.journal import AttachmentChanged, Entry, JournalPage

MAX_BYTES = 16 * 1024 * 1024
"""Counted as the messages' size on the wire."""
PAGE_ENTRIES = 1000
PAGE_BYTES = 512 * 1024

E = TypeVar("E", bound=Entry)

_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """Seconds since the epoch, on a clock that never steps back."""
    return _EPOCH + time.monotonic()


class JournalBuffer:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.last = 0
        self._entries: deque[tuple[Entry, int]] = deque()
        """Each with its size."""
        self._bytes = 0
        self._grown: asyncio.Event | None = None
        """Exists only while a reader waits."""

    def record(self, kind: Callable[..., E], size: int, *fields: Any) -> E:
        """Add an entry, given the fields that follow `seq` and `time`."""
        self.last += 1
        entry = kind(self.last, now(), *fields)
        self._entries.append((entry, size))
        self._bytes += size
        while len(self._entries) > (self.capacity if self._bytes <= MAX_BYTES else 1):
            self._bytes -= self._entries.popleft()[1]
        if self._grown:
            self._grown.set()
            self._grown = None
        return entry

    def record_attachment(self, volume: str, node: str, published: bool) -> None:
        self.record(AttachmentChanged, len(volume) + len(node), volume, node, published)

    def read(self, after: int | None) -> JournalPage:
        if after is None:
            after = self.last
        cursor = start = max(after, self.last - len(self._entries))
        entries: list[Entry] = []
        page_bytes = 0
        while cursor < self.last and len(entries) < PAGE_ENTRIES and page_bytes < PAGE_BYTES:
            entry, size = self._entries[cursor - self.last]
            cursor += 1
            entries.append(entry)
            page_bytes += size
        return JournalPage(tuple(entries), cursor, cursor < self.last, start - after, now())

    async def read_waiting(self, after: int | None, seconds: float) -> JournalPage:
        """Like `read`, but wait so long for an entry if there is none yet."""
        if seconds > 0 and after is not None and self.last <= after:
            self._grown = self._grown or asyncio.Event()
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._grown.wait()
        return self.read(after)
