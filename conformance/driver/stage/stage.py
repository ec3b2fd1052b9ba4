"""What a driver scenario is given."""

from collections.abc import Collection
from dataclasses import replace

import grpc

from conformance.driver.client.caller import Answer
from conformance.driver.resources.storage import Volume
from conformance.driver.stage.backend import BackendControl
from conformance.driver.stage.features import Feature, require
from conformance.driver.stage.outages import Outages
from conformance.driver.stage.races import Races
from conformance.driver.stage.steps import Steps, check_rpcs
from conformance.driver.stage.volumes import fill_node, share
from conformance.errors import CannotRun
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.rules.driver.calls import BUSY
from mockdriver.support.spelling import choose

_CODES = [code.name for code in grpc.StatusCode]


class DriverStage:
    """Makes volumes and calls. `backend`, `races` and `outages` disturb the driver.

    `attach` and `detach` set a situation up, and end the case unless they get OK. `publish` and
    `unpublish` are the calls under test, and leave the answer to the rules. An OK is no evidence,
    so `look` gathers some. A `node` that is left out is the case's own.
    """

    def __init__(self, steps: Steps) -> None:
        self.backend = BackendControl(steps)
        self.races = Races(steps)
        self.outages = Outages(steps)
        self._steps, self._storage = steps, steps.storage

    def has(self, feature: Feature) -> bool:
        """Whether this set-up has the feature, for a scenario that can do without."""
        try:
            require(self._storage, feature)
        except CannotRun:
            return False
        return True

    def needs(self, feature: Feature) -> None:
        """Skip the case without the feature. Use it first, so that no volume is made in vain."""
        require(self._storage, feature)

    @property
    def node(self) -> str:
        """The ID of the case's own node, on which no other case works meanwhile."""
        return self._steps.node

    def second_node(self) -> str:
        """Another real node, for a volume that moves or is shared. A hook may have to make it."""
        self.needs("second-node")
        nodes = self._steps.witness.nodes
        return nodes[0] if len(nodes) > 1 else self._storage.create_node()

    def absent_node(self) -> str:
        """The ID of a node that never existed, in the shape of a real one."""
        return self._storage.absent_node()

    def volume(self, *, own: bool = False) -> Volume:
        """A volume that is published nowhere. To delete it, ask for one of the suite's `own`."""
        if own:
            self._storage.require_own_volumes()
        return self._storage.volume()

    def attached_volume(self, node: str | None = None, *, own: bool = False) -> Volume:
        """Where a scenario about detaching begins. The volume is watched, so `look` works."""
        volume = self.volume(own=own)
        self.attach(volume, node, watch=True)
        return volume

    def attached_volumes(self, most: int) -> list[Volume]:
        """At least two watched volumes on the case's node, and as many as its limit allows."""
        return fill_node(self._steps, most)

    def shared_volume(self, second: str, *, must: bool = False) -> Volume:
        """A watched multi-node volume that the case's node and `second` have. Each kind is tried.

        If the second node `must` take it, the first kind is returned whatever it answers.
        """
        return share(self._steps, second, must)

    def missing_volume(self) -> Volume:
        """A volume that does not exist, with a well-formed ID."""
        self.needs("missing-volume")
        return self._storage.missing_volume()

    def delete_volume(self, volume: Volume) -> None:
        """Delete a detached volume through the driver, for a call that comes too late."""
        self._storage.delete(volume)

    def attach(self, volume: Volume, node: str | None = None, *, watch: bool = False) -> Answer:
        """Publish until OK. To `look` later, `watch` the volume's first attachment to the node."""
        if watch:
            return self._steps.attach_watched(volume, self._or_own(node))
        return self._steps.must(PUBLISH, volume, self._or_own(node))

    def attach_and_look(self, volume: Volume) -> None:
        """Publish until OK, and record at once whether that OK is true. It needs `is-attached`."""
        self.needs("is-attached")
        steps = self._steps
        steps.witness.before_publish(volume, self.node)
        with steps.turns.calling(self.node):  # Or another case could keep it busy.
            answer = steps.must(PUBLISH, volume, self.node)
            steps.witness.check_publish(volume, self.node, answer.seconds)

    def detach(self, volume: Volume, node: str | None = None) -> Answer:
        """Unpublish until OK, where the scenario cannot go on without that."""
        return self._steps.must(UNPUBLISH, volume, self._or_own(node))

    def free(self, volume: Volume, *nodes: str) -> None:
        """Detach from each of these nodes that may have the volume, as after a race."""
        for node in nodes:
            if self._storage.may_hold(volume, node):
                self.detach(volume, node)

    def publish(
        self,
        volume: Volume,
        node: str | None = None,
        *,
        read_only: bool = False,
        expect: Collection[str] = (),
        until_timeout: bool = False,
    ) -> Answer:
        """Send a publish. An error is retried to see whether it persists, unless you `expect` it.

        Retry `until_timeout` after a disturbance: work in progress can cause any error for a while.
        """
        volume = replace(volume, read_only=read_only or volume.read_only)
        return self._steps.send(PUBLISH, volume, self._or_own(node), until_timeout, _codes(expect))

    def unpublish(
        self,
        volume: Volume,
        node: str | None = None,
        *,
        expect: Collection[str] = (),
        until_timeout: bool = False,
    ) -> Answer:
        """Send an unpublish, with errors retried as for `publish`. The node "" means every node."""
        if node == "" and self._storage.options.volume_id and not volume.single_node:
            raise CannotRun(
                "could detach --volume-id from nodes that use it; leave that option out"
            )
        return self._steps.send(
            UNPUBLISH, volume, self._or_own(node), until_timeout, _codes(expect)
        )

    def publish_without(self, field: str, volume: Volume) -> Answer:
        """Send a publish that lacks a required field, such as "node_id"."""
        request = self._storage.request(PUBLISH, volume, "" if field == "node_id" else self.node)
        request.ClearField(field)
        return self._steps.caller.call(PUBLISH, request, expect=["INVALID_ARGUMENT"])

    def provoke(self, rpc: str, volume: Volume, node: str | None = None) -> Answer:
        """Send a call only to see whether the driver survives it. Any answer will do."""
        check_rpcs(rpc)
        return self._storage.send(
            rpc, volume, self._or_own(node), expect=set(_CODES) - BUSY, attempts=1
        )

    def look(self, volume: Volume, node: str | None = None) -> None:
        """Record whether a watched volume is on the node. Use it at once after an answer."""
        self._steps.witness.look(volume, self._or_own(node))

    def look_later(self, volume: Volume) -> None:
        """Use it in place of `look` after a race, so that late work can take effect first."""
        self._steps.look_later(volume)

    def look_in_listing(self, volume: Volume, *nodes: str, page_size: int = 0) -> None:
        """Record ListVolumes until it shows the volume on these nodes, or may lag no longer."""
        self.needs("listing")
        self._steps.witness.await_listing(volume, *nodes, page_size=page_size)

    def settle(self, rpc: str, volume: Volume) -> None:
        """End a race: retry this call for the case's node until OK, and see whether that lasts."""
        check_rpcs(rpc)
        self._steps.send(rpc, volume, self.node, until_timeout=True)
        self._steps.look_later(volume)

    def _or_own(self, node: str | None) -> str:
        return self.node if node is None else node


def _codes(names: Collection[str]) -> list[str]:
    return [choose(name, _CODES, "code") for name in ([names] if isinstance(names, str) else names)]
