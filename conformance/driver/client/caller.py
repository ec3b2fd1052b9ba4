"""Makes CSI calls and records them."""

import contextlib
import copy
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import grpc

from conformance.driver.client.waiting import Wait
from conformance.driver.options import DriverOptions
from conformance.history.events import PUBLISH, UNPUBLISH, Call, Reply
from conformance.history.steps import Action
from conformance.recording.log import EventLog
from conformance.report.text import clipped, printable
from conformance.rules.driver.calls import BUSY, TIMED_OUT
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, grpc_target
from mockdriver.protocol.methods import METHODS
from mockdriver.protocol.redact import to_dict

CONNECT_SECONDS = 5.0
# grpc rounds deadlines to milliseconds, and does not send a call whose deadline has passed.
_SHORTEST_DEADLINE = 0.005
_MAX_MESSAGE = 2000

Trim = Callable[[dict[str, Any]], dict[str, Any]]


class Connection:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self.channel = grpc.insecure_channel(grpc_target(endpoint), CHANNEL_OPTIONS)

    def close(self) -> None:
        self.channel.close()

    def answers(self, within: float) -> bool:
        """Whether a gRPC server is there, whatever it has to say."""
        # The server's gRPC library answers for an unknown service, however slow the driver is.
        ask: Any = self.channel.unary_unary("/csi_conformance.Reachability/Check")
        try:
            ask(b"", timeout=within, wait_for_ready=True)
        except grpc.RpcError as error:
            return error.code().name not in ("DEADLINE_EXCEEDED", "UNAVAILABLE")
        return True


@dataclass(frozen=True)
class Answer:
    code: str
    message: str
    """Redacted, unlike `response`."""
    response: Any
    seconds: float
    abandoned: bool = False

    @property
    def ok(self) -> bool:
        return self.code == "OK"

    def __str__(self) -> str:
        return f"{self.code}: {printable(clipped(self.message, 300))}".removesuffix(": ")


@dataclass
class _Pending:
    id: int
    what: str
    future: Any
    started: float
    timeout: float


class Caller:
    def __init__(self, connection: Connection, options: DriverOptions, log: EventLog) -> None:
        self.connection = connection
        self._options = options
        self._log = log
        self._recording = True
        self._sent: list[int] = []
        self._slowest = 0.0

    @property
    def slowest(self) -> float:
        """The longest that the driver has taken to answer a publish or an unpublish."""
        return self._slowest

    @property
    def patience(self) -> float:
        """How long an error may last that an earlier call, still at work, could explain."""
        return max(1.0, 5 * self._slowest) * max(1.0, self._options.time_scale)

    def call(self, rpc: str, request: Any, trim: Trim | None = None) -> Answer:
        """Call, and retry while the driver is busy."""
        return self._retry(rpc, request, trim, insist=False)

    def insist(self, rpc: str, request: Any) -> Answer:
        """Retry any error for a while, as an attacher would."""
        return self._retry(rpc, request, None, insist=True)

    def once(self, rpc: str, request: Any, trim: Trim | None = None) -> Answer:
        return self._finish(rpc, self._send(rpc, request, self._options.call_timeout), trim)

    def together(self, calls: Sequence[tuple[str, Any]]) -> tuple[list[Answer], bool]:
        """Send each call without waiting for the others, and say whether they all overlapped."""
        pending: list[_Pending] = []
        answers: dict[int, Answer] = {}
        try:
            for rpc, request in calls:
                for index, earlier in enumerate(pending):
                    if index not in answers and earlier.future.done():
                        answers[index] = self._finish(calls[index][0], earlier)
                pending.append(self._send(rpc, request, self._options.call_timeout))
            overlapped = not answers
            for index, sent in enumerate(pending):
                if index not in answers:
                    answers[index] = self._finish(calls[index][0], sent)
        finally:
            for sent in pending:
                sent.future.cancel()
        return [answers[index] for index in range(len(calls))], overlapped

    def give_up(self, rpc: str, request: Any, after: float) -> Answer:
        """Call with a deadline this short, or cancel if a deadline cannot be so short."""
        if after >= _SHORTEST_DEADLINE:
            return self._finish(rpc, self._send(rpc, request, after))
        pending = self._send(rpc, request, self._options.call_timeout)
        if after:
            time.sleep(after)
        pending.future.cancel()
        return self._finish(rpc, pending)

    def step(self, action: str, text: str, **data: Any) -> None:
        if self._recording:
            self._log.step(action, text, **data)
        else:
            self._log.note(text)

    @contextlib.contextmanager
    def aside(self, purpose: str) -> Iterator[None]:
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

    def _retry(self, rpc: str, request: Any, trim: Trim | None, insist: bool) -> Answer:
        wait = Wait(f"{self._describe(rpc, request)} to be accepted")
        limit = self._options.call_timeout * max(1.0, self._options.time_scale)
        failing_since: float | None = None
        for _ in wait.attempts(max(limit, self.patience) if insist else limit):
            answer = self.once(rpc, request, trim)
            if answer.code in BUSY:
                continue
            if answer.ok or answer.abandoned or not insist:
                break
            failing_since = wait.seconds if failing_since is None else failing_since
            if wait.seconds - failing_since > self.patience:
                break
        return answer

    def _send(self, rpc: str, request: Any, timeout: float) -> _Pending:
        method = METHODS[rpc]
        sent = copy.copy(request)  # pytest's tracebacks show arguments.
        if secrets := self._options.secrets.by_rpc.get(rpc):
            sent.secrets.update(secrets)
        id = next(self._log.call_ids)
        if self._recording:
            shown = to_dict(sent)
            event = Call(self._log.now(), id, rpc, shown, round(timeout, 4), caller="suite")
            self._log.add(event)
            self._sent.append(id)
        stub = self.connection.channel.unary_unary(
            method.path, method.request.SerializeToString, method.response.FromString
        )
        what, started = self._describe(rpc, request), time.monotonic()
        return _Pending(id, what, stub.future(sent, timeout=timeout), started, timeout)

    def _finish(self, rpc: str, pending: _Pending, trim: Trim | None = None) -> Answer:
        future, wait = pending.future, Wait(pending.what)
        try:
            while not future.done():
                with contextlib.suppress(grpc.FutureTimeoutError):
                    future.exception(wait.tick())
        finally:
            future.cancel()
        seconds, code = time.monotonic() - pending.started, future.code().name
        abandoned = future.cancelled() or (code in TIMED_OUT and seconds > 0.8 * pending.timeout)
        if rpc in (PUBLISH, UNPUBLISH) and not abandoned:
            self._slowest = max(self._slowest, seconds)
        message = clipped(self._log.redactor.text(future.details() or ""), _MAX_MESSAGE)
        answer = Answer(
            code, message, future.result() if code == "OK" else None, seconds, abandoned
        )
        if not self._recording:
            self._log.note(f"{pending.what} -> {answer}")
            return answer
        shown = to_dict(answer.response) if answer.ok else {}
        if trim and answer.ok:
            shown = trim(shown)
        ending: Literal["abandoned", "answered"] = "abandoned" if abandoned else "answered"
        self._log.add(Reply(self._log.now(), pending.id, code, message, shown, ending))
        return answer

    def _describe(self, rpc: str, request: Any) -> str:
        ids = filter(None, (getattr(request, key, "") for key in ("name", "volume_id", "node_id")))
        return self._log.redactor.id(f"{rpc}({', '.join(ids)})")
