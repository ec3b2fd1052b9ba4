"""Writes or listings that are repeated with no pause at all.

The bounds are in real time, so load can hide a storm but never feign one.
"""

from collections.abc import Iterator

from conformance.history.calls import NEVER
from conformance.history.steps import Action
from conformance.rules.attacher.timeline import Timeline
from conformance.rules.core import Broken, Finding, Kept

STORM = 60
_PAUSES = 6
"""So many pauses leave room for ten requests an attempt, since each may be repeated at once."""


def storms(timeline: Timeline) -> Iterator[Finding]:
    start, cap = timeline.flag("retry-interval-start"), timeline.flag("retry-interval-max")
    if not (start and cap) or timeline.stops():
        return
    least = sum(min(start * 2**n, cap) for n in range(_PAUSES)) / 2  # Jitter may halve each.
    if timeline.listings:  # They may call for more attempts, so the writes prove nothing.
        failed = [page.start for page in timeline.listings if page.failed]
        if least := min(least, _PAUSES * timeline.flag("reconcile-sync") / 2):
            yield from _judge(timeline, "tried a listing that failed", failed, failed, least)
        return
    for life in timeline.lives:
        what, writes = f"wrote to the {life.kind} {life.name}", [i for i, _ in life.writes]
        yield from _judge(timeline, what, writes, life.faults, least)


def _judge(
    timeline: Timeline, what: str, requests: list[int], failures: list[int], least: float
) -> Iterator[Finding]:
    for first, last in zip(requests, requests[STORM:], strict=False):
        if (seconds := timeline.events[last].t - timeline.events[first].t) < least:
            yield Broken(f"The attacher {what} {STORM} times in {seconds:.2f} s.", last, (first,))
            return
    if failures and timeline.next(Action.WINDOW, failures[0]) < NEVER:
        yield Kept()
