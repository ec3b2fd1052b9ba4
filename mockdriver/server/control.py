"""The server's side of protos/control.proto."""

import hmac
import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict

from mockdriver.config import loading
from mockdriver.config.schema import Config, Fault
from mockdriver.control.codec import SERVICE, decode_fault, encode_fault, encode_page
from mockdriver.plugin.backend import MockBackend
from mockdriver.plugin.plugin import MockPlugin
from mockdriver.plugin.service import Refusal, brief
from mockdriver.protocol import control
from mockdriver.server.dispatch import Dispatcher
from mockdriver.server.faults import FaultList
from mockdriver.server.journal import JournalBuffer
from mockdriver.support.errors import InputError
from mockdriver.support.validation import validate

FORWARDING_KEYS = frozenset({"faults", "seed", "journal_size"})
"""The configuration that still means something when a real driver answers."""

# A late effect could undo these, or they could make its OK untrue.
_AFTER_LATE_EFFECTS = (
    "Configure",
    "AddVolumes",
    "AddNodes",
    "DeleteVolume",
    "DeleteNode",
    "Detach",
    "DeleteSnapshot",
    "FinishSnapshot",
)


class ControlService:
    def __init__(
        self,
        config: Config,
        dispatcher: Dispatcher,
        faults: FaultList,
        journal: JournalBuffer,
        plugin: MockPlugin | None,
        forward: str,
    ) -> None:
        self._initial = self._config = config
        self._dispatcher = dispatcher
        self._faults = faults
        self._journal = journal
        self._plugin = plugin
        self._forward = forward
        self._adopt(config, FORWARDING_KEYS)

    def handler(self, token: str | None) -> grpc.GenericRpcHandler:
        methods = control.DESCRIPTOR.services_by_name["Control"].methods
        handlers: dict[str, Any] = {
            method.name: grpc.unary_unary_rpc_method_handler(
                partial(self._serve, method.name, token),
                getattr(control, method.input_type.name).FromString,
            )
            for method in methods
        }
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    async def answer(self, name: str, request: Any) -> Any:
        """Carry out one call. Raises `Refusal`."""
        try:
            if self._plugin and name in _AFTER_LATE_EFFECTS:
                await self._dispatcher.late.land_ended()
            response = getattr(self, name)(request)
            return await response if inspect.isawaitable(response) else response
        except InputError as error:
            raise Refusal("INVALID_ARGUMENT", str(error)) from None

    async def _serve(self, name: str, token: str | None, request: Any, context: Any) -> bytes:
        try:
            if token:
                _authenticate(token, context.invocation_metadata())
            response = await self.answer(name, request)
        except Refusal as refusal:
            await context.abort(grpc.StatusCode[refusal.code], refusal.message)
        return b"" if response is None else bytes(response.SerializeToString())

    def GetState(self, request: control.GetStateRequest) -> control.GetStateResponse:
        held = [call.id for call in self._dispatcher.held()]
        state = control.GetStateResponse(held=held, forward=self._forward)
        if self._plugin:
            state.name = self._config.name
            state.capabilities.extend(self._plugin.advertised)
            state.nodes.extend(self._plugin.backend.nodes)
            for volume in self._plugin.backend.volumes.values():
                state.volumes.add(
                    id=volume.id,
                    name=volume.name,
                    capacity_bytes=volume.capacity_bytes,
                    published_to=list(volume.attachments),
                    mutable_parameters=volume.mutable_parameters,
                )
            for snapshot in self._plugin.backend.snapshots.values():
                state.snapshots.add(
                    id=snapshot.id,
                    name=snapshot.name,
                    source_volume_id=snapshot.source,
                    size_bytes=snapshot.size_bytes,
                    ready_to_use=snapshot.ready,
                )
        return state

    def Configure(self, request: control.ConfigureRequest) -> None:
        try:
            changes = MessageToDict(request.changes)
        except ValueError:
            raise InputError("configuration: a number is not finite") from None
        given = validate(Config, changes, "configuration")
        keys, config = given.model_fields_set, loading.changed(self._config, given)
        if "attachments" in keys:
            nodes = config.nodes if "nodes" in keys else self._own_plugin().backend.nodes
            loading.check_attachments(config, nodes, "configuration")
        if keys - FORWARDING_KEYS:
            self._own_plugin().configure(config)
        self._adopt(config, keys)
        if keys & {"nodes", "volumes", "attachments"}:
            with self._changing() as backend:
                if "nodes" in keys:
                    backend.set_nodes(config.nodes)
                if "volumes" in keys:
                    backend.set_volumes((*config.volumes, *given.attachments))
                if "attachments" in keys:
                    backend.set_attachments(config.attachments)

    def Reset(self, request: control.ResetRequest) -> None:
        self._dispatcher.reset()
        self._adopt(self._initial, FORWARDING_KEYS)
        if self._plugin:
            self._plugin.reset(self._initial)

    def AddVolumes(self, request: control.AddVolumesRequest) -> None:
        with self._changing(*request.ids) as backend:
            for volume in request.ids:
                backend.add_volume(volume)

    def AddNodes(self, request: control.AddNodesRequest) -> None:
        with self._changing(*request.ids) as backend:
            for node in request.ids:
                backend.add_node(node)

    def DeleteVolume(self, request: control.DeleteVolumeRequest) -> None:
        with self._changing(request.id) as backend:
            backend.delete_volume(request.id)

    def DeleteNode(self, request: control.DeleteNodeRequest) -> None:
        with self._changing(request.id) as backend:
            backend.delete_node(request.id)

    def Detach(self, request: control.DetachRequest) -> None:
        node = request.node if request.HasField("node") else None
        with self._changing(request.volume, node) as backend:
            backend.detach(request.volume, node)

    def DeleteSnapshot(self, request: control.DeleteSnapshotRequest) -> None:
        with self._changing(request.id) as backend:
            backend.delete_snapshot(request.id)

    def FinishSnapshot(self, request: control.FinishSnapshotRequest) -> None:
        with self._changing(request.id) as backend:
            if request.id not in backend.snapshots:
                raise Refusal("NOT_FOUND", f"snapshot {brief(request.id)} does not exist")
            backend.put_snapshot(replace(backend.snapshots[request.id], ready_at=0.0))

    def ExpirePageTokens(self, request: control.ExpirePageTokensRequest) -> None:
        self._own_plugin().backend.token_generation += 1

    def AddFault(self, request: control.AddFaultRequest) -> control.AddFaultResponse:
        fault = validate(Fault, decode_fault(request.fault), "fault")
        return control.AddFaultResponse(name=self._faults.add(fault, request.first))

    def ListFaults(self, request: control.ListFaultsRequest) -> control.ListFaultsResponse:
        response = control.ListFaultsResponse()
        for armed in self._faults.armed:
            fault = encode_fault(armed.fault.redacted())
            fault.name = armed.name
            response.entries.add(fault=fault, fired=armed.fired)
        return response

    def ClearFaults(self, request: control.ClearFaultsRequest) -> None:
        for name in request.names or [armed.name for armed in self._faults.armed]:
            self._faults.remove(name)
            self._dispatcher.release(fault=name)

    def Release(self, request: control.ReleaseRequest) -> control.ReleaseResponse:
        call = request.call if request.HasField("call") else None
        fault = request.fault if request.HasField("fault") else None
        return control.ReleaseResponse(calls=self._dispatcher.release(call, fault))

    async def ReadJournal(self, request: control.ReadJournalRequest) -> control.ReadJournalResponse:
        if not request.HasField("after"):
            return encode_page(self._journal.read(None))
        if request.after > self._journal.last:
            raise Refusal(
                "OUT_OF_RANGE",
                f"the journal ends at {self._journal.last}, before {request.after}; "
                "was the mock restarted?",
            )
        return encode_page(await self._journal.read_waiting(request.after, request.wait_seconds))

    def _adopt(self, config: Config, keys: Iterable[str]) -> None:
        self._config = config
        self._journal.capacity = config.journal_size
        if "seed" in keys:
            self._faults.seed(config.seed)
        if "faults" in keys:
            self._faults.replace(config.faults)
            self._dispatcher.release()

    def _own_plugin(self) -> MockPlugin:
        if self._plugin is None:
            raise Refusal(
                "FAILED_PRECONDITION",
                f"the mock forwards to {self._forward}, and has no back end of its own",
            )
        return self._plugin

    @contextmanager
    def _changing(self, *ids: str | None) -> Iterator[MockBackend]:
        if "" in ids:
            raise InputError("an ID must not be empty")
        plugin = self._own_plugin()
        yield plugin.backend
        plugin.save()


def _authenticate(token: str, metadata: Iterable[tuple[str, str]]) -> None:
    given = dict(metadata).get("authorization", "")
    if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
        raise Refusal("UNAUTHENTICATED", "the token is missing or wrong; set CSI_MOCK_TOKEN")
