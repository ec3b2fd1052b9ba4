"""A blocking client of any CSI plugin, for tests. An error code is an answer, not an exception."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import grpc

from mockdriver.config import fields
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, grpc_target
from mockdriver.protocol.methods import METHODS
from mockdriver.protocol.redact import to_dict
from mockdriver.support import spelling
from mockdriver.support.errors import InputError
from mockdriver.support.loop import quieten_grpc


@dataclass(frozen=True, slots=True)
class CsiReply:
    code: str
    """The name of the gRPC code, such as NOT_FOUND."""
    message: str
    response: dict[str, Any]
    """By proto field name, without defaults. Empty after an error."""

    @property
    def ok(self) -> bool:
        """Whether the code is OK. Any other raises nothing."""
        return self.code == "OK"


class PendingCall:
    """A call that has been sent."""

    def __init__(self, future: Any) -> None:
        self._future = future

    def result(self) -> CsiReply:
        """Wait until it is answered, times out or is cancelled."""
        code = self._future.code().name
        response = to_dict(self._future.result()) if code == "OK" else {}
        return CsiReply(code, self._future.details() or "", response)

    def cancel(self) -> None:
        """Give up on the call, as a caller whose time-out has expired does."""
        self._future.cancel()


class CsiClient:
    """`timeout` is in seconds, and by default external-attacher's. It never retries."""

    def __init__(self, endpoint: str, timeout: float = 15.0) -> None:
        quieten_grpc()
        self._channel = grpc.insecure_channel(grpc_target(endpoint), CHANNEL_OPTIONS)
        self._timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the connection."""
        self._channel.close()

    def start(
        self,
        rpc: str,
        request: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = None,
        **keys: Any,
    ) -> PendingCall:
        """Send a request in proto JSON, whole or by its keys. A bad one raises `InputError`."""
        try:
            method = METHODS[spelling.choose(rpc, METHODS, "method")]
            message = fields.build(method.request, request or {})
            message.MergeFrom(fields.build(method.request, keys))
        except ValueError as error:
            raise InputError(str(error)) from None
        send = self._channel.unary_unary(
            method.path, method.request.SerializeToString, method.response.FromString
        )
        return PendingCall(send.future(message, self._timeout if timeout is None else timeout))

    def call(
        self,
        rpc: str,
        request: Mapping[str, Any] | None = None,
        /,
        *,
        timeout: float | None = None,
        **keys: Any,
    ) -> CsiReply:
        """`start`, and wait for the answer."""
        return self.start(rpc, request, timeout=timeout, **keys).result()

    def publish(
        self, volume: str, node: str, mode: str = "SINGLE_NODE_WRITER", **keys: Any
    ) -> CsiReply:
        """ControllerPublishVolume, by default for a file system."""
        keys.setdefault("volume_capability", {"mount": {}, "access_mode": {"mode": mode}})
        return self.call("ControllerPublishVolume", volume_id=volume, node_id=node, **keys)

    def unpublish(self, volume: str, node: str = "", **keys: Any) -> CsiReply:
        """ControllerUnpublishVolume. With no node, from every node."""
        return self.call("ControllerUnpublishVolume", volume_id=volume, node_id=node, **keys)
