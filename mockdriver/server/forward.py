"""A real driver behind the faults. Bodies pass as bytes, so unknown fields arrive intact."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from mockdriver.plugin.call import IncomingCall, Metadata, RpcResult
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, Endpoint
from mockdriver.protocol.methods import STREAMING_METHODS
from mockdriver.protocol.redact import REDACTED, scrub, to_dict

UNATTENDED_TIMEOUT = 600.0
"""Seconds that the driver gets for a call whose caller is not waiting for it."""
REMEMBERED_SECRETS = 256

_PER_HOP = ("user-agent", "content-type", "te", "grpc-accept-encoding", "grpc-encoding")
# Never scrubbed: a secret such as "1" would otherwise be cut out of every ID that has a 1.
_IDS = ("name", "volume_id", "source_volume_id", "snapshot_id", "node_id", "published_node_ids")
_KEPT = {*_IDS, "type", "mode", "unit", "secrets"}
_MAPS = ("volume_context", "publish_context", "parameters", "mutable_parameters", "manifest")


class Forwarder:
    def __init__(self, endpoint: Endpoint) -> None:
        self._channel: Any = grpc.aio.insecure_channel(endpoint.target, CHANNEL_OPTIONS)
        self._secrets: dict[str, None] = {}
        self._unattended: set[asyncio.Task[RpcResult]] = set()

    async def answer(self, call: IncomingCall) -> RpcResult:
        return await self._send(call, call.time_left(), attended=True)

    async def apply(self, call: IncomingCall) -> RpcResult:
        task = asyncio.create_task(self._send(call, UNATTENDED_TIMEOUT, attended=False))
        self._unattended.add(task)
        task.add_done_callback(self._unattended.discard)
        return await asyncio.shield(task)

    def preview(self, call: IncomingCall) -> RpcResult:
        return RpcResult()

    def redact_request(self, request: Any) -> dict[str, Any]:
        # What a driver echoes in a context comes back in the caller's later requests.
        self._remember_secrets(request)
        shown: dict[str, Any] = _scrub_all(to_dict(request), list(self._secrets))
        return shown

    def redact_answer(self, call: IncomingCall, answer: RpcResult) -> tuple[str, dict[str, Any]]:
        if call.request is None:
            # The request could not be read, so nothing is known of the secrets in it.
            return answer.message and REDACTED, {}
        secrets = [*self._secrets, *getattr(call.request, "secrets", {}).values()]
        response = {} if answer.response is None else to_dict(answer.response)
        return scrub(answer.message, secrets), _scrub_all(response, secrets)

    async def close(self) -> None:
        for task in self._unattended:
            task.cancel()
        await self._channel.close()

    async def _send(self, call: IncomingCall, timeout: float | None, attended: bool) -> RpcResult:
        options: dict[str, Any] = {
            "timeout": timeout,
            "metadata": _end_to_end(call.context.invocation_metadata()),
        }
        sent: Any
        body = b""
        try:
            if call.started.rpc in STREAMING_METHODS:
                sent = self._channel.unary_stream(call.path)(call.body, **options)
                async for part in sent:
                    if attended:
                        await call.context.write(part)
            else:
                sent = self._channel.unary_unary(call.path)(call.body, **options)
                body = await sent
        except grpc.aio.AioRpcError as error:
            trailers = _end_to_end(error.trailing_metadata())
            return RpcResult(error.code().name, error.details() or "", trailers=trailers)
        response = None
        if call.method:
            with suppress(DecodeError):  # the caller will find that out for itself
                response = call.method.response.FromString(body)
        return RpcResult("OK", "", response, body, _end_to_end(await sent.trailing_metadata()))

    def _remember_secrets(self, request: Any) -> None:
        """A driver may echo in one call what it was sent in another."""
        for secret in getattr(request, "secrets", {}).values():
            self._secrets.pop(secret, None)
            self._secrets[secret] = None
            if len(self._secrets) > REMEMBERED_SECRETS:
                del self._secrets[next(iter(self._secrets))]


def _end_to_end(metadata: Iterable[Any] | None) -> Metadata:
    return tuple((key, value) for key, value in metadata or () if key not in _PER_HOP)


def _scrub_all(value: Any, secrets: list[str]) -> Any:
    if not secrets:
        return value
    if isinstance(value, list):
        return [_scrub_all(item, secrets) for item in value]
    if not isinstance(value, dict):
        return scrub(value, secrets) if isinstance(value, str) else value
    scrubbed = {}
    for key, item in value.items():
        if key in _MAPS:
            scrubbed[key] = {name: scrub(text, secrets) for name, text in item.items()}
        else:
            scrubbed[key] = item if key in _KEPT else _scrub_all(item, secrets)
    return scrubbed
