"""The log of `serve`, which must not stall the mock when nobody reads it."""

import logging
import os
import queue
import threading
from contextlib import suppress

MAX_WAITING_LINES = 10_000
_SECONDS_TO_DRAIN = 2.0
_STDERR = 2


class BackgroundLog(logging.Handler):
    """Writes to stderr from a thread. Lines that find the queue full are dropped, and counted."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._dropped = 0
        self._stopped = False
        self._writer = threading.Thread(target=self._write, name="csi-log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() >= MAX_WAITING_LINES:
            self._dropped += 1
        else:
            self._report_dropped()
            self._lines.put(self.format(record))

    def close(self) -> None:
        if not self._stopped:
            self._stopped = True
            self._report_dropped()
            self._lines.put(None)
            self._writer.join(_SECONDS_TO_DRAIN)
        super().close()

    def _report_dropped(self) -> None:
        if self._dropped:
            self._lines.put(f"{self._dropped} lines were dropped, because the log was not read")
            self._dropped = 0

    def _write(self) -> None:
        # Not through sys.stderr: at exit Python waits for its lock, which a stuck write would hold.
        while (line := self._lines.get()) is not None:
            data = f"{line}\n".encode(errors="backslashreplace")
            with suppress(OSError):
                while data:
                    data = data[os.write(_STDERR, data) :]
