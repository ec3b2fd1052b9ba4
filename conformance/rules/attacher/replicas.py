"""Rules about running as several replicas, of which one leads."""

from collections.abc import Iterator

from conformance.history.calls import NEVER, positions
from conformance.history.steps import Action
from conformance.rules.attacher.end_state import converges
from conformance.rules.attacher.timeline import REGISTRY, Timeline
from conformance.rules.core import Broken, Finding, Kept, NotApplicable

GRACE_SECONDS = 30
"""Kubernetes' default for the time between SIGTERM and SIGKILL."""


@REGISTRY.rule(
    "one-leader-acts",
    "baseline",
    "practice",
    must="with `--leader-election` and two replicas, call the driver only from the one that leads, "
    "and keep its lease under load",
    harm="data at risk",
    otherwise="One replica detaches what the other is attaching, or every busy spell restarts the "
    "attacher.",
    fix="Start work only once you hold the lease, exit when you lose it, and renew it with a "
    "client that shares no rate limit and no thread with that work.",
)
def one_leader_acts(timeline: Timeline) -> Iterator[Finding]:
    callers = [(i, step.data.get("replica")) for i, step in timeline.steps(Action.CALLED_BY)]
    if not callers or not _has_standby(timeline, callers[-1][0]):
        return
    for index, step in list(timeline.steps(Action.LAPSE))[:1]:
        message = f"Replica {step.data.get('replica')} stopped renewing its lease under load."
        yield Broken(message, index, positions(_holder(timeline, index)[0]))
    for position, (index, replica) in enumerate(callers):
        taken, holder = _holder(timeline, index)
        if taken < NEVER and holder != replica:
            held = f"replica {holder} held the lease" if holder else "no one held the lease"
            yield Broken(f"Replica {replica} called the driver while {held}.", index, (taken,))
            return
        before, other = callers[max(position - 1, 0)]
        if taken == NEVER and other != replica and not _failed_at(timeline, other) < index:
            message = f"Replicas {other} and {replica} both called the driver, with no lease."
            yield Broken(message, index, (before,))
            return
    if min(timeline.next(Action.OUTLASTED, callers[0][0]), timeline.final) < NEVER:
        yield Kept()


@REGISTRY.rule(
    "standby-takes-over",
    "baseline",
    "practice",
    must="with two replicas, finish a detach when the leader is killed, loses its driver or cannot "
    f"reach its Lease; and let the standby lead within {GRACE_SECONDS} s of SIGTERM",
    harm="stuck",
    otherwise="A healthy replica stands by while volumes hang, so the second replica buys nothing.",
    fix="Exit on SIGTERM and when the driver's socket closes, take a lease that has run out, and "
    "look at every object on taking it.",
)
def standby_takes_over(timeline: Timeline) -> Iterator[Finding]:
    for index in timeline.marked(Action.LEADER_FAILS):
        if _has_standby(timeline, index):
            for attachment in timeline.attachments:
                if attachment.deleted < NEVER and attachment.released > index:
                    yield from converges(timeline, attachment, index)
    for index, step in timeline.steps(Action.LEADER_FAILS, how="terminated"):
        waited, leader = timeline.next(Action.GAVE_UP, index), step.data.get("replica")
        running = not any(i > index and p.replica == leader for i, p in timeline.processes)
        if _has_standby(timeline, index) and running and waited < timeline.final < NEVER:
            taken, holder = _holder(timeline, timeline.final)
            if holder == leader:
                message = f"Replica {leader} was idle at SIGTERM, and still runs and leads."
                yield Broken(message, timeline.final, positions(taken, index, waited))


@REGISTRY.rule(
    "lease-released",
    "strict",
    "practice",
    must="give up its lease on SIGTERM",
    harm="wasteful",
    otherwise="Every rolling update stops all attaches and detaches until the lease runs out.",
    fix="On SIGTERM, end the work, then clear the Lease's `holderIdentity`, and exit.",
)
def lease_released(timeline: Timeline) -> Iterator[Finding]:
    for index, step in timeline.steps(Action.LEADER_FAILS, how="terminated"):
        taken, holder = _holder(timeline, index)
        if holder != step.data.get("replica"):
            yield NotApplicable("the attacher holds no Lease")
        elif (end := timeline.next(Action.WINDOW, index)) == NEVER:
            continue
        elif any(
            index < i < end and not s.data.get("holder") for i, s in timeline.steps(Action.LEASE)
        ):
            yield Kept()
        else:
            yield Broken(f"Replica {holder} kept its lease after SIGTERM.", end, (taken, index))


def _has_standby(timeline: Timeline, index: int) -> bool:
    """Whether two replicas had been started by then."""
    return len({p.replica for i, p in timeline.processes if p.replica and i < index}) > 1


def _holder(timeline: Timeline, index: int) -> tuple[int, object]:
    """Where the lease last changed hands before a position, and to which replica."""
    earlier = [(i, s.data.get("holder")) for i, s in timeline.steps(Action.LEASE) if i < index]
    return earlier[-1] if earlier else (NEVER, None)


def _failed_at(timeline: Timeline, replica: object) -> int:
    return next((index for index, _ in timeline.steps(Action.LEADER_FAILS, replica=replica)), NEVER)
