"""The event log of one case. Every suite writes its history here."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from conformance.history.events import Doubt, Event, Step
from conformance.recording.bounds import bounded
from conformance.recording.redaction import Redactor


class EventLog:
    """Any thread may add to it. Secrets are taken out on the way in."""

    def __init__(self, secrets: Iterable[str] = (), given: Iterable[str] = ()) -> None:
        self.events: list[Event] = []
        self.notes: list[str] = []
        """Lines that no rule judges: what hooks printed, and the clean-up."""
        self.redactor = Redactor(secrets, given)
        self.listeners: list[Callable[[Event], None]] = []
        """Each is shown every event, in order, in the thread that adds it. It must not block."""
        self.call_ids = itertools.count(1)
        """For the calls that the suite makes itself."""
        self._lock = threading.RLock()
        self._began = time.monotonic()

    def now(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def add(self, event: Event) -> int:
        """Append the event, and return its position."""
        event = bounded(self.redactor.event(event))
        with self._lock:
            position = len(self.events)
            self.events.append(event)
            for listener in self.listeners:
                listener(event)
        return position

    def follow(self, listener: Callable[[Event], None]) -> None:
        """Show the listener the events so far, and then each new one."""
        with self._lock:
            for event in self.events:
                listener(event)
            self.listeners.append(listener)

    def step(self, action: str, text: str, kind: str = "", name: str = "", **data: Any) -> None:
        self.add(Step(self.now(), action, text, kind, name, data))

    def doubt(self, reason: str, spoils: bool = False) -> None:
        self.add(Doubt(self.now(), reason, spoils))

    def note(self, text: str) -> None:
        self.notes.append(f"{self.now():8.3f}s  {self.redactor.id(text)}\n")
