"""Attachers with one bug each in their look-ups, listings, flags, status or start."""

import asyncio
import contextlib
import os
import sys

from conformance.reference.api import PVS, KubeError
from conformance.reference.attacher import (
    ReferenceAttacher,
    attached,
    deleting,
    node_ids,
    pv_name,
)
from conformance.reference.plugin import CallError, CsiClient
from conformance.reference.queue import Queue
from tests.support.attachers.broken_calls import with_plugin, with_queue
from tests.support.attachers.broken_rarely import Relisting
from tests.support.attachers.broken_writes import CachingApi
from tests.support.attachers.migrator import Migrator
from tests.support.attachers.registry import breaks


@breaks("keeps-running", "detach-alone")  # which does not name the rule
class PanicsInADetach(ReferenceAttacher):
    async def unpublish(self, va):
        print("panic: nil pointer dereference\n\ngoroutine 1 [running]:", file=sys.stderr)
        os._exit(2)


@breaks("keeps-running", "pvs-that-cannot-be-served")
class PanicsWithoutACsiSource(ReferenceAttacher):
    async def secrets(self, spec):
        if "csi" not in spec:
            os._exit(2)
        return await super().secrets(spec)


@breaks("migrated-volumes-detach", "migration-of-annotated-pv-rolled-back")
class TakesAnyAnnotationForMigrated(Migrator):
    def unwanted(self, pv):
        return deleting(pv) or not pv["metadata"].get("annotations")


def sharing_a_deadline(*rpcs):
    class Hurried(CsiClient):
        left = 1.0

        async def call(self, service, rpc, **fields):
            if rpc not in rpcs:
                return await super().call(service, rpc, **fields)
            began = asyncio.get_running_loop().time()
            try:
                return await asyncio.wait_for(super().call(service, rpc, **fields), self.left)
            except TimeoutError:
                os._exit(1)
            finally:
                self.left -= asyncio.get_running_loop().time() - began

    return Hurried


@breaks("keeps-running", "slow-identity-calls")
@with_plugin
class HasOneSecondForTheName(sharing_a_deadline("GetPluginInfo", "GetPluginCapabilities")):
    pass


@breaks("slow-start-survived", "slow-capabilities")
@with_plugin
class HasOneSecondForCapabilities(
    sharing_a_deadline("GetPluginCapabilities", "ControllerGetCapabilities")
):
    pass


@breaks("unknown-is-not-detached", "detach-lacks-an-object")
class TakesAMissingPvForDetached(ReferenceAttacher):
    async def unpublish(self, va):
        if await self.api.get(PVS, pv_name(va)):
            await super().unpublish(va)


@breaks("secrets-current", "secret-is-rotated")
class CachesSecrets(ReferenceAttacher):
    known = None

    async def secrets(self, spec):
        self.known = self.known or await super().secrets(spec)
        return self.known


@breaks("detach-after-node-gone", "node-replaced-and-then-gone")
class StoresOnlyTheFirstNodeId(ReferenceAttacher):
    async def protect_va(self, va, node_id):
        return va if node_ids(va) else await super().protect_va(va, node_id)


@breaks("request-matches", "volumes-with-only-publish-readonly")
@with_plugin
class MixesUpTwoCapabilities(CsiClient):
    async def connect(self):
        await super().connect()
        if len(self.capabilities & {"PUBLISH_READONLY", "SINGLE_NODE_MULTI_WRITER"}) == 1:
            self.capabilities ^= {"PUBLISH_READONLY", "SINGLE_NODE_MULTI_WRITER"}


@breaks("api-error-converges", "no-attach-needed-and-writes-fail")
class WritesOnceIfNoAttachIsNeeded(ReferenceAttacher):
    async def attach(self, va):
        with contextlib.suppress(*[] if self.can_publish else [KubeError]):
            await super().attach(va)


@breaks("listing-not-misread", "driver-pages-unasked")
class PublishesWhatTheFirstPageLacks(Relisting):
    async def find_drift(self):
        vas = await self.attached_vas()
        size = self.options.max_entries
        page = await self.plugin.call("Controller", "ListVolumes", max_entries=size)
        listed = {entry.volume.volume_id: entry.status.published_node_ids for entry in page.entries}
        for va in vas:
            handle = (await self.volume_spec(va))["csi"]["volumeHandle"]
            if node_ids(va)[0] not in listed.get(handle, ()):
                self.publish_again(va)


