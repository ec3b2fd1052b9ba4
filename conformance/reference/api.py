"""The little of the Kubernetes API that an attacher needs."""

import asyncio
import base64
import json
import logging
import math
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import Any

import aiohttp

Object = dict[str, Any]
VAS = "/apis/storage.k8s.io/v1/volumeattachments"
PVS = "/api/v1/persistentvolumes"
CSI_NODES = "/apis/storage.k8s.io/v1/csinodes"

log = logging.getLogger(__name__)


class KubeError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class KubeClient:
    resync = 600.0
    """After this many seconds a watch ends, and its objects are listed again."""

    def __init__(self, kubeconfig: Path) -> None:
        cluster, user = _current_context(kubeconfig)
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        tls = ssl.create_default_context(cadata=authority)
        tls.set_ecdh_curve("prime256v1")  # Every server has it, and OpenSSL 3.0 is quickest at it.
        self._session = aiohttp.ClientSession(
            cluster["server"],
            connector=aiohttp.TCPConnector(ssl=tls),
            headers={"Authorization": f"Bearer {user['token']}"},
            timeout=aiohttp.ClientTimeout(total=60),
            read_bufsize=2**22,
        )

    async def request(
        self, method: str, path: str, body: object = None, media: str = "application/json"
    ) -> Object | None:
        """Return the reply's object, or None if there is no such object."""
        data = None if body is None else json.dumps(body)
        try:
            async with self._session.request(
                method, path, data=data, headers={"Content-Type": media}
            ) as response:
                reply: Object = await response.json()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise KubeError(0, f"{method} {path}: {error}") from None
        if response.status == 404:
            return None
        if not response.ok:
            raise KubeError(response.status, reply.get("message", ""))
        return reply

    async def get(self, collection: str, name: str) -> Object | None:
        return await self.request("GET", f"{collection}/{name}")

    async def items(self, collection: str) -> list[Object]:
        return list((await self.request("GET", collection) or {})["items"])

    async def update(
        self, collection: str, known: Object, edit: Callable[[Object], Object], part: str = ""
    ) -> Object | None:
        """Merge what `edit` returns into this very object, unless the object is gone.

        The write carries the version that it was computed from. So it cannot undo someone else's
        change, nor land on a new object of the same name.
        """
        name, uid = known["metadata"]["name"], known["metadata"]["uid"]
        current: Object | None = known
        while current and current["metadata"]["uid"] == uid:
            if not (patch := edit(current)):
                return current
            try:
                return await self.write(f"{collection}/{name}{part}", current, patch)
            except KubeError as error:
                if error.status != 409:
                    raise
            current = await self.get(collection, name)
        return None

    async def write(self, path: str, current: Object, patch: Object) -> Object | None:
        version = {"resourceVersion": current["metadata"]["resourceVersion"]}
        body = patch | {"metadata": patch.get("metadata", {}) | version}
        return await self.request("PATCH", path, body, "application/merge-patch+json")

    async def follow(self, collection: str, see: Callable[[Object, bool], None]) -> None:
        """Call `see(object, gone)` for every object, and for every change, for ever."""
        known: dict[str, Object] = {}
        while True:
            try:
                listing = await self.request("GET", collection) or {}
                listed = {item["metadata"]["name"]: item for item in listing["items"]}
                for name in known.keys() - listed.keys():
                    see(known[name], True)
                known = listed
                for item in known.values():
                    see(item, False)
                await self.watch(collection, listing["metadata"]["resourceVersion"], known, see)
            except (KubeError, aiohttp.ClientError) as error:
                log.warning("watching %s: %s", collection, error)
            await asyncio.sleep(0.2)

    async def watch(
        self,
        collection: str,
        version: str,
        known: dict[str, Object],
        see: Callable[[Object, bool], None],
    ) -> None:
        query = {"watch": "true", "resourceVersion": version}
        query["timeoutSeconds"] = str(math.ceil(self.resync))
        endless = aiohttp.ClientTimeout()
        async with self._session.get(collection, params=query, timeout=endless) as response:
            response.raise_for_status()
            async for line in response.content:
                event = json.loads(line)
                item, gone = event["object"], event["type"] == "DELETED"
                if event["type"] == "ERROR":
                    raise KubeError(item["code"], item["message"])
                known[item["metadata"]["name"]] = item
                if gone:
                    del known[item["metadata"]["name"]]
                see(item, gone)


def _current_context(kubeconfig: Path) -> tuple[Object, Object]:
    try:
        config = json.loads(kubeconfig.read_bytes())
    except ValueError:
        import yaml

        config = yaml.safe_load(kubeconfig.read_bytes())

    def named(kind: str, name: str) -> Object:
        return next(dict(entry[kind]) for entry in config[f"{kind}s"] if entry["name"] == name)

    context = named("context", config["current-context"])
    return named("cluster", context["cluster"]), named("user", context["user"])
