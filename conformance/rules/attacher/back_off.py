"""Whether the pauses between retries grow, on a machine of any load.

Load only ever adds to the time between two calls, and only ever takes from the rest that the suite
sees in it. The attacher's own pause lies between the two. So growth is proved by late rests against
early times, and its absence by late times against early rests. If neither holds, nothing is proved.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean, median

from conformance.history.calls import Exchange, positions
from conformance.history.events import Header
from conformance.rules.attacher.repeats import excused
from conformance.rules.attacher.timeline import Attachment, Timeline
from conformance.rules.core import Broken, Finding, Kept, Unproven

PAUSES_TO_PASS = 5
PAUSES_TO_FAIL = 10
"""Jitter can hide growth in a short run of retries, so a failure takes a longer one."""
_EARLY = slice(1, 3)
"""The first pause is left out, since a first retry may come at once."""
_LEAST_GROWTH = 0.15


@dataclass(frozen=True, slots=True)
class Pause:
    seconds: float
    before: Exchange
    after: Exchange
    rest: float
    """The part of it in which the attacher was idle, as far as that can be seen."""


def pauses(timeline: Timeline, attachment: Attachment, calls: list[Exchange]) -> list[Pause]:
    """The waits between each error or time-out and the retry after it."""
    found = []
    for before, after in pairwise(calls):
        if not (before.reply and (before.failed or before.timed_out)):
            continue
        if excused(timeline, attachment, before.start, after):
            continue
        seconds, rest = after.call.t - before.reply.t, after.call.rested
        if rest is None:
            # Until its report of the failure was stored, it may have waited for its API rate limit.
            reports = (
                change.t
                for index, _, change in attachment.attacher_changes()
                if before.end < index < after.start and (change.attach_error or change.detach_error)
            )
            rest = max(after.call.t - next(reports, before.reply.t), 0)
        found.append(Pause(seconds, before, after, min(rest, seconds)))
    return found


def grows(header: Header, run: list[Pause]) -> bool:
    """Whether the later pauses are clearly longer than the second and third."""
    if len(run) < PAUSES_TO_PASS:
        return False
    return _late_rest(run) >= _grown(header, run, mean(pause.seconds for pause in run[_EARLY]))


def back_off(header: Header, run: list[Pause]) -> Iterator[Finding]:
    if len(run) < PAUSES_TO_PASS:
        return
    shown = ", ".join(f"{pause.rest:.2f}" for pause in run[:PAUSES_TO_FAIL])
    cap, scale = header.retry_cap, header.time_scale
    if cap is not None and run[-1].rest > 2 * cap + 1.5 * scale:
        message = f"The pauses between retries grew past the cap of {cap:g} s: {shown} s."
        yield Broken(message, run[-1].after.start, positions(run[-1].before.start))
    elif cap is not None and cap < scale:
        # So low a cap leaves no room to see growth. It was kept if the retries went on to the end.
        if run[-1].after.ok:
            yield Kept()
    elif grows(header, run):
        yield Kept()
    elif len(run) >= PAUSES_TO_FAIL and _stays_short(header, run):
        evidence = positions(*(pause.before.start for pause in run[-4:]))
        message = f"The pauses between retries did not grow: {shown} s."
        yield Broken(message, run[-1].after.start, evidence)
    elif len(run) >= PAUSES_TO_FAIL:
        yield Unproven("the machine was too busy to measure the pauses between retries")


def _stays_short(header: Header, run: list[Pause]) -> bool:
    """Whether the rests did not grow, and the last pauses are too short to hide a back-off."""
    enough = _grown(header, run, max(pause.rest for pause in run[_EARLY]))
    last = median(pause.seconds for pause in run[-PAUSES_TO_PASS:])
    return _late_rest(run) < enough and last < max(enough, (header.retry_cap or 0) / 2)


def _late_rest(run: list[Pause]) -> float:
    """A length that several of the later rests reach, so that no single one decides."""
    later = sorted(pause.rest for pause in run[_EARLY.stop :])
    return later[-max(2, len(later) // 3)]


def _grown(header: Header, run: list[Pause], early: float) -> float:
    """How long a pause must be to count as clearly longer than an early one."""
    least = _LEAST_GROWTH * header.time_scale
    if header.retry_cap is None:  # The attacher's own cap may be low, so less growth is enough.
        return max(1.25 * early, least)
    overhead = min(pause.rest for pause in run)  # Such as a wait for its own API rate limit.
    return overhead + max(2 * (early - overhead), least)
