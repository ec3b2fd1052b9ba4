"""One case's kube-controller-manager, behind a proxy of its own.

The proxy shows it only the case's objects, so that many can share one API server and a case can
kill its own. It also records what each node's status lists, and holds or refuses chosen writes.
"""

import asyncio
import hmac
import json
import logging
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import aiohttp
from aiohttp import web

from conformance.attacher.runtime.environment import Environment
from conformance.history.steps import Action
from conformance.kube.client import Object, explain, lines
from conformance.orchestrator.deletions import DeletionPacer
from conformance.process.children import child_environment
from conformance.process.output import CapturedOutput
from conformance.process.supervisor import Supervisor
from conformance.recording.recorder import Recorder

ManagerWrite = Literal["list", "unlist", "detach"]
"""It adds a volume to a node's status, takes one out, or deletes a VolumeAttachment."""

_ISOLATED = re.compile(
    r"/(api|apis/storage\.k8s\.io)/v1/"
    r"(nodes|pods|persistentvolumes|persistentvolumeclaims|csinodes|volumeattachments)"
)
_NODE_STATUS = re.compile(r"/api/v1/nodes/([^/]+)/status")
_ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"
_QUIET = logging.Logger("csi-conformance manager proxy", logging.CRITICAL)


@dataclass
class ManagerTrap:
    write: ManagerWrite
    refuse: bool
    caught: int = 0
    lifted: asyncio.Event = field(default_factory=asyncio.Event)


