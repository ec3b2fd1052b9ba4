"""What a driver scenario acts on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import grpc

from conformance.driver.client.caller import Answer
from conformance.driver.outages import Outages
from conformance.driver.races import AT_WRITE, Races
from conformance.driver.resources.storage import Volume
from conformance.driver.verbs import OPPOSITE, Inapplicable, Verbs
from conformance.errors import CannotRun, Stalled
from conformance.history.events import PUBLISH
from conformance.history.steps import Action
from conformance.rules.driver.calls import BUSY

__all__ = ["AT_WRITE", "OPPOSITE", "DriverStage", "Inapplicable", "Volume"]

_SHARED_MODES = ("MULTI_NODE_MULTI_WRITER", "MULTI_NODE_READER_ONLY")
# Any other error may be transient, so it does not show that a feature is lacking.
_NOT_OFFERED = frozenset(
    {"INVALID_ARGUMENT", "FAILED_PRECONDITION", "ALREADY_EXISTS", "OUT_OF_RANGE", "UNIMPLEMENTED"}
)
_FULL = "RESOURCE_EXHAUSTED"


class DriverStage(Verbs):
    @cached_property
    def races(self) -> Races:
        return Races(self)

    @cached_property
    def outages(self) -> Outages:
        return Outages(self)

    def needs_read_only(self) -> None:
        if "PUBLISH_READONLY" not in self.storage.plugin.capabilities:
            raise Inapplicable(Action.NO_READ_ONLY, "the driver takes no readonly flag")

    def publish_without(self, field: str, volume: Volume) -> Answer:
        node = "" if field == "node_id" else self.node
        request = self.storage.request(PUBLISH, volume, node)
        request.ClearField(field)
        return self.storage.caller.call(PUBLISH, request, expect=["INVALID_ARGUMENT"])

    def send_for_any_answer(self, rpc: str, volume: Volume, node: str) -> None:
        self.storage.send(rpc, volume, node, expect={code.name for code in grpc.StatusCode} - BUSY)

    def attached_volumes(self, most: int) -> list[Volume]:
        """At least two on the case's node, and as many as its limit and the quota allow."""
        self.storage.require_own_volumes()
        volumes = [self.volume()]
        self.attach_watched(volumes[0], self.node)
        while len(volumes) < most:
            outcome = self._one_more_attached()
            if isinstance(outcome, Volume):
                volumes.append(outcome)
            elif len(volumes) > 1:
                break
            elif outcome.code == _FULL:
                raise Inapplicable(Action.ONE_VOLUME, f"a second volume is refused with {outcome}")
            else:
                raise Stalled(f"a second volume for {self.node} failed with {outcome}")
        return volumes

    def _one_more_attached(self) -> Volume | Answer:
        volume = self.storage.try_create(self.storage.options.access_mode)
        if isinstance(volume, Volume):
            self.witness.before_publish(volume, self.node)
            if not (answer := self.publish(volume, self.node)).ok:
                return answer
            self.witness.after_publish(volume, self.node)
        return volume

    def volume_on_both(self, second: str, must: bool = False) -> Volume:
        """A multi-node volume that the case's node and `second` have. Each kind is tried.

        If the second node `must` take it, the first volume is returned whatever it answers.
        """
        for volume, optional in self._multi_node_volumes():
            self.witness.before_publish(volume, self.node)
            if optional and not self.publish(volume, self.node).ok:
                continue
            self.attach(volume, self.node)
            self.witness.after_publish(volume, self.node)
            self.witness.before_publish(volume, second)
            answer = self.storage.send(PUBLISH, volume, second)
            if answer.ok:
                self.witness.after_publish(volume, second)
                return volume
            if must:
                self.witness.note_publish(volume, second, ok=False)
                return volume
            if answer.code not in _NOT_OFFERED and not optional:
                raise Stalled(f"the publish to {second} failed with {answer}")
            self.detach(volume, self.node)
        raise Inapplicable(Action.NO_MULTI_NODE, "no kind of volume could be had on two nodes")

    def _multi_node_volumes(self) -> Iterator[tuple[Volume, bool]]:
        """Each with whether any error rules its kind out, as it does for the rarer kinds."""
        options = self.storage.options
        if options.access_mode in _SHARED_MODES:
            yield self.volume(), False
            return
        if options.volume_id:
            return
        types = dict.fromkeys((options.access_type, "block"))
        for number, (mode, type) in enumerate((m, t) for m in _SHARED_MODES for t in types):
            optional = number > 0
            created = self.storage.try_create(mode, type, may_refuse=optional)
            if isinstance(created, Volume):
                flag = "PUBLISH_READONLY" in self.storage.plugin.capabilities
                yield replace(created, read_only=flag and mode.endswith("READER_ONLY")), optional
            elif created.code not in _NOT_OFFERED and not optional:
                raise Stalled(f"CreateVolume failed with {created}")

    def control(self) -> None:
        """Make plain calls on a new volume. If they go wrong too, the fault is a basic one."""
        self.storage.caller.step(Action.CONTROL, "see whether undisturbed calls go wrong too")
        with suppress(CannotRun, Stalled, Inapplicable):
            volume = self.own_volume()
            self.attach_watched(volume, self.node)
            self.publish(volume, self.node)
            self.detach(volume, self.node)
            self.look(volume, self.node)
            self.unpublish(volume, self.node)
            if volume.single_node and len(self.witness.nodes) > 1:
                self.attach(volume, self.node)
                self.publish(volume, self.second_node(), expect=["FAILED_PRECONDITION"])
