"""The Leases of one case. The proxy stores them, and the API server only validates them.

So any namespace will do, cases cannot take each other's lease, and nothing is written to a user's
cluster. And replicas can be told apart: external-attacher goes by the host's name, so on one
machine each would take the other's lease for its own. A replica is therefore shown another's lease
with that replica's number after the holder's name.
"""

import copy
import itertools
import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from aiohttp import web
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from conformance.attacher.proxy.messages import ApiReply, is_true
from conformance.history.steps import Action
from conformance.kube.client import MERGE_PATCH, Object
from conformance.recording.log import EventLog

LEASE_PATH = re.compile(
    r"/apis/(coordination\.k8s\.io/v1\w*)/namespaces/([^/]+)/leases(?:/([^/]+))?/?"
)
_OTHER_LOCKS = re.compile(r"/api/v1/namespaces/[^/]+/(configmaps|endpoints)\b")
_NUMBERED = re.compile(r"@replica-\d+$")
_PROTOBUF = b"k8s\0"
_USUAL_SECONDS = 15
_DIGIT = re.compile(r"\d")

Validate = Callable[[str, Object], Awaitable[ApiReply | None]]
"""Takes an API version and a Lease, and gives the API server's refusal if there is one."""


class Leases:
    def __init__(self, log: EventLog, validate: Validate) -> None:
        self.holder: int | None = None
        """The replica that holds the lease. An attacher that runs alone is number 0."""
        self.seconds: float = 0
        """How long the holder says that its lease lasts."""
        self.renewed: dict[int, float] = {}
        """When each replica last wrote a lease that it has not given up."""
        self.cut_off: set[int] = set()
        """The replicas whose requests for a Lease fail."""
        self.unfollowed = False
        """Whether the attacher locks by other means, which cannot tell replicas apart."""
        self._log, self._validate = log, validate
        self._valid: set[str] = set()
        self._noted: set[tuple[str, str]] = set()
        self._wrote_late: dict[int, float] = {}
        self._stored: dict[tuple[str, str], Object] = {}
        self._versions = itertools.count(1)

    def forget(self) -> None:
        """Spare an attacher that runs alone the wait for the lease of its own earlier life."""
        self.holder = None
        self._stored.clear()
        self.renewed.clear()
        self._wrote_late.clear()

    def overdue(self, replica: int) -> bool:
        """Whether it has gone so long without renewing that it may have given up.

        That holds for a while after a late write too. The write may be its last act, or a renewal
        that was read here only after it had stopped waiting for the answer.
        """
        since_late = time.monotonic() - self._wrote_late.get(replica, -math.inf)
        return self._behind(replica) or since_late < self.seconds

    def _behind(self, replica: int) -> bool:
        return time.monotonic() - self.renewed.get(replica, math.inf) > self.seconds / 2

    def serves(self, request: web.BaseRequest) -> bool:
        """Lists, watches and the rarer kinds of patch are left to the API server."""
        if not (match := LEASE_PATH.fullmatch(request.path)):
            self.unfollowed |= request.method != "GET" and bool(_OTHER_LOCKS.match(request.path))
            return False
        if request.method == "PATCH":
            served = request.content_type == MERGE_PATCH
        else:
            served = bool(match[3]) != (request.method == "POST") and not is_true(request, "watch")
        self.unfollowed |= not served
        return served

    async def answer(self, request: web.BaseRequest, replica: int) -> ApiReply:
        match, method = LEASE_PATH.fullmatch(request.path), request.method
        assert match
        api_version, namespace, name = match.groups("")
        writes = method in ("POST", "PUT", "PATCH")
        try:
            sent = _decode(await request.read()) if writes else {}
            metadata, spec = dict(sent.get("metadata") or {}), dict(sent.get("spec") or {})
            seconds = int(spec.get("leaseDurationSeconds") or self.seconds or _USUAL_SECONDS)
        except (DecodeError, ValueError, TypeError):
            return ApiReply.failure(400, "BadRequest", "the body is not a Lease")
        key = namespace, name or str(metadata.get("name") or "")
        if writes and (refusal := await self._refuse(api_version, key[1], method, sent)):
            return refusal
        stored = self._stored.get(key)
        if replica in self.cut_off:
            return ApiReply.failure(503, "ServiceUnavailable", "injected by csi-conformance")
        if not stored and method not in ("POST", "PUT"):
            return ApiReply.failure(404, "NotFound", f'leases "{key[1]}" not found')
        if stored and method == "POST":
            return ApiReply.failure(409, "AlreadyExists", f'leases "{key[1]}" already exists')
        version = metadata.get("resourceVersion")
        if stored and method == "PUT" and not version:
            # A dry run cannot tell, since the API server has no stored Lease to update.
            problem = "metadata.resourceVersion: must be specified for an update"
            return ApiReply.failure(422, "Invalid", f'leases "{key[1]}" is invalid: {problem}')
        if stored and version and version != stored["metadata"]["resourceVersion"]:
            return ApiReply.failure(409, "Conflict", "the object has been modified")

        if stored and method == "GET":
            return _reply(200, stored, replica)
        if stored and method == "DELETE":
            self._note(replica, None, key)
            return _reply(200, self._stored.pop(key), replica)
        if (holder := spec.get("holderIdentity")) and not _NUMBERED.search(str(holder)):
            spec["holderIdentity"] = f"{holder}@replica-{replica}"
        if stored and method == "PATCH":
            metadata, spec = stored["metadata"] | metadata, stored["spec"] | spec
        metadata |= {"namespace": namespace, "name": key[1]}
        metadata["resourceVersion"] = str(next(self._versions))
        lease = {"apiVersion": api_version, "kind": "Lease", "metadata": metadata, "spec": spec}
        self._stored[key], self.seconds = lease, seconds
        self._note(replica, _holder_of(lease), key)
        return _reply(200 if stored else 201, lease, replica)

    async def _refuse(
        self, api_version: str, name: str, method: str, sent: Object
    ) -> ApiReply | None:
        """Refuse what Kubernetes would, or an attacher that could never lead would pass."""
        metadata, spec = sent.get("metadata") or {}, dict(sent.get("spec") or {})
        if method == "PUT" and metadata.get("name") != name:
            return ApiReply.failure(400, "BadRequest", "the Lease's name is not the URL's")
        # Renewals differ only in the digits of their times, so they need not wait for the server.
        times = {key: _DIGIT.sub("0", str(spec[key])) for key in spec if key.endswith("Time")}
        form = json.dumps([name, spec | times], sort_keys=True)
        if form not in self._valid:
            lease = {"metadata": {"name": name}, "spec": spec}
            if refusal := await self._validate(api_version, lease):
                return refusal
            self._valid.add(form)
        return None

    def _note(self, writer: int, holder: int | None, key: tuple[str, str]) -> None:
        if self._behind(writer):
            self._wrote_late[writer] = time.monotonic()
        if holder == writer:
            self.renewed[writer] = time.monotonic()
        else:
            self.renewed.pop(writer, None)
        if writer and (holder != self.holder or key not in self._noted):
            self._noted.add(key)
            text = f"see replica {writer} {'take' if holder else 'give up'} the lease"
            self._log.step(Action.LEASE, text, holder=holder or 0, lease="/".join(key))
        self.holder = holder


