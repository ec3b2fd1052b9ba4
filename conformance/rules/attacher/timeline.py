"""A history, indexed the way the attacher rules ask about it.

One pass over the events sorts the changes, writes and steps into a `Life` for each API object. An
object that is re-created under its old name begins a new life. The same pass learns the attacher's
finalizers: those that it added, and that the suite never did.

A CSI call names a volume and a node, but no object, so each call is then assigned to the newest
VolumeAttachment of that volume, preferring those on that node. An unpublish prefers a deleted one,
since an attacher with a stale cache may still be detaching it after its successor was created.

Every `int` is a position in the history. Each question is about one object, so that a history of
thousands of volumes is judged in linear time.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from conformance.history.calls import NEVER, CallIndex, Exchange, mapping, mappings, texts
from conformance.history.events import (
    CSI_NODE,
    PUBLISH,
    PV,
    UNPUBLISH,
    VA,
    Change,
    History,
    Process,
    Step,
    Write,
)
from conformance.history.in_tree import translated
from conformance.history.steps import CLUSTER_FINALIZERS, Action, Label
from conformance.rules.core import RuleRegistry


@dataclass(eq=False)
class Life:
    """One API object, from its creation to its removal. A re-created object is another life."""

    kind: str
    name: str
    spec: dict[str, Any]
    own: set[str]
    """The attacher's finalizers, as learnt from what it wrote."""
    born: int
    previous: "Life | None"
    deleted: int = NEVER
    changes: list[tuple[int, Change]] = field(default_factory=list)
    writes: list[tuple[int, Write]] = field(default_factory=list)
    steps: list[tuple[int, Step]] = field(default_factory=list)

    def at(self, index: int) -> Change:
        """The object as it was just before a position."""
        position = bisect_left(self.changes, index, key=lambda change: change[0])
        return self.changes[max(position - 1, 0)][1]

    @property
    def last(self) -> Change:
        return self.changes[-1][1]

    def protected(self, index: int = NEVER) -> bool:
        return not self.own.isdisjoint(self.at(index).finalizers)

    def marked(self, action: Action) -> list[int]:
        return [index for index, step in self.steps if step.action == action]

    @property
    def faults(self) -> list[int]:
        """The attacher's writes to it that met an injected fault."""
        return [index for index, write in self.writes if write.fault]

    def attacher_changes(self) -> Iterator[tuple[int, Change, Change]]:
        for (_, before), (index, after) in pairwise(self.changes):
            if after.by == "attacher":
                yield index, before, after

    @cached_property
    def released(self) -> int:
        """Where the attacher took its finalizer off."""
        for index, before, after in self.attacher_changes():
            if self.own.intersection(before.finalizers) and self.own.isdisjoint(after.finalizers):
                return index
        return NEVER


@dataclass(eq=False)
class Attachment(Life):
    pv: Life | None = None
    pvs: list[Life] = field(default_factory=list)
    """`pv`, and each PV that was made again under its name while this object existed."""
    node_ids: list[str] = field(default_factory=list)
    """Every ID that its node has had for this driver, oldest first."""
    calls: list[Exchange] = field(default_factory=list)
    replaced_at: int = NEVER
    """Where a later VolumeAttachment asked for the same volume and node."""

    @property
    def replaced(self) -> bool:
        return self.replaced_at < NEVER

    @property
    def pv_name(self) -> str:
        return str(mapping(self.spec, "source").get("persistentVolumeName", ""))

    @cached_property
    def source(self) -> dict[str, Any]:
        """The inline spec, or the PV's when this was made. An in-tree PV's is translated."""
        if not self.pv:
            return mapping(self.spec, "source", "inlineVolumeSpec")
        earlier = (c.spec for index, c in reversed(self.pv.changes) if c.spec and index < self.born)
        spec = next(earlier, self.pv.spec)
        return spec | translated(spec, self.pv.changes[0][1].labels)

    @property
    def in_tree(self) -> bool:
        return bool(self.pv and translated(self.pv.spec))

    @cached_property
    def volume(self) -> str:
        return str(mapping(self.source, "csi").get("volumeHandle", ""))

    @property
    def node_name(self) -> str:
        return str(self.spec.get("nodeName", ""))

    @cached_property
    def publishes(self) -> list[Exchange]:
        return [call for call in self.calls if call.call.rpc == PUBLISH]

    @cached_property
    def unpublishes(self) -> list[Exchange]:
        return [call for call in self.calls if call.call.rpc == UNPUBLISH]

    @property
    def all_writes(self) -> list[tuple[int, Write]]:
        return self.writes + (self.pv.writes if self.pv else [])

    @property
    def all_faults(self) -> list[int]:
        return self.faults + (self.pv.faults if self.pv else [])

    @property
    def first_attached(self) -> int:
        return next((index for index, change in self.changes if change.attached), NEVER)

    def attempt_began(self, index: int) -> int:
        """The earliest that the attacher can have read the objects for a call sent at `index`."""
        return max((call.end for call in self.calls if call.end < index), default=self.born)

    def may_be_published(self, index: int) -> bool:
        """Whether the attacher has begun a publish that no OK unpublish has yet undone."""
        begun = [call.start for call in self.publishes if call.start < index]
        return bool(begun) and not any(
            call.ok and begun[-1] < call.start and call.end < index for call in self.unpublishes
        )


