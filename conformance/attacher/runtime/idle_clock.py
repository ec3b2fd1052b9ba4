"""Counts the time in which a subject is idle, so that a busy machine cannot cut a wait short."""

import time
from collections.abc import Callable

Now = Callable[[], float]


class IdleClock:
    """It runs only when `sample` is called, and has no I/O of its own."""

    def __init__(self, busy: Callable[[], bool], now: Now = time.monotonic) -> None:
        self._busy, self._now = busy, now
        self.restart()

    def restart(self, delay: float = 0) -> None:
        """Count from zero, after `delay` seconds in which the subject is not sampled."""
        self.idle = 0.0
        """An estimate: each sample stands for the time since the one before."""
        self.proven = 0.0
        """A lower bound: the time between two idle samples, once a third is idle too.

        The third is needed because a request may lie unread after a stall of this process.
        """
        self._began = self._sampled = self._now() + delay
        self._unconfirmed: float | None = None

    @property
    def elapsed(self) -> float:
        """The seconds since counting began, idle or not."""
        return self._now() - self._began

    def sample(self, at_most: float = 0.1) -> bool:
        """Look at the subject, and return False if it is busy.

        `idle` grows by `at_most`, so that a stall of this process counts for little.
        """
        now = self._now()
        if now < self._sampled:
            return True
        step, self._sampled = now - self._sampled, now
        if self._busy():
            self.interrupt()
            return False
        self.idle += min(step, at_most)
        self.proven += self._unconfirmed or 0
        self._unconfirmed = 0 if self._unconfirmed is None else step
        return True

    def interrupt(self) -> None:
        """The subject is known to have acted since the last sample."""
        self._unconfirmed = None
