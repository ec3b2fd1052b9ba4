"""The attacher's side of the CSI socket."""

import asyncio
from typing import Any

import grpc

from conformance.reference.api import Object
from mockdriver.protocol import csi

# Of a PV's several access modes, the first of these is sent, so that each use of the PV works.
_MODES = {
    "ReadWriteMany": "MULTI_NODE_MULTI_WRITER",
    "ReadWriteOnce": "SINGLE_NODE_WRITER",
    "ReadWriteOncePod": "SINGLE_NODE_WRITER",
    "ReadOnlyMany": "MULTI_NODE_READER_ONLY",
}


class CallError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code


def error_code(message: str) -> int | None:
    """The number of the status code that a `CallError`'s message begins with."""
    code = grpc.StatusCode.__members__.get(message.partition(":")[0])
    return code.value[0] if code else None


class CsiClient:
    def __init__(self, address: str, timeout: float | None) -> None:
        options = [
            ("grpc.default_authority", "localhost"),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 1000),
        ]
        self._channel = grpc.aio.insecure_channel(
            f"unix:{address.removeprefix('unix://')}", options
        )
        self.timeout = timeout
        self.name = self.default_fstype = ""
        self.capabilities: set[str] = set()

    async def connect(self) -> None:
        while not await self.ready():
            await asyncio.sleep(0.2)
        self.name = (await self.call("Identity", "GetPluginInfo")).name
        services = (await self.call("Identity", "GetPluginCapabilities")).capabilities
        if any(s.service.type == csi.PluginCapability.Service.CONTROLLER_SERVICE for s in services):
            reply = await self.call("Controller", "ControllerGetCapabilities")
            offered = {capability.rpc.type for capability in reply.capabilities}
            known = csi.ControllerServiceCapability.RPC.Type.items()
            self.capabilities = {name for name, number in known if number in offered}

    async def ready(self) -> bool:
        try:
            reply = await self.call("Identity", "Probe")
        except CallError:
            return False
        return not reply.HasField("ready") or bool(reply.ready.value)

    async def publish(self, spec: Object, node_id: str, secrets: dict[str, str]) -> dict[str, str]:
        source = spec["csi"]
        mode = next(mode for name, mode in _MODES.items() if name in spec["accessModes"])
        capability: Object = {"access_mode": {"mode": mode}}
        if spec.get("volumeMode") == "Block":
            capability["block"] = {}
        else:
            fs_type = source.get("fsType") or self.default_fstype
            capability["mount"] = {"fs_type": fs_type, "mount_flags": spec.get("mountOptions")}
        reply = await self.call(
            "Controller",
            "ControllerPublishVolume",
            volume_id=source["volumeHandle"],
            node_id=node_id,
            volume_capability=capability,
            readonly=source.get("readOnly", False) and "PUBLISH_READONLY" in self.capabilities,
            volume_context=source.get("volumeAttributes"),
            secrets=secrets,
        )
        return dict(reply.publish_context)

    async def unpublish(self, spec: Object, node_id: str, secrets: dict[str, str]) -> None:
        await self.call(
            "Controller",
            "ControllerUnpublishVolume",
            volume_id=spec["csi"]["volumeHandle"],
            node_id=node_id,
            secrets=secrets,
        )

    async def published_nodes(self, page_size: int) -> dict[str, list[str] | None]:
        """The nodes of each listed volume. They are unknown if its entry has no status."""
        nodes: dict[str, list[str] | None] = {}
        token = ""
        while True:
            page = await self.call(
                "Controller", "ListVolumes", max_entries=page_size, starting_token=token
            )
            for entry in page.entries:
                known = entry.HasField("status")
                nodes[entry.volume.volume_id] = (
                    [*entry.status.published_node_ids] if known else None
                )
            if not (token := page.next_token):
                return nodes

    async def call(self, service: str, rpc: str, **fields: Any) -> Any:
        request = getattr(csi, f"{rpc}Request")(**fields).SerializeToString()
        try:
            method: Any = self._channel.unary_unary(f"/csi.v1.{service}/{rpc}")
            reply = await method(request, timeout=self.timeout)
        except grpc.aio.AioRpcError as error:
            raise CallError(error.code().name, error.details() or "") from None
        return getattr(csi, f"{rpc}Response").FromString(reply)