class Timeline(CallIndex):
    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.exchanges = [call for call in self.exchanges if call.call.caller == "attacher"]
        self.own: set[str] = set()
        self.foreign: set[str] = set()
        """The finalizers that the suite placed, on behalf of other controllers."""
        self.lives: list[Life] = []
        self.named: dict[tuple[str, str], list[Life]] = defaultdict(list)
        """The lives of each kind and name."""
        self.strays: list[Exchange] = []
        """Publishes and unpublishes of a volume that no VolumeAttachment of this driver names."""
        self.processes: list[tuple[int, Process]] = []
        self._node_entries: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._asked_for: dict[int, int] = {}
        """Where each change to a CSINode may first have been seen. With no proxy, the attacher may
        see a new one before the suite's watch does."""
        self._current: dict[tuple[str, str], Life] = {}
        self._announced: dict[tuple[str, str], int] = {}
        self._index()

        self.own -= self.foreign
        self.pvs = [life for life in self.lives if life.kind == PV]
        self.attachments = [
            life
            for life in self.lives
            if isinstance(life, Attachment) and life.spec.get("attacher") == self.header.driver
        ]
        self.users: dict[Life, list[Attachment]] = defaultdict(list)
        """The attachments of each PV."""
        self._assign_calls()
        self.listings = [call for call in self.exchanges if call.call.rpc == "ListVolumes"]

    def capabilities(self, index: int = NEVER) -> list[str]:
        earlier = [step for i, step in self.steps(Action.CAPABILITIES) if i < index]
        return texts(earlier[-1].data.get("names")) if earlier else ["PUBLISH_UNPUBLISH_VOLUME"]

    @cached_property
    def walks(self) -> list[list[Exchange]]:
        """The calls to ListVolumes, with each page joined to the one whose token it carries."""
        walks: list[list[Exchange]] = []
        unfinished: dict[str, list[Exchange]] = {}
        for page in self.listings:
            if (walk := unfinished.pop(str(page.call.request.get("starting_token")), None)) is None:
                walks.append(walk := [])
            walk.append(page)
            # A page that failed may be asked for again.
            again = page.call.request.get("starting_token")
            if token := page.response.get("next_token") if page.ok else again:
                unfinished[str(token)] = walk
        return walks

    @cached_property
    def flags(self) -> dict[str, str]:
        """Those that the suite set, by name."""
        given = (mapping(step.data, "given") for _, step in self.steps(Action.FLAGS))
        return {name: str(value) for each in given for name, value in each.items()}

    def flag(self, name: str) -> float:
        """A flag's count or seconds, or 0 if the suite did not set it."""
        try:
            return float(self.flags.get(name, "").removesuffix("s"))
        except ValueError:
            return 0

    def lacks_flag(self, name: str) -> bool:
        """Whether the case would have set the flag, had the attacher offered it."""
        return any(name in texts(step.data.get("lacking")) for _, step in self.steps(Action.FLAGS))

    def can_publish(self, index: int = NEVER) -> bool:
        return "PUBLISH_UNPUBLISH_VOLUME" in self.capabilities(index)

    def outlived_publishing(self, life: Life) -> bool:
        """Whether it had the attacher's finalizer when the driver stopped advertising publishes."""
        changes = [] if self.can_publish() else self.marked(Action.CAPABILITIES)
        return any(self.can_publish(index) and life.protected(index) for index in changes)

    def vanished(self, attachment: Attachment) -> int:
        """Where the back end lost the attachment's volume or node."""
        names = (attachment.volume, *attachment.node_ids)
        return next((i for i, step in self.steps(Action.VANISH) if step.name in names), NEVER)

    def node_id(self, attachment: Attachment, index: int = NEVER) -> str:
        """The ID that the node's CSINode gave for this driver at that point, if any."""
        earlier = [id for i, id in self._node_entries[attachment.node_name] if i < index]
        return earlier[-1] if earlier else ""

    def last_node_id(self, attachment: Attachment, index: int) -> str:
        """The node's ID at that point, or the one that it had before its objects went."""
        earlier = [id for i, id in self._node_entries[attachment.node_name] if i < index and id]
        return earlier[-1] if earlier else ""

    def next_idle(self, after: int) -> int:
        """The first step from a position on at which the attacher had been seen idle, or NEVER."""
        return min(self.next(Action.CAUGHT_UP, after), self.next(Action.WINDOW, after))

    def known_node_ids(self, attachment: Attachment, index: int) -> list[str]:
        """The IDs that the attacher's cache may hold: the node's, since it last caught up."""
        seen = bisect_left(self.marked(Action.CAUGHT_UP), attachment.attempt_began(index))
        since = self.marked(Action.CAUGHT_UP)[seen - 1] if seen else 0
        entries = self._node_entries[attachment.node_name]
        later = [id for i, id in entries if since < i and self._asked_for[i] < index]
        return [id for id in (self.node_id(attachment, since), *later) if id]

    def starts(self, start: int = 0, end: int = NEVER) -> list[int]:
        """Where the attacher was started."""
        return [i for i, process in self.processes if process.what == "start" and start < i < end]

    def stops(self, start: int = 0, end: int = NEVER) -> list[int]:
        """Where the attacher was killed or exited."""
        return [i for i, process in self.processes if process.what != "start" and start < i < end]

    @cached_property
    def crashes(self) -> list[int]:
        """Where it exited by itself. Exiting because the driver hung up is no crash."""
        drops = [c.start for c in self.exchanges if c.call.fault == Label.DISCONNECT]
        return [
            index
            for (started, _), (index, process) in pairwise(self.processes)
            if process.what == "exit" and not any(started < drop < index for drop in drops)
        ]

    def _index(self) -> None:
        for index, event in enumerate(self.events):
            if isinstance(event, Change):
                self._note_change(index, event)
            elif isinstance(event, Step):
                self._note_step(index, event)
            elif isinstance(event, Write):
                if life := self._current.get((event.kind, event.name)):
                    life.writes.append((index, event))
            elif isinstance(event, Process):
                self.processes.append((index, event))

    def _note_step(self, index: int, step: Step) -> None:
        if step.action == Action.CREATE:
            self._announced[step.kind, step.name] = index
        elif life := self._current.get((step.kind, step.name)):
            life.steps.append((index, step))
            if step.action == Action.DELETE:
                life.deleted = min(life.deleted, index)

    def _note_change(self, index: int, change: Change) -> None:
        key = change.kind, change.name
        life = self._current.get(key)
        had: tuple[str, ...] = ()
        if life and life.last.uid == change.uid:
            had = life.last.finalizers
        else:
            kind = Attachment if change.kind == VA else Life
            life = kind(*key, change.spec, self.own, self._announced.pop(key, index), life)
            self._current[key] = life
            self.lives.append(life)
            self.named[key].append(life)
            if isinstance(life, Attachment):
                life.pv = self._current.get((PV, life.pv_name))
        life.changes.append((index, change))
        if change.deleting or change.gone:
            life.deleted = min(life.deleted, index)
        added = set(change.finalizers).difference(had, CLUSTER_FINALIZERS)
        if change.by != "cluster":
            (self.foreign if change.by == "suite" else self.own).update(added)
        if change.kind == CSI_NODE:
            entries = [] if change.gone else mappings(change.spec.get("drivers"))
            ids = [str(e.get("nodeID")) for e in entries if e.get("name") == self.header.driver]
            self._node_entries[change.name].append((index, ids[0] if ids else ""))
            self._asked_for[index] = life.born if len(life.changes) == 1 else index

    def _assign_calls(self) -> None:
        by_volume: dict[str, list[Attachment]] = defaultdict(list)
        for attachment in self.attachments:
            # A PV may be made, or made again, after the VolumeAttachment that names it.
            if not attachment.pv or attachment.pv.at(attachment.born).gone:
                pvs = self.named[PV, attachment.pv_name]
                later = [pv for pv in pvs if pv.born > attachment.born]
                attachment.pv = next(iter(later or pvs[-1:]), None)
            ids = (id for _, id in self._node_entries[attachment.node_name] if id)
            attachment.node_ids = list(dict.fromkeys(ids))
            for earlier in by_volume[attachment.volume]:
                if earlier.node_name == attachment.node_name:
                    earlier.replaced_at = min(earlier.replaced_at, attachment.born)
            by_volume[attachment.volume].append(attachment)
            if attachment.pv:
                gone = attachment.changes[-1][0] if attachment.last.gone else NEVER
                pvs = self.named[PV, attachment.pv_name]
                again = [pv for pv in pvs if attachment.pv.born < pv.born < gone]
                attachment.pvs = [attachment.pv, *again]
            for pv in attachment.pvs:
                self.users[pv].append(attachment)
        for exchange in self.exchanges:
            if exchange.call.rpc not in (PUBLISH, UNPUBLISH):
                continue
            candidates = [a for a in by_volume[exchange.volume] if a.born < exchange.start]
            candidates = [a for a in candidates if exchange.node in a.node_ids] or candidates
            if exchange.call.rpc == UNPUBLISH:
                candidates = [a for a in candidates if a.deleted < exchange.start] or candidates
            (candidates[-1].calls if candidates else self.strays).append(exchange)


REGISTRY = RuleRegistry("attacher", Timeline)
