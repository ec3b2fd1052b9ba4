"""Waits that tell the user what is taking so long."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from conformance.report.text import clipped, inert, printable

T = TypeVar("T")

FIRST_NOTICE = 5.0
NEXT_NOTICE = 15.0
_FIRST_PAUSE = 0.02
_GROWTH = 1.5
_LONGEST_PAUSE = 5.0


def say(text: str) -> None:
    # A closed terminal must not stop the clean-up.
    with contextlib.suppress(OSError):
        erase = "\r\x1b[K" if sys.stderr.isatty() else ""  # The progress bar may be on this line.
        print(erase + inert(printable(text)), file=sys.stderr, flush=True)


class Wait:
    def __init__(self, what: str) -> None:
        self._what = what
        self._start = time.monotonic()
        self._due = FIRST_NOTICE

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def tick(self) -> float:
        """Show progress if it is due, and return the time until it is due again."""
        if (seconds := self.seconds) >= self._due:
            say(f"waiting {seconds:.0f}s for {clipped(self._what, 300)}")
            self._due = seconds + NEXT_NOTICE
        return self._due - seconds

    def attempts(self, limit: float) -> Iterator[None]:
        """Yield at once, then after growing pauses. The last attempt starts after the limit."""
        pause = _FIRST_PAUSE
        yield
        while (left := limit - self.seconds) > 0:
            self.tick()
            time.sleep(min(pause, left))
            pause = min(_GROWTH * pause, _LONGEST_PAUSE)
            yield

    def sleep(self, seconds: float) -> None:
        while (left := seconds - self.seconds) > 0:
            time.sleep(min(left, self.tick()))


def meanwhile(work: Callable[[], T]) -> Future[T]:
    """Start work in a thread that, unlike an executor's, does not keep an interrupted run alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
