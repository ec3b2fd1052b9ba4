"""Attachers whose one bug shows only in a narrow situation."""

import asyncio
import contextlib
import os

from conformance.reference.api import CSI_NODES, PVS, VAS, KubeClient, KubeError
from conformance.reference.attacher import (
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


@breaks("finalizer-before-publish", "other-finalizers")  # which does not name the rule
class TakesAnyPvFinalizerForItsOwn(ReferenceAttacher):
    async def protect_pv(self, va):
        pv = await self.require(PVS, pv_name(va))
        return pv["spec"] if finalizers(pv) else await super().protect_pv(va)


@breaks("finalizer-before-publish", "each-kind-of-volume-with-more-capabilities")
class PublishesInlineSpecsFirst(ReferenceAttacher):
    async def protect_va(self, va, node_id):
        if not pv_name(va):
            spec = await self.volume_spec(va)
            await self.plugin.publish(spec, node_id, await self.secrets(spec))
        return await super().protect_va(va, node_id)


@breaks("legal-replies-survived", "not-found-then-ok-volume-alone")
class ExitsOnNotFoundInADetach(ReferenceAttacher):
    async def report(self, va, field, message):
        if deleting(va) and message.startswith("NOT_FOUND"):
            os._exit(1)
        await super().report(va, field, message)


@breaks("no-publish-during-detach", "detach-during-listing")
class PublishesFromAStaleSnapshot(Relisting):
    async def find_drift(self):
        wanted = [(await self.volume_spec(va), node_ids(va)[0]) for va in await self.attached_vas()]
        published = await self.plugin.published_nodes(0)
        for spec, node in wanted:
            if node not in published.get(spec["csi"]["volumeHandle"], ()):
                await self.plugin.publish(spec, node, {})


@breaks("list-reconciles", "detached-behind-its-back")
@breaks("reconciles-all-or-none", "detached-behind-its-back")
class TakesAnyListedNodeForItsOwn(Relisting):
    async def find_drift(self):
        vas = await self.attached_vas()
        published = await self.plugin.published_nodes(self.options.max_entries)
        for va in vas:
            if not published.get((await self.volume_spec(va))["csi"]["volumeHandle"]):
                self.publish_again(va)


@breaks("request-matches", "retry-to-replaced-node")
class RetriesWithTheFirstNodeId(ReferenceAttacher):
    async def node_id(self, va):
        return node_ids(va)[0] if node_ids(va) else await super().node_id(va)


@breaks("request-matches", "slow-publish")
class FindsTheNodeIdByPrefix(ReferenceAttacher):
    async def node_id(self, va):
        drivers = (await self.require(CSI_NODES, va["spec"]["nodeName"]))["spec"]["drivers"]
        return next(d["nodeID"] for d in drivers if d["name"].startswith(self.plugin.name))


@breaks("pv-finalizer-race", "pv-finalizers-shift")
@breaks("others-untouched", "pv-finalizers-shift")
class RemovesItsFinalizerByIndex(ReferenceAttacher):
    async def release(self, collection, item):
        place = f"/metadata/finalizers/{finalizers(item).index(self.finalizer)}"
        path, patch = f"{collection}/{item['metadata']['name']}", [{"op": "remove", "path": place}]
        return await self.api.request("PATCH", path, patch, "application/json-patch+json")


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


@breaks("watch-loss-converges", "changes-after-watch-is-closed")
class GoesDeafAfterACleanClose(ReferenceAttacher):
    class api_type(KubeClient):
        async def watch(self, *args):
            await super().watch(*args)
            await asyncio.Event().wait()


class NeverAttaches(ReferenceAttacher):
    async def attach(self, va):
        await asyncio.Event().wait()
