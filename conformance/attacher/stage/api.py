"""What a scenario can do between the attacher and the API server."""

from collections.abc import Callable
from functools import partial

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.proxy.writes import After, Hold, Point, Trap, TrapFault
from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.stage.bridge import Bridge
from conformance.attacher.stage.objects import ClusterVolume
from conformance.history.steps import Action


class WriteTrap:
    def __init__(self, bridge: Bridge, trap: Trap) -> None:
        self._bridge, self._trap = bridge, trap

    @property
    def sprung(self) -> int:
        """How many writes have met the trap."""
        return self._trap.sprung

    @property
    def holding(self) -> bool:
        """Whether a write is waiting for `release`."""
        return self._trap.holding

    def interpose(self, action: Callable[[], None]) -> None:
        """Do something while the trap holds its write, whenever that is, and then release it."""

        def act() -> None:
            try:
                action()
            finally:
                self.release()

        self._bridge.when(lambda: self._trap.holding, act)

    def release(self) -> None:
        """Let the held write go on, and catch no more."""
        self._trap.times = self._trap.sprung
        self._bridge.call(self._trap.released.set)


class ApiControl:
    """Steers the proxy. In a set-up without one, any use of it leaves the case untested."""

    def __init__(self, runtime: CaseRuntime, bridge: Bridge) -> None:
        self._runtime, self._bridge = runtime, bridge
        self._traps: list[WriteTrap] = []

    def trap(
        self,
        volume: ClusterVolume,
        kind: str,
        subresource: str | None = None,
        after: After | None = None,
        nth: int | None = None,
        *,
        fault: TrapFault | None = None,
        hold: Hold | None = None,
        times: int = 1,
        optional: bool = False,
    ) -> WriteTrap:
        """Fail or hold a write of the attacher's to the volume's PV or VolumeAttachment.

        None matches any write. Unless the trap is `optional`, the write must come.
        """
        trap = Trap(volume.name(kind), kind, subresource, after, nth, fault, hold, times)
        self._proxy.writes.traps.append(trap)
        self._traps.append(WriteTrap(self._bridge, trap))
        if not optional:
            doubt = f"the write to the {kind} that the case waited for never came"
            self._bridge.expected.append((lambda: trap.sprung, doubt))
        return self._traps[-1]

    def trap_at(
        self,
        volume: ClusterVolume,
        at: Point,
        *,
        fault: TrapFault | None = None,
        hold: Hold | None = None,
        times: int = 1,
    ) -> WriteTrap:
        """Trap a write that `writes_of` found for another volume."""
        place = at.kind, at.subresource, at.after, at.nth
        return self.trap(volume, *place, fault=fault, hold=hold, times=times)

    def writes_of(self, volume: ClusterVolume) -> list[Point]:
        """The writes so far. Use it to learn this attacher's steps, rather than assume them."""
        names = volume.va, volume.pv
        return list(dict.fromkeys(p for name, p in self._proxy.writes.made if name in names))

    def wait_disconnected(self) -> None:
        """Call it between a kill and a `release`, so that the proxy drops the held write."""
        proxy = self._proxy
        self._bridge.wait(lambda: not proxy.connected, "the dead attacher's connections to close")

    def delay_lists(self, kind: str, seconds: float = 0.4) -> None:
        """Keep its cache of one kind cold: answer its next list only after so much idle time."""
        self._bridge.step(Action.NOTE, f"delay the next list of each {kind}")
        self._proxy.slow_lists.delay(kind, partial(self._runtime.waiting.window, seconds))

    def fail_reads(self) -> None:
        """Until `heal`, refuse each read of an object or a list, in every way. Watches go on."""
        self._bridge.step(Action.NOTE, "fail each of the attacher's reads")
        self._proxy.failing_reads = True

    @property
    def watches_behind(self) -> bool:
        """Whether a change has yet to reach it. `catch_up` would wait for a held write."""
        return self._proxy.watches.behind()

    def hold_watches(self, *kinds: str) -> None:
        """Make the attacher's cache stale, for these kinds or else all."""
        watches = self._proxy.watches
        self._bridge.step(Action.NOTE, f"hold back {' and '.join(kinds) or 'all'} watch events")
        self._bridge.call(lambda: watches.hold(*kinds))

    def release_watches(self) -> None:
        """Deliver what `hold_watches` kept back."""
        if self._proxy.watches.holding:
            self._bridge.step(Action.NOTE, "let the watch events through")
            self._bridge.call(self._proxy.watches.release)

    def pace_watches(self) -> None:
        """Have the attacher act on each version of a VolumeAttachment, and not just the last."""
        watches, seconds = self._proxy.watches, 0.1 * self._runtime.environment.time_scale
        self._bridge.step(Action.NOTE, f"deliver VA events one by one, {seconds:g} s apart")
        self._bridge.call(lambda: watches.pace(seconds))

    def expire_watches(self, *kinds: str) -> None:
        """End those of these kinds, or else all, with 410 Gone, and lose what is held."""
        self._end_watches("expire", lambda: self._proxy.watches.expire(*kinds), *kinds)

    def close_watches(self) -> None:
        """End them with no error, so that the attacher must watch again."""
        self._end_watches("close", self._proxy.watches.close)

    def heal(self) -> None:
        """Release every trap and watch, so that the attacher can finish."""
        for trap in self._traps:
            trap.release()
        if self._runtime.has("proxy"):
            self._proxy.failing_reads = False
            self.release_watches()

    @property
    def _proxy(self) -> Proxy:
        self._runtime.need("proxy")
        assert self._runtime.proxy
        return self._runtime.proxy

    def _end_watches(self, verb: str, end: Callable[[], None], *kinds: str) -> None:
        async def note_and_end() -> None:
            text = " ".join([f"{verb} the attacher's", *kinds, "watches"])
            count = self._proxy.watches.count
            await self._runtime.recorder.step(Action.WATCH_EXPIRED, text, watches=count)
            end()

        self._bridge.run(note_and_end())
