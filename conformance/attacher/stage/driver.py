"""What a scenario can make the driver do."""

import glob
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.stage.bridge import Bridge
from conformance.attacher.stage.nodes import look_alikes
from conformance.attacher.stage.objects import ClusterVolume
from conformance.errors import Inapplicable
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.in_tree import EBS, InTreePlugin
from conformance.history.steps import Action, Label
from mockdriver import Fault


class DriverFault:
    def __init__(
        self, runtime: CaseRuntime, bridge: Bridge, rpc: str, volume: ClusterVolume | None
    ) -> None:
        self._runtime, self._bridge, self._rpc, self._volume = runtime, bridge, rpc, volume
        self.name = runtime.object_name("fault")

    @property
    def fired(self) -> int:
        """How many calls have met the fault."""
        return self._runtime.recorder.fired[self.name]

    def wait_reached(self, calls: int = 1) -> None:
        """Wait until this many calls have met the fault, or the attacher has let go."""

        def reached() -> bool:
            let_go = self._rpc == UNPUBLISH and self._volume is not None and self._volume.released
            return self.fired >= calls or let_go

        # A wait counts only the first few calls as progress, unless more are planned.
        planned = self._runtime.waiting.planned_calls
        key = self._rpc, self._volume.id if self._volume else ""
        planned[key] = max(planned[key], calls - 1)
        self._bridge.require(reached, f"call {calls} to {self._rpc}")

    def clear(self) -> None:
        """End the fault, and answer the calls that it holds."""
        if self._volume:
            self._volume.read()  # What the attacher did so far must not seem to follow an OK.
        self._bridge.run(self._runtime.mock.clear_faults(self.name))


