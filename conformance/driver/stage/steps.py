"""The plain steps from which the stage's verbs are built. Scenarios never see this object."""

import time
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass

from conformance.driver.client.caller import ATTEMPTS, Answer, Caller, OpenCall
from conformance.driver.client.waiting import Wait
from conformance.driver.launch.bypass import Span
from conformance.driver.launch.requests import BackendRequest
from conformance.driver.resources.storage import Storage, Volume
from conformance.driver.resources.witness import Witness
from conformance.errors import CannotRun, Stalled
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.rules import RULES
from conformance.rules.core import Broken
from conformance.rules.driver.calls import TIMED_OUT, Calls
from mockdriver.support.spelling import unknown

OPPOSITE = {PUBLISH: UNPUBLISH, UNPUBLISH: PUBLISH}
_SHORTEST_WINDOW = 0.1
_CYCLES = 3
_POLL_SECONDS = 0.005
_ATTACHERS_TIMEOUT = 15.0


def check_rpcs(*rpcs: str) -> None:
    for rpc in rpcs:
        if rpc not in OPPOSITE:
            raise ValueError(unknown(rpc, OPPOSITE, "call"))


def _withheld(answer: Answer, expect: Container[str]) -> bool:
    return (answer.busy or answer.code in TIMED_OUT) and answer.code not in expect


@dataclass(frozen=True)
class PlainCall:
    """What an undisturbed call with work to do is like."""

    seconds: float
    requests: list[BackendRequest]
    attempts: list[Span]
    """Several, if it always had to be retried. The one that got OK may have found the work done."""


