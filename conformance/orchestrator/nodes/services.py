"""What a kubelet calls, apart from CSI: a container runtime that runs nothing, and a registrar."""

import secrets
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message

from mockdriver.protocol import cri, registration
from mockdriver.protocol.endpoints import UnixEndpoint

Methods = Mapping[str, Callable[[bytes], Message | None]]
"""By name. Each takes the request's bytes, and returns None for an empty reply."""

_READY, _NOT_READY = 0, 1
_CREATED, _RUNNING, _EXITED = 0, 1, 2
_IMAGE = "sha256:" + "0" * 64
_HOST_NETWORK = {"namespaces": {"options": {"network": 2}}}
_NOTHING_TO_SAY = (
    "ListImages",
    "ListContainerStats",
    "ListPodSandboxStats",
    "ReopenContainerLog",
    "UpdateRuntimeConfig",
)


@dataclass
class _Item:
    """A sandbox or a container."""

    fields: dict[str, Any]
    """Those that its listing and its status share."""
    sandbox: str = ""
    started_at: int = 0
    finished_at: int = 0

    def matches(self, filter: Any) -> bool:
        return (
            filter.id in ("", self.fields["id"])
            and getattr(filter, "pod_sandbox_id", "") in ("", self.sandbox)
            and (not filter.HasField("state") or filter.state.state == self.fields["state"])
            and dict(filter.label_selector).items() <= self.fields["labels"].items()
        )


class ContainerRuntime:
    """It only keeps each sandbox's and container's state, which outlives the kubelet."""

    def __init__(self) -> None:
        self._sandboxes: dict[str, _Item] = {}
        self._containers: dict[str, _Item] = {}

    def finish(self, pod: str) -> bool:
        """Have the pod's running container exit by itself. Say if it had one."""
        running = [
            container
            for container in self._containers.values()
            if container.fields["labels"].get("io.kubernetes.pod.name") == pod
            and container.fields["state"] == _RUNNING
        ]
        for container in running:
            _stop(container)
        return bool(running)

    def methods(self) -> Methods:
        return {
            **dict.fromkeys(_NOTHING_TO_SAY, lambda _: None),
            "Version": _version,
            "Status": _status,
            "ImageFsInfo": _image_fs_info,
            "ImageStatus": lambda _: cri.ImageStatusResponse(image={"id": _IMAGE, "size": 1}),
            "RunPodSandbox": self._run_sandbox,
            "ListPodSandbox": self._list_sandboxes,
            "PodSandboxStatus": self._sandbox_status,
            "StopPodSandbox": self._stop_sandbox,
            "RemovePodSandbox": lambda body: _remove(self._sandboxes, body),
            "CreateContainer": self._create_container,
            "StartContainer": self._start_container,
            "ListContainers": self._list_containers,
            "ContainerStatus": self._container_status,
            "StopContainer": lambda body: _stop(self._containers[_id(body)]),
            "RemoveContainer": lambda body: _remove(self._containers, body),
        }

    def _run_sandbox(self, body: bytes) -> Message:
        return _add(self._sandboxes, cri.RunPodSandboxRequest.FromString(body).config, state=_READY)

    def _list_sandboxes(self, body: bytes) -> Message:
        filter = cri.ListPodSandboxRequest.FromString(body).filter
        items = [each.fields for each in self._sandboxes.values() if each.matches(filter)]
        return cri.ListPodSandboxResponse(items=items)

    def _sandbox_status(self, body: bytes) -> Message:
        fields = self._sandboxes[_id(body)].fields
        return cri.PodSandboxStatusResponse(status=fields | {"linux": _HOST_NETWORK})

    def _stop_sandbox(self, body: bytes) -> None:
        if sandbox := self._sandboxes.get(_id(body)):
            sandbox.fields["state"] = _NOT_READY

    def _create_container(self, body: bytes) -> Message:
        request = cri.CreateContainerRequest.FromString(body)
        image = {"image": request.config.image, "image_ref": _IMAGE}
        created = _add(self._containers, request.config, state=_CREATED, **image)
        self._containers[created.id].sandbox = request.pod_sandbox_id
        return created

    def _start_container(self, body: bytes) -> None:
        container = self._containers[_id(body)]
        container.fields["state"], container.started_at = _RUNNING, time.time_ns()

    def _list_containers(self, body: bytes) -> Message:
        filter = cri.ListContainersRequest.FromString(body).filter
        found = [each for each in self._containers.values() if each.matches(filter)]
        listed = [each.fields | {"pod_sandbox_id": each.sandbox} for each in found]
        return cri.ListContainersResponse(containers=listed)

    def _container_status(self, body: bytes) -> Message:
        container = self._containers[_id(body)]
        times = {"started_at": container.started_at, "finished_at": container.finished_at}
        return cri.ContainerStatusResponse(status=container.fields | times)


def registrar(driver: str, endpoint: Path, on_result: Callable[[str], None]) -> Methods:
    """Tells a kubelet where the driver's Node service is. `on_result` gets its error, or ""."""
    info = registration.PluginInfo(
        type="CSIPlugin", name=driver, endpoint=str(endpoint), supported_versions=["1.0.0"]
    )

    def notify(body: bytes) -> None:
        status = registration.RegistrationStatus.FromString(body)
        on_result("" if status.plugin_registered else status.error or "refused")

    return {"GetInfo": lambda _: info, "NotifyRegistrationStatus": notify}


@asynccontextmanager
async def serving(path: Path, methods: Methods) -> AsyncIterator[None]:
    server = grpc.aio.server(handlers=[_Handler(methods)])
    server.add_insecure_port(UnixEndpoint(path).target)
    await server.start()
    try:
        yield
    finally:
        await server.stop(grace=None)


class _Handler(grpc.GenericRpcHandler):
    def __init__(self, methods: Methods) -> None:
        self._methods = methods

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        if not (method := self._methods.get(handler_call_details.method.rpartition("/")[2])):
            return None

        async def answer(body: bytes, context: Any) -> bytes:
            try:
                reply = method(body)
            except KeyError as missing:
                await context.abort(grpc.StatusCode.NOT_FOUND, f"{missing} does not exist")
            return b"" if reply is None else reply.SerializeToString()

        return grpc.unary_unary_rpc_method_handler(answer)


def _id(body: bytes) -> str:
    return cri.Id.FromString(body).id


def _add(items: dict[str, _Item], config: Any, **more: object) -> cri.Id:
    id = secrets.token_hex(16)
    echoed = {"labels": dict(config.labels), "annotations": dict(config.annotations)}
    fields = {"id": id, "metadata": config.metadata, "created_at": time.time_ns()}
    items[id] = _Item(fields | echoed | more)
    return cri.Id(id=id)


def _remove(items: dict[str, _Item], body: bytes) -> None:
    items.pop(_id(body), None)


def _stop(container: _Item) -> None:
    container.fields["state"] = _EXITED
    container.finished_at = container.finished_at or time.time_ns()


def _version(_: bytes) -> Message:
    return cri.VersionResponse(
        version="0.1.0", runtime_name="none", runtime_version="1.0.0", runtime_api_version="v1"
    )


def _status(_: bytes) -> Message:
    conditions = [{"type": name, "status": True} for name in ("RuntimeReady", "NetworkReady")]
    return cri.StatusResponse(status={"conditions": conditions})


def _image_fs_info(_: bytes) -> Message:
    usage = {"timestamp": time.time_ns(), "fs_id": {"mountpoint": "/var/lib"}}
    return cri.ImageFsInfoResponse(
        image_filesystems=[usage | {"used_bytes": {}, "inodes_used": {}}]
    )
