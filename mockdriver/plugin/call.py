"""A CSI call on its way through the mock, and what can answer it."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any, Protocol

from google.protobuf.message import Message

from mockdriver.protocol.journal import CallStarted
from mockdriver.protocol.methods import Method

Metadata = tuple[tuple[str, str | bytes], ...]

NO_ANSWER = "timeout"
"""In place of a result's code: the caller is left waiting until it gives up."""


@dataclass(slots=True, eq=False)
class IncomingCall:
    id: int
    path: str
    method: Method | None
    """None for a method outside csi.proto."""
    body: bytes
    request: Any
    """None if the method is unknown or the body malformed."""
    context: Any
    deadline: float | None
    """On the monotonic clock."""
    started: CallStarted
    gate: asyncio.Event | None = None
    """Set when a held call is released."""
    late_work: "asyncio.Task[RpcResult] | None" = None
    """The work of a late effect, once it has begun."""

    def time_left(self) -> float | None:
        return None if self.deadline is None else self.deadline - time.monotonic()

    def overdue(self, slack: float = 0.0) -> bool:
        return self.deadline is not None and self.deadline - slack <= time.monotonic()


@dataclass(slots=True)
class RpcResult:
    code: str = "OK"
    message: str = ""
    response: Message | None = None
    body: bytes = b""
    """The response as it is sent."""
    trailers: Metadata = ()

    @classmethod
    def ok(cls, response: Message) -> "RpcResult":
        return cls("OK", "", response, response.SerializeToString())


class Responder(Protocol):
    """What answers the calls that faults let through: the mock's own plugin, or a real one."""

    async def answer(self, call: IncomingCall) -> RpcResult:
        """Do the work, which may be cancelled if the caller gives up."""

    async def apply(self, call: IncomingCall) -> RpcResult:
        """Do the work to its end, even if the caller gives up."""

    def preview(self, call: IncomingCall) -> RpcResult:
        """The answer, as far as it can be known without doing the work."""

    def redact_request(self, request: Message) -> dict[str, Any]:
        """The request, without secrets."""

    def redact_answer(self, call: IncomingCall, answer: RpcResult) -> tuple[str, dict[str, Any]]:
        """The answer's message and response, without secrets."""

    async def close(self) -> None: ...
