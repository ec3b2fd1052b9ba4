"""Stands between one attacher and the API server: records its writes, and disturbs them.

The attacher is shown only its own case's objects, and cannot store a change to any other. Bodies
pass through unread, so PUT and every kind of patch work alike.
"""

import json
from collections import Counter
from dataclasses import replace

import aiohttp
from aiohttp import web

from conformance.attacher.proxy.base import ApiProxy
from conformance.attacher.proxy.clock import Clock
from conformance.attacher.proxy.leases import Leases
from conformance.attacher.proxy.lists import SlowLists
from conformance.attacher.proxy.messages import (
    ApiReply,
    ApiRequest,
    forwarded_headers,
    relayed_headers,
)
from conformance.attacher.proxy.rights import Rights
from conformance.attacher.proxy.watches import Watches
from conformance.attacher.proxy.writes import Hold, Trap, TrapFault, Writes
from conformance.history.events import VA, Write
from conformance.history.steps import Action
from conformance.kube.client import PLURALS, Api, Object
from conformance.recording.objects import RECORDED, ObjectRecorder
from conformance.recording.recorder import Recorder

_ERROR = 500, "InternalError", "Internal error occurred"
_CONFLICT = 409, "Conflict", "the object has been modified"
_FORBIDDEN = 403, "Forbidden", "the request is forbidden"
_OVERLOADED = (
    (429, "TooManyRequests", "too many requests"),
    (503, "ServiceUnavailable", "the server is currently unable to handle the request"),
    (504, "Timeout", "the request did not complete in time"),
)
_REFUSALS: dict[TrapFault | None, tuple[tuple[int, str, str], ...]] = {
    "error": (_ERROR,),
    "conflict": (_CONFLICT,),
    "refusals": (
        _FORBIDDEN,
        (401, "Unauthorized", "the token was refused"),
        (422, "Invalid", "the server rejected our request"),
        (400, "BadRequest", "an admission webhook denied the request"),
        *_OVERLOADED,
        _CONFLICT,
        _ERROR,
    ),
}
_READ_REFUSALS = (_FORBIDDEN, _ERROR, *_OVERLOADED)


