"""Hands each CSI call on one socket to the dispatcher, as bytes."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import grpc

from mockdriver.protocol.methods import METHODS, STREAMING_METHODS, Method


class Route(NamedTuple):
    path: str
    rpc: str
    method: Method | None
    """None for a method outside csi.proto."""
    node: str
    """The node that owns the socket. Empty for the main endpoint."""


class Router(grpc.GenericRpcHandler):
    def __init__(self, serve: Callable[[Route, bytes, Any], Awaitable[bytes]], node: str) -> None:
        self._serve = serve
        self._node = node
        self._handlers = {
            method.path: self._handler(method.path, method) for method in METHODS.values()
        }

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        path = handler_call_details.method
        if path in self._handlers:
            return self._handlers[path]
        return self._handler(path, None) if path.startswith("/csi.") else None

    def _handler(self, path: str, method: Method | None) -> Any:
        route = Route(path, path.rpartition("/")[2], method, self._node)

        async def unary(body: bytes, context: Any) -> bytes:
            return await self._serve(route, body, context)

        async def stream(body: bytes, context: Any) -> None:
            await self._serve(route, body, context)

        if route.rpc in STREAMING_METHODS:
            return grpc.unary_stream_rpc_method_handler(stream)
        return grpc.unary_unary_rpc_method_handler(unary)
