"""Makes CSI calls and records them."""

import contextlib
import copy
import math
import threading
import time
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import grpc

from conformance.driver.client.connection import CONNECT_SECONDS, Connection
from conformance.driver.client.monitor import Monitor
from conformance.driver.client.turns import Turns
from conformance.driver.client.waiting import Wait
from conformance.driver.options import DriverOptions
from conformance.history.events import PUBLISH, UNPUBLISH, Call, Reply
from conformance.history.steps import Action
from conformance.recording.log import EventLog
from conformance.report.text import clipped, printable
from conformance.rules.driver.calls import BUSY, DROPS, TIMED_OUT, WITHOUT_EFFECT, lacking_field
from mockdriver.protocol.methods import METHODS
from mockdriver.protocol.redact import to_dict

PERSISTENCE = 5.0
"""Seconds for which an error must last, at the least, before it counts against the driver."""
ATTEMPTS = 3
ABOUT_THE_REQUEST = WITHOUT_EFFECT - {"RESOURCE_EXHAUSTED"}
# grpc rounds deadlines to milliseconds, and does not send a call whose deadline has passed.
_SHORTEST_DEADLINE = 0.005
_MAX_MESSAGE = 2000
_WHEN_DISCONNECTED = ("UNAVAILABLE", "UNKNOWN")

Trim = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Answer:
    """How a call ended. `code` is a gRPC status code's name, such as "NOT_FOUND"."""

    code: str
    message: str
    """Redacted, unlike `response`."""
    response: Any
    seconds: float
    """How long the driver took, over all attempts."""
    ending: Literal["answered", "abandoned", "disconnected"] = "answered"

    @property
    def ok(self) -> bool:
        return self.code == "OK"

    @property
    def abandoned(self) -> bool:
        return self.ending == "abandoned"

    @property
    def dropped(self) -> bool:
        return self.ending == "disconnected"

    @property
    def busy(self) -> bool:
        return self.code in BUSY and not self.dropped

    @property
    def refused(self) -> bool:
        """Whether it is an error that the driver itself chose, other than being busy."""
        return self.ending == "answered" and not self.ok and not self.busy

    def __str__(self) -> str:
        return f"{self.code}: {printable(clipped(self.message, 300))}".removesuffix(": ")


@dataclass
class OpenCall:
    id: int
    rpc: str
    what: str
    legal: bool
    future: Any
    started: float
    timeout: float
    losses: int
    """The connection's, when the call started."""

    def ends_within(self, seconds: float) -> bool:
        with contextlib.suppress(grpc.FutureTimeoutError, grpc.FutureCancelledError):
            self.future.exception(seconds)
        return bool(self.future.done())


