"""Breaks a driver's back end, and kills the driver, during calls. Such cases run alone."""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from dataclasses import replace
from functools import partial
from typing import Any

from conformance.driver.client.caller import OpenCall
from conformance.driver.client.waiting import Wait, meanwhile
from conformance.driver.launch.requests import (
    BackendRequest,
    RequestFault,
    aimed_at,
    distinct_steps,
    possible_actions,
)
from conformance.driver.launch.supervisor import Supervisor
from conformance.driver.resources.ledger import Entry
from conformance.driver.resources.storage import Volume
from conformance.driver.stage.features import bringing_about, require
from conformance.driver.stage.steps import OPPOSITE, PlainCall, Steps, check_rpcs
from conformance.errors import CannotRun, Inapplicable, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.process.signals import uninterrupted
from mockdriver.support.spelling import choose

LONG_OUTAGE = 15.0
"""Seconds. A driver that retries inside shows its error handling only once it has given up."""
SHORT_OUTAGE = 2.0
# The other kinds hit one request, and the driver's own retry of it goes through.
_LASTING = ("500", "401", "403", "dropped")
_MAX_HELD = 6
_ROUNDS = 3
_MAX_CALLS_UNTIL_KILLED = 400
_KILL_AT = 0.2
_TOO_FAST_TO_CUT = 0.02
_KINDS = ("500", "429", "401", "403", "dropped", "lost")


