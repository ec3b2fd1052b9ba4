"""Gathers evidence of a volume's real state. `rules.driver.evidence` weighs it."""

import math
from concurrent.futures import Future
from contextlib import ExitStack, suppress

from conformance.driver.client.caller import ABOUT_THE_REQUEST, Answer, Caller
from conformance.driver.client.hooks import Attachment
from conformance.driver.client.waiting import Wait, meanwhile
from conformance.driver.resources.listing import listed_nodes
from conformance.driver.resources.storage import Storage, Volume
from conformance.errors import CannotRun, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.rules.driver.calls import UNCLEAR, Calls

_LAG = 30.0
"""Seconds that a listing, or the attach behind an early OK, may take to show."""
_NOTICEABLY_BUSY = 0.1


class Witness:
    """Uses the hook and a second node, or the listing if there is neither."""

    def __init__(self, storage: Storage, caller: Caller, node: str) -> None:
        """The node after the case's own `node` is the first choice for a second one."""
        nodes = storage.plugin.nodes
        after = nodes.index(node) + 1
        self.nodes = nodes[after:] + nodes[:after]
        self.hook_seconds = math.inf
        """How long the is-attached hook took to answer."""
        self._storage, self._caller, self._turns = storage, caller, caller.turns
        self._has_hook = "is-attached" in storage.hooks
        self._refuses_second_node = True
        self._listed: set[tuple[str, str]] = set()
        self._accepting: set[str] = set()
        self._refusing: dict[str, Volume] = {}
        self._disputed: dict[tuple[str, str], Volume] = {}
        """The refusals that contradict the hook, by volume and node."""

    def before_publish(self, volume: Volume, node: str) -> None:
        if self._has_hook:
            began = self._storage.log.now()
            if self._storage.is_attached(volume, node):
                raise Stalled(f"the is-attached hook calls {volume.id} attached before its publish")
            self.hook_seconds = self._storage.log.now() - began

    def after_publish(self, volume: Volume, node: str) -> None:
        """See what each source says of a volume that is known to be attached."""
        if self._has_hook:
            self._await_attached(volume, node, self._storage.ask_hook(volume, node))
        if other := self._other(volume, node):
            answer = self._try(volume, node, other, matters=not self._has_hook)
            if not answer.ok and answer.code not in UNCLEAR and answer.ending == "answered":
                self._storage.learned.in_use_errors.add(self._storage.wording(answer, volume))
                return
            self._refuses_second_node = False
            with self._caller.gathering_evidence(f"make sure that {node} has the volume again"):
                self._storage.send(UNPUBLISH, volume, other)
                if not (answer := self._storage.send(PUBLISH, volume, node)).ok:
                    raise Stalled(f"the publish to {node} after a check failed with {answer}")
        if not self._has_hook:
            self.look(volume, node)

    def check_publish(self, volume: Volume, node: str, seconds: float) -> None:
        """Look straight after an OK publish that took `seconds`.

        An early OK may be true by the time that the hook answers. So the publish is repeated at
        once, to see whether the driver is still at work.
        """
        storage, caller = self._storage, self._caller
        asking = meanwhile(lambda: storage.hooks.attachment(volume.id, node))
        with caller.gathering_evidence("see whether the attach is still under way"):
            began = storage.log.now()
            busy = caller.once(PUBLISH, storage.request(PUBLISH, volume, node)).busy
            waited = busy and storage.send(PUBLISH, volume, node).ok
            more = storage.log.now() - began
        state = storage.note_hook(volume, node, asking.result())
        if waited and more > max(seconds, _NOTICEABLY_BUSY):
            text = f"the publish took {seconds:.2f}s, and the driver was busy for {more:.2f}s more"
            caller.step(Action.STILL_BUSY, text, volume=volume.id, node=node)
        self._await_attached(volume, node, state)

    def _await_attached(self, volume: Volume, node: str, state: Attachment) -> None:
        """If the OK was only early, the case can go on, and the hook has shown that it works."""
        storage = self._storage
        if state == "attached":
            return
        with self._caller.gathering_evidence("the hook does not confirm the publish, so repeat it"):
            storage.send(PUBLISH, volume, node)
        lag = 0 if storage.learned.never_attached.get() else self._lag()
        for _ in Wait("the is-attached hook to confirm a publish").attempts(lag):
            if storage.is_attached(volume, node):
                return
        storage.learned.never_attached.set(True)
        raise Stalled(f"the is-attached hook calls {volume.id} detached after an OK publish")

    def _lag(self) -> float:
        options = self._storage.options
        lag = min(options.call_timeout, _LAG) * options.time_scale
        return max(lag, self._caller.persistence)

    def look_later(self, volume: Volume, node: str) -> None:
        """Look when late work has had its time. What the hook says is under way may end first."""
        if self._has_hook and not self._storage.is_gone("node", node):
            self._storage.is_attached(volume, node)
        else:
            self.look(volume, node, settled=True)

    def look(self, volume: Volume, node: str, settled: bool = False) -> None:
        """A state that is `settled` waits for a slow hook, so the hook alone will do."""
        storage = self._storage
        volume_exists = not storage.is_gone("volume", volume.id)
        other = self._other(volume, node) if volume_exists else None
        if self._has_hook and storage.is_gone("node", node):
            # A hook that asks the node finds nothing once it is gone, whatever the volume records.
            if storage.ask_hook(volume, node) == "detached" and other:
                self._try(volume, node, other)
        elif self._has_hook and other and not settled and self._must_be_free(volume, node):
            # An early OK is soon true, so neither source may wait for the other.
            asking = meanwhile(lambda: storage.hooks.attachment(volume.id, node))
            self._try(volume, node, other, asking)
        elif self._has_hook:
            storage.ask_hook(volume, node)
        elif other:
            # With no hurry, a publish that should succeed waits its turn, and upsets no other case.
            self._try(volume, node, other, in_turn=settled and self._must_be_free(volume, node))
        elif volume_exists and storage.plugin.lists_nodes:
            if node in (listed_nodes(self._caller, volume.id, node) or ()):
                self._listed.add((volume.id, node))
            elif (volume.id, node) in self._listed and self._must_hold(volume, node):
                self.await_listing(volume, node)

    def await_listing(self, volume: Volume, *nodes: str, page_size: int = 0) -> None:
        """A listing may lag, or miss an entry when other volumes come and go between pages."""
        for _ in Wait("ListVolumes to catch up").attempts(self._lag()):
            listed = listed_nodes(self._caller, volume.id, page_size=page_size)
            if set(nodes) <= set(listed or ()):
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
            with self._caller.gathering_evidence(f"check that {node} can take a volume at all"):
                if entry := storage.ledger.find(volume.id, "volume", "borrowed"):
                    for holder in [n for n, held in entry.nodes.items() if held and n != node]:
                        storage.send(UNPUBLISH, volume, holder)
                    only_this = entry.kind == "borrowed" or (volume.id, node) in self._disputed
                    if storage.send(
                        PUBLISH, volume, node, expect=() if only_this else ABOUT_THE_REQUEST
                    ).ok:
                        continue
                if not storage.options.volume_id:
                    storage.send(PUBLISH, storage.volume(), node)

    def _must_hold(self, volume: Volume, node: str) -> bool:
        calls = Calls(self._storage.history())
        return calls.published(*self._as_recorded(volume, node), len(calls.events)) is not None

    def _must_be_free(self, volume: Volume, node: str) -> bool:
        calls = Calls(self._storage.history())
        return calls.unpublished(*self._as_recorded(volume, node), len(calls.events)) is not None

    def _as_recorded(self, volume: Volume, node: str) -> tuple[str, str]:
        """An ID may contain a parameter's value, which the history hides."""
        redactor = self._storage.log.redactor
        return redactor.id(volume.id), redactor.id(node)

    def _other(self, volume: Volume, node: str) -> str | None:
        if not (volume.single_node and self._refuses_second_node):
            return None
        return next((other for other in self.nodes if other != node), None)

    def _try(
        self,
        volume: Volume,
        node: str,
        other: str,
        asking: Future[Attachment] | None = None,
        matters: bool = True,
        in_turn: bool = False,
    ) -> Answer:
        """If a refusal `matters`, the end of the case shows that the node can take a volume."""
        storage = self._storage
        may_back_off = storage.was_refused(volume, other)
        with self._caller.gathering_evidence(
            f"check whether {node} holds the volume, by trying {other}"
        ):
            with ExitStack() as turn:
                answer = self._publish_at_once(volume, other, turn, in_turn)
                said = storage.note_hook(volume, node, asking.result()) if asking else None
                if answer.ok:
                    storage.send(UNPUBLISH, volume, other)
            in_doubt = not answer.ok and said in (None, "detached") and may_back_off
            if in_doubt and self._must_be_free(volume, node) and self._backs_off(node, other):
                answer = storage.send(PUBLISH, volume, other)
                if answer.ok:
                    storage.send(UNPUBLISH, volume, other)
            if answer.ok or matters:
                self.note_publish(volume, other, answer.ok)
            if said == "detached" and not answer.ok:
                self._disputed[volume.id, other] = volume
            full = answer.code == "RESOURCE_EXHAUSTED" and self._turns.processes > 1
            self._caller.step(
                Action.TRIED_OTHER_NODE,
                f"{other} {'took' if answer.ok else 'could not take'} {volume.id}",
                volume=volume.id,
                node=node,
                other=other,
                code=answer.code,
                **({"crowded": True} if full else {}),
            )
        return answer

    def _publish_at_once(self, volume: Volume, node: str, turn: ExitStack, in_turn: bool) -> Answer:
        """A retry could outlast an early OK, so a refusal that is known for one is not retried.

        Once the node's turn has been had, `turn` keeps it for the unpublish that may follow.
        """
        storage, turns = self._storage, self._turns
        held, began = storage.may_hold(volume, node), storage.log.now()
        request = storage.request(PUBLISH, volume, node)
        idle = turn.enter_context(turns.calling(node, wait=in_turn))
        answer = self._caller.once(PUBLISH, request)
        known = idle and answer.code in ABOUT_THE_REQUEST
        known |= storage.wording(answer, volume) in storage.learned.in_use_errors
        if not idle and (answer.ok or not known):
            turn.close()
            turn.enter_context(turns.calling(node))
        if not answer.ok and not known:
            answer = self._caller.call(PUBLISH, request, expect=ABOUT_THE_REQUEST)
        return storage.note_answer(PUBLISH, volume, node, answer, held, storage.log.now() - began)

    def _backs_off(self, node: str, other: str) -> bool:
        """Whether the suite's own earlier check, and no early OK, explains a refusal.

        It does if a fresh volume moves at once when no refusal came before, and not when one did.
        """
        storage = self._storage
        if (learned := storage.learned.repeats_refusals).get() is None:
            if storage.is_gone("node", node):
                node = next((real for real in self.nodes if real != other), "")
                node = node or storage.create_node()
            with suppress(CannotRun, Stalled), self._turns.calling(node, other):
                storage.require_own_volumes()
                volume = storage.volume()
                rounds = (False, False, True, True)
                learned.set(all(self._hindered(volume, node, other, r) == r for r in rounds))
        return bool(learned.get())

    def _hindered(self, volume: Volume, node: str, other: str, after_refusal: bool) -> bool:
        """Move the volume from the node to the other, and say whether anything stood in the way."""
        storage = self._storage

        def must(rpc: str, target: str) -> None:
            if not (answer := storage.send(rpc, volume, target)).ok:
                raise Stalled(f"{rpc} failed with {answer}")

        def try_other() -> Answer:
            answer = self._caller.once(PUBLISH, storage.request(PUBLISH, volume, other))
            return storage.note_answer(PUBLISH, volume, other, answer, held=False)

        must(PUBLISH, node)
        # A short back-off may end before the detach does. It still shows in a second wording.
        refusals = {storage.wording(try_other(), volume) for _ in range(2 if after_refusal else 0)}
        must(UNPUBLISH, node)
        if moved := try_other().ok:
            must(UNPUBLISH, other)
        return not moved or len(refusals) > 1
