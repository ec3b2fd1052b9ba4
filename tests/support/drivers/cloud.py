"""A driver in front of the mock that behaves like one for a cloud: its work outlives its caller."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, grpc_target
from mockdriver.protocol.methods import METHODS


class Cloud(grpc.GenericRpcHandler):
    def __init__(self, channel, seconds, busy, edit, answer):
        self._channel, self._seconds, self._busy, self._edit = channel, seconds, busy, edit
        self._answer = answer
        self._locks = {}
        self._overtaken = threading.Event()
        self.refused = 0
        self.refusal = "refused"
        self.empty = lambda method: method.response()

    def service(self, details):
        if method := METHODS.get(details.method.rpartition("/")[2]):
            return grpc.unary_unary_rpc_method_handler(
                lambda request, context: self._serve(method, request, context),
                method.request.FromString,
                method.response.SerializeToString,
            )
        return None

    def _serve(self, method, request, context):
        if method.name not in (PUBLISH, UNPUBLISH):
            return self._forward(method, request, context)
        if not self._busy:
            overtaken, self._overtaken = self._overtaken, threading.Event()
            try:
                return self._forward(method, request, context, self._overtaken)
            finally:
                overtaken.set()
        lock = self._locks.setdefault(request.volume_id, threading.Lock())
        if not lock.acquire(blocking=False):
            self.refused += 1
            context.abort(grpc.StatusCode[self._busy], "an operation is pending")
        try:
            return self._forward(method, request, context)
        finally:
            lock.release()

    def _forward(self, method, request, context, overtaken=None):
        time.sleep(self._seconds.get(method.name, 0))
        if overtaken and not (context.is_active() and context.time_remaining()):
            overtaken.wait(30)  # Abandoned work lands after the next call, however late that is.
        if code := self._answer(method.name, request):
            if code != "OK":
                context.abort(grpc.StatusCode[code], self.refusal)
            return self.empty(method)
        try:
            body = self._channel.unary_unary(method.path)(request.SerializeToString())
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())
        response = method.response.FromString(body)
        self._edit(method.name, response)
        return response


@contextmanager
def cloud(mock, seconds=None, busy="ABORTED", edit=lambda *_: None, answer=lambda *_: None):
    """`busy` answers a second call for a volume. With None, calls run side by side.

    `edit` may change a method's response. `answer` may give a code for its request, in place of
    the mock's answer.
    """
    with (
        grpc.insecure_channel(grpc_target(mock.endpoint), CHANNEL_OPTIONS) as channel,
        ThreadPoolExecutor(8) as threads,
    ):
        driver = Cloud(channel, seconds or {}, busy, edit, answer)
        server = grpc.server(threads, [driver])
        driver.endpoint = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        try:
            yield driver
        finally:
            server.stop(None).wait()
