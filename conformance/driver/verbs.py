"""The plain steps of a driver scenario, from which races and outages are built."""

import time
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from conformance.driver.client.caller import Answer
from conformance.driver.client.hooks import HookFailed
from conformance.driver.client.waiting import Wait
from conformance.driver.launch.requests import BackendRequest
from conformance.driver.resources.storage import Storage, Volume
from conformance.driver.resources.witness import Witness
from conformance.errors import CannotRun, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.rules import RULES
from conformance.rules.core import Broken
from conformance.rules.driver.calls import Calls

OPPOSITE = {PUBLISH: UNPUBLISH, UNPUBLISH: PUBLISH}
_SHORTEST_WINDOW = 0.1


@dataclass(frozen=True)
class Usual:
    """What an undisturbed call with work to do is like."""

    seconds: float
    requests: list[BackendRequest]


class Inapplicable(Exception):
    """The situation cannot arise with this driver. `fact` tells the rules why."""

    def __init__(self, fact: str, text: str, **data: str) -> None:
        super().__init__(text)
        self.fact = fact
        self.data = data


class Verbs:
    """`publish` and `unpublish` leave the answer to the rules. `attach` and `detach` need OK."""

    def __init__(
        self,
        storage: Storage,
        node: str,
        rules: tuple[str, ...],
        claim_given_volume: Callable[[], object],
    ) -> None:
        self.storage = storage
        self.node = node
        self.witness = Witness(storage, node)
        self._rules = rules
        self._claim = claim_given_volume
        self._gone: set[str] = set()
        self._disturbed = 0.0
        self._waited_in_full = False

    @contextmanager
    def bringing_about(self, situation: str) -> Iterator[None]:
        """The block needs hooks or nodes for this. If it fails, a vendor's declaration counts."""
        try:
            yield
        except (CannotRun, HookFailed):
            if not (reason := self.storage.options.cannot_arise.get(situation)):
                raise
            text = f"the vendor declares that {situation} cannot arise: {reason}"
            raise Inapplicable(Action.CANNOT_ARISE, text, situation=situation) from None

    def needs_hooks(self, *names: str) -> None:
        self.storage.hooks.require(*names)

    def needs_single_node_mode(self) -> None:
        if not self.storage.options.access_mode.startswith("SINGLE_NODE"):
            raise CannotRun("needs a single-node --access-mode")

    def needs_listing(self) -> None:
        if not self.storage.plugin.lists_nodes:
            raise Inapplicable(Action.NO_LISTING, "the driver does not list published nodes")

    def second_node(self) -> str:
        if len(self.storage.plugin.nodes) > 1:
            return self.witness.nodes[0]
        with self.bringing_about("second-node"):
            if "create-node" not in self.storage.hooks:
                raise CannotRun(
                    "needs two nodes: give --node-id twice, or --hook create-node=COMMAND"
                )
        return self.storage.create_node()

    def absent_node(self, to_publish: bool = False) -> str:
        node = self.storage.absent_node(to_publish)
        self._gone.add(node)
        return node

    def volume(self) -> Volume:
        if self.storage.options.volume_id:
            self._claim()
        return self.storage.volume()

    def own_volume(self) -> Volume:
        """A volume that the suite created, and so may delete or damage."""
        self.storage.require_own_volumes()
        return self.storage.volume()

    def missing_volume(self) -> Volume:
        if self.storage.options.absent_volume_id:
            self._claim()
        volume = self.storage.missing_volume()
        self._gone.add(volume.id)
        return volume

    def delete_behind_driver(self, volume: Volume) -> None:
        self.storage.delete_behind_driver(volume)
        self._gone.add(volume.id)

    def publish(
        self, volume: Volume, node: str, insist: bool = False, expect: Container[str] = ()
    ) -> Answer:
        """An error is retried to see whether it persists, unless it is one to `expect`."""
        answer = self.storage.send(PUBLISH, volume, node, insist, expect)
        if volume.id and node and self._gone.isdisjoint((volume.id, node)):
            self.witness.note_publish(volume, node, answer.ok)
        return answer

    def unpublish(self, volume: Volume, node: str, insist: bool = False) -> Answer:
        return self.storage.send(UNPUBLISH, volume, node, insist)

    def send(self, rpc: str, volume: Volume, node: str, insist: bool = False) -> Answer:
        return (self.publish if rpc == PUBLISH else self.unpublish)(volume, node, insist)

    def attach(self, volume: Volume, node: str) -> Answer:
        return self._must(PUBLISH, volume, node)

    def detach(self, volume: Volume, node: str) -> Answer:
        return self._must(UNPUBLISH, volume, node)

    def attach_watched(self, volume: Volume, node: str) -> Answer:
        """Attach, so that `look` can later tell whether that has changed."""
        self.witness.before_publish(volume, node)
        answer = self.attach(volume, node)
        self.witness.after_publish(volume, node)
        return answer

    def prepare_for(self, rpc: str, volume: Volume) -> None:
        """Give this call work to do on the case's node."""
        if rpc == UNPUBLISH:
            self.attach(volume, self.node)
        elif self.storage.may_hold(volume, self.node):
            self.detach(volume, self.node)

    def learn(self, volume: Volume) -> dict[str, Usual]:
        """Attach, watched, and detach."""
        self.witness.before_publish(volume, self.node)
        usual, seen = {}, self.storage.caller.monitor.requests
        for rpc in (PUBLISH, UNPUBLISH):
            first = len(seen)
            usual[rpc] = Usual(self._must(rpc, volume, self.node).seconds, seen[first:])
            if rpc == PUBLISH:
                self.witness.after_publish(volume, self.node)
        return usual

    def look(self, volume: Volume, node: str, at_rest: bool = False) -> None:
        self.witness.look(volume, node, volume.id not in self._gone, at_rest)

    def ask_hook(self, volume: Volume) -> None:
        """Look through the is-attached hook alone, if there is one."""
        if "is-attached" in self.storage.hooks:
            self.storage.is_attached(volume, self.node)

    def unpublish_everywhere(self, volume: Volume) -> Answer:
        if self.storage.options.volume_id and not volume.single_node:
            raise CannotRun(
                "could detach --volume-id from nodes that use it; leave that option out"
            )
        return self.unpublish(volume, "")

    def settle(self, rpc: str, volume: Volume) -> None:
        """Insist on this call, and see whether its result lasts."""
        self.send(rpc, volume, self.node, insist=True)
        self.look_later(volume)

    def note_disturbance(self) -> None:
        self._disturbed = time.monotonic()

    def look_later(self, volume: Volume) -> None:
        """Let late work land, and look.

        A case's first wait is for twice the slowest call. Later ones count from the disturbance.
        """
        seconds = 2 * self.storage.caller.slowest
        if self._waited_in_full:
            seconds -= time.monotonic() - self._disturbed
        self._waited_in_full = True
        scale = self.storage.options.time_scale
        Wait("late work to land").sleep(max(_SHORTEST_WINDOW, seconds) * scale)
        self.look(volume, self.node, at_rest=True)

    def broken_rules(self) -> set[str]:
        """Those of the case's rules that are broken so far. More rounds would then add nothing."""
        calls = Calls(self.storage.history())
        return {
            id for id in self._rules if any(isinstance(f, Broken) for f in RULES[id].check(calls))
        }

    def _must(self, rpc: str, volume: Volume, node: str) -> Answer:
        answer = self.storage.send(rpc, volume, node, insist=True)
        if not answer.ok:
            hint = "; a longer --call-timeout may help" if answer.abandoned else ""
            raise Stalled(f"to set the case up, {rpc} for {node} had to succeed: {answer}{hint}")
        if rpc == PUBLISH:
            self.witness.note_publish(volume, node, True)
        return answer
