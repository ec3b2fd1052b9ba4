"""Learns from a subject's retries when the next one is due, if the suite could not set that."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from conformance.attacher.runtime.idle_clock import Now
from conformance.history.events import Call, Change, Event, Reply

USUAL_CAP = 300
"""The longest pause of external-attacher, in seconds. A longer one is believed once it is seen."""
_IMMEDIATE = 0.5
"""A quicker retry may have been prompted by a change of the object, and not by a timer."""
_MAX_GROWTH = 3


@dataclass
class _Failures:
    """Consecutive failures of one piece of work."""

    last: float
    pauses: list[float] = field(default_factory=list)

    def next_pause(self, usual_first: float) -> float:
        """At most. Each failure doubles the pause, also one whose retry came early."""
        first = max(usual_first, first_pause(self.pauses))
        doubled = min(first * 2.0 ** min(len(self.pauses), 30), USUAL_CAP)
        return max(doubled, _MAX_GROWTH * max(self.pauses, default=0))


def first_pause(pauses: Iterable[float]) -> float:
    """The first of them that a timer must have caused, or 0."""
    return next((pause for pause in pauses if pause >= _IMMEDIATE), 0)


class BackOff:
    def __init__(self, now: Now) -> None:
        self.first_pause = 0.0
        """The pause before a first retry, if a trial has shown it."""
        self._now = now
        self._failing: dict[Hashable, _Failures] = {}
        self._open_calls: dict[int, Hashable] = {}

    def seconds_until_due(self) -> float:
        """How long it may be until every pending retry has been made."""
        due = (each.last + each.next_pause(self.first_pause) for each in self._failing.values())
        return max(max(due, default=0) - self._now(), 0)

    def see(self, event: Event) -> None:
        if isinstance(event, Call) and "volume_id" in event.request:
            work = self._open_calls[event.id] = event.request["volume_id"], _node(event)
            self._retried(work)
        elif isinstance(event, Reply) and event.id in self._open_calls:
            succeeded = event.code == "OK" and event.ending == "answered"
            self._ended(self._open_calls.pop(event.id), succeeded)
        elif isinstance(event, Change):
            # An attempt that fails before its call, as for a missing PV, shows only in the status.
            error = event.detach_error if event.deleting else None
            failed = error is not None or (event.attach_error is not None and not event.attached)
            self._retried(event.uid)
            self._ended(event.uid, succeeded=event.gone or not failed)

    def _retried(self, work: Hashable) -> None:
        if failures := self._failing.get(work):
            now = self._now()
            failures.pauses.append(now - failures.last)
            failures.last = now

    def _ended(self, work: Hashable, succeeded: bool) -> None:
        if succeeded:
            self._failing.pop(work, None)
        else:
            self._failing.setdefault(work, _Failures(0)).last = self._now()


def _node(call: Call) -> str:
    return str(call.request.get("node_id", ""))
