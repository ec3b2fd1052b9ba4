"""Gathers evidence of a volume's real state. `rules.driver.evidence` weighs it."""

from conformance.driver.client.waiting import Wait
from conformance.driver.resources.storage import Storage, Volume
from conformance.errors import Stalled
from conformance.history.events import PUBLISH, UNPUBLISH, Header, History, Subject
from conformance.history.steps import Action
from conformance.rules.driver.calls import UNCLEAR, Calls

_LISTING_LAG = 30.0


class Witness:
    """Uses the best source there is: the hook, else a second node, else the listing."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._has_hook = "is-attached" in storage.hooks
        self._refuses_second_node = True
        self._listed: set[tuple[str, str]] = set()
        self._accepting: set[str] = set()
        self._refusing: dict[str, Volume] = {}

    def before_publish(self, volume: Volume, node: str) -> None:
        if self._has_hook and self._storage.is_attached(volume, node):
            raise Stalled(f"the is-attached hook calls {volume.id} attached before its publish")

    def after_publish(self, volume: Volume, node: str) -> None:
        """See what the source says of a volume that is known to be attached."""
        if self._has_hook:
            if not self._storage.is_attached(volume, node):
                raise Stalled(
                    f"the is-attached hook calls {volume.id} detached after an OK publish"
                )
            return
        if other := self._other(volume, node):
            code = self._try(volume, node, other)
            if code != "OK" and code not in UNCLEAR:
                return
            self._refuses_second_node = False
            with self._storage.caller.aside(f"make sure that {node} has the volume again"):
                self._storage.send(UNPUBLISH, volume, other)
                if not (answer := self._storage.send(PUBLISH, volume, node, insist=True)).ok:
                    raise Stalled(f"the publish to {node} after a check failed with {answer}")
        self.look(volume, node)

    def look(self, volume: Volume, node: str, volume_exists: bool = True) -> None:
        if self._has_hook:
            attached = self._storage.is_attached(volume, node)
            # A hook that asks the node finds nothing once it is gone, whatever the volume records.
            doubtful = not attached and volume_exists and self._storage.node_is_gone(node)
            if doubtful and (other := self._other(volume, node)):
                self._try(volume, node, other)
        elif not volume_exists:
            return
        elif other := self._other(volume, node):
            self._try(volume, node, other)
        elif self._storage.plugin.lists_nodes:
            if node in (self._storage.listed_nodes(volume, node) or ()):
                self._listed.add((volume.id, node))
            elif (volume.id, node) in self._listed and self._must_hold(volume, node):
                self.await_listing(volume, node)

    def await_listing(self, volume: Volume, *nodes: str) -> None:
        """A listing may lag, or miss an entry when other volumes come and go between pages."""
        storage, options = self._storage, self._storage.options
        lag = min(options.call_timeout, _LISTING_LAG) * options.time_scale
        for _ in Wait("ListVolumes to catch up").attempts(max(lag, storage.caller.patience)):
            if set(nodes) <= set(storage.listed_nodes(volume) or ()):
                return

    def note_publish(self, volume: Volume, node: str, ok: bool) -> None:
        if ok:
            self._accepting.add(node)
        else:
            self._refusing[node] = volume

    def check_refusals(self) -> None:
        """Show that each node that refused a volume can take one. This ends a case."""
        storage = self._storage
        for node, volume in self._refusing.items():
            if node in self._accepting:
                continue
            with storage.caller.aside(f"check that {node} can take a volume at all"):
                if entry := storage.ledger.find(volume.id, "volume", "borrowed"):
                    for holder in [n for n, held in entry.nodes.items() if held and n != node]:
                        storage.send(UNPUBLISH, volume, holder)
                    if storage.send(PUBLISH, volume, node, insist=entry.kind == "borrowed").ok:
                        continue
                if not storage.options.volume_id:
                    storage.send(PUBLISH, storage.volume(), node)

    def _must_hold(self, volume: Volume, node: str) -> bool:
        events = tuple(self._storage.log.events)
        calls = Calls(History(Header("", Subject("driver", ""), ()), events))
        return calls.published(volume.id, node, len(events)) is not None

    def _other(self, volume: Volume, node: str) -> str | None:
        if not (volume.single_node and self._refuses_second_node):
            return None
        return next((other for other in self._storage.plugin.nodes if other != node), None)

    def _try(self, volume: Volume, node: str, other: str) -> str:
        storage = self._storage
        with storage.caller.aside(f"check whether {node} holds the volume, by trying {other}"):
            answer = storage.send(PUBLISH, volume, other)
            self.note_publish(volume, other, answer.ok)
            text = f"{other} {'took' if answer.ok else 'could not take'} {volume.id}"
            storage.caller.step(
                Action.TRIED_OTHER_NODE,
                text,
                volume=volume.id,
                node=node,
                other=other,
                code=answer.code,
            )
            if answer.ok:
                storage.send(UNPUBLISH, volume, other)
        return answer.code
