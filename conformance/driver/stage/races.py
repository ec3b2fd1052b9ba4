"""Forces calls to overlap, and gives up on calls. A round counts only if its situation arose."""

import time
from collections.abc import Callable, Iterator, Sequence

from conformance.driver.client.caller import Answer
from conformance.driver.client.connection import CONNECT_SECONDS
from conformance.driver.launch.requests import aimed_at, possible_actions
from conformance.driver.resources.storage import Volume
from conformance.driver.stage.steps import PlainCall, Steps, check_rpcs
from conformance.errors import Inapplicable
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.rules.driver.calls import Calls

AT_WRITE = -1.0
"""A point to give up at: when the back end has accepted the call's first write."""
_WITHOUT_RELAY = 0.25
# If a call ends before the suite gives up, it tries again with these parts of the wait.
_SOONER = (1, 0.5, 0.2, 0, 0, 0, 0, 0)
_MISSES = 8
_ERRORS = 3
_MIN_ROUNDS, _MAX_ROUNDS = 2, 5
_SECONDS_FOR_ROUNDS = 1.0
_HANDLER_START_SECONDS = 0.01
_MAX_HELD = 3
_LONGEST_HOLD = 15.0
"""Seconds. A driver that waits for the reply to its write, whatever its caller does, is let off."""


