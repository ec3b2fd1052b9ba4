"""Takes a program's output as it comes, so that no amount of it can fill the disk or the memory."""

import os
import select
import threading
from collections.abc import Callable

from conformance.process.children import MAX_LOG_BYTES, cut_mark
from conformance.process.debugging import tell

_HEAD_BYTES = MAX_LOG_BYTES // 4
_TAIL_BYTES = MAX_LOG_BYTES - _HEAD_BYTES
_READ_BYTES = 1024 * 1024
"""No less than a pipe holds, so that one read empties it."""
_OVERLAP_BYTES = 1024
"""What is searched for may lie across two reads, and must be shorter than this."""


class CapturedOutput:
    """Give `sink` to a `Child`. All that it prints is searched; the start and the end are kept.

    Text leaves only through `redact`, and no cut splits a line, which could split a secret.
    """

    def __init__(
        self,
        redact: Callable[[str], str] = str,
        search: Callable[[str], bool] | None = None,
        show_as: str = "",
    ) -> None:
        """With `show_as`, for --debug, each line is also printed after that name."""
        self._redact, self._search, self._show_as = redact, search, show_as
        self._source, sink = os.pipe()
        os.set_blocking(self._source, False)
        self.sink = os.fdopen(sink, "wb")
        self._head, self._tail = bytearray(), bytearray()
        self._size = self._line_start = 0
        self._recent, self._found = b"", False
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

    def position(self) -> int:
        """The `since` with which `text` leaves out the lines that are complete by now."""
        with self._lock:
            self._read()
            return self._line_start

    def text(self, since: int = 0) -> str:
        """The output so far, with a mark where some of it was not kept."""
        with self._lock:
            self._read()
            text = self._kept(since)
        return self._redact(text)

    def _kept(self, since: int) -> str:
        tail_start = self._size - len(self._tail)
        if since >= tail_start:
            return self._tail[since - tail_start :].decode(errors="replace")
        head = self._head[since:]
        if tail_start == len(self._head):
            return (head + self._tail).decode(errors="replace")
        head = head[: head.rfind(b"\n") + 1]
        tail = self._tail.partition(b"\n")[2]
        mark = cut_mark(self._size - since - len(head) - len(tail))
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
        if self._search and not self._found:
            self._recent = self._recent[-_OVERLAP_BYTES:] + chunk
            self._found = self._search(self._recent.decode(errors="replace"))
        room = _HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-_TAIL_BYTES]
        if complete := chunk.rfind(b"\n") + 1:
            unshown, self._line_start = self._line_start, self._size + complete
        self._size += len(chunk)
        if complete and self._show_as:
            for line in self._redact(self._kept(unshown)).split("\n")[:-1]:
                tell(f"{self._show_as} | {line}")
