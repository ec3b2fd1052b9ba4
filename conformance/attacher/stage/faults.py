"""What a scenario can do to the attacher's two connections: the driver's and the API server's."""

from __future__ import annotations

import glob
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.proxy.writes import After, Point, Trap, WriteFault
from conformance.attacher.stage.objects import Volume
from conformance.errors import CannotRun
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action, Label
from mockdriver import Fault
from mockdriver.support.loop import run

if TYPE_CHECKING:
    from conformance.attacher.stage.stage import Stage


@dataclass
class DriverFault:
    stage: Stage
    name: str
    rpc: str
    volume: Volume | None
    label: str
    optional: bool

    @property
    def fired(self) -> int:
        return self.stage.runtime.recorder.fired[self.name]

    def wait_reached(self, calls: int = 1) -> None:
        """Wait until this many calls have met the fault, or the attacher has let go."""

        def reached() -> bool:
            finished = self.rpc == UNPUBLISH and self.volume is not None and self.volume.released
            return self.fired >= calls or finished

        self.stage.require(reached, f"call {calls} to {self.rpc}")

    def clear(self) -> None:
        """End the fault, and answer the calls that it holds."""
        if self.volume:
            self.volume.read()  # What the attacher did so far must not seem to follow an OK.
        run(self.stage.runtime.mock.clear_faults(self.name))


class DriverControl:
    """Steers the mock, through its control API alone."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.faults: list[DriverFault] = []

    def fail_publish(self, volume: Volume, reply: str, **keys: Any) -> DriverFault:
        return self.fault(PUBLISH, volume, reply=reply, **keys)

    def fail_unpublish(self, volume: Volume, reply: str, **keys: Any) -> DriverFault:
        return self.fault(UNPUBLISH, volume, reply=reply, **keys)

    def hold(self, rpc: str, volume: Volume, **keys: Any) -> DriverFault:
        return self.fault(rpc, volume, reply="hold", **keys)

    def answer_unusually(self, rpc: str, volume: Volume | None = None, **keys: Any) -> DriverFault:
        return self.fault(rpc, volume, label=Label.UNUSUAL, **keys)

    def fault(
        self,
        rpc: str,
        volume: Volume | None,
        label: str | None = None,
        optional: bool = False,
        match: dict[str, str] | None = None,
        **keys: Any,
    ) -> DriverFault:
        """Add a fault with the mock's keys. Unless it is `optional`, it must fire."""
        runtime = self._stage.runtime
        if volume is None or keys.get("reply") == "disconnect":
            self._stage.needs_own_mock()
        name = self._stage.object_name("fault")
        match = (match or {}) | ({"volume_id": glob.escape(volume.id)} if volume else {})
        if label is None:
            label = Label.PLAIN if keys.get("reply") in (None, "OK") else keys["reply"]
        runtime.recorder.labels[name] = label
        runtime.waiting.planned_calls[rpc, volume.id if volume else ""] += keys.get("times") or 0
        fault = Fault(name=name, rpc=rpc, match=match, **keys)
        run(runtime.mock.add_fault(fault, first=self._stage.live))
        self.faults.append(DriverFault(self._stage, name, rpc, volume, label, optional))
        return self.faults[-1]

    def heal(self) -> None:
        for fault in self.faults:
            fault.clear()


@dataclass
class WriteTrap:
    stage: Stage
    trap: Trap
    optional: bool

    @property
    def holding(self) -> bool:
        return self.trap.holding

    def release(self) -> None:
        self.trap.times = self.trap.sprung
        self.stage.on_loop(self.trap.released.set)


class ApiServer:
    """Steers the proxy. In a set-up without one, any use of it leaves the case untested."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self.traps: list[WriteTrap] = []

    @property
    def proxy(self) -> Proxy:
        return self.require()

    def require(self) -> Proxy:
        if not self._stage.runtime.proxy:
            raise CannotRun("it needs the API proxy: give the attacher with --command or --image")
        return self._stage.runtime.proxy

    def trap(
        self,
        volume: Volume,
        kind: str,
        subresource: str | None = None,
        after: After | None = None,
        nth: int | None = None,
        *,
        fault: WriteFault | None = None,
        hold: Literal["before", "after"] | None = None,
        times: int = 1,
        optional: bool = False,
    ) -> WriteTrap:
        trap = Trap(volume.name(kind), kind, subresource, after, nth, fault, hold, times)
        self.proxy.writes.traps.append(trap)
        self.traps.append(WriteTrap(self._stage, trap, optional))
        return self.traps[-1]

    def trap_at(self, volume: Volume, point: Point, **keys: Any) -> WriteTrap:
        return self.trap(volume, point.kind, point.subresource, point.after, point.nth, **keys)

    def interpose(self, trap: WriteTrap, action: Callable[[], None]) -> None:
        """Do something while the trap holds its write, whenever that turns out to be."""

        def act() -> None:
            try:
                action()
            finally:
                trap.release()

        self._stage.when(lambda: trap.holding, act)

    def wait_disconnected(self) -> None:
        """After a kill: once the proxy has noticed, it drops the writes that it holds."""
        self._stage.wait(
            lambda: not self.proxy.connected, "the dead attacher's connections to close"
        )

    def writes_of(self, volume: Volume) -> list[Point]:
        names = volume.va, volume.pv
        return list(dict.fromkeys(p for name, p in self.proxy.writes.made if name in names))

    def hold_watches(self, *kinds: str) -> None:
        watches = self.proxy.watches
        self._stage.step(Action.NOTE, f"hold back {' and '.join(kinds) or 'all'} watch events")
        self._stage.on_loop(lambda: watches.hold(*kinds))

    def release_watches(self) -> None:
        if self.proxy.watches.holding:
            self._stage.step(Action.NOTE, "let the watch events through")
            self._stage.on_loop(self.proxy.watches.release)

    def pace_watches(self) -> None:
        watches, seconds = self.proxy.watches, 0.1 * self._stage.runtime.environment.time_scale
        self._stage.step(Action.NOTE, f"deliver VA events one by one, {seconds:g} s apart")
        self._stage.on_loop(lambda: watches.pace(seconds))

    def expire_watches(self) -> None:
        self._end_watches("expire", self.proxy.watches.expire)

    def close_watches(self) -> None:
        self._end_watches("close", self.proxy.watches.close)

    def _end_watches(self, verb: str, end: Callable[[], None]) -> None:
        watches, recorder = self.proxy.watches, self._stage.runtime.recorder

        async def note_and_end() -> None:
            text = f"{verb} the attacher's watches"
            await recorder.step(Action.WATCH_EXPIRED, text, watches=watches.count)
            end()

        run(note_and_end())

    def heal(self) -> None:
        for trap in self.traps:
            trap.release()
        if self._stage.runtime.proxy:
            self.release_watches()
