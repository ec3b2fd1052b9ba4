"""Attachers that keep every rule by other means than the reference."""

import asyncio
import copy
import random

from conformance.reference.api import VAS, Api, ApiError
from conformance.reference.attacher import Attacher, finalizers
from conformance.reference.queue import Queue


def merged(target, patch):
    result = copy.deepcopy(target)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        else:
            result[key] = value
    return result


class PutApi(Api):
    async def write(self, path, current, patch):
        return await self.request("PUT", path, merged(current, patch))


class JitteredQueue(Queue):
    def pause(self, failures):
        return 0 if failures == 1 else super().pause(failures) * random.uniform(0.5, 1)


class Putter(Attacher):
    """Writes whole objects, retries at once and then with jitter, and spares the last write."""

    api_type, queue_type = PutApi, JitteredQueue
    finalizer = "putter.storage.kubernetes.io/attached"

    async def release(self, collection, item):
        left = await super().release(collection, item)
        return left if collection != VAS or (left and finalizers(left)) else None


class PollingApi(Api):
    async def watch(self, collection, version, known, see):
        await asyncio.sleep(0)

    async def write(self, path, current, patch):
        version = current["metadata"]["resourceVersion"]
        if "status" in patch:
            body = patch | {"metadata": {"resourceVersion": version}}
            return await self.request("PATCH", path, body, "application/strategic-merge-patch+json")
        wanted = merged(current, patch)["metadata"]
        steps = [{"op": "test", "path": "/metadata/resourceVersion", "value": version}]
        steps += [
            {"op": "add", "path": f"/metadata/{k}", "value": wanted[k]} for k in patch["metadata"]
        ]
        try:
            return await self.request("PATCH", path, steps, "application/json-patch+json")
        except ApiError as error:
            raise ApiError(409 if error.status == 422 else error.status, str(error)) from None


class Poller(Attacher):
    """Keeps no watch, writes JSON and strategic merge patches, and predates ReadWriteOncePod."""

    api_type = PollingApi

    async def protect_pv(self, va):
        if (await self.volume_spec(va))["accessModes"] == ["ReadWriteOncePod"]:
            raise LookupError("unknown access mode")
        return await super().protect_pv(va)
