"""Keeps the cases of a live run within the attacher's rate of API requests.

Beyond that rate, its writes queue up. A wrong write might then come after the window that looks
for it, and the delay might pass for a back-off. So new work waits until there is room for it.
Work on a volume that is already under way is only counted: a delay there would make it fail again.
"""

import struct
import time
from pathlib import Path

from filelock import FileLock

from conformance.attacher.runtime.idle_clock import Now

RATE = 5
"""Requests a second. This is client-go's default, with a burst of 10."""
_BURST = 7
_TIME = struct.Struct("d")


class ApiBudget:
    """A token bucket that processes share. Its file holds the time at which it is full again."""

    def __init__(self, path: Path, scale: float, now: Now = time.monotonic) -> None:
        self._path, self._now, self._interval = path, now, scale / RATE
        self._lock = FileLock(path.with_suffix(".lock"))

    def spend(self, requests: int) -> float:
        """Return the seconds until there is room for them."""
        with self._lock:
            now = self._now()
            (full_at,) = _TIME.unpack(self._path.read_bytes()) if self._path.exists() else (now,)
            full_at = max(full_at, now) + requests * self._interval
            self._path.write_bytes(_TIME.pack(full_at))
        return max(float(full_at) - now - _BURST * self._interval, 0)