class Outages:
    """Each verb takes a volume from `DriverStage.volume`, and uses the case's node."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._storage = storage = steps.storage
        self._caller, self._monitor, self._turns = steps.caller, steps.monitor, steps.turns
        self._supervisor = steps.monitor.supervisor
        self._relay = self._supervisor if storage.options.backend else None
        self._quickest = math.inf
        """The least time from the start of a killed call's work until the next call."""
        self._unfinished = False
        """Whether the latest call failed before it had changed anything, and was not retried."""

    def fail_each_request(self, volume: Volume, kind: str) -> None:
        """Learn the requests of a publish and an unpublish, and fail each of them in turn.

        `kind` is "500", "429", "401", "403", "dropped" or "lost" (done, but not answered).
        It needs --backend.
        """
        kind = choose(str(kind), _KINDS, "fault")
        require(self._storage, "relay")
        usual = self._steps.learn(volume)
        relay, bypassed = self._relay_in_use(usual), self._bypassed(usual)
        plans = {rpc: deque(_plan(usual[rpc], kind)) for rpc in usual}
        while relay and any(plans.values()):
            for rpc, plan in plans.items():
                while plan:
                    fault, *fallbacks = plan.popleft()
                    if not self._with_fault(relay, rpc, volume, usual[rpc], fault) and fallbacks:
                        plan.appendleft(fallbacks)
                    if self._steps.broken_rules():
                        return
                    if not self._unfinished:
                        break  # The volume has moved, so the opposite call has work to do.
                self._finish(rpc, volume)
        if bypassed or not relay:
            self._require_hooks(bypassed)
            raise Inapplicable("the driver does its work past the relay", Action.NO_RELAY)

    def fail_every_request(self, volume: Volume) -> None:
        """Publish and unpublish while the whole back end is down. Hooks will do for this."""
        require(self._storage, "backend-failure")
        usual = self._steps.learn(volume)
        relay, bypassed = self._relay_in_use(usual), self._bypassed(usual)
        for rpc in (PUBLISH, UNPUBLISH) if relay else ():
            assert relay
            for fault in _outages(usual[rpc]):
                for _ in range(_ROUNDS):  # The call may fail by itself before the outage.
                    if self._with_fault(relay, rpc, volume, usual[rpc], fault):
                        break
                if self._steps.broken_rules():
                    return
            self._finish(rpc, volume)
        if bypassed or not relay:
            self._require_hooks(bypassed)
            for rpc in (PUBLISH, UNPUBLISH):
                if not self._steps.broken_rules():
                    self._with_hook(rpc, volume, usual[rpc])

    def expire_sessions(self, volume: Volume) -> None:
        """Attach the volume, refuse every session that the driver has so far, and unpublish."""
        if not (relay := self._relay):
            raise Inapplicable("no relay shows whether the driver logs in", Action.NO_LOGIN)
        self._steps.must(PUBLISH, volume, self._steps.node)
        if not relay.logs_in():
            raise Inapplicable("the driver was not seen to log in", Action.NO_LOGIN)
        self._caller.step(Action.SESSIONS_EXPIRED, "the back end refuses every session so far")
        relay.inject(RequestFault("expired", lasting=True))
        try:
            self._storage.send(UNPUBLISH, volume, self._steps.node, until_timeout=True)
        finally:
            relay.inject(None)

    def restarts(self, rpc: str, volume: Volume, *, reverse: bool = False) -> Iterator[str]:
        """Kill the driver during a call, and retry or reverse it. Yield the call that got OK."""
        check_rpcs(rpc)
        require(self._storage, "restart")
        usual = self._steps.learn(volume)[rpc]
        self._quickest, arose = math.inf, False
        relay, then = self._relay, OPPOSITE[rpc] if reverse else rpc
        for position in possible_actions(usual.requests)[:_MAX_HELD]:
            for _ in range(_ROUNDS):  # The back end may refuse this request, or an earlier one.
                assert relay
                self._steps.prepare_for(rpc, volume)
                first = len(self._monitor.requests)
                with self._turns.calling(self._steps.node):
                    cut, recovered = self._kill_at(relay, rpc, then, volume, usual, position)
                arose |= cut
                if recovered:
                    yield then
                if (cut and not recovered) or self._steps.broken_rules():
                    return
                since = self._monitor.requests[first:]
                if any(request.fault == "released" and not request.refused for request in since):
                    break
        for _ in range(_ROUNDS):
            self._steps.prepare_for(rpc, volume)
            with self._turns.calling(self._steps.node):
                killed, recovered = self._kill_in_time(rpc, volume, usual, reverse)
            arose |= bool(killed)
            if killed and recovered:
                yield OPPOSITE[killed] if reverse else killed
            if killed == rpc or (killed and not recovered) or self._steps.broken_rules():
                break
        if arose and self._quickest > usual.seconds:
            text = f"it took {self._quickest:.2f}s, and a call takes {usual.seconds:.2f}s"
            self._caller.step(Action.LATE_RESTART, text)
        if not arose and usual.seconds < _TOO_FAST_TO_CUT:
            raise Inapplicable("the driver answered before it could be killed", Action.TOO_FAST)
        if not arose:
            raise CannotRun("no restart cut a call short; restart-driver must kill at once")

    def _relay_in_use(self, usual: dict[str, PlainCall]) -> Supervisor | None:
        return self._relay if usual[UNPUBLISH].requests else None

    def _bypassed(self, usual: dict[str, PlainCall]) -> str:
        """Why the relay cannot fail the work of these calls, or ""."""
        relay = self._relay
        return relay.bypassed(usual[PUBLISH].attempts, usual[UNPUBLISH].attempts) if relay else ""

    def _require_hooks(self, bypassed: str) -> None:
        """The relay's faults have missed some or all of the work, so hooks must stand in."""
        if "break-backend" not in self._storage.hooks:
            with bringing_about(self._storage, "backend-failure"):
                raise CannotRun(bypassed or "an unpublish sent no request through the relay")

    def _with_fault(
        self, relay: Supervisor, rpc: str, volume: Volume, usual: PlainCall, fault: RequestFault
    ) -> bool:
        """Return whether the call met the fault.

        A call that fails before it changes anything leaves its work to the next fault's call,
        which saves an attach and a detach. If it spoilt the driver's state, that call shows it.
        """
        if not self._unfinished:
            self._steps.prepare_for(rpc, volume)
        seen = self._monitor.requests
        with self._turns.calling(self._steps.node):
            first = len(seen)
            relay.inject(fault)
            try:
                seconds = LONG_OUTAGE if fault.kind == "500" else SHORT_OUTAGE
                call = self._call_for_a_while(rpc, volume, usual, seconds)
            finally:
                relay.inject(None)
            answer = self._caller.finish(call, slowed=True)
        met = any(request.fault for request in seen[first:])
        self._unfinished = met and answer.refused and not _may_have_acted(seen[first:], usual)
        if not self._unfinished:
            self._check(rpc, volume, answer.ok)
        return met

    def _finish(self, rpc: str, volume: Volume) -> None:
        if self._unfinished:
            self._unfinished = False
            self._check(rpc, volume, ok=False)

    def _with_hook(self, rpc: str, volume: Volume, usual: PlainCall) -> None:
        storage, caller = self._storage, self._caller
        self._steps.prepare_for(rpc, volume)
        entry = storage.ledger.save(Entry("outage"))  # If the case ends early, its clean-up mends.
        storage.hooks.run("break-backend")
        caller.step(Action.BACKEND_DOWN, "the hook has broken the back end")
        call = self._call_for_a_while(rpc, volume, usual, LONG_OUTAGE)
        answer = caller.finish(call, slowed=True) if call.future.done() else None
        caller.step(Action.BACKEND_UP, "the hook mends the back end")
        storage.hooks.run("mend-backend")
        storage.ledger.drop(entry)
        self._check(rpc, volume, (answer or caller.finish(call, slowed=True)).ok)

    def _call_for_a_while(
        self, rpc: str, volume: Volume, usual: PlainCall, extra: float
    ) -> OpenCall:
        options = self._storage.options
        seconds = usual.seconds + extra * options.time_scale
        request = self._storage.request(rpc, volume, self._steps.node)
        self._steps.note_disturbance(volume)
        call = self._caller.start(rpc, request, seconds + options.call_timeout)
        wait = Wait(f"{call.what} while the back end fails")
        while (left := seconds - wait.seconds) > 0 and not call.ends_within(min(left, wait.tick())):
            pass
        return call

    def _check(self, rpc: str, volume: Volume, ok: bool) -> None:
        """The back end works again, so the call must end with OK, and every OK must be true."""
        if not ok and not self._recover(rpc, volume):
            raise Stalled(f"{rpc} did not succeed once the back end was back")
        if rpc == UNPUBLISH:
            self._storage.note_detached(volume, self._steps.node)
        # A second node costs an attach and a detach. A quick hook sees a plain call's early OK too.
        quick = self._steps.witness.hook_seconds < self._caller.slowest / 4
        self._steps.witness.look(volume, self._steps.node, settled=quick and not ok)

    def _recover(self, rpc: str, volume: Volume) -> bool:
        return self._steps.send(rpc, volume, self._steps.node, until_timeout=True).ok

    def _kill_at(
        self,
        relay: Supervisor,
        rpc: str,
        then: str,
        volume: Volume,
        usual: PlainCall,
        position: int,
    ) -> tuple[bool, bool]:
        """Kill the driver when it has sent this request, which takes effect as it looks again.

        Return whether that cut the call short, and whether the call `then` got OK.
        """
        caller, seen = self._caller, self._monitor.requests
        first = len(seen)
        relay.inject(aimed_at(usual.requests, position, "held"))
        try:
            call, killed = self._steps.call_until(rpc, volume, lambda request: request.fault)
            if killed:
                self._steps.note_disturbance(volume)
                caller.step(Action.DRIVER_KILLED, "kill the driver, and start it again")
                relay.restart()
            answer = caller.finish(call, slowed=True, killed=killed)
            if killed:
                self._await_driver()
            if not (killed and answer.dropped):
                return False, False
            if position == 0:  # Its look-ups, if it makes any, do not pass the relay.
                relay.inject(None)
            self._monitor.catch_up()
            lags = [time.monotonic() - r.time for r in seen[first:] if r.fault == "released"]
            self._quickest = min(self._quickest, *lags or [0])
            return True, self._recover(then, volume)
        finally:
            relay.inject(None)
            self._steps.note_disturbance(volume)

    def _kill_in_time(
        self, rpc: str, volume: Volume, usual: PlainCall, reverse: bool
    ) -> tuple[str | None, bool]:
        """Return the call that the restart cut short, and whether the next one then got OK.

        A hook takes its time to strike, so calls go on, each undoing the last, until it does.
        """
        caller, node = self._caller, self._steps.node
        restart = partial(self._storage.hooks.run, "restart-driver")
        call = caller.start(rpc, self._storage.request(rpc, volume, node))
        call.ends_within(_KILL_AT * usual.seconds)
        caller.step(Action.DRIVER_KILLED, "kill the driver, and start it again")
        restarting = meanwhile(self._supervisor.restart if self._supervisor else restart)
        try:
            for left in reversed(range(_MAX_CALLS_UNTIL_KILLED)):
                answer = caller.finish(call, slowed=True, killed=True)
                if answer.dropped or answer.code == "UNAVAILABLE" or restarting.done() or not left:
                    break
                if answer.ok:
                    rpc = OPPOSITE[rpc]
                else:
                    time.sleep(_KILL_AT * usual.seconds)
                call = caller.start(rpc, self._storage.request(rpc, volume, node))
            self._steps.note_disturbance(volume)
            if answer.dropped:
                # The next call does not wait for the hook to end: the back end would not either.
                self._await_driver(restarting)
                self._quickest = min(self._quickest, time.monotonic() - call.started)
                recovered = self._recover(OPPOSITE[rpc] if reverse else rpc, volume)
        finally:
            with uninterrupted(then_stop=True):  # The clean-up needs a driver.
                futures.wait([restarting])
        restarting.result()
        if answer.dropped:
            return rpc, recovered
        self._await_driver()
        self._recover(rpc, volume)  # The call may have met the gap between the two drivers.
        return None, False

    def _await_driver(self, restarting: futures.Future[Any] | None = None) -> None:
        connection, options = self._caller.connection, self._storage.options
        wait = Wait("the driver to be back", options.debug)
        while not wait.outlasts(options.call_timeout):
            connection.reconnect()
            if connection.answers(max(0.05, wait.seconds / 10)):
                return
            if restarting and restarting.done():
                restarting.result()
            self._monitor.check("its restart", legal=False)  # No request made it exit.
            wait.tick()
        raise Stalled("the driver was not back within --call-timeout of its restart")


def _may_have_acted(requests: list[BackendRequest], usual: PlainCall) -> bool:
    only_reads = not any(request.writes for request in usual.requests)  # Some APIs act on GET.
    return any(request.accepted and (request.writes or only_reads) for request in requests)


def _outages(usual: PlainCall) -> Iterator[RequestFault]:
    """The back end is down from the start of a call, or goes down as the call sets work going.

    Only the second shows what a driver does when the check that follows an error fails too.
    """
    for kind in ("500", "429", "401", "403", "dropped"):
        yield RequestFault(kind, lasting=True)
    for position in possible_actions(usual.requests)[:_MAX_HELD]:
        if position:
            yield RequestFault("dropped", skip=position, lasting=True)


def _plan(usual: PlainCall, kind: str) -> Iterator[list[RequestFault]]:
    """For each step of a call, the faults to try until one of them meets a request.

    The call may fail by itself before the step, and a path may differ from call to call in a way
    that its shape does not hide. The last resort is to count requests.
    """
    for position in distinct_steps(usual.requests):
        fault = aimed_at(usual.requests, position, kind, lasting=kind in _LASTING)
        yield [fault, fault, replace(fault, shape=None, skip=position)]