class Caller:
    def __init__(
        self, connection: Connection, options: DriverOptions, turns: Turns | None = None
    ) -> None:
        self.connection = connection
        self.options = options
        self.log = EventLog(options.call_secrets.values, options.hidden)
        self.turns = turns or Turns()
        self.monitor = Monitor(options, self.log, self.turns)
        self.slowest = 0.0
        """The longest successful publish or unpublish. A slow error may be a driver's time-out."""
        self.last_request = ""
        self._recording = True
        self._sent: list[int] = []

    @property
    def persistence(self) -> float:
        """How long an error must last. A back-off or a rate limit may explain a shorter one."""
        return max(PERSISTENCE, 5 * self.slowest) * max(1.0, self.options.time_scale)

    def reaches_driver(self) -> bool:
        return self.connection.answers(CONNECT_SECONDS * self.options.time_scale)

    def call(
        self,
        rpc: str,
        request: Any,
        trim: Trim | None = None,
        expect: Container[str] = (),
        *,
        patience: float = 0,
        busy_limit: float | None = None,
        deadline: float | None = None,
        attempts: int = ATTEMPTS,
    ) -> Answer:
        """Call, and retry until the answer is OK or expected, or the error has persisted.

        An error must outlast `persistence`, and `patience` if that is longer. ABORTED and
        UNAVAILABLE are retried for `busy_limit`, by default --call-timeout. A call that meets its
        `deadline` is sent again, as an attacher would, up to `attempts` in all.
        """
        limit = busy_limit or self.options.call_timeout * max(1.0, self.options.time_scale)
        for _ in range(attempts):
            answer = self._outwait_errors(rpc, request, trim, expect, patience, limit, deadline)
            if not answer.abandoned:
                break
        return answer

    def once(
        self, rpc: str, request: Any, trim: Trim | None = None, deadline: float | None = None
    ) -> Answer:
        with self.turns.calling(getattr(request, "node_id", "")):
            return self.finish(self.start(rpc, request, deadline), trim)

    def together(
        self,
        calls: Sequence[tuple[str, Any]],
        then: Callable[[int, Answer], object] = lambda index, answer: None,
    ) -> tuple[list[Answer], bool]:
        """Send each call without waiting for the others, and say whether they all overlapped.

        `then` is given each call's index and answer, as soon as it has one.
        """
        opened: list[OpenCall] = []
        answers: dict[int, Answer] = {}
        ended = threading.Event()

        def collect() -> None:
            for index, call in enumerate(opened):
                if index not in answers and call.future.done():
                    answers[index] = self.finish(call)
                    then(index, answers[index])

        try:
            for rpc, request in calls:
                collect()
                opened.append(self.start(rpc, request))
                opened[-1].future.add_done_callback(lambda _: ended.set())
            overlapped, wait = not answers, Wait(opened[0].what, self.options.debug)
            while len(answers) < len(calls):
                self._cancel_if_given_up(wait, *opened)
                ended.wait(wait.tick())
                ended.clear()
                collect()
        finally:
            for call in opened:
                call.future.cancel()
        return [answers[index] for index in range(len(calls))], overlapped

    def give_up(self, rpc: str, request: Any, after: float) -> Answer:
        """Call with a deadline this short, or cancel if a deadline cannot be so short."""
        if after >= _SHORTEST_DEADLINE:
            return self.finish(self.start(rpc, request, after))
        call = self.start(rpc, request)
        if after:
            time.sleep(after)
        call.future.cancel()
        return self.finish(call)

    def step(self, action: str, text: str, **data: Any) -> None:
        self.monitor.catch_up(self._recording)
        if self._recording:
            self.log.step(action, text, **data)
        else:
            self.log.note(text)

    @contextlib.contextmanager
    def gathering_evidence(self, purpose: str) -> Iterator[None]:
        """The calls made meanwhile are evidence, and no rule judges their answers."""
        first = len(self._sent)
        self.step(Action.CHECK, purpose)
        try:
            yield
        finally:
            self.step(Action.ASIDE, "end of the check", calls=self._sent[first:])

    @contextlib.contextmanager
    def off_the_record(self) -> Iterator[None]:
        """The calls made meanwhile go to the log only."""
        before, self._recording = self._recording, False
        try:
            yield
        finally:
            self._recording = before

    def start(self, rpc: str, request: Any, timeout: float | None = None) -> OpenCall:
        method, timeout = METHODS[rpc], timeout or self.options.call_timeout
        # A deadline that a race needs is shorter than --call-timeout, and stays under --debug.
        deadline = None if self.options.debug and timeout >= self.options.call_timeout else timeout
        sent = copy.copy(request)  # pytest's tracebacks show arguments.
        if secrets := self.options.call_secrets.by_rpc.get(rpc):
            sent.secrets.update(secrets)
        id, shown = next(self.log.call_ids), to_dict(sent)
        self.monitor.call_starts(id, rpc, shown, self._recording)
        if self._recording:
            seconds = deadline and round(deadline, 4)
            self.log.add(Call(self.log.now(), id, rpc, shown, seconds, caller="suite"))
            self._sent.append(id)
        stub = self.connection.channel.unary_unary(
            method.path, method.request.SerializeToString, method.response.FromString
        )
        self.last_request, started = self._describe(rpc, request), time.monotonic()
        losses, legal = self.connection.losses, not lacking_field(rpc, shown)
        future = stub.future(sent, timeout=deadline)
        return OpenCall(id, rpc, self.last_request, legal, future, started, timeout, losses)

    def finish(
        self, call: OpenCall, trim: Trim | None = None, slowed: bool = False, killed: bool = False
    ) -> Answer:
        """Wait for the answer. The suite itself may have `slowed` the call, or `killed` it."""
        future, wait = call.future, Wait(call.what, self.options.debug)
        try:
            while not call.ends_within(wait.tick()):
                self._cancel_if_given_up(wait, call)
        finally:
            future.cancel()
        seconds, code = time.monotonic() - call.started, future.code().name
        details = (code == "UNAVAILABLE" and self.connection.failure) or future.details() or ""
        message = clipped(self.monitor.hide(details), _MAX_MESSAGE)
        answer = Answer(code, message, future.result() if code == "OK" else None, seconds)
        if future.cancelled() or (code in TIMED_OUT and seconds > 0.8 * call.timeout):
            answer = replace(answer, ending="abandoned")
        elif code in _WHEN_DISCONNECTED and self.connection.losses > call.losses:
            answer = replace(answer, ending="disconnected")
        elif call.rpc in (PUBLISH, UNPUBLISH) and not slowed and answer.ok:
            self.slowest = max(self.slowest, seconds)
        shown = to_dict(answer.response) if answer.ok else {}
        self.monitor.call_ends(call.id, shown if answer.ok else None, self._recording)
        if self._recording:
            shown = trim(shown) if trim and answer.ok else shown
            self.log.add(Reply(self.log.now(), call.id, code, message, shown, answer.ending))
        else:
            self.log.note(f"{call.what} -> {answer}")
        if not answer.ok and not killed:
            self.monitor.check(call.what, call.legal, answer.dropped)
        return answer

    def _cancel_if_given_up(self, wait: Wait, *calls: OpenCall) -> None:
        """Under --debug, this takes the place of their deadline."""
        if self.options.debug and wait.outlasts(calls[0].timeout):
            for call in calls:
                call.future.cancel()

    def _outwait_errors(
        self,
        rpc: str,
        request: Any,
        trim: Trim | None,
        expect: Container[str],
        patience: float,
        limit: float,
        deadline: float | None,
    ) -> Answer:
        wait = Wait(f"{self._describe(rpc, request)} to be accepted", self.options.debug)
        errors: list[float] = []
        drops, seconds = 0, 0.0
        for _ in wait.attempts(math.inf):
            answer = self.once(rpc, request, trim, deadline)
            seconds += answer.seconds
            wait.obstacle = str(answer)
            if answer.dropped:
                self._await_return()
                if (drops := drops + 1) == DROPS:
                    break
            elif answer.ok or answer.abandoned or answer.code in expect:
                break
            elif answer.busy:
                if wait.outlasts(limit):
                    break
            elif (
                rpc not in (PUBLISH, UNPUBLISH)
                and answer.code in ABOUT_THE_REQUEST
                and not patience
            ):
                break  # No rule judges this answer, so one plain refusal will do.
            else:
                errors.append(wait.seconds)
                # Another case may be filling the node.
                full = answer.code == "RESOURCE_EXHAUSTED" and self.turns.processes > 1
                needed = max(patience, self.persistence, 30 * self.slowest if full else 0)
                if len(errors) >= ATTEMPTS and errors[-1] - errors[0] >= needed:
                    break
        return replace(answer, seconds=seconds)

    def _await_return(self) -> None:
        """If the driver has crashed and nothing starts it again, use the hook for that."""
        if "restart-driver" in self.monitor.hooks and not self.reaches_driver():
            with self.turns.lock("restart"):
                if not self.connection.answers(0.5):
                    self.monitor.hooks.run("restart-driver")

    def _describe(self, rpc: str, request: Any) -> str:
        ids = filter(None, (getattr(request, key, "") for key in ("name", "volume_id", "node_id")))
        return clipped(self.log.redactor.id(f"{rpc}({', '.join(ids)})"), 1000)