class Steps:
    def __init__(self, storage: Storage, caller: Caller, node: str, rules: tuple[str, ...]) -> None:
        self.storage, self.caller = storage, caller
        self.monitor, self.turns = caller.monitor, caller.turns
        self.node = node
        self.witness = Witness(storage, caller, node)
        self._rules = rules
        self._disturbed = 0.0
        self._waited_in_full = False

    def send(
        self,
        rpc: str,
        volume: Volume,
        node: str,
        until_timeout: bool = False,
        expect: Container[str] = (),
    ) -> Answer:
        """Leave the answer to the rules. An error counts only if the node can take a volume."""
        answer = self._await_answer(rpc, volume, node, until_timeout, expect)
        if self.storage.both_exist(volume, node) and (rpc == PUBLISH or not answer.ok):
            self.witness.note_publish(volume, node, answer.ok)
        return answer

    def must(self, rpc: str, volume: Volume, node: str) -> Answer:
        answer = self._await_answer(rpc, volume, node, until_timeout=False)
        if not answer.ok:
            hint = "; a longer --call-timeout may help" if answer.abandoned else ""
            raise Stalled(f"to set the case up, {rpc} for {node} had to succeed: {answer}{hint}")
        if rpc == PUBLISH:
            self.witness.note_publish(volume, node, True)
        return answer

    def _await_answer(
        self, rpc: str, volume: Volume, node: str, until_timeout: bool, expect: Container[str] = ()
    ) -> Answer:
        """Send a call, and record it if the driver, and not its storage, withholds the answer."""
        storage, caller = self.storage, self.caller
        has_work = storage.both_exist(volume, node) and storage.may_hold(volume, node) == (
            rpc == UNPUBLISH
        )
        attempts = ATTEMPTS if has_work else 1
        answer = storage.send(rpc, volume, node, until_timeout, expect, attempts=attempts)
        limit = storage.options.call_timeout
        if answer.busy and volume.id in storage.disturbed:
            if limit >= 10 * caller.slowest:
                caller.step(Action.GAVE_UP, "the driver is still busy, and has had its time")
        elif not has_work and _withheld(answer, expect):
            deadline = self._ample_deadline()
            if deadline or answer.abandoned:
                answer = storage.send(
                    rpc,
                    volume,
                    node,
                    until_timeout,
                    expect,
                    attempts=ATTEMPTS - 1,
                    deadline=deadline,
                )
            if deadline and _withheld(answer, expect):
                storage.learned.short_deadline.set(deadline)
                text = "the driver serves other calls, but gives no answer to this one"
                caller.step(Action.UNANSWERED, text, volume=volume.id, node=node)
        return answer

    def _ample_deadline(self) -> float | None:
        """One that calls with real work meet easily now. None if there is no such deadline."""
        storage, options = self.storage, self.storage.options
        with (
            self.caller.gathering_evidence("see whether other calls are served"),
            suppress(CannotRun, Stalled),
        ):
            storage.require_own_volumes()
            volume, began = storage.volume(), storage.log.now()
            if all(storage.send(rpc, volume, self.node, attempts=1).ok for rpc in OPPOSITE):
                cycle = storage.log.now() - began
                if 2 * cycle <= options.call_timeout:
                    ample = max(_ATTACHERS_TIMEOUT * options.time_scale, 5 * cycle)
                    return min(ample, options.call_timeout)
        return None

    def call_until(
        self, rpc: str, volume: Volume, sent: Callable[[BackendRequest], object]
    ) -> tuple[OpenCall, bool]:
        """Start a call, and wait until it has `sent` such a request or has ended. Say which."""
        first = len(self.monitor.requests)
        call = self.caller.start(rpc, self.storage.request(rpc, volume, self.node))
        while not call.ends_within(_POLL_SECONDS):
            self.monitor.catch_up()
            if any(map(sent, self.monitor.requests[first:])):
                return call, True
        return call, False

    def attach_watched(self, volume: Volume, node: str) -> Answer:
        """Attach, so that a look can later tell whether that has changed."""
        self.witness.before_publish(volume, node)
        answer = self.must(PUBLISH, volume, node)
        self.witness.after_publish(volume, node)
        return answer

    def prepare_for(self, rpc: str, volume: Volume) -> None:
        """Give this call work to do on the case's node."""
        if rpc == UNPUBLISH or self.storage.may_hold(volume, self.node):
            self.must(OPPOSITE[rpc], volume, self.node)

    def learn(self, volume: Volume) -> dict[str, PlainCall]:
        """Attach, watched, and detach. Do it again after a retry, or a request that was refused."""
        self.prepare_for(PUBLISH, volume)
        self.witness.before_publish(volume, self.node)
        usual: dict[str, PlainCall] = {}
        seen, clean = self.monitor.requests, set[str]()
        for cycle in range(_CYCLES):
            for rpc in (PUBLISH, UNPUBLISH):
                first, earlier = len(seen), len(self.monitor.calls)
                answer = self.must(rpc, volume, self.node)
                call = PlainCall(answer.seconds, seen[first:], self.monitor.calls[earlier:])
                if rpc not in clean:
                    usual[rpc] = call
                if len(call.attempts) == 1 and not any(each.refused for each in call.requests):
                    clean.add(rpc)
                if rpc == PUBLISH and not cycle:
                    self.witness.after_publish(volume, self.node)
            if len(clean) == len(usual):
                break
        return usual

    def note_disturbance(self, *volumes: Volume) -> None:
        self.storage.disturbed.update(volume.id for volume in volumes)
        self._disturbed = time.monotonic()

    def look_later(self, volume: Volume) -> None:
        """Let late work take effect, and look.

        A case's first wait is for twice the slowest call. Later ones count from the disturbance.
        """
        seconds = 2 * self.caller.slowest
        if self._waited_in_full:
            seconds -= time.monotonic() - self._disturbed
        self._waited_in_full = True
        scale = self.storage.options.time_scale
        Wait("late work to take effect").sleep(max(_SHORTEST_WINDOW, seconds) * scale)
        self.witness.look_later(volume, self.node)

    def broken_rules(self) -> set[str]:
        """Those of the case's rules that are broken so far. More rounds would then add nothing."""
        calls = Calls(self.storage.history())
        return {
            id for id in self._rules if any(isinstance(f, Broken) for f in RULES[id].check(calls))
        }

    def control(self) -> None:
        """Make plain calls on a new volume. If they go wrong too, the fault is a basic one."""
        self.caller.step(Action.CONTROL, "see whether undisturbed calls go wrong too")
        node, others = self.node, self.witness.nodes[:-1]
        with suppress(CannotRun, Stalled):
            self.storage.require_own_volumes()
            volume = self.storage.volume()
            self.attach_watched(volume, node)
            self.send(PUBLISH, volume, node)
            self.must(UNPUBLISH, volume, node)
            self.witness.look(volume, node)
            self.send(UNPUBLISH, volume, node)
            if volume.single_node and others:
                self.must(PUBLISH, volume, node)
                self.send(PUBLISH, volume, others[0], expect=["FAILED_PRECONDITION"])
