"""The controller manager's proxy.

It shows the manager only the case's objects, so that many can share one API server and a case can
kill its own. It also records what each node's status lists, and holds or refuses chosen writes.
"""

import asyncio
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import aiohttp
from aiohttp import web

from conformance.attacher.proxy.base import ApiProxy
from conformance.attacher.proxy.messages import ApiReply, ApiRequest, relayed_headers
from conformance.history.events import CSI_NODE, PV, VA
from conformance.history.steps import Action
from conformance.kube.client import NODE, PLURALS, Api, Object, lines
from conformance.orchestrator.deletions import DeletionPacer
from conformance.recording.recorder import Recorder

ManagerWrite = Literal["list", "unlist", "detach"]
"""It adds a volume to a node's status, takes one out, or deletes a VolumeAttachment."""


@dataclass
class ManagerTrap:
    write: ManagerWrite
    refuse: bool
    caught: int = 0
    lifted: asyncio.Event = field(default_factory=asyncio.Event)


class ManagerProxy(ApiProxy):
    isolated = ("pods", "persistentvolumeclaims", *(PLURALS[k] for k in (NODE, PV, CSI_NODE, VA)))

    def __init__(
        self,
        api: Api,
        recorder: Recorder,
        token: str,
        pacer: DeletionPacer,
        labels: Mapping[str, str],
        node_ids: Mapping[str, str],
    ) -> None:
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        super().__init__(api, recorder, selector, token)
        self.listed: dict[str, list[str]] = {id: [] for id in node_ids.values()}
        """For each node's ID, the volumes in its `volumesAttached`."""
        self.in_use: dict[str, list[str]] = {id: [] for id in node_ids.values()}
        """Likewise those in its `volumesInUse`, as far as the manager has been shown."""
        self.late_node: str | None = None
        """While it is set, no status is shown in which that node gives up a volume."""
        self.watching = False
        """Whether the manager's process has got as far as watching VolumeAttachments."""
        self.trap: ManagerTrap | None = None
        self._pacer, self._labels, self._node_ids = pacer, labels, node_ids

    async def disconnect(self) -> None:
        """A write that is held is lost. One that has been passed on is stored and recorded."""
        self.watching = False
        self._pacer.forget()
        await super().disconnect()

    async def _serve(self, request: ApiRequest, replica: int) -> web.StreamResponse:
        if request.watch:
            return await self._watch(request)
        if request.http.method != "GET":
            return (await self._write(request)).response()
        reply = await self._forward(request)
        if request.kind == NODE and not request.name and reply.status == 200:
            for node in json.loads(reply.body)["items"]:
                await self._before_showing(node)
        return reply.response()

    async def _send(self, request: ApiRequest, body: bytes | None) -> aiohttp.ClientResponse:
        http = request.http
        headers = {"Content-Type": http.headers.get("Content-Type", "application/json")}
        return await self._api.open(http.method, http.path, request.query, body, headers)

    async def _watch(self, request: ApiRequest) -> web.StreamResponse:
        async with await self._send(request, None) as upstream:
            response = web.StreamResponse(status=upstream.status, headers=relayed_headers(upstream))
            await response.prepare(request.http)
            self.watching |= request.kind == VA
            async for line in lines(upstream):
                if request.kind == VA and (event := json.loads(line)).get("type") == "DELETED":
                    await self._pacer.before_deletion(event["object"]["metadata"]["name"])
                elif request.kind == NODE:
                    await self._before_showing(json.loads(line).get("object", {}))
                await response.write(line + b"\n")
            return response

    async def _before_showing(self, node: Object) -> None:
        id = self._node_ids.get(node.get("metadata", {}).get("name", ""))
        volumes = _ids(node.get("status", {}).get("volumesInUse") or ()) if id else []
        if id is None or volumes == self.in_use[id]:
            return
        while self.late_node == id and set(self.in_use[id]) - set(volumes):
            await self._recorder.notified(0.1)
        self.in_use[id] = volumes
        text = f"see {id} list {', '.join(volumes) or 'nothing'} in volumesInUse"
        await self._recorder.step(Action.IN_USE, text, node=id, volumes=volumes)

    async def _write(self, request: ApiRequest) -> ApiReply:
        body = await request.http.read()
        if request.http.method == "POST" and request.kind == VA:
            attachment = json.loads(body)
            attachment["metadata"].setdefault("labels", {}).update(self._labels)
            body = json.dumps(attachment).encode()
            self._pacer.created(attachment["metadata"]["name"])
        elif "/events" in request.http.path and b"Attach failed" in body:
            self._pacer.attach_failed()
        trap = self.trap
        if trap and not trap.lifted.is_set() and trap.write == self._classify(request, body):
            trap.caught += 1
            self._recorder.notify()
            if trap.refuse:
                return ApiReply.failure(500, "InternalError", "injected by csi-conformance")
            await trap.lifted.wait()
        if request.caller_left:
            return ApiReply.failure(503, "ServiceUnavailable", "the caller was killed")
        return await self._complete(self._store(request, body))

    def _classify(self, request: ApiRequest, body: bytes) -> ManagerWrite | None:
        if request.http.method == "DELETE" and request.kind == VA:
            return "detach"
        node = self._node_of(request)
        if node and "volumesAttached" in (patch := json.loads(body)).get("status", {}):
            return "list" if set(_volumes(patch)) - set(self.listed[node]) else "unlist"
        return None

    async def _store(self, request: ApiRequest, body: bytes) -> ApiReply:
        await self._recorder.drain()  # The calls that led to this write come before it.
        reply = await self._forward(request, body)
        if (node := self._node_of(request)) and reply.status == 200:
            volumes = _volumes(json.loads(reply.body))
            if volumes != self.listed[node]:
                self.listed[node] = volumes
                text = f"see {node} list {', '.join(volumes) or 'nothing'} in volumesAttached"
                self._recorder.log.step(Action.NODE_STATUS, text, node=node, volumes=volumes)
        return reply

    def _node_of(self, request: ApiRequest) -> str | None:
        """The ID of the node whose status the request is for."""
        is_status = (request.kind, request.subresource) == (NODE, "status")
        return self._node_ids.get(request.name) if is_status else None


def _volumes(node: Object) -> list[str]:
    return _ids(item["name"] for item in node.get("status", {}).get("volumesAttached") or ())


def _ids(names: Iterable[str]) -> list[str]:
    """Kubernetes names a volume `kubernetes.io/csi/DRIVER^ID`."""
    return sorted(name.partition("^")[2] for name in names)