class Proxy(ApiProxy):
    isolated = tuple(PLURALS.values())

    def __init__(
        self, api: Api, recorder: Recorder, objects: ObjectRecorder, selector: str, token: str
    ) -> None:
        super().__init__(api, recorder, selector, token)
        self.clock = Clock()
        self.watches = Watches(recorder, objects, self.clock)
        self.failing_reads = False
        """Whether each read of the case's kinds fails. Watches go on."""
        self.writes = Writes()
        self.slow_lists = SlowLists()
        self.lists: Counter[str] = Counter()
        self.leases = Leases(recorder.log, self._validate_lease)
        self.rights = Rights(api, recorder.log)
        self.missed_v1beta1 = False
        """Whether the attacher has asked for the old storage API, and the cluster lacks it."""
        self._objects = objects
        self._refused_reads: Counter[tuple[str, str]] = Counter()
        recorder.log.listeners.append(self.writes.see)

    @property
    def synced(self) -> bool:
        """Whether the attacher watches VolumeAttachments, or has begun to poll for them."""
        return self.watches.open(VA) or self.lists[VA] > 1

    def forget_attacher(self) -> None:
        self.lists.clear()
        self.watches.shown.clear()
        self.leases.forget()

    async def _serve(self, request: ApiRequest, replica: int) -> web.StreamResponse:
        http = request.http
        if self.leases.serves(http):
            refusal = await self.rights.refuse_lease(http)
            return (refusal or await self.leases.answer(http, replica)).response()
        if http.method != "GET":
            return await self._write(request)
        if not request.name:
            await self.slow_lists.admit(request.kind)
        if request.watch:
            return await self._watch(request)
        return (await self._read(request)).response()

    async def _validate_lease(self, api_version: str, lease: Object) -> ApiReply | None:
        """The API server's refusal of a Lease, by a dry run in a namespace that exists."""
        path = f"/apis/{api_version}/namespaces/{self._api.cluster.namespace}/leases"
        body, headers = json.dumps(lease).encode(), {"Content-Type": "application/json"}
        with self._awaiting_server():
            async with await self._api.open("POST", path, {"dryRun": "All"}, body, headers) as got:
                return await ApiReply.read(got) if got.status in (400, 422) else None

    async def _send(self, request: ApiRequest, body: bytes | None) -> aiohttp.ClientResponse:
        headers = forwarded_headers(request) | self.rights.headers()
        http = request.http
        upstream = await self._api.send(http.method, http.path, request.query, body, headers)
        if upstream.status == 403:
            self.rights.note(http, await ApiReply.read(upstream))
        if upstream.status == 404 and http.path.startswith("/apis/storage.k8s.io/v1beta1/"):
            self.missed_v1beta1 = True
        if upstream.status == 401:
            self._recorder.log.doubt("the API server refused the suite's credentials", spoils=True)
        return upstream

    async def _forward(self, request: ApiRequest, body: bytes | None = None) -> ApiReply:
        answer = await super()._forward(request, body)
        by_name = request.kind and request.name
        if by_name and answer.status < 300 and not self._ours(request, answer):
            message = f'{PLURALS[request.kind]} "{request.name}" not found'
            return ApiReply.failure(404, "NotFound", message)
        return replace(answer, body=self.clock.shown(answer.body))

    def _ours(self, request: ApiRequest, answer: ApiReply) -> bool:
        """Whether an object is the case's. A request by name can carry no label selector."""
        if (request.kind, request.name) in self._objects.current:
            return True
        label, _, value = self._selector.partition("=")
        try:
            return bool(json.loads(answer.body)["metadata"]["labels"][label] == value)
        except (ValueError, LookupError, TypeError):
            return False

    async def _read(self, request: ApiRequest) -> ApiReply:
        kind, name = request.kind, request.name
        if kind and self.failing_reads:
            self._refused_reads[kind, name] += 1
            refusal = _refusal(_READ_REFUSALS, self._refused_reads[kind, name])
            if self._refused_reads[kind, name] <= len(_READ_REFUSALS):
                what = f"the {kind} {name}" if name else f"each {kind}"
                self._recorder.log.step(Action.NOTE, f"refuse a read of {what}: {refusal.status}")
            return refusal
        if kind not in RECORDED:
            return await self._forward(request)
        version = self._objects.versions[kind]
        answer = await self._forward(request)
        if answer.status == 200 and not name:
            self.lists[kind] += 1
            self.watches.listed(kind, version)
            for item in json.loads(answer.body)["items"] or ():
                await self._objects.stored(kind, item)
        elif answer.status == 200:
            await self._objects.stored(kind, json.loads(answer.body))
        return answer

    async def _watch(self, request: ApiRequest) -> web.StreamResponse:
        async with await self._send(request, None) as upstream:
            if upstream.status != 200:
                return (await ApiReply.read(upstream)).response()
            if request.kind in RECORDED:
                return await self.watches.relay(request.kind, request.http, upstream)
            response = web.StreamResponse(headers=relayed_headers(upstream))
            await response.prepare(request.http)
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)
            return response

    async def _write(self, request: ApiRequest) -> web.StreamResponse:
        body = await request.http.read()
        if (request.kind, request.name) not in self._objects.current:
            # A write to anything but the case's objects is a dry run, except in our own cluster.
            # Even there a stored Lease would keep the next case's attacher from leading.
            if request.kind or not self._api.cluster.private or "/leases" in request.http.path:
                request.query["dryRun"] = "All"
                if request.http.method == "DELETE":
                    body = b""  # With options in the body, the API server ignores the query.
            return (await self._forward(request, body)).response()
        if answer := await self._complete(self._store(request, body)):
            return answer.response()
        if request.http.transport:
            request.http.transport.abort()
        return web.Response()

    async def _store(self, request: ApiRequest, body: bytes) -> ApiReply | None:
        """Make one write, as its traps direct. Return None if the attacher gets no reply."""
        recorder, method = self._recorder, request.http.method
        kind, name, subresource = request.kind, request.name, request.subresource
        await recorder.drain()
        point = self.writes.point(kind, name, subresource)
        traps = self.writes.spring(name, point)
        fault, turn = next(((trap.fault, trap.sprung) for trap in traps if trap.fault), (None, 0))
        held = await self._hold(traps, "before")
        if held and request.caller_left:
            return None  # It was killed just before this write.

        changed = False
        if fault in _REFUSALS:
            answer = _refusal(_REFUSALS[fault], turn)
        else:
            since = len(recorder.log.events)
            answer = await self._forward(request, body)
            if answer.status < 300 and "dryRun" not in request.query:
                item = json.loads(answer.body)
                changed = await self._objects.credit("attacher", method, kind, item, since)
        if changed or (answer.status == 404 and point.nth == 1):
            self.writes.count(name, point, changed)
        status = 0 if fault == "lost-reply" else answer.status
        outcome = status, subresource, changed, fault or ""
        recorder.log.add(Write(recorder.log.now(), method, kind, name, *outcome))
        await self._hold(traps, "after")
        return answer if status else None

    async def _hold(self, traps: list[Trap], when: Hold) -> bool:
        holding = [trap for trap in traps if trap.hold == when]
        for trap in holding:
            trap.holding = True
            self._recorder.notify()
            await trap.released.wait()
            trap.holding = False
        return bool(holding)


def _refusal(refusals: tuple[tuple[int, str, str], ...], turn: int) -> ApiReply:
    status, reason, message = refusals[(turn - 1) % len(refusals)]
    return ApiReply.failure(status, reason, f"{message}; injected by csi-conformance")
