"""The waits of one case. A busy machine cannot cut them short.

A wait has no fixed deadline. It gives up once the subject has been idle for `patience` seconds
without progress, counted from when its pending retries are due. The subject is not idle while it
runs, or waits for a core, the API server or the mock. Only events that cannot repeat for ever are
progress, so a retry loop still times out. A subject that is never idle gets a multiple of the
patience in real time. If a wait runs out after etcd, the API server or the suite stood still, the
case is no evidence.

Under --debug, time stops while the subject is stopped, and only the user gives up.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.back_off import BackOff
from conformance.attacher.runtime.idle_clock import IdleClock, Now
from conformance.attacher.runtime.stalls import StallMeter
from conformance.errors import SetupError
from conformance.history.events import Call, Change, Event, Process, Reply, Write
from conformance.history.steps import Action, Label
from conformance.process.debugging import offer_to_give_up, pressed_enter
from conformance.recording.recorder import Recorder

_TICK = 0.025
_UNCOUNTED = 0.4
"""The first seconds after progress are not counted. That spares most waits the sampling."""
_EARLY_CALLS = 4
"""So many calls of one method for one volume are progress, beside those that faults use up."""
_WINDOW_ATTEMPTS = 3
_NEVER_IDLE = 6
"""A subject that is never idle gets this many times the patience, in real time."""
_CATCH_UP_LIMIT = 20

Condition = Callable[[], bool]


class Program(Protocol):
    def wants_cpu(self) -> bool: ...

    def stopped(self) -> bool: ...


class Supervised(Program, Protocol):
    @property
    def finished(self) -> bool: ...


class Waiting:
    def __init__(
        self,
        recorder: Recorder,
        proxy: Proxy | None,
        tuned: bool,
        scale: float,
        now: Now = time.monotonic,
    ) -> None:
        self.tuned = tuned
        """Whether the suite set the subject's back-off. If not, it is learnt."""
        self.scale = scale
        self.patience = (5 if tuned else 60) * scale
        self.debug = False
        self.supervisor: Supervised | None = None
        """The attacher. Once it has exited for good, every wait gives up."""
        self.replicas: list[Program] = []
        self.busy_while: list[Condition] = []
        """Further signs that the subject is not idle, such as those of its other programs."""
        self.serves_others: Condition = lambda: False
        """Whether it works for other cases, so that this one's work may be in a queue."""
        self.stopped_while: list[Condition] = []
        self.excuses: list[Condition] = [self._awaiting_driver]
        """While one of these holds, the delay is not the subject's, and its patience is renewed."""
        self.stalls: StallMeter | None = None
        self.planned_calls: Counter[tuple[str, str]] = Counter()
        """For each method and volume, how many calls the case's faults will use up."""
        self.cause_of_death: Callable[[], str] | None = None
        """The control plane's. Once it gives one, no wait is worth finishing."""
        self._recorder, self._proxy, self._real_time = recorder, proxy, now
        self.back_off = BackOff(self._now)
        self._progress = 0
        self._stopped_for = 0.0
        self._states: set[object] = set()
        self._calls: Counter[tuple[str, str]] = Counter()
        self._early_calls: set[int] = set()
        recorder.log.listeners.append(self._see)
        if not tuned:
            recorder.log.listeners.append(self.back_off.see)
        if proxy:
            proxy.watches.wait_idle = self.idle_for

    def busy(self) -> bool:
        return (
            (self._proxy is not None and self._proxy.in_flight > 0)
            or any(not call.fault for call in self._recorder.open_calls.values())
            or any(program.wants_cpu() for program in self._programs())
            or any(busy() for busy in self.busy_while)
        )

    def stopped(self) -> bool:
        return any(program.stopped() for program in self._programs()) or any(
            stopped() for stopped in self.stopped_while
        )

    async def until(
        self, done: Callable[[], object], what: str, patience: float = 0, polling: bool = False
    ) -> bool:
        """Wait until `done`, or until the subject has made no progress for `patience`.

        With `polling`, `done` is not asked after every event, because that would cost too much.
        """
        patience = patience or self.patience
        clock = IdleClock(lambda: self.busy() or self.serves_others(), self._now)
        progress, offered = -1, False
        since = sampled = self._now()
        while not done():
            await self._wait_while_stopped()
            now = self._now()
            if progress != self._progress or any(excuse() for excuse in self.excuses):
                progress, since = self._progress, now
                uncounted = min(_UNCOUNTED, patience / 10)
                clock.restart(delay=max(uncounted, self.back_off.seconds_until_due()))
            if now - sampled >= 1.5 * _TICK:
                sampled = now
                clock.sample()
                if self.cause_of_death and (cause := self.cause_of_death()):
                    raise SetupError(cause)
            dead = self.supervisor is not None and self.supervisor.finished
            run_out = clock.idle > patience or clock.elapsed > _NEVER_IDLE * patience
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

    async def watch(
        self, seconds: float, until: Callable[[], object] = lambda: False, never_idle: float = 10
    ) -> bool:
        """Wait for something that need not happen, for that much idle time. Say if it did.

        A subject that is never idle is watched for `never_idle` times as long.
        """
        clock = IdleClock(self.busy, self._now)
        while clock.idle < seconds and clock.elapsed < never_idle * seconds:
            if until():
                return True
            await self._sample_after(min(2 * _TICK, max(seconds - clock.idle, _TICK / 5)), clock)
        return False

    async def window(self, seconds: float = 0.4) -> None:
        """Leave the attacher time to do what it should not, a first retry included."""
        seconds = (seconds if self.tuned else max(seconds, 3)) * self.scale
        if self.back_off.seconds_until_due():
            seconds = max(seconds, round(1.5 * self.back_off.first_pause, 1))
        for _ in range(_WINDOW_ATTEMPTS):
            began = self._now()
            await self.watch(seconds, never_idle=4 * _NEVER_IDLE)
            if (lost := await self._stalled_since(began)) <= seconds / 2:
                break
        else:
            self._doubt_after_stall(lost)
        await self._recorder.step(Action.WINDOW, f"leave the attacher alone for {seconds:g} s")

    async def idle_for(self, seconds: float, limit: float, busy: Condition | None = None) -> bool:
        """Wait until the subject has been idle for so long without a break, or for `limit`."""
        clock, deadline = IdleClock(busy or self.busy, self._now), self._now() + limit
        while clock.idle < seconds:
            if self._now() > deadline:
                return False
            if not await self._sample_after(min(_TICK, max(seconds - clock.idle, 0.005)), clock):
                clock.restart()
        return True

    async def catch_up(self) -> None:
        """Let the attacher's cache catch up. With no proxy to show that, allow it a second."""
        proxy, progress, began = self._proxy, self._progress, self._now()

        def behind() -> bool:
            nonlocal progress
            progress, earlier = self._progress, progress
            # An attacher may list a kind only when it needs to, and then has no cache of it.
            listed_too = self._now() - began < 2 * self.scale
            unseen = proxy is not None and (proxy.writing or proxy.watches.behind(listed_too))
            return bool(unseen) or progress != earlier or self.busy()

        needed = (2 * _TICK if proxy else 1) * self.scale
        if await self.idle_for(needed, _CATCH_UP_LIMIT * self.scale, behind):
            await self._recorder.step(Action.CAUGHT_UP, "let the attacher catch up")

    def _programs(self) -> list[Program]:
        return [self.supervisor, *self.replicas] if self.supervisor else self.replicas

    def _now(self) -> float:
        return self._real_time() - self._stopped_for

    async def _wait_while_stopped(self) -> None:
        """Under --debug, time in which the subject is stopped is left out of `_now`."""
        now = self._now()
        while self.debug and self.stopped():
            await asyncio.sleep(4 * _TICK)
            self._stopped_for = self._real_time() - now

    async def _sample_after(self, seconds: float, clock: IdleClock) -> bool:
        await asyncio.sleep(seconds)
        await self._wait_while_stopped()
        return clock.sample(at_most=1.25 * seconds)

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
        """Count as progress a new state, one of the first calls, a planned refusal, or a start."""
        if isinstance(event, Change):
            errors = event.attach_error is None, event.detach_error is None
            state = event.uid, event.gone, event.deleting, event.finalizers, event.attached, errors
            self._progress += state not in self._states
            self._states.add(state)
        elif isinstance(event, Call):
            self._calls[event.rpc, event.request.get("volume_id", "")] += 1
            if self._early(event):
                self._progress += 1
                if not self.tuned:
                    self._early_calls.add(event.id)
        elif isinstance(event, Reply) and event.id in self._early_calls:
            self._progress += 1  # The pause before a retry begins here.
        elif isinstance(event, Process) or (isinstance(event, Write) and event.fault):
            self._progress += 1
