"""Gathers evidence of a volume's real state. `rules.driver.evidence` weighs it."""

import hashlib
import re
from concurrent.futures import Future
from contextlib import ExitStack

from conformance.driver.client.caller import Answer
from conformance.driver.client.waiting import Wait, meanwhile
from conformance.driver.resources.storage import Storage, Volume
from conformance.errors import Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.rules.driver.calls import UNCLEAR, Calls

_LISTING_LAG = 30.0
_IN_USE = "FAILED_PRECONDITION"


class Witness:
    """Uses the hook and a second node, or the listing if there is neither."""

    def __init__(self, storage: Storage, node: str) -> None:
        """The node after the case's own `node` is the first choice for a second one."""
        nodes = storage.plugin.nodes
        after = nodes.index(node) + 1
        self.nodes = nodes[after:] + nodes[:after]
        self._storage = storage
        self._has_hook = "is-attached" in storage.hooks
        self._refuses_second_node = True
        self._listed: set[tuple[str, str]] = set()
        self._accepting: set[str] = set()
        self._refusing: dict[str, Volume] = {}
        self._disputed: dict[tuple[str, str], Volume] = {}
        """The refusals that contradict the hook, by volume and node."""

    def before_publish(self, volume: Volume, node: str) -> None:
        if self._has_hook and self._storage.is_attached(volume, node):
            raise Stalled(f"the is-attached hook calls {volume.id} attached before its publish")

    def after_publish(self, volume: Volume, node: str) -> None:
        """See what each source says of a volume that is known to be attached."""
        if self._has_hook and not self._storage.is_attached(volume, node):
            raise Stalled(f"the is-attached hook calls {volume.id} detached after an OK publish")
        if other := self._other(volume, node):
            answer = self._try(volume, node, other, matters=not self._has_hook)
            if not answer.ok and answer.code not in UNCLEAR and answer.ending == "answered":
                self._storage.caller.turns.mark(self._wording(answer, volume))
                return
            self._refuses_second_node = False
            with self._storage.caller.aside(f"make sure that {node} has the volume again"):
                self._storage.send(UNPUBLISH, volume, other)
                if not (answer := self._storage.send(PUBLISH, volume, node, insist=True)).ok:
                    raise Stalled(f"the publish to {node} after a check failed with {answer}")
        if not self._has_hook:
            self.look(volume, node)

    def look(self, volume: Volume, node: str, at_rest: bool = False) -> None:
        """A state that is `at_rest` waits for a slow hook, so the hook alone will do."""
        storage = self._storage
        volume_exists = not storage.is_gone("volume", volume.id)
        other = self._other(volume, node) if volume_exists else None
        if self._has_hook and storage.is_gone("node", node):
            # A hook that asks the node finds nothing once it is gone, whatever the volume records.
            if not storage.is_attached(volume, node) and other:
                self._try(volume, node, other)
        elif self._has_hook and other and not at_rest and self._must_be_free(volume, node):
            # An early OK is soon true, so neither source may wait for the other.
            asking = meanwhile(lambda: storage.hooks.attachment(volume.id, node) != "detached")
            self._try(volume, node, other, asking)
        elif self._has_hook:
            storage.is_attached(volume, node)
        elif other:
            # With no hurry, a publish that should succeed waits its turn, and upsets no other case.
            patient = at_rest and self._must_be_free(volume, node)
            with storage.caller.turns.calling(*[other] if patient else []):
                self._try(volume, node, other)
        elif volume_exists and storage.plugin.lists_nodes:
            if node in (storage.listed_nodes(volume, node) or ()):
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
            self._disputed.pop((volume.id, node), None)
        else:
            self._refusing[node] = volume

    def check_refusals(self) -> None:
        """Show that each node that refused a volume can take one. This ends a case."""
        storage = self._storage
        # Against the hook, a refusal counts only if the node takes that very volume later.
        doubts = [(node, volume) for (_, node), volume in self._disputed.items()]
        settled = self._accepting | {node for node, _ in doubts}
        doubts += [(node, volume) for node, volume in self._refusing.items() if node not in settled]
        for node, volume in doubts:
            with storage.caller.aside(f"check that {node} can take a volume at all"):
                if entry := storage.ledger.find(volume.id, "volume", "borrowed"):
                    for holder in [n for n, held in entry.nodes.items() if held and n != node]:
                        storage.send(UNPUBLISH, volume, holder)
                    insist = entry.kind == "borrowed" or (volume.id, node) in self._disputed
                    if storage.send(PUBLISH, volume, node, insist).ok:
                        continue
                if not storage.options.volume_id:
                    storage.send(PUBLISH, storage.volume(), node)

    def _must_hold(self, volume: Volume, node: str) -> bool:
        calls = Calls(self._storage.history())
        return calls.published(volume.id, node, len(calls.events)) is not None

    def _must_be_free(self, volume: Volume, node: str) -> bool:
        calls = Calls(self._storage.history())
        return calls.unpublished(volume.id, node, len(calls.events)) is not None

    def _other(self, volume: Volume, node: str) -> str | None:
        if not (volume.single_node and self._refuses_second_node):
            return None
        return next((other for other in self.nodes if other != node), None)

    def _try(
        self,
        volume: Volume,
        node: str,
        other: str,
        asking: Future[bool] | None = None,
        matters: bool = True,
    ) -> Answer:
        """If a refusal `matters`, the end of the case shows that the node can take a volume."""
        storage = self._storage
        purpose = f"check whether {node} holds the volume, by trying {other}"
        with storage.caller.aside(purpose), ExitStack() as turn:
            answer = self._publish_at_once(volume, other, turn)
            hook_says_free = asking and not storage.note_hook(volume, node, asking.result())
            if answer.ok or matters:
                self.note_publish(volume, other, answer.ok)
            if hook_says_free and not answer.ok:
                self._disputed[volume.id, other] = volume
            full = answer.code == "RESOURCE_EXHAUSTED" and storage.caller.turns.crowded
            storage.caller.step(
                Action.TRIED_OTHER_NODE,
                f"{other} {'took' if answer.ok else 'could not take'} {volume.id}",
                volume=volume.id,
                node=node,
                other=other,
                code=answer.code,
                **({"crowded": True} if full else {}),
            )
            if answer.ok:
                storage.send(UNPUBLISH, volume, other)
        return answer

    def _publish_at_once(self, volume: Volume, node: str, turn: ExitStack) -> Answer:
        """A retry could outlast an early OK, so a refusal that is known for one is not retried.

        Once the node's turn has been had, `turn` keeps it for the unpublish that may follow.
        """
        storage, turns = self._storage, self._storage.caller.turns
        held = storage.may_hold(volume, node)
        request = storage.request(PUBLISH, volume, node)
        idle = turn.enter_context(turns.calling(node, wait=False))
        answer = storage.caller.once(PUBLISH, request)
        known = (idle and answer.code == _IN_USE) or turns.marked(self._wording(answer, volume))
        if not idle and (answer.ok or not known):
            turn.close()
            turn.enter_context(turns.calling(node))
        if not answer.ok and not known:
            answer = storage.caller.call(PUBLISH, request, expect=[_IN_USE])
        return storage.note_answer(PUBLISH, volume, node, answer, held)

    def _wording(self, answer: Answer, volume: Volume) -> str:
        """A name that is the same for each refusal in these words, whatever IDs it holds."""
        ids = "|".join(map(re.escape, [volume.id, *self.nodes]))
        words = re.sub(rf"{ids}|(?=[\w-]*\d)[\w-]{{8,}}", "", f"{answer.code} {answer.message}")
        return f"refusal-{hashlib.sha256(words.encode(errors='replace')).hexdigest()[:16]}"
