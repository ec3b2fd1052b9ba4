"""The life of a CSI call: journal it, apply its fault, let the driver answer, journal the end."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from mockdriver.config import fields
from mockdriver.config.schema import Fault
from mockdriver.plugin.call import NO_ANSWER, IncomingCall, Responder, RpcResult
from mockdriver.protocol.codes import ERROR_CODES
from mockdriver.protocol.journal import CallEnded, CallStarted, Ending
from mockdriver.server import calllog
from mockdriver.server.faults import FaultList
from mockdriver.server.journal import JournalBuffer
from mockdriver.server.late import LateEffects
from mockdriver.server.router import Route

_DEADLINE_SLACK = 0.05
"""A caller cancels at its own deadline, which is a little before the one that reached us."""

_logger = logging.getLogger("mockdriver")


class Dispatcher:
    def __init__(
        self,
        driver: Responder,
        faults: FaultList,
        journal: JournalBuffer,
        disconnect: Callable[[], None],
    ) -> None:
        self._driver = driver
        self._faults = faults
        self._journal = journal
        self._disconnect = disconnect
        self.late = LateEffects(driver)
        self._open: dict[int, IncomingCall] = {}
        self._last_call = 0
        self._last_before_reset = 0
        self.connected = True
        """False while the connections are being dropped."""

    def held(self) -> list[IncomingCall]:
        return [call for call in self._open.values() if call.gate and not call.gate.is_set()]

    def release(self, call_id: int | None = None, fault: str | None = None) -> list[int]:
        released = []
        for call in self.held():
            if call.gate and call_id in (None, call.id) and fault in (None, call.started.fault):
                call.gate.set()
                released.append(call.id)
        return released

    def reset(self) -> None:
        """Abort the delayed and held calls, and drop the late effects that are pending."""
        self._last_before_reset = self._last_call
        self.late.drop()
        self.release()

    def hang_up(self) -> None:
        """Record the end of every open call, as their connections are about to be dropped."""
        self.connected = False
        for call in list(self._open.values()):
            self._end(call, RpcResult("UNAVAILABLE"), "disconnected")

    async def serve(self, route: Route, body: bytes, context: Any) -> bytes:
        call, fault = self._begin(route, body, context)
        try:
            if not self.connected:
                self.hang_up()
                await _until_cancelled()
            if self.late.pending:
                await self.late.land_before(call)
            answer = await (self._inject(call, fault) if fault else self._driver.answer(call))
            if answer.code == NO_ANSWER:
                await _until_cancelled()
        except asyncio.CancelledError:
            code = "DEADLINE_EXCEEDED" if call.overdue(_DEADLINE_SLACK) else "CANCELLED"
            self._end(call, RpcResult(code), "abandoned")
            raise
        except Exception as error:
            _logger.exception("%s failed inside the mock", route.rpc)
            answer = RpcResult("INTERNAL", f"a bug in the mock: {type(error).__name__}")

        if call.id not in self._open:
            await _until_cancelled()  # the journal says that it was disconnected
        if call.overdue():
            answer = RpcResult("DEADLINE_EXCEEDED")
            self._end(call, answer, "abandoned")
        else:
            self._end(call, answer, "answered")

        if answer.trailers:
            context.set_trailing_metadata(answer.trailers)
        if answer.code != "OK":
            await context.abort(grpc.StatusCode[answer.code], answer.message)
        return answer.body

    def _begin(self, route: Route, body: bytes, context: Any) -> tuple[IncomingCall, Fault | None]:
        path, rpc, method, node = route
        try:
            request = method.request.FromString(body) if method else None
        except DecodeError:
            request = None
        timeout = context.time_remaining()
        deadline = None if timeout is None else time.monotonic() + timeout
        armed = self._faults.fire(rpc, request) if self.connected else None
        self._last_call += 1
        number = self._last_call
        shown = {} if request is None else self._driver.redact_request(request)
        started = self._journal.record(
            CallStarted, len(body), number, rpc, shown, timeout, armed.name if armed else "", node
        )
        call = IncomingCall(number, path, method, body, request, context, deadline, started)
        self._open[number] = call
        if armed and armed.fault.reply == "hold":
            # Set before any delay: a client may release the call once it is in the journal.
            call.gate = asyncio.Event()
            calllog.held(call.started)
        return call, armed.fault if armed else None

    def _end(self, call: IncomingCall, answer: RpcResult, ending: Ending) -> None:
        if self._open.pop(call.id, None) is None:
            return
        message, response = self._driver.redact_answer(call, answer)
        size = len(answer.body) + len(message)
        ended = self._journal.record(
            CallEnded, size, call.id, answer.code, message, response, ending
        )
        calllog.ended(call.started, ended)
        if self.late.pending:
            self.late.call_ended(call)

    async def _inject(self, call: IncomingCall, fault: Fault) -> RpcResult:
        effect = fault.resolved_effect
        if effect == "late":
            self.late.add(call)
        if fault.delay or call.gate:
            await asyncio.sleep(fault.delay)
            if call.gate:
                await call.gate.wait()
            await self.late.land_before(call)
            if call.id <= self._last_before_reset:
                return RpcResult("ABORTED", "the mock was reset")
            if call.overdue() or call.id not in self._open:
                await _until_cancelled()

        if effect == "late":
            answer = await self.late.answer(call)
        elif effect == "skip":
            answer = self._driver.preview(call)
        elif fault.reply in (None, "hold"):
            answer = await self._driver.answer(call)
        else:
            answer = await self._driver.apply(call)

        if fault.reply == "disconnect" and call.id in self._open:
            self._disconnect()
        if fault.reply in ("timeout", "disconnect"):
            await _until_cancelled()
        if fault.reply in ERROR_CODES:
            message = fault.message or f"injected by {call.started.fault}"
            return RpcResult(fault.reply, "" if message.isspace() else message)
        if fault.reply == "OK" and answer.code != "OK":
            answer = RpcResult()
        if answer.code == "OK" and fault.response is not None and call.method:
            return RpcResult.ok(fields.build(call.method.response, fault.response))
        return answer


async def _until_cancelled() -> NoReturn:
    """grpc cancels a handler when its deadline passes or its caller goes away."""
    while True:
        await asyncio.Event().wait()
