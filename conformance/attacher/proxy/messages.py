"""Reads a request as the API server would, and carries its answer back."""

import json
import re
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from conformance.kube.client import PLURALS

_KINDS = {plural: kind for kind, plural in PLURALS.items()}
_PATH = re.compile(
    r"/(?:api|apis/storage\.k8s\.io)/v1[a-z0-9]*/(watch/)?(?:namespaces/[^/]+/)?"
    r"([a-z]+)(?:/([^/]+))?(?:/([a-z]+))?/?"
)


@dataclass(frozen=True, slots=True)
class ApiRequest:
    """A client's request, and what it is about."""

    http: web.BaseRequest
    query: dict[str, str]
    """What the API server is sent. The proxy adds to it."""
    resource: str
    """As the path gives it, such as `pods`. Empty outside the core and storage API groups."""
    name: str
    subresource: str
    watch: bool

    @classmethod
    def of(cls, request: web.BaseRequest) -> "ApiRequest":
        match = _PATH.fullmatch(request.path)
        old_watch, plural, name, subresource = match.groups("") if match else ("", "", "", "")
        # On one object's path the API server ignores the parameter.
        watch = request.method == "GET" and bool(
            old_watch or (not name and is_true(request, "watch"))
        )
        return cls(request, dict(request.query), plural, name, subresource, watch)

    @property
    def kind(self) -> str:
        """Empty unless it is a kind that the attacher's cases create."""
        return _KINDS.get(self.resource, "")

    @property
    def caller_left(self) -> bool:
        return self.http.transport is None or self.http.transport.is_closing()


@dataclass(frozen=True, slots=True)
class ApiReply:
    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})

    @classmethod
    def failure(cls, code: int, reason: str, message: str) -> "ApiReply":
        status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
        return cls(code, json.dumps(status | {"reason": reason, "message": message}).encode())

    @classmethod
    async def read(cls, upstream: aiohttp.ClientResponse) -> "ApiReply":
        return cls(upstream.status, await upstream.read(), relayed_headers(upstream))

    def response(self) -> web.Response:
        return web.Response(status=self.status, body=self.body, headers=self.headers)


def is_true(request: web.BaseRequest, parameter: str) -> bool:
    """The API server takes every value but these two as true, even an empty one."""
    return request.query.get(parameter, "false").lower() not in ("0", "false")


def forwarded_headers(request: ApiRequest) -> dict[str, str]:
    names, given = ("Accept", "Content-Type", "User-Agent"), request.http.headers
    headers = {name: ",".join(given.getall(name)) for name in names if name in given}
    if request.kind:
        # The proxy must read these objects, so it asks for JSON, and for no table. A client that
        # asked for protobuf goes by the answer's Content-Type. `;as=PartialObjectMetadata` stays.
        wishes = [wish for wish in headers.get("Accept", "").split(",") if "as=Table" not in wish]
        in_json = ["application/json" + "".join(wish.partition(";")[1:]) for wish in wishes]
        headers["Accept"] = ",".join(in_json) or "application/json"
    return headers


def relayed_headers(upstream: aiohttp.ClientResponse) -> dict[str, str]:
    names = ("Content-Type", "Retry-After", "Warning")
    return {name: upstream.headers[name] for name in names if name in upstream.headers}