def _holder_of(lease: Object) -> int | None:
    identity = lease["spec"].get("holderIdentity")
    return int(identity.rpartition("@replica-")[2]) if identity else None


def _reply(status: int, lease: Object, replica: int) -> ApiReply:
    shown = copy.deepcopy(lease)
    if _holder_of(lease) == replica:
        shown["spec"]["holderIdentity"] = lease["spec"]["holderIdentity"].rpartition("@")[0]
    return ApiReply(status, json.dumps(shown).encode())


def _decode(body: bytes) -> Object:
    """A Lease as JSON would give it. Of protobuf, only what an election needs is read."""
    if not body.startswith(_PROTOBUF):
        return dict(json.loads(body))
    lease = _fields(_fields(body.removeprefix(_PROTOBUF))[2])
    metadata, spec = _fields(lease[1]), _fields(lease[2])
    return {
        "metadata": {"name": metadata[1].decode(), "resourceVersion": metadata[6].decode()},
        "spec": {
            "holderIdentity": spec[1].decode(),
            "leaseDurationSeconds": spec[2] if isinstance(spec[2], int) else None,
            "acquireTime": _time(spec[3]),
            "renewTime": _time(spec[4]),
            "leaseTransitions": spec[5] or 0,
        },
    }


def _fields(message: bytes) -> defaultdict[int, Any]:
    found: Any = UnknownFieldSet(Empty.FromString(message))
    return defaultdict(bytes, {field.field_number: field.data for field in found})


def _time(message: bytes) -> str | None:
    if not (fields := _fields(message)):
        return None
    moment = datetime.fromtimestamp(fields[1] or 0, UTC)
    return f"{moment + timedelta(microseconds=(fields[2] or 0) // 1000):%Y-%m-%dT%H:%M:%S.%fZ}"
