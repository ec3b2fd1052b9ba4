"""Waits that a busy machine cannot cut short.

A wait has no deadline by the clock. It gives up once the attacher has been idle for `patience`
seconds without progress. The attacher is sampled every few ticks, and is not idle while it runs or
waits for a core, for the API server or for the mock. One sample counts for a few ticks at most,
so a stall of this process costs the attacher nothing. Progress resets the count. It consists only
of events that cannot repeat for ever, so a retry loop still times out; and an attacher that is
never idle is given up on by the clock, after a multiple of the patience. A wait that runs out
after the suite's own side has stood still is no evidence, and spoils the case.

Under --debug the clock stands still while the attacher is stopped, and only the user gives up.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.stalls import StallMeter
from conformance.attacher.runtime.supervisor import AttacherSupervisor
from conformance.errors import SetupError
from conformance.history.events import Call, Change, Event, Process
from conformance.history.steps import Action, Label
from conformance.process.debugging import offer_to_give_up, pressed_enter
from conformance.recording.recorder import Recorder

_TICK = 0.025
_UNCOUNTED = 0.4
"""The first seconds after progress count for nothing. That spares most waits the sampling."""
_EARLY_CALLS = 4
_WINDOW_ATTEMPTS = 3
_SPINNING = 6
"""An attacher that is never idle gets this many times the patience, by the clock."""


class Waiting:
    def __init__(self, recorder: Recorder, proxy: Proxy | None, tuned: bool, scale: float) -> None:
        self.tuned = tuned
        """Whether we set the attacher's back-off. If not, it may be external-attacher's default."""
        self.scale = scale
        self.patience = (5 if self.tuned else 60) * self.scale
        self.debug = False
        self.supervisor: AttacherSupervisor | None = None
        self.replicas: list[AttacherSupervisor] = []
        self.stalls: StallMeter | None = None
        self.planned_calls: Counter[tuple[str, str]] = Counter()
        """For each method and volume, how many calls the case's faults will use up."""
        self.excuses: list[Callable[[], bool]] = [self._awaiting_driver]
        """While one of these holds, the delay is not the attacher's."""
        self.cause_of_death: Callable[[], str] | None = None
        """The control plane's. Once it gives one, no wait is worth finishing."""
        self._recorder, self._proxy = recorder, proxy
        self._progress = 0
        self._stopped_for = 0.0
        self._states: set[object] = set()
        self._calls: Counter[tuple[str, str]] = Counter()
        recorder.log.listeners.append(self._see)
        if proxy:
            proxy.watches.busy = self.busy

    def busy(self) -> bool:
        return (
            (self._proxy is not None and self._proxy.in_flight > 0)
            or any(not call.fault for call in self._recorder.open_calls.values())
            or (self.supervisor is not None and self.supervisor.wants_cpu())
            or any(replica.wants_cpu() for replica in self.replicas)
        )

    def stopped(self) -> bool:
        return any(process and process.stopped() for process in (self.supervisor, *self.replicas))

    async def until(
        self, done: Callable[[], object], what: str, patience: float = 0, polling: bool = False
    ) -> bool:
        """Wait until `done`, or until the attacher has made no progress for `patience`.

        With `polling`, `done` is not asked after every event, because that would cost too much.
        """
        patience = patience or self.patience
        progress, rested, offered = -1, 0.0, False
        since = ticked = await self._now()
        while not done():
            now = await self._now()
            if progress != self._progress or any(excuse() for excuse in self.excuses):
                progress, rested, since = self._progress, 0.0, now
            if now - ticked >= 2 * _TICK:
                if now - since > min(_UNCOUNTED, patience / 10):
                    rested += 0 if self.busy() else min(now - ticked, 4 * _TICK)
                ticked = now
                if self.cause_of_death and (cause := self.cause_of_death()):
                    raise SetupError(cause)
            dead = self.supervisor is not None and self.supervisor.finished
            run_out = rested > patience or now - since > _SPINNING * patience
            if run_out and self.debug and not offered:
                offer_to_give_up(what)
                offered = True
            if dead or (run_out and (not self.debug or pressed_enter())):
                # A process that has exited for good may have met the stall in an earlier life.
                if (lost := await self._stalled_since(0 if dead else since)) > patience / 2:
                    self._doubt_after_stall(lost)
                await self._recorder.step(Action.GAVE_UP, f"give up waiting for {what}")
                return False
            await self._recorder.notified(3 * _TICK if polling else 2 * _TICK)
            if polling:
                await asyncio.sleep(_TICK)
        return True

    async def window(self, seconds: float = 0.4) -> None:
        """Leave the attacher time to do what it should not, a first retry included."""
        seconds = (seconds if self.tuned else max(seconds, 3)) * self.scale
        for _ in range(_WINDOW_ATTEMPTS):
            rested, began = 0.0, await self._now()
            while rested < seconds and await self._now() < began + 4 * _SPINNING * seconds:
                await asyncio.sleep(2 * _TICK)
                rested += 0 if self.busy() else 2 * _TICK
            if (lost := await self._stalled_since(began)) <= seconds / 2:
                break
        else:
            self._doubt_after_stall(lost)
        await self._recorder.step(Action.WINDOW, f"leave the attacher alone for {seconds:g} s")

    async def catch_up(self) -> None:
        """Let the attacher's cache catch up. With no proxy to show that, allow it a second."""
        proxy = self._proxy
        needed = (2 * _TICK if proxy else 1) * self.scale
        began = await self._now()
        rested, progress = 0.0, self._progress
        while rested < needed:
            await asyncio.sleep(_TICK)
            waited = (await self._now() - began) / self.scale
            if waited > 20:
                return
            # An attacher may list a kind only when it needs to, and then has no cache of it.
            behind = proxy and (proxy.writing or proxy.watches.behind(listed_too=waited < 2))
            if behind or progress != self._progress or self.busy():
                rested, progress = 0.0, self._progress
            else:
                rested += _TICK
        await self._recorder.step(Action.CAUGHT_UP, "let the attacher catch up")

    async def _now(self) -> float:
        """The time. Under --debug it waits while the attacher is stopped, and leaves that out."""
        now = time.monotonic() - self._stopped_for
        while self.debug and self.stopped():
            await asyncio.sleep(4 * _TICK)
            self._stopped_for = time.monotonic() - now
        return now

    async def _stalled_since(self, moment: float) -> float:
        return await self.stalls.stalled_since(moment) if self.stalls else 0

    def _doubt_after_stall(self, seconds: float) -> None:
        reason = f"etcd, the API server or the suite itself stood still for {seconds:.1f} s"
        self._recorder.log.doubt(reason, spoils=True)

    def _awaiting_driver(self) -> bool:
        """Whether the attacher awaits a call that is to time out, or that has no fault."""
        now = self._recorder.log.now()
        return any(
            call.fault in (Label.TIMEOUT, Label.PLAIN)
            and now < call.t + (call.timeout or 0)
            and self._early(call)
            for call in self._recorder.open_calls.values()
        )

    def _early(self, call: Call) -> bool:
        key = call.rpc, call.request.get("volume_id", "")
        return self._calls[key] <= _EARLY_CALLS + self.planned_calls[key]

    def _see(self, event: Event) -> None:
        """Count as progress a new state of an object, one of the first calls, or a start."""
        if isinstance(event, Change):
            errors = event.attach_error is None, event.detach_error is None
            state = event.uid, event.gone, event.deleting, event.finalizers, event.attached, errors
            self._progress += state not in self._states
            self._states.add(state)
        elif isinstance(event, Call):
            self._calls[event.rpc, event.request.get("volume_id", "")] += 1
            self._progress += self._early(event)
        elif isinstance(event, Process):
            self._progress += 1
