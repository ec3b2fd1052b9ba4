"""A history, indexed by volume and node: what was wished, what was called, and what came of it.

Every `int` here is a position in the history. Nothing here reads a Kubernetes object.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from conformance.history.calls import NEVER, CallIndex, Exchange, texts
from conformance.history.events import UNPUBLISH, Backend, History
from conformance.history.steps import Action

_REFUSALS = (
    "INVALID_ARGUMENT",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "FAILED_PRECONDITION",
    "RESOURCE_EXHAUSTED",
)
"""The answers to a publish by which the spec says that it did nothing."""
UNDONE_BY = {"NodeStageVolume": "NodeUnstageVolume", "NodePublishVolume": "NodeUnpublishVolume"}


class Track:
    """A fact that is false at first, and changes in the course of a history."""

    def __init__(self) -> None:
        self.changes: dict[int, bool] = {}

    def since(self, index: int = NEVER) -> int:
        """Where it was last set before `index`, or NEVER."""
        return max((at for at in self.changes if at < index), default=NEVER)

    def at(self, index: int = NEVER) -> bool:
        return self.changes.get(self.since(index), False)

    def set_to(self, value: bool) -> list[int]:
        return sorted(at for at, new in self.changes.items() if new == value)


@dataclass(eq=False)
class Placement:
    """One volume on one node."""

    volume: str
    node: str
    died: int
    """Where the node was declared dead."""
    wish: Track = field(default_factory=Track)
    attached: Track = field(default_factory=Track)
    """What the back end did."""
    listed: Track = field(default_factory=Track)
    """Kubernetes: whether the node's `volumesAttached` has it."""
    in_use: Track = field(default_factory=Track)
    """Kubernetes: whether the controller manager has been shown it in `volumesInUse`."""
    silent: Track = field(default_factory=Track)
    """Whether the node has stopped reporting."""
    mounts: dict[str, Track] = field(default_factory=dict)
    """By target path, or by pod."""
    publishes: list[Exchange] = field(default_factory=list)
    unpublishes: list[Exchange] = field(default_factory=list)
    """One with no node ID is for every node."""
    node_calls: list[Exchange] = field(default_factory=list)
    """Those that stage or publish it on the node, and those that undo that."""

    def wanted(self, index: int = NEVER) -> bool:
        return self.wish.at(index) and self.died >= index

    def mounted(self, index: int = NEVER) -> list[int]:
        """Where each mount was made that a live node still has."""
        made = [mount.since(index) for mount in self.mounts.values() if mount.at(index)]
        return made if self.died >= index else []

    def left_on_node(self, index: int) -> list[Exchange]:
        """The stage and publish calls that succeeded or are in doubt, and were not undone."""
        left: dict[tuple[str, str], Exchange] = {}
        for x in (x for x in self.node_calls if x.start < index):
            request, code = x.call.request, x.code if x.end < index else ""
            undo = UNDONE_BY.get(x.call.rpc, x.call.rpc)
            key = undo, str(request.get("target_path") or request.get("staging_target_path"))
            if x.call.rpc == undo:
                if code == "OK":
                    left.pop(key, None)
            elif key in left and left[key].ok:
                continue  # No later error takes a success back.
            elif code in ("OK", "", "DEADLINE_EXCEEDED"):
                left[key] = x
            elif code not in ("ABORTED", "UNAVAILABLE"):  # These say nothing of an earlier call.
                left.pop(key, None)
        return sorted(left.values(), key=lambda x: x.start)

    def confirmed(self, index: int = NEVER) -> Exchange | None:
        """The OK publish, if there is one, that no unpublish has since put in doubt."""
        undone = max((x.start for x in self.unpublishes if x.start < index), default=-1)
        return next((x for x in self.publishes if x.ok and undone < x.end < index), None)

    def not_undone(self, index: int) -> Exchange | None:
        """The latest publish that may have taken effect, unless an OK unpublish came after it."""
        undone = max((x.start for x in self.unpublishes if x.ok and x.end < index), default=-1)
        later = [x for x in self.publishes if undone < x.start < index]
        return next((x for x in reversed(later) if x.code not in _REFUSALS or x.end > index), None)

    def unfinished_unpublish(self, index: int = NEVER) -> Exchange | None:
        """The last unpublish, if it was not OK and no workload has wanted the volume here since."""
        last = next((x for x in reversed(self.unpublishes) if x.start < index), None)
        if last is None or (last.ok and last.end < index) or self.wish.at(index):
            return None
        return None if any(last.start < use < index for use in self.wish.set_to(True)) else last

    def story(self) -> list[int]:
        """The events that explain where the volume ended up."""
        calls = [*self.publishes[-1:], *self.unpublishes[-2:]]
        return [*self.wish.changes, self.died, *(x.start for x in calls), self.attached.since()]


