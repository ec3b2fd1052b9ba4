"""Attachers that keep every rule by other means than the reference."""

import asyncio
import contextlib
import copy
import os
import random
import signal
import time

from conformance.reference.api import VAS, KubeClient, KubeError
from conformance.reference.attacher import ReferenceAttacher, attached, finalizers
from conformance.reference.plugin import CallError, CsiClient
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


class PutApi(KubeClient):
    async def write(self, path, current, patch):
        return await self.request("PUT", path, merged(current, patch))


class JitteredQueue(Queue):
    def pause(self, failures):
        return 0 if failures == 1 else super().pause(failures) * random.uniform(0.5, 1)


class Putter(ReferenceAttacher):
    """Writes whole objects, retries at once and then with jitter, and spares some writes."""

    api_type, queue_type = PutApi, JitteredQueue
    finalizer = "putter.storage.kubernetes.io/attached"

    async def protect_va(self, va, node_id):
        return va if self.holds(va) and attached(va) else await super().protect_va(va, node_id)

    async def release(self, collection, item):
        left = await super().release(collection, item)
        return left if collection != VAS or (left and finalizers(left)) else None


class PollingApi(KubeClient):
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
        except KubeError as error:
            raise KubeError(409 if error.status == 422 else error.status, str(error)) from None


class Poller(ReferenceAttacher):
    """Keeps no watch, writes JSON and strategic merge patches, and predates ReadWriteOncePod."""

    api_type = PollingApi

    async def protect_pv(self, va):
        if (await self.volume_spec(va))["accessModes"] == ["ReadWriteOncePod"]:
            raise LookupError("unknown access mode")
        return await super().protect_pv(va)


class Throttled(ReferenceAttacher):
    """Makes 20 API requests a second: client-go's default rate, at a time scale of 0.25."""

    class api_type(KubeClient):
        full_at = 0

        async def request(self, *arguments, **options):
            now = time.monotonic()
            self.full_at = max(self.full_at, now) + 1 / 20
            await asyncio.sleep(self.full_at - now - 10 / 20)
            return await super().request(*arguments, **options)


class Eager(ReferenceAttacher):
    """Protects a PV as soon as it sees it, and sends a method no more after UNIMPLEMENTED."""

    class plugin_type(CsiClient):
        lacking = frozenset()

        async def call(self, service, rpc, **fields):
            if rpc in self.lacking:
                raise CallError("UNIMPLEMENTED", f"the driver lacks {rpc}")
            try:
                return await super().call(service, rpc, **fields)
            except CallError as error:
                if error.code == "UNIMPLEMENTED":
                    self.lacking |= {rpc}
                raise

    writing = asyncio.Lock()

    def see_pv(self, pv, gone):
        if not gone and pv["spec"]["csi"]["driver"] == self.plugin.name:
            self.pvs.add(pv["metadata"]["name"])

    async def sync_pv(self, name):
        with contextlib.suppress(LookupError):  # It is going, or gone.
            await self.protect_pv({"spec": {"source": {"persistentVolumeName": name}}})
        await super().sync_pv(name)

    async def protect_pv(self, va):
        async with self.writing:
            return await super().protect_pv(va)


class StopsAtABreakpoint(ReferenceAttacher):
    """Stops before its first unpublish, until someone sends it SIGCONT."""

    stopped = False

    async def unpublish(self, va):
        if not self.stopped:
            self.stopped = True
            print("stopping", os.getpid())
            os.kill(os.getpid(), signal.SIGSTOP)
        await super().unpublish(va)
