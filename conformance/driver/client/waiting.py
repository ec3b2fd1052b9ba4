"""Waits that tell the user what is taking so long."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from conformance.process.debugging import offer_to_give_up, pressed_enter
from conformance.report.text import clipped, inert, printable

T = TypeVar("T")

FIRST_NOTICE = 5.0
NEXT_NOTICE = 15.0
_FIRST_PAUSE = 0.02
_GROWTH = 1.5
_LONGEST_PAUSE = 5.0
_LOOK_FOR_ENTER = 0.2


def say(text: str) -> None:
    # A closed terminal must not stop the clean-up.
    with contextlib.suppress(OSError):
        erase = "\r\x1b[K" if sys.stderr.isatty() else ""  # The progress bar may be on this line.
        print(erase + inert(printable(text)), file=sys.stderr, flush=True)


class Wait:
    def __init__(self, what: str, debug: bool = False) -> None:
        """Under `debug`, the wait goes on past its limit until the user presses Enter."""
        self._what = clipped(what, 300)
        self._start = time.monotonic()
        self._due = FIRST_NOTICE
        self._debug, self._offered = debug, False
        self.obstacle = ""
        """What the progress lines say stands in the way, such as the latest error."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def tick(self) -> float:
        """Show progress if it is due, and return the time until it is due again."""
        if self._debug:
            return _LOOK_FOR_ENTER
        if (seconds := self.seconds) >= self._due:
            obstacle = f" ({self.obstacle})" if self.obstacle else ""
            say(f"waiting {seconds:.0f}s for {self._what}{obstacle}")
            self._due = seconds + NEXT_NOTICE
        return self._due - seconds

    def outlasts(self, limit: float) -> bool:
        """Whether it is time to give up."""
        if self._debug and self.seconds >= limit:
            if not self._offered:
                offer_to_give_up(self._what)
            self._offered, self._debug = True, not pressed_enter()
        return self.seconds >= limit and not self._debug

    def pause(self, limit: float) -> float:
        """How long to block before asking `outlasts` again."""
        return self.tick() if self._debug else max(0.0, min(limit - self.seconds, self.tick()))

    def attempts(self, limit: float) -> Iterator[None]:
        """Yield at once, then after growing pauses. The last attempt starts after the limit."""
        pause = _FIRST_PAUSE
        yield
        while not self.outlasts(limit):
            self.tick()
            left = limit - self.seconds
            time.sleep(pause if self._debug else max(0.0, min(pause, left)))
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
