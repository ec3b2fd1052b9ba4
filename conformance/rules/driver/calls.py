"""The publish and unpublish calls of a history, and what follows from their answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from conformance.history.events import PUBLISH, UNPUBLISH, Call, History, Reply, Step
from conformance.rules.driver import facts

BUSY = frozenset({"ABORTED", "UNAVAILABLE"})
TIMED_OUT = frozenset({"DEADLINE_EXCEEDED", "CANCELLED"})
DENIED = frozenset({"UNAUTHENTICATED", "PERMISSION_DENIED"})
UNCLEAR = BUSY | TIMED_OUT | DENIED
"""These speak of the moment or of the credentials, and say nothing about the volume."""
WITHOUT_EFFECT = DENIED | {
    "ALREADY_EXISTS",
    "FAILED_PRECONDITION",
    "INVALID_ARGUMENT",
    "NOT_FOUND",
    "OUT_OF_RANGE",
    "RESOURCE_EXHAUSTED",
    "UNIMPLEMENTED",
}
"""After any other error, the call may have done its work or may still do it."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A call and its reply. `at` and `end` are their positions in the history."""

    at: int
    end: int
    call: Call
    reply: Reply | None
    volume: str
    node: str

    @property
    def code(self) -> str:
        """The driver's own answer. Empty if none came, or if a fault may have replaced it."""
        if self.reply is None or self.reply.ending != "answered" or self.call.fault:
            return ""
        return self.reply.code

    @property
    def ok(self) -> bool:
        return self.code == "OK"

    @property
    def clear(self) -> bool:
        return bool(self.code) and self.code not in UNCLEAR

    @property
    def publishes(self) -> bool:
        return self.call.rpc == PUBLISH

    @property
    def single_node(self) -> bool:
        mode = dig(self.call.request, "volume_capability", "access_mode", "mode")
        return str(mode).startswith("SINGLE_NODE")

    def overlaps(self, other: "Exchange") -> bool:
        return self is not other and self.at < other.end and other.at < self.end

    def __str__(self) -> str:
        return f"{self.call.rpc}({self.volume or 'no volume'}, {self.node or 'no node'})"


@dataclass(frozen=True, slots=True)
class Missing:
    at: int
    made_up: bool


class Calls:
    """Indexes any history. It reads calls whoever made them, and the steps in `facts`."""

    def __init__(self, history: History) -> None:
        self.events = history.events
        self._steps: dict[str, list[tuple[int, dict[str, Any]]]] = {}
        replies: dict[int, tuple[int, Reply]] = {}
        for at, event in enumerate(self.events):
            if isinstance(event, Step):
                self._steps.setdefault(event.action, []).append((at, event.data))
            elif isinstance(event, Reply):
                replies.setdefault(event.id, (at, event))
        aside = {str(id) for _, data in self.steps(facts.ASIDE) for id in items(data.get("calls"))}

        self.everything: list[Exchange] = []
        self._topology: dict[str, object] = {}
        for at, event in enumerate(self.events):
            if not isinstance(event, Call):
                continue
            end, reply = replies.get(event.id, (len(self.events), None))
            if event.rpc in (PUBLISH, UNPUBLISH):
                volume, node = (str(event.request.get(key, "")) for key in ("volume_id", "node_id"))
                self.everything.append(Exchange(at, end, event, reply, volume, node))
            elif event.rpc == "CreateVolume" and reply:
                volume = str(dig(reply.response, "volume", "volume_id"))
                self._topology[volume] = dig(reply.response, "volume", "accessible_topology")

        self.exchanges = [x for x in self.everything if str(x.call.id) not in aside]
        self.publishes = [x for x in self.exchanges if x.publishes and not x.call.fault]
        self.unpublishes = [x for x in self.exchanges if not x.publishes and not x.call.fault]
        self._by_volume: dict[str, list[Exchange]] = {}
        for x in self.exchanges:
            self._by_volume.setdefault(x.volume, []).append(x)

    def steps(self, action: str, **match: str) -> Iterator[tuple[int, dict[str, Any]]]:
        for at, data in self._steps.get(action, ()):
            if all(data.get(key) == value for key, value in match.items()):
                yield at, data

    def on(self, volume: str, node: str | None = None) -> list[Exchange]:
        """The calls for a volume, or those that bear on one of its nodes."""
        return [x for x in self._by_volume.get(volume, ()) if node is None or x.node in (node, "")]

    def nodes(self, volume: str) -> list[str]:
        return list(dict.fromkeys(x.node for x in self.on(volume) if x.publishes))

    def missing_volume(self, volume: str, at: int) -> Missing | None:
        return self._missing(at, facts.VOLUME_MISSING, volume=volume)

    def missing_node(self, node: str, at: int) -> Missing | None:
        return self._missing(at, facts.NODE_MISSING, node=node)

    def gone(self, volume: str, node: str, at: int) -> Missing | None:
        return self.missing_volume(volume, at) or self.missing_node(node, at)

    def published(self, volume: str, node: str, at: int) -> Exchange | None:
        """The OK publish because of which the volume must be attached at this position."""
        calls = [x for x in self.on(volume, node) if x.at < at]
        done = [x for x in calls if x.publishes and x.ok and x.end < at]
        if not done or self.gone(volume, node, at):
            return None
        undone = [x.end for x in calls if not x.publishes]
        undone += [p for p, _ in self.steps(facts.DETACHED, volume=volume, node=node) if p < at]
        return None if any(position > done[-1].at for position in undone) else done[-1]

    def unpublished(self, volume: str, node: str, at: int) -> int | None:
        """The position of the event because of which the volume must be detached at this one."""
        calls = [x for x in self.on(volume, node) if x.at < at]
        proofs = [(x.at, x.end) for x in calls if not x.publishes and x.ok]
        proofs += [(p, p) for p, _ in self.steps(facts.VOLUME_READY, volume=volume)]
        proofs += [(p, p) for p, _ in self.steps(facts.DETACHED, volume=volume, node=node)]
        start, end = max((proof for proof in proofs if proof[1] < at), default=(-1, -1))
        if start < 0 or any(x.publishes and x.end > start for x in calls):
            return None
        return end

    def may_be_attached(self, volume: str, node: str, at: int) -> bool:
        return self.unpublished(volume, node, at) is None and any(
            x.publishes and x.at < at and x.code not in WITHOUT_EFFECT
            for x in self.on(volume, node)
        )

    def holder(self, x: Exchange) -> Exchange | None:
        """The publish to another node that must hold from the start of a call to its end."""
        for node in self.nodes(x.volume):
            held = self.published(x.volume, node, x.at)
            if node != x.node and held and self.published(x.volume, node, x.end):
                return held
        return None

    def accepts(self, node: str, volume: str) -> bool:
        """Whether the node ever took this volume, or one from the same place.

        Until it has, a refusal may only mean a mistyped ID or another zone.
        """
        place = self._topology.get(volume)
        return any(
            x.publishes and x.ok and x.node == node and self._topology.get(x.volume) == place
            for x in self.everything
        )

    def _missing(self, at: int, action: str, **match: str) -> Missing | None:
        for position, data in self.steps(action, **match):
            if position < at:
                return Missing(position, bool(data.get("made_up")))
        return None


def dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple) else []
