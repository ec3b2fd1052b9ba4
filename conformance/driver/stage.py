"""What a driver scenario acts on."""

import time
from collections.abc import Callable

from conformance.driver.client.caller import CONNECT_SECONDS, Answer
from conformance.driver.client.waiting import Wait
from conformance.driver.resources.storage import Storage, Volume
from conformance.driver.resources.witness import Witness
from conformance.errors import CannotRun, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action

_SHARED_MODES = ("MULTI_NODE_MULTI_WRITER", "MULTI_NODE_READER_ONLY")
# Any other error may be transient, so it does not show that a feature is lacking.
_NOT_OFFERED = frozenset(
    {"INVALID_ARGUMENT", "FAILED_PRECONDITION", "ALREADY_EXISTS", "OUT_OF_RANGE", "UNIMPLEMENTED"}
)
# When to give up on a call, as shares of the time that it usually takes.
_GIVE_UP_AT = (0.5, 0.25, 0.1, 0, 0, 0, 0, 0)
_OVERLAP_ROUNDS = 8
_HANDLER_START_SECONDS = 0.01
_SHORTEST_WINDOW = 0.1


class Inapplicable(Exception):
    """The situation cannot arise with this driver. `fact` tells the rules why."""

    def __init__(self, fact: str, text: str) -> None:
        super().__init__(text)
        self.fact = fact


class DriverStage:
    """`publish` and `unpublish` leave the answer to the rules. `attach` and `detach` need OK."""

    def __init__(self, storage: Storage, claim_given_volume: Callable[[], object]) -> None:
        self.storage = storage
        self.node = storage.plugin.nodes[0]
        self.witness = Witness(storage)
        self._claim = claim_given_volume
        self._gone: set[str] = set()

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
            return self.storage.plugin.nodes[1]
        if "create-node" not in self.storage.hooks:
            raise CannotRun("needs two nodes: give --node-id twice, or --hook create-node=COMMAND")
        return self.storage.create_node()

    def absent_node(self) -> str:
        node = self.storage.absent_node()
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

    def multi_node_volume(self) -> Volume:
        options = self.storage.options
        if options.access_mode in _SHARED_MODES:
            return self.volume()
        if options.volume_id:
            raise Inapplicable(Action.NO_MULTI_NODE, "the given volume is for one node at a time")
        created = self.storage.try_create(_SHARED_MODES[0])
        if isinstance(created, Volume):
            return created
        if created.code not in _NOT_OFFERED:
            raise Stalled(f"CreateVolume failed with {created}")
        raise Inapplicable(Action.NO_MULTI_NODE, "the driver made no multi-node volume")

    def missing_volume(self) -> Volume:
        if self.storage.options.absent_volume_id:
            self._claim()
        volume = self.storage.missing_volume()
        self._gone.add(volume.id)
        return volume

    def delete_behind_driver(self, volume: Volume) -> None:
        self.storage.delete_behind_driver(volume)
        self._gone.add(volume.id)

    def publish(self, volume: Volume, node: str, insist: bool = False) -> Answer:
        answer = self.storage.send(PUBLISH, volume, node, insist)
        if self._gone.isdisjoint((volume.id, node)):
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

    def attach_to_both(self, volume: Volume, first: str, second: str) -> None:
        self.attach_watched(volume, first)
        self.witness.before_publish(volume, second)
        answer = self.storage.send(PUBLISH, volume, second)
        if not answer.ok and answer.code not in _NOT_OFFERED:
            raise Stalled(f"the publish to {second} failed with {answer}")
        if not answer.ok:
            raise Inapplicable(Action.NO_MULTI_NODE, "the driver refused a second node")
        self.witness.after_publish(volume, second)

    def look(self, volume: Volume, node: str) -> None:
        self.witness.look(volume, node, volume_exists=volume.id not in self._gone)

    def unpublish_everywhere(self, volume: Volume) -> Answer:
        if self.storage.options.volume_id and not volume.single_node:
            raise CannotRun(
                "could detach --volume-id from nodes that use it; leave that option out"
            )
        return self.unpublish(volume, "")

    def overlap(
        self, volume: Volume, *calls: tuple[str, str], reset: Callable[[], object]
    ) -> list[Answer]:
        """Have these (method, node) calls open at once. `reset` sets up each round."""
        for _ in range(_OVERLAP_ROUNDS):
            reset()
            requests = [(rpc, self.storage.request(rpc, volume, node)) for rpc, node in calls]
            answers, overlapped = self.storage.caller.together(requests)
            for (rpc, node), answer in zip(calls, answers, strict=True):
                if rpc == PUBLISH:
                    self.witness.note_publish(volume, node, answer.ok)
            if overlapped:
                return answers
        raise Inapplicable(Action.TOO_FAST, "the driver answered before the next call was sent")

    def abandon(self, rpc: str, volume: Volume, node: str) -> None:
        """Give up on a call while the driver is still working on it."""
        usual = {PUBLISH: self.attach_watched(volume, node).seconds}
        usual[UNPUBLISH] = self.detach(volume, node).seconds
        caller = self.storage.caller
        for attempt, share in enumerate(_GIVE_UP_AT):
            if rpc == UNPUBLISH:
                self.attach(volume, node)
            elif attempt:
                self.detach(volume, node)
            request = self.storage.request(rpc, volume, node)
            if caller.give_up(rpc, request, share * usual[rpc]).abandoned:
                # Let it reach its handler, or the next call could overtake it by chance.
                caller.connection.answers(CONNECT_SECONDS)
                time.sleep(_HANDLER_START_SECONDS * self.storage.options.time_scale)
                return
        raise Inapplicable(Action.TOO_FAST, "the driver answered before the suite could give up")

    def let_late_work_land(self) -> None:
        seconds = max(_SHORTEST_WINDOW, 2 * self.storage.caller.slowest)
        Wait("late work to land").sleep(seconds * self.storage.options.time_scale)

    def _must(self, rpc: str, volume: Volume, node: str) -> Answer:
        answer = self.storage.send(rpc, volume, node, insist=True)
        if not answer.ok:
            hint = "; a longer --call-timeout may help" if answer.abandoned else ""
            raise Stalled(f"to set the case up, {rpc} for {node} had to succeed: {answer}{hint}")
        if rpc == PUBLISH:
            self.witness.note_publish(volume, node, True)
        return answer