class Placements(CallIndex):
    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.history = history
        traits = next((step.data for _, step in self.steps(Action.ORCHESTRATOR)), {})
        self.described = bool(traits)
        """False for a case that never began, whose history does not say what the subject is."""
        self.kubernetes = bool(traits.get("kubernetes"))
        self.kubelets = bool(traits.get("kubelets"))
        self.shows_mounts = bool(traits.get("mounts"))
        self._by_volume: dict[str, dict[str, Placement]] = {}
        self._index_steps()
        self._index_calls()

    def __iter__(self) -> Iterator[Placement]:
        for nodes in self._by_volume.values():
            yield from nodes.values()

    def of(self, volume: str, node: str) -> Placement:
        nodes = self._by_volume.setdefault(volume, {})
        if node not in nodes:
            died = next((at for at, _ in self.steps(Action.REMOVE_NODE, node=node)), NEVER)
            nodes[node] = Placement(volume, node, died)
            for action in (Action.NODE_SILENT, Action.NODE_BACK):
                for at, _ in self.steps(action, node=node):
                    nodes[node].silent.changes[at] = action == Action.NODE_SILENT
        return nodes[node]

    def elsewhere(self, placement: Placement) -> list[Placement]:
        """The same volume on the other nodes."""
        return [p for p in self._by_volume[placement.volume].values() if p is not placement]

    def misplaced(self, placement: Placement, index: int = NEVER) -> str:
        """How the state at `index` differs from the wishes, or "" if it does not."""
        volume, node = placement.volume, placement.node
        attached = placement.attached.at(index)
        if not placement.wanted(index):
            return f"{volume} is still attached to {node}, where nothing uses it" * attached
        if not attached:
            return f"{volume} is not attached to {node}, where a workload waits for it"
        if self.shows_mounts and not placement.mounted(index):
            return f"{volume} is attached to {node}, but the workload there never got it"
        return ""

    def settled(self) -> bool:
        """Whether the orchestrator has nothing left to do."""
        return all(x.reply for x in self.exchanges) and not any(
            self.misplaced(p)
            or p.unfinished_unpublish()
            or (self.kubernetes and p.wanted() and not p.listed.at())
            for p in self
        )

    def _index_steps(self) -> None:
        for action in (Action.USE, Action.RELEASE, Action.MOUNTED, Action.UNMOUNTED):
            for index, step in self.steps(action):
                placement = self.of(str(step.data.get("volume")), str(step.data.get("node")))
                track = placement.wish
                if action in (Action.MOUNTED, Action.UNMOUNTED):
                    track = placement.mounts.setdefault(str(step.data.get("pod")), Track())
                track.changes[index] = action in (Action.USE, Action.MOUNTED)
        for placement in self:
            tracks = {Action.NODE_STATUS: placement.listed, Action.IN_USE: placement.in_use}
            for action, track in tracks.items():
                for index, step in self.steps(action, node=placement.node):
                    listed = placement.volume in texts(step.data.get("volumes"))
                    if listed != track.at():
                        track.changes[index] = listed

    def _index_calls(self) -> None:
        for index, event in enumerate(self.events):
            if isinstance(event, Backend):
                self.of(event.volume, event.node).attached.changes[index] = event.published
        for x in self.exchanges:
            if x.publishes:
                self.of(x.volume, x.node).publishes.append(x)
            elif x.call.rpc == UNPUBLISH and x.node:
                self.of(x.volume, x.node).unpublishes.append(x)
            elif x.call.rpc == UNPUBLISH:
                for placement in self._by_volume.get(x.volume, {}).values():
                    if placement.publishes:
                        placement.unpublishes.append(x)
            elif x.call.node and x.call.rpc in (*UNDONE_BY, *UNDONE_BY.values()):
                placement = self.of(x.volume, x.call.node)
                placement.node_calls.append(x)
                if x.ok and x.call.rpc in ("NodePublishVolume", "NodeUnpublishVolume"):
                    path = str(x.call.request.get("target_path"))
                    mount = placement.mounts.setdefault(path, Track())
                    mount.changes[x.end] = x.call.rpc == "NodePublishVolume"
