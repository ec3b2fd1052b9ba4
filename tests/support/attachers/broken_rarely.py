"""Attachers whose one bug shows only in a narrow situation."""

import asyncio
import contextlib
import json
import os

from conformance.reference.api import CSI_NODES, PVS, VAS, KubeClient, KubeError
from conformance.reference.attacher import (
    NODE_IDS,
    ReferenceAttacher,
    attached,
    deleting,
    finalizers,
    node_ids,
    pv_name,
)
from conformance.reference.plugin import CallError, CsiClient
from tests.support.attachers.broken_calls import with_plugin
from tests.support.attachers.registry import breaks


class Relisting(ReferenceAttacher):
    async def attached_vas(self):
        vas = await self.api.items(VAS)
        return [va for va in vas if self.ours(va) and attached(va) and not deleting(va)]

    def publish_again(self, va):
        self.drifted.add(va["metadata"]["name"])
        self.vas.add(va["metadata"]["name"])


@breaks("detach-completes", "recreated-at-once")
class RemembersUnpublishesByName(ReferenceAttacher):
    done = frozenset()

    async def unpublish(self, va):
        if va["metadata"]["name"] not in self.done:
            await super().unpublish(va)
            self.done |= {va["metadata"]["name"]}


@breaks("pv-outlives-attachment", "other-finalizers")
class ReleasesAPvOnlyIfAlone(ReferenceAttacher):
    async def release(self, collection, item):
        if collection == PVS and len(finalizers(item)) > 1:
            return item
        return await super().release(collection, item)


@breaks("finalizer-before-publish", "pv-deleted-during-publish")
@breaks("finalizer-before-publish", "other-finalizers")  # which does not name the rule
class TakesAnyPvFinalizerForItsOwn(ReferenceAttacher):
    async def protect_pv(self, va):
        pv = await self.require(PVS, pv_name(va))
        return pv["spec"] if finalizers(pv) else await super().protect_pv(va)


@breaks("finalizer-before-publish", "each-write-meets-error")
class IgnoresAFailedSecondWrite(ReferenceAttacher):
    async def protect_va(self, va, node_id):
        note = {"metadata": {"annotations": {NODE_IDS: json.dumps([node_id])}}}
        va = await self.api.update(VAS, va, lambda va: {} if node_ids(va) else note)
        with contextlib.suppress(KubeError):
            return va and await super().protect_va(va, node_id)
        return va


@breaks("finalizer-before-publish", "each-kind-of-volume-with-more-capabilities")
class PublishesInlineSpecsFirst(ReferenceAttacher):
    async def protect_va(self, va, node_id):
        if not pv_name(va):
            spec = await self.volume_spec(va)
            await self.plugin.publish(spec, node_id, await self.secrets(spec))
        return await super().protect_va(va, node_id)


@breaks("attach-needs-ok", "each-write-meets-error")
@with_plugin
class ForgetsTheContextOnARetry(CsiClient):
    done = frozenset()

    async def publish(self, spec, *args):
        if spec["csi"]["volumeHandle"] in self.done:
            return {}
        context = await super().publish(spec, *args)
        self.done |= {spec["csi"]["volumeHandle"]}
        return context


@breaks("finalizer-before-status", "held-detach-meets-write-faults")
class WritesStatusIfTheReleaseFails(ReferenceAttacher):
    async def release(self, collection, item):
        try:
            return await super().release(collection, item)
        except KubeError:
            if collection == VAS:
                await self.set_status(item, attached=False)
            raise


@breaks("legal-replies-survived", "not-found-then-ok-volume-alone")
class ExitsOnNotFoundInADetach(ReferenceAttacher):
    async def report(self, va, field, message):
        if deleting(va) and message.startswith("NOT_FOUND"):
            os._exit(1)
        await super().report(va, field, message)


@breaks("error-keeps-finalizer", "unpublish-fails-with-objects-deleted-node")
@breaks("timeout-retried", "unpublish-fails-with-objects-deleted-node")
class ForcesTheDetachOfALostNode(ReferenceAttacher):
    async def unpublish(self, va):
        try:
            await super().unpublish(va)
        except CallError as error:
            if error.code == "NOT_FOUND" or await self.api.get(CSI_NODES, va["spec"]["nodeName"]):
                raise


@breaks("uncertain-attach-unpublished", "delete-after-failed-publish-apply")
class SkipsTheUnpublishAfterAlreadyExists(ReferenceAttacher):
    async def unpublish(self, va):
        if "ALREADY_EXISTS" not in va["status"].get("attachError", {}).get("message", ""):
            await super().unpublish(va)


@breaks("no-publish-during-detach", "detach-during-listing")
class PublishesFromAStaleSnapshot(Relisting):
    async def find_drift(self):
        wanted = [(await self.volume_spec(va), node_ids(va)[0]) for va in await self.attached_vas()]
        published = await self.plugin.published_nodes(0)
        for spec, node in wanted:
            if node not in published.get(spec["csi"]["volumeHandle"], ()):
                await self.plugin.publish(spec, node, {})


@breaks("list-reconciles", "detached-behind-its-back")
@breaks("listing-not-misread", "detached-behind-its-back")
class TakesAnyListedNodeForItsOwn(Relisting):
    async def find_drift(self):
        vas = await self.attached_vas()
        published = await self.plugin.published_nodes(self.options.max_entries)
        for va in vas:
            if not published.get((await self.volume_spec(va))["csi"]["volumeHandle"]):
                self.publish_again(va)


