"""When a dump was taken, which it does not say."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from conformance.diagnose.objects import Lease, Node, Object
from conformance.history.stored_names import LEASE_PREFIX

_LEASE_PERIOD = timedelta(minutes=1)
_NODE_PERIOD = timedelta(minutes=6)
"""A kubelet with nothing new to say still reports every 5 minutes."""


@dataclass(frozen=True)
class Clock:
    now: datetime
    earliest: datetime | None = None
    """If `now` is only a file's time, which a copy would have changed: the least it can be."""

    @property
    def certain(self) -> bool:
        return self.earliest is None

    def least_age(self, time: datetime | None) -> timedelta:
        return timedelta() if time is None else (self.earliest or self.now) - time

    def age(self, time: datetime | None) -> timedelta:
        """What has no time is taken to be old: someone cut it out to show it."""
        return timedelta.max if time is None else self.now - time


def clock_of_dump(objects: Sequence[Object], saved: datetime) -> Clock:
    """The file's time, unless the dump's heartbeats show that it was taken before that."""
    newest = max(filter(None, (time for each in objects for time in each.times())), default=None)
    if newest is None or saved <= newest:
        return Clock(newest or saved)
    # The attacher's own Lease is left out: it may be the very thing that has stopped.
    leases = [o for o in objects if isinstance(o, Lease) and not o.name.startswith(LEASE_PREFIX)]
    nodes = [o for o in objects if isinstance(o, Node) and not o.not_ready]
    for beats, period in (
        ([lease.renewed for lease in leases], _LEASE_PERIOD),
        ([node.readiness.heartbeat for node in nodes], _NODE_PERIOD),
    ):
        last = max(filter(None, beats), default=None)
        if last and newest <= last + period:
            return Clock(saved if saved <= last + period else newest)
    return Clock(saved, earliest=newest)


def spoken(age: timedelta) -> str:
    if age == timedelta.max:
        return "an unknown time"
    seconds = max(age.total_seconds(), 0)
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"