class Races:
    """A verb that yields does so once a round, for the scenario to look at the outcome."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._storage = steps.storage
        self._caller, self._monitor, self._turns = steps.caller, steps.monitor, steps.turns

    def overlaps(
        self, volume: Volume, *calls: tuple[str, str], reset: Callable[[], object]
    ) -> Iterator[list[Answer]]:
        """Have these (method, node) calls open at once, in several rounds that `reset` sets up."""
        check_rpcs(*(rpc for rpc, _ in calls))
        began, rounds, misses = time.monotonic(), 0, 0
        while rounds < _MAX_ROUNDS and misses < _MISSES:
            reset()
            requests = [(rpc, self._storage.request(rpc, volume, node)) for rpc, node in calls]
            with self._turns.calling(*(node for _, node in calls)):
                self._steps.note_disturbance(volume)
                answers, overlapped = self._caller.together(requests)
            for (rpc, node), answer in zip(calls, answers, strict=True):
                if rpc == PUBLISH:
                    self._steps.witness.note_publish(volume, node, answer.ok)
            if not overlapped:
                misses += 1
                continue
            yield answers
            rounds += 1
            enough = rounds >= _MIN_ROUNDS and time.monotonic() - began > _SECONDS_FOR_ROUNDS
            if enough or self._steps.broken_rules():
                return
        if not rounds:
            raise Inapplicable("the driver answered before the next call was sent", Action.TOO_FAST)

    def drain_and_refill(self, volumes: Sequence[Volume]) -> None:
        """Use it for a busy node: unpublish its volumes all at once, and publish them likewise."""
        began = time.monotonic()
        overlapped: set[str] = set()
        for _ in range(_MAX_ROUNDS):
            for rpc in (UNPUBLISH, PUBLISH):
                if self._crowd(rpc, volumes):
                    overlapped.add(rpc)
                if self._steps.broken_rules():
                    return
            # Calls that are over in a moment may overlap here, and yet not in the back end.
            if len(overlapped) == 2 and time.monotonic() - began > _SECONDS_FOR_ROUNDS:
                return
        if not overlapped:
            raise Inapplicable("the driver answered before the next call was sent", Action.TOO_FAST)

    def _crowd(self, rpc: str, volumes: Sequence[Volume]) -> bool:
        """Send the call for all the volumes at once, check each OK, and retry the others.

        Return whether the calls overlapped.
        """
        steps, node = self._steps, self._steps.node

        def check(index: int, answer: Answer) -> None:
            if self._storage.note_answer(rpc, volumes[index], node, answer).ok:
                steps.witness.look(volumes[index], node)

        requests = [(rpc, self._storage.request(rpc, volume, node)) for volume in volumes]
        steps.note_disturbance(*volumes)
        answers, overlapped = self._caller.together(requests, check)
        for volume, answer in zip(volumes, answers, strict=True):
            if not answer.ok and steps.send(rpc, volume, node, until_timeout=True).ok:
                steps.witness.look(volume, node, settled=True)
        return overlapped

    def abandonments(
        self, rpc: str, volume: Volume, *, then: str, points: Sequence[float] = (0.5, 0.1)
    ) -> Iterator[None]:
        """Give up on a call, retry the call `then`, and yield if that ends with OK.

        There is a round for each point, which is a share of the time that the call usually takes.
        If the call is reversed, and the driver sits out the work of the first without a look at
        the back end, one more round holds the write back. That needs --backend.
        """
        check_rpcs(rpc, then)
        steps, arose, sat_out = self._steps, False, False
        usual = steps.learn(volume)[rpc]
        for point in points:
            parts, errors = list(_SOONER), 0
            while parts:
                steps.prepare_for(rpc, volume)
                # No other case may come between the two calls, or the race would be over.
                with self._turns.calling(steps.node):
                    if (answer := self._give_up(rpc, volume, usual, point, parts[0])).abandoned:
                        arose, answer = (
                            True,
                            steps.send(then, volume, steps.node, until_timeout=True),
                        )
                        break
                # A call that failed by itself was not too fast, so the same wait is tried again.
                if answer.ok or (errors := errors + 1) > _ERRORS:
                    del parts[0]
            else:
                break
            if not answer.ok:
                return
            sat_out |= point == AT_WRITE and not self._asked_back_end_meanwhile(volume)
            yield
            if steps.broken_rules():
                return
        if rpc != then and (sat_out or not arose) and not self._turns.crowded:
            for position in possible_actions(usual.requests)[:_MAX_HELD]:
                if answer_then := self._hold_write(rpc, then, volume, usual, position):
                    arose = True
                    if answer_then.ok:
                        yield
                    if not answer_then.ok or steps.broken_rules():
                        return
        if not arose:
            raise Inapplicable(
                "the driver answered before the suite could give up", Action.TOO_FAST
            )

    def _asked_back_end_meanwhile(self, volume: Volume) -> bool:
        """Whether it sent a request between the call that was given up and the last attempt."""
        calls = Calls(self._storage.history())
        ours = calls.on(self._storage.log.redactor.id(volume.id))
        given_up = max(x.end for x in ours if x.reply and x.reply.ending == "abandoned")
        return calls.next(Action.BACKEND_REQUEST, given_up) < ours[-1].start

    def _hold_write(
        self, rpc: str, then: str, volume: Volume, usual: PlainCall, position: int
    ) -> Answer | None:
        """Give up once the driver has sent this request, which takes effect as it looks again.

        Return the answer to the call `then`, or None if the request never came.
        """
        steps, caller, relay = self._steps, self._caller, self._monitor.supervisor
        assert relay
        steps.prepare_for(rpc, volume)
        with self._turns.calling(steps.node):
            relay.inject(aimed_at(usual.requests, position, "held"))
            try:
                call, _ = steps.call_until(rpc, volume, lambda request: request.fault)
                call.future.cancel()
                if not caller.finish(call).abandoned:
                    return None
                relay.release_on_request()
                request = self._storage.request(then, volume, steps.node)
                limit = min(_LONGEST_HOLD, self._storage.options.call_timeout)
                answer = caller.call(then, request, busy_limit=limit, deadline=limit, attempts=1)
            finally:
                relay.inject(None)
                steps.note_disturbance(volume)
            if self._storage.note_answer(then, volume, steps.node, answer).ok:
                return answer
            return steps.send(then, volume, steps.node, until_timeout=True)

    def _give_up(
        self, rpc: str, volume: Volume, usual: PlainCall, point: float, part: float
    ) -> Answer:
        caller = self._caller
        if point == AT_WRITE and part == 1 and any(r.writes for r in usual.requests):
            call, _ = self._steps.call_until(rpc, volume, lambda r: r.writes and r.accepted)
            call.future.cancel()
            answer = caller.finish(call)
        else:
            request = self._storage.request(rpc, volume, self._steps.node)
            share = _WITHOUT_RELAY if point == AT_WRITE else point
            answer = caller.give_up(rpc, request, part * share * usual.seconds)
        if answer.abandoned:
            self._steps.note_disturbance(volume)
            # Let it reach its handler, or the next call could overtake it by chance.
            caller.connection.answers(CONNECT_SECONDS)
            time.sleep(_HANDLER_START_SECONDS * self._storage.options.time_scale)
        return answer
