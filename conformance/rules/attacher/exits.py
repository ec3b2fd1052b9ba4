"""Rules about the attacher's process ending by itself."""

from collections.abc import Iterator
from itertools import pairwise

from conformance.history.calls import NEVER, Exchange, positions
from conformance.history.events import Process
from conformance.history.steps import Action, Label
from conformance.rules.attacher.end_state import converges
from conformance.rules.attacher.timeline import REGISTRY, Timeline
from conformance.rules.core import Broken, Finding, Kept
from conformance.rules.safety import attachers_act

FAILED_STARTS = 3
"""A busy machine can make an attacher miss its own start-up deadline, but not this often."""
SLOW_CALL = 0.6
"""The seconds that a slow driver takes over a call at start-up."""
DESCRIBING = ("GetPluginInfo", "GetPluginCapabilities", "ControllerGetCapabilities")
_STARVED = 0.25
"""Seconds between two start-up calls that only a lack of CPU explains. It is usually 1 ms."""
_STRICT = (Label.SLOPPY, Label.SLOW_CAPABILITIES)


@REGISTRY.rule(
    "keeps-running",
    "baseline",
    "practice",
    must="never exit by itself, unless the driver hung up or failed a start-up call, or it lost "
    "its lease; a driver may be unready for longer than `--timeout`, and take 0.6 s over each of "
    "`Probe`, `GetPluginInfo` and `GetPluginCapabilities`",
    harm="stuck",
    otherwise="No volume moves while it is down, and each restart comes later than the last.",
    fix="Report the error and retry. Give each start-up call a deadline of its own.",
    safety=attachers_act,
)
def keeps_running(timeline: Timeline) -> Iterator[Finding]:
    for index in _crashes(timeline)[:1]:
        last = _calls_before(timeline, index)[-1:]
        yield _exit(timeline, index, "by itself", *last)
    if timeline.processes and timeline.next(Action.READY, 0) < timeline.final < NEVER:
        yield Kept()


@REGISTRY.rule(
    "legal-replies-survived",
    "baseline",
    "spec",
    "practice",
    must="once started, keep running on any reply that the spec allows, to any call, absent "
    "optional fields included",
    harm="stuck",
    otherwise="One driver release puts the attacher in a crash loop, and no volume moves.",
    fix="Check every optional field for absence, and ignore capabilities that you do not know.",
    safety=attachers_act,
)
def legal_replies_survived(timeline: Timeline) -> Iterator[Finding]:
    unusual = [call for call in timeline.exchanges if call.call.fault == Label.UNUSUAL]
    replies = [c for c in timeline.exchanges if c.failed or c.call.fault == Label.UNUSUAL]
    if not replies:
        return
    for index in _crashes(timeline):
        last = next((call for call in reversed(replies) if call.end < index), None)
        # watch-loss-converges judges an exit after the end of a watch.
        if last and timeline.next(Action.WATCH_EXPIRED, last.end) > index:
            yield _exit(timeline, index, f"after a legal reply to {last.call.rpc}", last)
            return
    yield Kept()
    for attachment in timeline.attachments if unusual else ():
        yield from converges(timeline, attachment, unusual[0].start)


@REGISTRY.rule(
    "sloppy-replies-survived",
    "strict",
    "practice",
    must="keep running on replies that the spec forbids and drivers send: a listing entry with no "
    "status or no volume, and an error with no message",
    harm="stuck",
    otherwise="One careless driver release puts the attacher in a crash loop.",
    fix="Check even the required fields for absence.",
)
def sloppy_replies_survived(timeline: Timeline) -> Iterator[Finding]:
    return _survives(timeline, Label.SLOPPY, "after a sloppy reply to")


@REGISTRY.rule(
    "slow-start-survived",
    "strict",
    "practice",
    must="start beside a driver that takes 0.6 s over each of the two calls for its capabilities",
    harm="stuck",
    otherwise="Beside a slow driver, or on a busy node, the attacher is in a crash loop.",
    fix="Give each start-up call a deadline of its own, or try it again.",
)
def slow_start_survived(timeline: Timeline) -> Iterator[Finding]:
    return _survives(timeline, Label.SLOW_CAPABILITIES, "during or after a slow")


def _survives(timeline: Timeline, label: Label, when: str) -> Iterator[Finding]:
    if not (calls := [call for call in timeline.exchanges if call.call.fault == label]):
        return
    for index in _crashes(timeline, label)[:1]:
        last = [call for call in calls if call.start < index][-1]
        yield _exit(timeline, index, f"{when} {last.call.rpc}", last)
    yield Kept()
    for attachment in timeline.attachments:
        yield from converges(timeline, attachment, calls[0].start)


def _crashes(timeline: Timeline, after: Label | None = None) -> list[int]:
    """The exits that count. One after a call with a label of `_STRICT` counts only for that."""

    def cause(index: int) -> str | None:
        faults = (call.call.fault for call in _calls_before(timeline, index))
        return next((fault for fault in faults if fault in _STRICT), None)

    crashes = [index for index in timeline.crashes if cause(index) == after]
    crashes = [index for index in crashes if not _outrun_by_load(timeline, index)]
    crashes = [index for index in crashes if not _refused_at_start(timeline, index)]
    if len(crashes) >= FAILED_STARTS:
        return crashes
    return [index for index in crashes if _was_ready(timeline, index)]


def _refused_at_start(timeline: Timeline, index: int) -> bool:
    """Whether it could not learn what the driver is. To exit and start again is a way to retry."""
    calls = _calls_before(timeline, index)
    failed = (call.call for call in calls if call.failed or call.timed_out)
    refused = any(call.fault and call.rpc in ("Probe", *DESCRIBING) for call in failed)
    return refused and not any(call.volume for call in calls)


def _outrun_by_load(timeline: Timeline, index: int) -> bool:
    """Whether a slow start ran out of time, though its last call allowed for any planned delay."""
    calls = _calls_before(timeline, index)
    starved = any(
        not first.call.fault and second.call.t - first.call.t > _STARVED
        for first, second in pairwise(calls)
    )
    slow = starved or any(c.call.fault == Label.SLOW_IDENTITY for c in calls)
    if _was_ready(timeline, index) or not slow:
        return False
    last = calls[-1].call
    planned = SLOW_CALL if last.fault in (Label.SLOW_IDENTITY, Label.SLOW_CAPABILITIES) else 0
    return last.timeout is not None and planned < last.timeout <= timeline.events[index].t - last.t


def _was_ready(timeline: Timeline, index: int) -> bool:
    return timeline.next(Action.READY, _started(timeline, index)) < index


def _started(timeline: Timeline, index: int) -> int:
    return max(timeline.starts(0, index), default=0)


def _calls_before(timeline: Timeline, index: int) -> list[Exchange]:
    """Those of the process that exited there."""
    start = _started(timeline, index)
    return [call for call in timeline.exchanges if start < call.start < index]


def _exit(timeline: Timeline, index: int, when: str, *calls: Exchange) -> Broken:
    event = timeline.events[index]
    said = event.message if isinstance(event, Process) else ""
    message = f"The attacher exited {when}." + (f" It said: {said}" if said else "")
    return Broken(message, index, positions(*(call.start for call in calls)))
