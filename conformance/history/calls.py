"""An index of a history's calls, steps and back end, whichever role is under test.

Every `int` here is a position in `History.events`, so comparing two says which came first.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from conformance.history.events import PUBLISH, Backend, Call, History, Reply, Step
from conformance.history.steps import Action, Label

NEVER = 1 << 62
"""The position of what has not happened. It is after everything that has."""


@dataclass(slots=True, eq=False)
class Exchange:
    """A call and its reply. `start` and `end` are their positions."""

    start: int
    call: Call
    end: int = NEVER
    reply: Reply | None = None

    @property
    def code(self) -> str:
        """The status that the caller was given, or "" if it was given none."""
        return self.reply.code if self.reply and self.reply.ending == "answered" else ""

    @property
    def ok(self) -> bool:
        return self.code == "OK"

    @property
    def failed(self) -> bool:
        """Whether the driver answered with an error."""
        return self.code not in ("", "OK")

    @property
    def unanswered(self) -> bool:
        """Whether the call ended with no answer: the caller gave up, or the connection dropped."""
        return self.reply is not None and not self.code

    @property
    def timed_out(self) -> bool:
        """Whether the mock held the call, as it was told to, until the caller gave up."""
        return self.unanswered and self.call.fault == Label.TIMEOUT

    @property
    def publishes(self) -> bool:
        return self.call.rpc == PUBLISH

    @property
    def volume(self) -> str:
        return str(self.call.request.get("volume_id", ""))

    @property
    def node(self) -> str:
        return str(self.call.request.get("node_id", ""))

    @property
    def single_node(self) -> bool:
        mode = mapping(self.call.request, "volume_capability", "access_mode").get("mode")
        return str(mode).startswith("SINGLE_NODE")

    @property
    def response(self) -> dict[str, Any]:
        return self.reply.response if self.reply else {}

    def overlaps(self, other: "Exchange") -> bool:
        return self is not other and self.start < other.end and other.start < self.end

    def __str__(self) -> str:
        return f"{self.call.rpc}({self.volume or 'no volume'}, {self.node or 'no node'})"


class CallIndex:
    """Built in one pass. Each role's rules extend it with the questions that they ask."""

    def __init__(self, history: History) -> None:
        self.header = history.header
        self.events = history.events
        self.exchanges: list[Exchange] = []
        """Every call, whoever made it, in the order in which they reached the driver."""
        self.still_published: dict[tuple[str, str], int] = {}
        """What the mock's back end holds at the end, by volume and node, with where each began."""
        self._steps: dict[str, list[int]] = defaultdict(list)
        awaited: dict[int, Exchange] = {}
        for index, event in enumerate(self.events):
            if isinstance(event, Step):
                self._steps[event.action].append(index)
            elif isinstance(event, Call):
                awaited[event.id] = Exchange(index, event)
                self.exchanges.append(awaited[event.id])
            elif isinstance(event, Reply) and (exchange := awaited.pop(event.id, None)):
                exchange.end, exchange.reply = index, event
            elif isinstance(event, Backend) and event.published:
                self.still_published[event.volume, event.node] = index
            elif isinstance(event, Backend):
                self.still_published.pop((event.volume, event.node), None)

    def marked(self, action: Action) -> list[int]:
        """The positions of the steps of one kind."""
        return self._steps.get(action, [])

    def steps(self, action: Action, **match: object) -> Iterator[tuple[int, Step]]:
        """The steps of one kind whose `data` has these values, each with its position."""
        for index in self.marked(action):
            step = self.events[index]
            if isinstance(step, Step) and all(step.data.get(k) == v for k, v in match.items()):
                yield index, step

    def next(self, action: Action, after: int) -> int:
        """The first step of one kind from a position on, or NEVER."""
        indexes = self.marked(action)
        position = bisect_left(indexes, after)
        return indexes[position] if position < len(indexes) else NEVER

    @property
    def final(self) -> int:
        return self.marked(Action.FINAL)[-1] if self.marked(Action.FINAL) else NEVER


def positions(*indexes: int) -> tuple[int, ...]:
    """Evidence for a finding: those of the events that happened, in order."""
    return tuple(sorted({index for index in indexes if index < NEVER}))


# A saved history may have been edited, so free-form parts are read without trusting their shape.
def mapping(value: object, *path: str) -> dict[str, Any]:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    return [mapping(item) for item in value] if isinstance(value, list) else []


def texts(value: object) -> list[str]:
    return [str(item) for item in value] if isinstance(value, list | tuple) else []
