"""Attachers with one bug each in how they read or write the API."""

import asyncio
import contextlib
import os

from conformance.reference.api import PVS, VAS, KubeClient, KubeError
from conformance.reference.attacher import (
    ReferenceAttacher,
    constant,
    deleting,
    finalizers,
    pv_name,
)
from tests.support.attachers.registry import breaks

MERGE = "application/merge-patch+json"


def with_api(api):
    return type(api.__name__, (ReferenceAttacher,), {"api_type": api})


def blind_on(collection):
    class Blind(KubeClient):
        async def write(self, path, current, patch):
            if path.startswith(collection):
                return await self.request("PATCH", path, patch, MERGE)
            return await super().write(path, current, patch)

    return Blind


class CachingApi(KubeClient):
    """Reads VolumeAttachments from what the watch has delivered, as an informer does."""

    def __init__(self, kubeconfig):
        super().__init__(kubeconfig)
        self.cache = {}

    async def get(self, collection, name):
        return self.cache.get(name) if collection == VAS else await super().get(collection, name)

    async def write(self, path, current, patch):
        return await self.request("PATCH", path, patch, MERGE)


@breaks("publish-once", "attach-with-slow-watch")
@breaks("unpublish-once-stale", "update-during-unpublish-alone")
class ActsOnItsCache(ReferenceAttacher):
    api_type = CachingApi

    def see_va(self, va, gone):
        self.api.cache[va["metadata"]["name"]] = None if gone else va
        self.seen.pop(va["metadata"]["name"], None)
        super().see_va(va, gone)


@breaks("finalizer-before-status", "detach-alone")
@breaks("unpublish-once", "detach-with-slow-watch-alone")
class WritesStatusFirst(ActsOnItsCache):
    async def detach(self, va):
        if self.holds(va):
            await self.unpublish(va)
            await self.set_status(va, attached=False)
            await self.release(VAS, va)


@breaks("finalizer-before-publish", "finalizer-write-is-slow")
class DoesNotAwaitItsFinalizer(ReferenceAttacher):
    async def protect_va(self, va, node_id):
        self.task = asyncio.create_task(super().protect_va(va, node_id))
        await asyncio.sleep(0.05)
        return va


@breaks("finalizer-before-publish", "finalizer-write-fails-error")
class IgnoresAFailedPvWrite(ReferenceAttacher):
    async def protect_pv(self, va):
        with contextlib.suppress(KubeError):
            return await super().protect_pv(va)
        return await self.volume_spec(va)


class LeavesThePvUnprotected(ReferenceAttacher):
    async def protect_pv(self, va):
        return await self.volume_spec(va)


@breaks("error-keeps-finalizer", "unpublish-fails-after-failed-publish")
class ReportsNoErrors(ReferenceAttacher):
    async def report(self, va, field, message):
        if "INTERNAL" not in message:
            await super().report(va, field, message)


@breaks("detach-completes", "detach-held")
class LeavesTheStatus(ReferenceAttacher):
    async def detach(self, va):
        if self.holds(va):
            await self.unpublish(va)
            await self.release(VAS, va)


@breaks("status-settles", "held-detach-is-killed")
class StopsAtTheFinalizer(ReferenceAttacher):
    async def detach(self, va):
        if self.holds(va):
            await super().detach(va)


@breaks("pv-outlives-attachment", "pv-deleted-during-publish")
class ReleasesThePvAtOnce(ReferenceAttacher):
    async def in_use(self, pv):
        return False


@breaks("pv-outlives-attachment", "restart-while-deleted-pv-is-attached")
class KnowsAPvsUsersOnlyFromMemory(ReferenceAttacher):
    used = frozenset()

    async def protect_pv(self, va):
        self.used |= {pv_name(va)}
        return await super().protect_pv(va)

    async def in_use(self, pv):
        return pv in self.used and await super().in_use(pv)


@breaks("pv-outlives-attachment", "attach-of-deleted-pv")
class AttachesDeletedPvs(ReferenceAttacher):
    async def protect_pv(self, va):
        pv = await self.require(PVS, pv_name(va))
        return pv["spec"] if self.holds(pv) else await super().protect_pv(va)


class ServesEveryDriver(ReferenceAttacher):
    def ours(self, va):
        return True


@breaks("others-untouched", "other-drivers-objects")
class MatchesItsNameByPrefix(ReferenceAttacher):
    def ours(self, va):
        return va["spec"]["attacher"].startswith(self.plugin.name)


@breaks("others-untouched", "other-finalizers")
class MatchesFinalizersByPrefix(ReferenceAttacher):
    async def release(self, collection, item):
        kept = [f for f in finalizers(item) if not f.startswith(self.finalizer)]
        return await self.api.update(collection, item, constant({"metadata": {"finalizers": kept}}))


@breaks("va-finalizer-race", "va-finalizer-is-added")
@with_api
class PatchesVasBlindly(blind_on(VAS)):
    pass


@breaks("pv-finalizer-race", "pv-finalizer-is-removed")
@with_api
class PatchesPvsBlindly(blind_on(PVS)):
    pass


@breaks("recreated-attaches", "recreated-at-each-write-with-watch-held")
class RemembersByName(ReferenceAttacher):
    detached = frozenset()

    async def detach(self, va):
        self.detached |= {va["metadata"]["name"]}
        await super().detach(va)

    async def attach(self, va):
        if va["metadata"]["name"] not in self.detached:
            await super().attach(va)


@breaks("api-error-converges", "each-write-meets-error")
class DoesNotRetryThePvRelease(ReferenceAttacher):
    async def sync_pv(self, name):
        if name not in self.drifted:
            try:
                await super().sync_pv(name)
            except KubeError:
                self.drifted.add(name)


@breaks("restart-converges", "killed-in-each-call-skip")
class KeepsItsRecordInMemory(ReferenceAttacher):
    async def attach(self, va):
        # It takes its own finalizer to mean that another worker is publishing.
        if not self.holds(va) or va["metadata"]["name"] in self.drifted:
            self.drifted.add(va["metadata"]["name"])
            await super().attach(va)


@breaks("restart-converges", "changes-while-down")
class SkipsWhatWasDeletedBeforeItStarted(ReferenceAttacher):
    def see_va(self, va, gone):
        if gone or not deleting(va) or va["metadata"]["name"] in self.seen:
            super().see_va(va, gone)


@breaks("watch-loss-converges", "changes-while-watch-is-lost")
@with_api
class ExitsWhenItsWatchExpires(KubeClient):
    async def watch(self, *args):
        try:
            await super().watch(*args)
        except KubeError:
            os._exit(1)


class NeverReleases(ReferenceAttacher):
    async def release(self, collection, item):
        pass
