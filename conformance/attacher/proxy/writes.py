"""Names the attacher's writes by their place in a life cycle, and sets traps for them."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from conformance.history.events import PUBLISH, UNPUBLISH, Call, Event, Reply

After = Literal["start", "publish-ok", "publish-failed", "unpublish-ok", "unpublish-failed"]
WriteFault = Literal["error", "conflict", "lost-reply"]
TrapFault = WriteFault | Literal["refusals"]
"""`refusals` are all that an API server or a webhook may answer for a while, each in its turn."""
Hold = Literal["before", "after"]


@dataclass(frozen=True, slots=True)
class Point:
    """Identifies a write across runs and attachers, as "the second PV write after a publish"."""

    kind: str
    subresource: str
    after: After
    """The outcome of the volume's latest call."""
    nth: int = 1
    """Its place among the object's writes with these fields, counting those that changed it."""


@dataclass(eq=False)
class Trap:
    """Waits for one write. A field that is None matches any."""

    name: str
    kind: str
    subresource: str | None = None
    after: After | None = None
    nth: int | None = None
    fault: TrapFault | None = None
    hold: Hold | None = None
    """Keep the write from the API server, or its reply from the attacher, until `released`."""
    times: int = 1
    sprung: int = 0
    holding: bool = False
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def matches(self, name: str, point: Point) -> bool:
        return (
            self.sprung < self.times
            and (self.name, self.kind) == (name, point.kind)
            and self.subresource in (None, point.subresource)
            and self.after in (None, point.after)
            and self.nth in (None, point.nth)
        )


class Writes:
    def __init__(self) -> None:
        self.traps: list[Trap] = []
        self.volumes: dict[str, tuple[str, str | None]] = {}
        """The volume of each VA and PV by name, and for a VA its node's ID."""
        self.made: list[tuple[str, Point]] = []
        """Each object's writes, less those that succeeded and changed nothing."""
        self._counts: Counter[tuple[str, str, After]] = Counter()
        self._calls: dict[int, Call] = {}
        self._latest: dict[tuple[str, str | None], After] = {}

    def see(self, event: Event) -> None:
        if isinstance(event, Call) and event.rpc in (PUBLISH, UNPUBLISH):
            self._calls[event.id] = event
        elif isinstance(event, Reply) and (call := self._calls.pop(event.id, None)):
            ok = event.code == "OK" and event.ending == "answered"
            after: After = "publish-ok" if ok else "publish-failed"
            if call.rpc == UNPUBLISH:
                after = "unpublish-ok" if ok else "unpublish-failed"
            volume = call.request.get("volume_id", "")
            self._latest[volume, call.request.get("node_id", "")] = after
            self._latest[volume, None] = after

    def point(self, kind: str, name: str, subresource: str) -> Point:
        after = self._latest.get(self.volumes.get(name, ("", None)), "start")
        return Point(kind, subresource, after, self._counts[name, subresource, after] + 1)

    def spring(self, name: str, point: Point) -> list[Trap]:
        traps = [trap for trap in self.traps if trap.matches(name, point)]
        for trap in traps:
            trap.sprung += 1
        return traps

    def count(self, name: str, point: Point, changed: bool) -> None:
        self.made.append((name, point))
        self._counts[name, point.subresource, point.after] += changed
