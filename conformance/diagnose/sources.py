"""Reads a snapshot from dumps, or from a cluster with nothing but GET."""

import asyncio
import os
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp

from conformance.diagnose.clock import Clock, clock_of_dump
from conformance.diagnose.objects import KINDS, Object
from conformance.diagnose.snapshot import Snapshot
from conformance.errors import SetupError, UsageError
from conformance.kube.client import Api, ApiError, Cluster
from conformance.kube.manifests import STANDARD_INPUT, read_objects
from conformance.paths import user_path
from mockdriver.support.errors import InputError
from mockdriver.support.validation import validate

_PAGE = 2000


def read_dumps(files: Sequence[str], now: datetime | None) -> Snapshot:
    objects, others = [], 0
    for file in files:
        path = file if file == STANDARD_INPUT else user_path(file)
        for each in read_objects(path, "dump", may_be_empty=False):
            if _is_read(each.kind, each.body):
                objects.append(_parse(each.kind, each.body, each.where))
            else:
                others += 1
    if others and not objects:
        raise UsageError(f"the dump has none of the kinds that are read: {', '.join(KINDS)}")
    saved = datetime.fromtimestamp(max(map(_saved, files)), UTC)
    return Snapshot(objects, Clock(now) if now else clock_of_dump(objects, saved))


async def read_cluster(cluster: Cluster) -> Snapshot:
    objects, listed = [], set()
    async with aclosing(Api(cluster)) as api:
        now = await _server_time(api)
        for kind in KINDS:
            try:
                objects += await _list(api, kind)
                listed.add(kind)
            except ApiError as error:
                if error.status not in (403, 404):
                    raise
                if kind == "VolumeAttachment":
                    raise SetupError(f"cannot list VolumeAttachments: {error}") from None
    return Snapshot(objects, Clock(now), listed)


async def _server_time(api: Api) -> datetime:
    """The server's clock stamped the objects, and ours may be wrong."""
    try:
        async with asyncio.timeout(60), await api.open("GET", "/version") as response:
            date = response.headers.get("Date", "")
    except (aiohttp.ClientError, OSError) as error:
        raise api.unreachable(error) from None
    try:
        return parsedate_to_datetime(date).astimezone(UTC)
    except ValueError:
        return datetime.now(UTC)


async def _list(api: Api, kind: str) -> list[Object]:
    group, resource, _ = KINDS[kind]
    path = f"/apis/{group}/v1/{resource}" if group else f"/api/v1/{resource}"
    query = {"limit": str(_PAGE)}
    if kind == "Pod":
        query["fieldSelector"] = "status.phase=Pending"
    objects: list[Object] = []
    while True:
        page = await api.request("GET", path, query=query)
        objects += [_parse(kind, item, "the cluster") for item in page.get("items") or ()]
        if not (token := page.get("metadata", {}).get("continue")):
            return objects
        query["continue"] = token


def _is_read(kind: str, body: Mapping[str, Any]) -> bool:
    """Longhorn, for one, has a Node and a VolumeAttachment of its own."""
    version = body.get("apiVersion")
    return kind in KINDS and (not version or str(version).rpartition("/")[0] == KINDS[kind][0])


def _parse(kind: str, body: Mapping[str, Any], where: str) -> Object:
    try:
        return validate(KINDS[kind][2], body, f"{where}, a {kind}")
    except InputError as error:
        raise UsageError(str(error).partition("\n")[0]) from None


def _saved(file: str) -> float:
    if file != STANDARD_INPUT:
        return user_path(file).stat().st_mtime
    status = os.fstat(0)
    return status.st_mtime if stat.S_ISREG(status.st_mode) else time.time()