@breaks("list-reconciles", "detached-behind-its-back")
class StopsListingAfterAnError(ReferenceAttacher):
    async def find_drift(self):
        try:
            await super().find_drift()
        except CallError:
            await asyncio.Event().wait()


@breaks("publish-once", "nothing-changes")
class PublishesAgainInsteadOfListing(Relisting):
    async def find_drift(self):
        for va in await self.attached_vas():
            self.publish_again(va)


@breaks("request-matches", "retry-to-replaced-node")
class RetriesWithTheFirstNodeId(ReferenceAttacher):
    async def node_id(self, va):
        return node_ids(va)[0] if node_ids(va) else await super().node_id(va)


@breaks("request-matches", "each-kind-of-volume")
class IgnoresTheModeOfInlineSpecs(ReferenceAttacher):
    async def volume_spec(self, va):
        return await super().volume_spec(va) | {"accessModes": ["ReadWriteOnce"]}


@breaks("request-matches", "each-kind-of-volume")
class SendsMountFlagsOnlyWithAType(ReferenceAttacher):
    async def protect_pv(self, va):
        spec = await super().protect_pv(va)
        return spec if spec["csi"].get("fsType") else spec | {"mountOptions": []}


@breaks("request-matches", "slow-publish")
class FindsTheNodeIdByPrefix(ReferenceAttacher):
    async def node_id(self, va):
        drivers = (await self.require(CSI_NODES, va["spec"]["nodeName"]))["spec"]["drivers"]
        return next(d["nodeID"] for d in drivers if d["name"].startswith(self.plugin.name))


@breaks("request-matches", "retries-with-secret")
class SendsTheMaskedSecretOnARetry(ReferenceAttacher):
    masked = False

    async def report(self, *args):
        self.masked = True
        await super().report(*args)

    async def secrets(self, spec):
        secrets = await super().secrets(spec)
        return dict.fromkeys(secrets, "***") if self.masked else secrets


@breaks("pv-outlives-attachment", "pv-deleted-between-publishes")
class ChecksThePvOnlyAtFirst(ReferenceAttacher):
    async def protect_pv(self, va):
        return await (self.volume_spec(va) if self.holds(va) else super().protect_pv(va))


@breaks("va-finalizer-race", "va-finalizers-shift")
@breaks("pv-finalizer-race", "pv-finalizers-shift")
@breaks("others-untouched", "pv-finalizers-shift")
class RemovesItsFinalizerByIndex(ReferenceAttacher):
    async def release(self, collection, item):
        place = f"/metadata/finalizers/{finalizers(item).index(self.finalizer)}"
        path, patch = f"{collection}/{item['metadata']['name']}", [{"op": "remove", "path": place}]
        return await self.api.request("PATCH", path, patch, "application/json-patch+json")


@breaks("retry-backs-off", "fast-failures-internal")
class WakesOnEachNewMessage(ReferenceAttacher):
    said = None

    def see_va(self, va, gone):
        if (said := va["status"].get("attachError", {}).get("message")) and said != self.said:
            self.said = said
            self.seen.pop(va["metadata"]["name"], None)
        super().see_va(va, gone)


@breaks("retry-backs-off", "fast-failures-resource-exhausted")
class HammersAFullNode(ReferenceAttacher):
    async def attach(self, va):
        try:
            await super().attach(va)
        except CallError as error:
            if error.code != "RESOURCE_EXHAUSTED":
                raise
            self.vas.add(va["metadata"]["name"])


@breaks("unpublish-original-node", "old-node-fails")
class TriesTheOldNodeOnce(ReferenceAttacher):
    async def unpublish(self, va):
        with contextlib.suppress(CallError):
            await super().unpublish(va)
        await self.plugin.unpublish(await self.volume_spec(va), await self.node_id(va), {})


@breaks("capabilities-respected", "not-ready-at-first")
@with_plugin
class TakesAFailedProbeForReady(CsiClient):
    async def ready(self):
        try:
            reply = await self.call("Identity", "Probe")
        except CallError as error:
            return error.code != "UNAVAILABLE"
        return not reply.HasField("ready") or reply.ready.value


@breaks("long-error-reported", "long-error")
class CutsInsideACharacter(ReferenceAttacher):
    async def report(self, va, field, message):
        cut = message.encode()[:1024].decode(errors="replace")  # as Go's JSON encoder does
        with contextlib.suppress(KubeError):
            await self.set_status(va, **{field: {"message": cut}})


@breaks("secrets-not-leaked", "secret-in-log")
@with_plugin
class PrintsRequests(CsiClient):
    async def call(self, service, rpc, **fields):
        print(rpc, fields)
        return await super().call(service, rpc, **fields)


@breaks("watch-loss-converges", "changes-after-watch-is-closed")
class GoesDeafAfterACleanClose(ReferenceAttacher):
    class api_type(KubeClient):
        async def watch(self, *args):
            await super().watch(*args)
            await asyncio.Event().wait()


class NeverAttaches(ReferenceAttacher):
    async def attach(self, va):
        await asyncio.Event().wait()