class ControllerManager:
    """It lives on the shared event loop."""

    def __init__(
        self,
        program: Path,
        options: list[str],
        environment: Environment,
        recorder: Recorder,
        pacer: DeletionPacer,
        labels: Mapping[str, str],
        node_ids: Mapping[str, str],
        directory: Path,
    ) -> None:
        self.listed: dict[str, list[str]] = {id: [] for id in node_ids.values()}
        """For each node's ID, the volumes in its `volumesAttached`."""
        self.watching = False
        """Whether this process has got as far as watching VolumeAttachments."""
        self.trap: ManagerTrap | None = None
        self._program, self._options, self._directory = program, options, directory
        self._environment, self._recorder, self._pacer = environment, recorder, pacer
        self._labels, self._node_ids = labels, node_ids
        self._in_flight = 0
        self._writes: set[asyncio.Task[web.Response]] = set()

    async def open(self) -> None:
        output = CapturedOutput(
            self._redacted, show_as="manager" if self._environment.debug else ""
        )
        self.process = Supervisor(self._argv(), child_environment(), output, self._directory)
        self._web = web.Server(
            self._handle, handler_cancellation=True, access_log=None, logger=_QUIET
        )
        listener = socket.create_server(("127.0.0.1", 0))
        self._server = await asyncio.get_running_loop().create_server(
            self._web, sock=listener, ssl=self._environment.tls
        )
        url = f"https://127.0.0.1:{listener.getsockname()[1]}"
        self._environment.credentials.write_kubeconfig(self._directory / "kubeconfig", url)

    async def aclose(self) -> None:
        await self.kill()
        self._server.close()
        self.process.output.close()

    def start(self) -> None:
        self.process.start()

    def _argv(self) -> list[str]:
        return [
            str(self._program),
            "--kubeconfig=kubeconfig",
            "--controllers=attachdetach",
            "--attach-detach-reconcile-sync-period=2s",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-content-type=application/json",  # The proxy reads its writes.
            "--kube-api-qps=500",
            "--kube-api-burst=500",
            f"--flex-volume-plugin-dir={self._directory / 'flex'}",  # It makes this folder.
            "--v=2",
            *self._options,
        ]

    async def kill(self) -> None:
        """A write that is held is lost. One that has been passed on is stored and recorded."""
        self.watching = False
        self.process.close()
        self._pacer.forget()
        for connection in self._web.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.gather(*self._writes, return_exceptions=True)

    def exit_code(self) -> int | None:
        """The code with which it exited by itself, if it did."""
        return self.process.exit_code()

    def busy(self) -> bool:
        return self._in_flight > 0 or self.process.wants_cpu()

    def stopped(self) -> bool:
        return self.process.stopped()

    def output(self) -> str:
        return self.process.output.text()

    def _redacted(self, text: str) -> str:
        return text.replace(self._environment.credentials.token, "<redacted>")

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        expected = f"Bearer {self._environment.credentials.token}".encode()
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, expected):
            return web.Response(status=401)
        query = dict(request.query)
        try:
            if request.method != "GET":
                return await self._write(request, query)
            if _ISOLATED.fullmatch(request.path):
                ours = [f"{key}={value}" for key, value in self._labels.items()]
                query["labelSelector"] = ",".join(filter(None, [query.get("labelSelector"), *ours]))
            if query.get("watch") in ("true", "1"):
                return await self._watch(request, query)
            return await self._forward(request, query, None)
        except (aiohttp.ClientError, OSError) as error:
            if request.transport and not request.transport.is_closing():
                reason = f"the controller manager's proxy lost the API server: {explain(error)}"
                self._recorder.log.doubt(reason, spoils=True)
            return web.Response(status=502)

    async def _watch(self, request: web.BaseRequest, query: dict[str, str]) -> web.StreamResponse:
        async with await self._environment.api.open("GET", request.path, query) as upstream:
            response = web.StreamResponse(
                status=upstream.status, headers={"Content-Type": "application/json"}
            )
            await response.prepare(request)
            attachments = request.path == _ATTACHMENTS
            self.watching |= attachments
            async for line in lines(upstream):
                if attachments and (event := json.loads(line)).get("type") == "DELETED":
                    await self._pacer.before_deletion(event["object"]["metadata"]["name"])
                await response.write(line + b"\n")
            return response

    async def _write(self, request: web.BaseRequest, query: dict[str, str]) -> web.Response:
        body, writer = await request.read(), self.process.starts
        if request.method == "POST" and request.path == _ATTACHMENTS:
            attachment = json.loads(body)
            attachment["metadata"].setdefault("labels", {}).update(self._labels)
            body = json.dumps(attachment).encode()
            self._pacer.created(attachment["metadata"]["name"])
        elif "/events" in request.path and b"Attach failed" in body:
            self._pacer.attach_failed()
        trap = self.trap
        if trap and not trap.lifted.is_set() and trap.write == self._classify(request, body):
            trap.caught += 1
            self._recorder.notify()
            if trap.refuse:
                return web.Response(status=500, text="injected by csi-conformance")
            await trap.lifted.wait()
        if not self.process.running or writer != self.process.starts:
            return web.Response(status=503)
        task = asyncio.create_task(self._store(request, query, body))
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)
        return await asyncio.shield(task)

    def _classify(self, request: web.BaseRequest, body: bytes) -> ManagerWrite | None:
        if request.method == "DELETE" and request.path.startswith(_ATTACHMENTS):
            return "detach"
        node = self._node_of(request)
        if node and "volumesAttached" in (patch := json.loads(body)).get("status", {}):
            return "list" if set(_volumes(patch)) - set(self.listed[node]) else "unlist"
        return None

    async def _store(
        self, request: web.BaseRequest, query: dict[str, str], body: bytes
    ) -> web.Response:
        await self._recorder.drain()  # The calls that led to this write come before it.
        response = await self._forward(request, query, body)
        if (node := self._node_of(request)) and response.status == 200:
            volumes = _volumes(json.loads(response.text or ""))
            if volumes != self.listed[node]:
                self.listed[node] = volumes
                text = f"see {node} list {', '.join(volumes) or 'nothing'} in volumesAttached"
                self._recorder.log.step(Action.NODE_STATUS, text, node=node, volumes=volumes)
        return response

    async def _forward(
        self, request: web.BaseRequest, query: dict[str, str], body: bytes | None
    ) -> web.Response:
        headers = {"Content-Type": request.headers.get("Content-Type", "application/json")}
        self._in_flight += 1
        try:
            api = self._environment.api
            async with await api.open(request.method, request.path, query, body, headers) as reply:
                content = await reply.read()
                return web.Response(
                    status=reply.status, body=content, content_type=reply.content_type
                )
        finally:
            self._in_flight -= 1

    def _node_of(self, request: web.BaseRequest) -> str | None:
        """The ID of the node whose status the request is for."""
        match = _NODE_STATUS.fullmatch(request.path)
        return self._node_ids.get(match[1]) if match else None


def _volumes(node: Object) -> list[str]:
    """Kubernetes names a volume `kubernetes.io/csi/DRIVER^ID`."""
    listed = node.get("status", {}).get("volumesAttached") or ()
    return sorted(item["name"].partition("^")[2] for item in listed)
