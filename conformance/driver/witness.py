"""Gathers evidence of a volume's real state. `rules.driver.evidence` weighs it."""

from conformance.driver.stops import Stalled
from conformance.driver.storage import Storage, Volume
from conformance.history import PUBLISH, UNPUBLISH
from conformance.rules.driver import facts
from conformance.rules.driver.calls import UNCLEAR


class Witness:
    """Uses the best source there is: the hook, else a second node, else the listing."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._has_hook = "is-attached" in storage.hooks
        self._refuses_second_node = True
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
            self._storage.is_attached(volume, node)
        elif not volume_exists:
            return
        elif other := self._other(volume, node):
            self._try(volume, node, other)
        elif self._storage.plugin.lists_nodes:
            self._storage.listed_nodes(volume, node)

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
                facts.TRIED_OTHER_NODE,
                text,
                volume=volume.id,
                node=node,
                other=other,
                code=answer.code,
            )
            if answer.ok:
                storage.send(UNPUBLISH, volume, other)
        return answer.code
