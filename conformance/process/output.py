"""Takes a program's output as it comes, so that no amount of it can fill the disk or the memory."""

import os
import select
import threading
from collections.abc import Callable

from conformance.process.children import MAX_LOG_BYTES, cut_mark

_HEAD_BYTES = MAX_LOG_BYTES // 4
_TAIL_BYTES = MAX_LOG_BYTES - _HEAD_BYTES
_READ_BYTES = 1024 * 1024
"""No less than a pipe holds, so that one read empties it."""
_OVERLAP_BYTES = 1024
"""What is searched for may lie across two reads, and must be shorter than this."""


class CapturedOutput:
    """Give `sink` to a `Child`. All that it prints is searched; the start and the end are kept."""

    def __init__(
        self,
        search: Callable[[str], bool] = lambda text: False,
        show: Callable[[str], None] | None = None,
    ) -> None:
        """`show` is given each whole line, since a part of one could hold a part of a secret."""
        self._show, self._unshown = show, b""
        self._source, sink = os.pipe()
        os.set_blocking(self._source, False)
        self.sink = os.fdopen(sink, "wb")
        self._search, self._found = search, False
        self._kept, self._dropped = bytearray(), 0
        self._open = True
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self.sink.close()

    def found(self) -> bool:
        """Whether `search` has held for any part of the output so far."""
        with self._lock:
            self._read()
            return self._found

    def text(self) -> str:
        """The output so far. A cut is marked, and splits no line, which could split a secret."""
        with self._lock:
            self._read()
            kept, dropped = bytes(self._kept), self._dropped
        if not dropped:
            return kept.decode(errors="replace")
        head = kept[: kept.rfind(b"\n", 0, _HEAD_BYTES) + 1]
        tail = kept[_HEAD_BYTES:].partition(b"\n")[2]
        mark = cut_mark(dropped + len(kept) - len(head) - len(tail))
        return head.decode(errors="replace") + mark + tail.decode(errors="replace")

    def _follow(self) -> None:
        readable = select.poll()
        readable.register(self._source, select.POLLIN)
        while self._open:
            readable.poll()
            with self._lock:
                self._read()
        os.close(self._source)

    def _read(self) -> None:
        try:
            chunk = os.read(self._source, _READ_BYTES) if self._open else b""
        except BlockingIOError:
            return
        self._open = bool(chunk)
        recent = self._kept[-_OVERLAP_BYTES:] + chunk
        self._found = self._found or self._search(recent.decode(errors="replace"))
        if self._show:
            *lines, self._unshown = (self._unshown[:MAX_LOG_BYTES] + chunk).split(b"\n")
            for line in lines:
                self._show(line.decode(errors="replace"))
        self._kept += chunk
        if (excess := len(self._kept) - _HEAD_BYTES - _TAIL_BYTES) > 0:
            del self._kept[_HEAD_BYTES : _HEAD_BYTES + excess]
            self._dropped += excess
