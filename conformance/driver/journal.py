"""Collects the events and the log of one case."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from conformance.history.events import Event


def _stopwatch() -> Callable[[], float]:
    start = time.monotonic()
    return lambda: round(time.monotonic() - start, 4)


@dataclass
class Journal:
    """To share a history with another recorder, pass its list, its clock and unused call IDs."""

    events: list[Event] = field(default_factory=list)
    clock: Callable[[], float] = field(default_factory=_stopwatch)
    ids: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    log: list[str] = field(default_factory=list)
    """What hooks printed, and the clean-up, which no rule judges."""

    def note(self, text: str) -> None:
        self.log.append(f"{self.clock():8.3f}s  {text}\n")
