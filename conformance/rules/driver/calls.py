"""The publish and unpublish calls of a history, and what follows from their answers."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from conformance.history.calls import CallIndex, Exchange, mapping, texts
from conformance.history.events import PUBLISH, UNPUBLISH, History
from conformance.history.steps import Action
from conformance.rules.core import RuleRegistry

BUSY = frozenset({"ABORTED", "UNAVAILABLE"})
TIMED_OUT = frozenset({"DEADLINE_EXCEEDED", "CANCELLED"})
DENIED = frozenset({"UNAUTHENTICATED", "PERMISSION_DENIED"})
UNCLEAR = BUSY | TIMED_OUT | DENIED
"""These codes are about load, time or credentials, and say nothing about the volume."""
WITHOUT_EFFECT = DENIED | {
    "ALREADY_EXISTS",
    "FAILED_PRECONDITION",
    "INVALID_ARGUMENT",
    "NOT_FOUND",
    "OUT_OF_RANGE",
    "RESOURCE_EXHAUSTED",
    "UNIMPLEMENTED",
}
"""These mean that the call did nothing. After any other error, its work may be done or to come."""
DROPS = 3
"""How often in a row a request must lose its connection to count as crashing the driver."""
_REQUIRED = {PUBLISH: ("volume_id", "node_id", "volume_capability"), UNPUBLISH: ("volume_id",)}


def lacking_field(rpc: str, request: Container[str]) -> str | None:
    """The first field that the spec requires and a recorded request lacks."""
    return next((field for field in _REQUIRED.get(rpc, ()) if field not in request), None)


def dropped(x: Exchange) -> bool:
    return bool(x.reply and x.reply.ending == "disconnected" and not x.call.fault)


def clear(x: Exchange) -> bool:
    """Whether the driver's answer says something about the volume."""
    return bool(x.code) and x.code not in UNCLEAR


def refused_by_back_end(request: dict[str, Any]) -> bool:
    """Whether it met a rate limit or a failure, and so no answer about its subject."""
    status = request.get("status")
    return not isinstance(status, int) or status in (0, 401, 403, 429) or status >= 500


@dataclass(frozen=True, slots=True)
class Missing:
    at: int
    made_up: bool
    guessed: bool
    """Whether the suite made the ID up, and not the user."""


class Calls(CallIndex):
    """`everything` has each publish and unpublish, and `exchanges` those that rules judge."""

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._topology: dict[str, object] = {}
        for x in self.exchanges:
            if x.call.rpc == "CreateVolume":
                volume = mapping(x.response, "volume")
                self._topology[str(volume.get("volume_id"))] = volume.get("accessible_topology")
            elif x.reply and x.call.fault:
                # The code may be the injected fault's, so it is not the driver's answer.
                x.reply = replace(x.reply, code="")
        self.every_call = self.exchanges
        self.everything = [x for x in self.exchanges if x.call.rpc in (PUBLISH, UNPUBLISH)]
        checks = {id for _, end in self.steps(Action.ASIDE) for id in texts(end.data.get("calls"))}
        self.exchanges = [x for x in self.everything if str(x.call.id) not in checks]
        self.publishes = [x for x in self.exchanges if x.publishes and not x.call.fault]
        self.unpublishes = [x for x in self.exchanges if not x.publishes and not x.call.fault]
        self._by_volume: dict[str, list[Exchange]] = {}
        for x in self.exchanges:
            self._by_volume.setdefault(x.volume, []).append(x)

    def on(self, volume: str, node: str | None = None) -> list[Exchange]:
        """The calls for a volume, or those that bear on one of its nodes."""
        return [x for x in self._by_volume.get(volume, ()) if node is None or x.node in (node, "")]

    def retried(self, x: Exchange) -> bool:
        """Whether the next call for the volume was the same again, and was answered."""
        later = (y for y in self.on(x.volume) if y.start > x.end and y.code)
        again = next(later, None)
        return bool(again and (again.call.rpc, again.call.request) == (x.call.rpc, x.call.request))

    def unanswered(self, x: Exchange) -> bool:
        """Whether the suite gave up on this call, though the driver served others meanwhile."""
        until = next((y.start for y in self.on(x.volume) if y.start > x.start), len(self.events))
        return any(x.end < at < until for at, _ in self.steps(Action.UNANSWERED, volume=x.volume))

    def requests(self, x: Exchange) -> list[dict[str, Any]]:
        """What the driver sent to its back end during a call."""
        return [
            step.data for at, step in self.steps(Action.BACKEND_REQUEST) if x.start < at < x.end
        ]

    def nodes(self, volume: str) -> list[str]:
        return list(dict.fromkeys(x.node for x in self.on(volume) if x.publishes))

    def missing_volume(self, volume: str, at: int) -> Missing | None:
        return self._missing(at, Action.VOLUME_MISSING, volume=volume)

    def missing_node(self, node: str, at: int) -> Missing | None:
        return self._missing(at, Action.NODE_MISSING, node=node)

    def gone(self, volume: str, node: str, at: int) -> Missing | None:
        return self.missing_volume(volume, at) or self.missing_node(node, at)

    def published(self, volume: str, node: str, at: int) -> Exchange | None:
        """The OK publish because of which the volume must be attached at this position."""
        calls = [x for x in self.on(volume, node) if x.start < at]
        done = [x for x in calls if x.publishes and x.ok and x.end < at]
        if not done or self.gone(volume, node, at):
            return None
        undone = [x.end for x in calls if not x.publishes]
        undone += [p for p, _ in self.steps(Action.DETACHED, volume=volume, node=node) if p < at]
        return None if any(position > done[-1].start for position in undone) else done[-1]

    def unpublished(self, volume: str, node: str, at: int) -> int | None:
        """The position of the event because of which the volume must be detached at this one."""
        calls = [x for x in self.on(volume, node) if x.start < at]
        proofs = [(x.start, x.end) for x in calls if not x.publishes and x.ok]
        proofs += [(p, p) for p, _ in self.steps(Action.VOLUME_READY, volume=volume)]
        proofs += [(p, p) for p, _ in self.steps(Action.DETACHED, volume=volume, node=node)]
        start, end = max((proof for proof in proofs if proof[1] < at), default=(-1, -1))
        if start < 0 or any(x.publishes and x.end > start for x in calls):
            return None
        return end

    def may_be_attached(self, volume: str, node: str, at: int) -> bool:
        return self.unpublished(volume, node, at) is None and any(
            x.publishes and x.start < at and x.code not in WITHOUT_EFFECT
            for x in self.on(volume, node)
        )

    def holder(self, x: Exchange) -> Exchange | None:
        """The publish to another node that must hold from the start of a call to its end."""
        for node in self.nodes(x.volume):
            held = self.published(x.volume, node, x.start)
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

    def _missing(self, at: int, action: Action, **match: str) -> Missing | None:
        for position, step in self.steps(action, **match):
            if position < at:
                made_up, guessed = step.data.get("made_up"), step.data.get("guessed")
                return Missing(position, bool(made_up), bool(guessed))
        return None


REGISTRY = RuleRegistry("driver", Calls)
