"""The asynchronous client of the control API.

The configuration's modules are imported only where needed, which halves the start-up time of a
hook such as `csi-mockdriver is-attached`.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import grpc
from google.protobuf.json_format import ParseDict
from google.protobuf.message import Message

from mockdriver.control.codec import SERVICE, decode_fault, decode_page, encode_fault
from mockdriver.protocol import control
from mockdriver.protocol.endpoints import CHANNEL_OPTIONS, parse_endpoint
from mockdriver.protocol.journal import JournalPage
from mockdriver.support.errors import ControlError, InputError

if TYPE_CHECKING:
    from mockdriver.config.schema import Fault

__all__ = ["AsyncClient", "ControlError", "State"]

TOKEN_VARIABLE = "CSI_MOCK_TOKEN"
_TIMEOUT = 30.0


@dataclass(frozen=True, slots=True)
class VolumeState:
    name: str
    """The name given to CreateVolume; empty for a volume that was added another way."""
    capacity_bytes: int
    published_to: tuple[str, ...]
    mutable_parameters: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class SnapshotState:
    name: str
    source_volume_id: str
    size_bytes: int
    ready_to_use: bool


@dataclass(frozen=True, slots=True)
class State:
    name: str
    capabilities: tuple[str, ...]
    nodes: tuple[str, ...]
    volumes: Mapping[str, VolumeState]
    held: tuple[int, ...]
    """The calls that wait to be released."""
    forward: str
    """The real driver's endpoint, if calls are forwarded. Then only `held` is known."""
    snapshots: Mapping[str, SnapshotState] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class FaultStatus:
    name: str
    fault: "Fault"
    fired: int


def check_token(token: str | None) -> str | None:
    """The token without the line break that a file or a Secret tends to end with."""
    token = (token or "").strip()
    if not re.fullmatch(r"[!-~]{0,1024}", token):
        raise InputError("the token must be at most 1,024 ASCII characters, without spaces")
    return token or None


class AsyncClient:
    def __init__(self, address: str, token: str | None = None) -> None:
        self._endpoint = parse_endpoint(address)
        token = check_token(token or os.environ.get(TOKEN_VARIABLE))
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        # Made on first use: a channel belongs to the loop that it was made on.
        self._channel: grpc.aio.Channel | None = None

    async def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            await channel.close()

    async def state(self) -> State:
        state = await self._call("GetState", control.GetStateRequest())
        volumes = {
            v.id: VolumeState(
                v.name, v.capacity_bytes, tuple(v.published_to), dict(v.mutable_parameters)
            )
            for v in state.volumes
        }
        snapshots = {
            s.id: SnapshotState(s.name, s.source_volume_id, s.size_bytes, s.ready_to_use)
            for s in state.snapshots
        }
        return State(
            name=state.name,
            capabilities=tuple(state.capabilities),
            nodes=tuple(state.nodes),
            volumes=volumes,
            held=tuple(state.held),
            forward=state.forward,
            snapshots=snapshots,
        )

    async def configure(self, **config_keys: Any) -> None:
        from mockdriver.config.schema import Config
        from mockdriver.support.validation import validate

        try:
            config = validate(Config, config_keys, "configuration")
        except InputError as error:
            raise ControlError(str(error)) from None
        changes = config.model_dump(mode="json", include=config.model_fields_set)
        await self._call("Configure", ParseDict({"changes": changes}, control.ConfigureRequest()))

    async def reset(self) -> None:
        await self._call("Reset", control.ResetRequest())

    async def add_volume(self, *ids: str) -> None:
        await self._call("AddVolumes", control.AddVolumesRequest(ids=ids))

    async def add_node(self, *ids: str) -> None:
        await self._call("AddNodes", control.AddNodesRequest(ids=ids))

    async def delete_volume(self, id: str) -> None:
        await self._call("DeleteVolume", control.DeleteVolumeRequest(id=id))

    async def delete_node(self, id: str) -> None:
        await self._call("DeleteNode", control.DeleteNodeRequest(id=id))

    async def detach(self, volume: str, node: str | None = None) -> None:
        await self._call("Detach", control.DetachRequest(volume=volume, node=node))

    async def delete_snapshot(self, id: str) -> None:
        await self._call("DeleteSnapshot", control.DeleteSnapshotRequest(id=id))

    async def finish_snapshot(self, id: str) -> None:
        await self._call("FinishSnapshot", control.FinishSnapshotRequest(id=id))

    async def expire_page_tokens(self) -> None:
        await self._call("ExpirePageTokens", control.ExpirePageTokensRequest())

    async def add_fault(self, fault: "Fault", first: bool = False) -> str:
        request = control.AddFaultRequest(fault=encode_fault(fault), first=first)
        return str((await self._call("AddFault", request)).name)

    async def list_faults(self) -> list[FaultStatus]:
        from mockdriver.config.schema import Fault

        response = await self._call("ListFaults", control.ListFaultsRequest())
        return [
            FaultStatus(entry.fault.name, Fault(**decode_fault(entry.fault)), entry.fired)
            for entry in response.entries
        ]

    async def clear_faults(self, *names: str) -> None:
        await self._call("ClearFaults", control.ClearFaultsRequest(names=names))

    async def release(self, *, call: int | None = None, fault: str | None = None) -> list[int]:
        response = await self._call("Release", control.ReleaseRequest(call=call, fault=fault))
        return list(response.calls)

    async def read_journal(self, after: int | None, wait: float = 0.0) -> JournalPage:
        request = control.ReadJournalRequest(after=after, wait_seconds=wait)
        return decode_page(await self._call("ReadJournal", request, wait))

    async def _call(self, name: str, request: Message, wait: float = 0.0) -> Any:
        if self._channel is None:
            self._channel = grpc.aio.insecure_channel(self._endpoint.target, CHANNEL_OPTIONS)
        method: Any = self._channel.unary_unary(f"/{SERVICE}/{name}")
        try:
            body = await method(
                request.SerializeToString(),
                timeout=_TIMEOUT + max(wait, 0.0),
                metadata=self._metadata,
            )
        except grpc.aio.AioRpcError as error:
            raise ControlError(self._explain(error)) from None
        return getattr(control, f"{name}Response").FromString(body)

    def _explain(self, error: grpc.aio.AioRpcError) -> str:
        match error.code().name:
            case "UNAVAILABLE" | "CANCELLED":
                return f"no mock is listening at {self._endpoint}, or it has stopped"
            case "DEADLINE_EXCEEDED":
                return f"the mock at {self._endpoint} did not answer within {_TIMEOUT:.0f}s"
            case "UNIMPLEMENTED":
                return (
                    f"{self._endpoint} is not a mock's control address; "
                    "that is 'control' in the line that 'csi-mockdriver serve' prints"
                )
            case code:
                return error.details() or code