@breaks("attach-needs-ok", "republished-as-another-device")
class KeepsTheOldDevicePath(ReferenceAttacher):
    async def set_status(self, va, **status):
        if not (attached(va) and status.get("attached")):
            await super().set_status(va, **status)


@breaks("attach-needs-ok", "success-after-errors")
class LeavesTheAttachError(ReferenceAttacher):
    async def set_status(self, va, **status):
        if status.get("attached"):
            del status["attachError"]
        await super().set_status(va, **status)


@breaks("no-stale-error", "success-before-error-is-seen")
class ClearsOnlyAnErrorThatItSees(ReferenceAttacher):
    api_type = CachingApi

    def see_va(self, va, gone):
        self.api.cache[va["metadata"]["name"]] = None if gone else va
        super().see_va(va, gone)

    async def set_status(self, va, **status):
        if status.get("attached") and "attachError" not in va["status"]:
            del status["attachError"]
        await super().set_status(va, **status)


@breaks("no-stale-error", "start-with-late-pvs")
class AttachesBeforeItKnowsAnyPv(ReferenceAttacher):
    known = frozenset()

    def see_pv(self, pv, gone):
        self.known |= {pv["metadata"]["name"]}
        super().see_pv(pv, gone)

    async def protect_pv(self, va):
        if pv_name(va) not in self.known:
            raise LookupError("no such PersistentVolume")
        return await super().protect_pv(va)


@breaks("pv-outlives-attachment", "start-with-late-attachments")
class ReleasesPvsBeforeItKnowsAnyUser(ReferenceAttacher):
    async def in_use(self, pv):
        return bool(self.seen) and await super().in_use(pv)


@breaks("error-code-reported", "node-is-full")
class SetsNoErrorCode(ReferenceAttacher):
    async def report(self, va, field, message):
        await self.set_status(va, **{field: {"message": message}})


@breaks("flags-honoured", "flags-are-high")
@with_plugin
class CapsTheTimeout(CsiClient):
    def __init__(self, address, timeout):
        super().__init__(address, min(timeout, 15))


@breaks("flags-honoured", "flags-are-low")
@with_queue
class NeverForgetsFailures(Queue):
    failures = 0

    def pause(self, failures):
        self.failures += 1
        return super().pause(self.failures)


@breaks("uncertain-attach-unpublished", "delete-during-long-back-off")
class LetsADeletionWaitItsTurn(ReferenceAttacher):
    def see_va(self, va, gone):
        if gone or not deleting(va) or attached(va):
            super().see_va(va, gone)


@breaks("resync-keeps-back-off", "resync-during-long-back-off")
class RetriesOnEachResync(ReferenceAttacher):
    version = None

    def see_va(self, va, gone):
        if self.version == va["metadata"]["resourceVersion"]:
            self.seen.clear()
        self.version = va["metadata"]["resourceVersion"]
        super().see_va(va, gone)


@breaks("republish-retried", "republish-fails")
class RepublishesOncePerListing(ReferenceAttacher):
    async def attach(self, va):
        try:
            await super().attach(va)
        except CallError:
            self.drifted.clear()
            raise


@breaks("pv-finalizer-once", "second-attach-with-stale-pv")
class AppendsToAStalePv(ReferenceAttacher):
    def see_pv(self, pv, gone):
        self.cached = pv

    async def protect_pv(self, va):
        if not self.holds(self.cached):
            patch = [{"op": "add", "path": "/metadata/finalizers/-", "value": self.finalizer}]
            path = f"{PVS}/{pv_name(va)}"
            await self.api.request("PATCH", path, patch, "application/json-patch+json")
        return self.cached["spec"]


@breaks("attach-not-starved", "attach-while-detaches-hang")
class HasTenWorkers(ReferenceAttacher):
    workers = asyncio.Semaphore(10)

    async def sync_va(self, name):
        async with self.workers:
            await super().sync_va(name)