class DriverControl:
    """Steers the mock, through its control API alone."""

    def __init__(self, runtime: CaseRuntime, bridge: Bridge) -> None:
        self._runtime, self._bridge = runtime, bridge
        self._faults: list[DriverFault] = []

    @property
    def look_alikes(self) -> list[str]:
        """Other drivers' names, to catch an attacher that compares only a part of a name."""
        return look_alikes(self._runtime)

    def fail_publish(
        self,
        volume: ClusterVolume,
        reply: str,
        *,
        times: int | None = None,
        effect: str | None = None,
        message: str = "",
    ) -> DriverFault:
        """Answer the volume's publishes with a status code, `timeout` or `disconnect`."""
        return self.fault(PUBLISH, volume, reply=reply, times=times, effect=effect, message=message)

    def fail_unpublish(
        self,
        volume: ClusterVolume,
        reply: str,
        *,
        times: int | None = None,
        effect: str | None = None,
        message: str = "",
    ) -> DriverFault:
        """Answer the volume's unpublishes with a status code, `timeout` or `disconnect`."""
        return self.fault(
            UNPUBLISH, volume, reply=reply, times=times, effect=effect, message=message
        )

    def hold(self, rpc: str, volume: ClusterVolume) -> DriverFault:
        """Keep the volume's calls open until `clear`, to act while one is running."""
        return self.fault(rpc, volume, reply="hold")

    def hold_repeats(self, rpc: str, volume: ClusterVolume) -> DriverFault:
        """Let the volume's first call by, and hold any later one until `clear`."""
        first = partial(self.fault, rpc, volume, times=1, optional=True)
        if own_mock := self._runtime.has("own-mock"):
            first()
        later = self.fault(rpc, volume, reply="hold", optional=True)
        if not own_mock:  # In a shared mock, the newest fault comes first.
            first()
        return later

    def fault(
        self,
        rpc: str,
        volume: ClusterVolume | None = None,
        *,
        reply: str | None = None,
        times: int | None = None,
        effect: str | None = None,
        message: str = "",
        response: Mapping[str, object] | None = None,
        delay: float = 0,
        probability: float = 1,
        match: Mapping[str, str] | None = None,
        label: Label | None = None,
        optional: bool = False,
    ) -> DriverFault:
        """For whatever the verbs above cannot say. The keywords up to `match` are the mock's.

        `label` is what the history calls the fault. Unless it is `optional`, it must fire.
        """
        runtime = self._runtime
        if volume is None or reply == "disconnect":
            runtime.need("own-mock")
        added = DriverFault(runtime, self._bridge, rpc, volume)
        fault = Fault(
            name=added.name,
            rpc=rpc,
            match=dict(match or {}) | ({"volume_id": glob.escape(volume.id)} if volume else {}),
            reply=reply,
            times=times,
            effect=effect,
            message=message,
            response=response,
            delay=delay,
            probability=probability,
        )
        by_reply = Label.PLAIN if reply is None or reply == "OK" else reply
        runtime.recorder.labels[added.name] = by_reply if label is None else label
        runtime.waiting.planned_calls[rpc, volume.id if volume else ""] += times or 0
        self._bridge.run(runtime.add_fault(fault))
        self._faults.append(added)
        if not optional:
            doubt = f"the fault planned for {rpc} never fired"
            self._bridge.expected.append((lambda: added.fired, doubt))
        return added

    def heal(self) -> None:
        """Clear every fault, so that the attacher can finish."""
        for fault in self._faults:
            fault.clear()

    def advertise(self, capabilities: Sequence[str]) -> None:
        """Change the capabilities while the attacher is down, as an upgrade would."""
        self._bridge.run(self._runtime.advertise(capabilities))

    def replace_in_tree_plugin(self, plugin: InTreePlugin = EBS) -> None:
        """Take the name of the driver that in-tree PVs are migrated to, before anything else."""
        runtime = self._runtime
        runtime.need("own-mock")
        if not runtime.environment.api.cluster.private:
            raise Inapplicable(f"in your cluster, a real {plugin.driver} might join in")
        self.rename(plugin.driver)

    def rename(self, name: str) -> None:
        """Take another name, before anything else. In a user's cluster it might be in use."""
        runtime = self._runtime
        runtime.need("own-mock")
        commands = runtime.environment.command, runtime.environment.previous
        if any(command and command.always_elects for command in commands):
            name = name.lower()  # Its Lease may be named after the driver, and allows no capitals.
        if runtime.environment.api.cluster.private:
            runtime.driver = name
            self._bridge.run(runtime.mock.configure(name=name))

    def advertise_unknown(self, *numbers: int) -> None:
        """Add capabilities that the spec does not define, before the attacher starts."""
        self._runtime.need("own-mock")
        self._bridge.step(Action.NOTE, f"advertise the unknown capabilities {list(numbers)}")
        self._bridge.run(self._runtime.mock.configure(unknown_capabilities=list(numbers)))

    def expire_page_tokens(self) -> None:
        """Answer ABORTED to every page token that has been given out so far."""
        self._runtime.need("own-mock")
        self._bridge.step(Action.NOTE, "let the driver's page tokens expire")
        self._bridge.run(self._runtime.mock.expire_page_tokens())

    def paginate(self, page_size: int) -> None:
        """Spread `ListVolumes` over pages of this size."""
        self._runtime.need("own-mock")
        self._bridge.run(self._runtime.mock.configure(page_size=page_size))

    def seed(self, seed: int) -> None:
        """Make the faults that have a `probability` repeatable."""
        self._bridge.run(self._runtime.mock.configure(seed=seed))

    def record_calls(self) -> None:
        """Bring the history up to date, before using a real driver behind the mock's back."""
        self._bridge.run(self._runtime.recorder.drain())

    def record_listings_of(self, volumes: set[str]) -> None:
        """Keep a real driver's other volumes out of the history. The set may still grow."""
        self._runtime.recorder.listed = volumes

    def is_slow_while(self, condition: Callable[[], bool]) -> None:
        """Have waits not count time against the attacher while a real driver holds it up."""
        self._runtime.waiting.excuses.append(condition)
