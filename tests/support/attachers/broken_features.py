"""Attachers that have a feature only in part, or that have lost one since the last release."""

from conformance.reference.api import KubeClient
from conformance.reference.attacher import ReferenceAttacher
from conformance.reference.election import Election
from conformance.reference.plugin import CsiClient
from tests.support.attachers.broken_calls import with_plugin
from tests.support.attachers.broken_rarely import Relisting
from tests.support.attachers.registry import breaks


@breaks("request-matches", "retries-with-secret")
class TrimsSecrets(ReferenceAttacher):
    async def secrets(self, spec):
        return {key: value.strip() for key, value in (await super().secrets(spec)).items()}


@breaks("request-matches", "each-kind-of-volume-with-more-capabilities")
@with_plugin
class HasNewerModesOnlyForMounts(CsiClient):
    async def call(self, service, rpc, **fields):
        capability = fields.get("volume_capability", {})
        if "mount" in capability and capability["access_mode"]["mode"] == "SINGLE_NODE_WRITER":
            capability["access_mode"]["mode"] = "SINGLE_NODE_MULTI_WRITER"
        return await super().call(service, rpc, **fields)

    async def publish(self, spec, node_id, secrets):
        if spec["accessModes"] == ["ReadWriteOncePod"]:
            raise LookupError("unknown access mode")
        return await super().publish(spec, node_id, secrets)


@breaks("listing-not-misread", "listings-agree-or-fail")
class StopsAtAnEmptyPage(Relisting):
    async def find_drift(self):
        vas = await self.attached_vas()
        size = self.options.max_entries
        if (await self.plugin.call("Controller", "ListVolumes", max_entries=size)).entries:
            return
        for va in vas:
            self.publish_again(va)


@breaks("watch-loss-converges", "removed-while-one-watch-is-lost")
class MissesWhatANewListLacks(ReferenceAttacher):
    class api_type(KubeClient):
        async def watch(self, collection, version, known, see):
            try:
                await super().watch(collection, version, known, see)
            finally:
                known.clear()


@breaks("flags-honoured", "api-rate-is-low", ignoring=("kube-api-qps", "kube-api-burst"))
class IgnoresItsApiRate(ReferenceAttacher):
    pass


@breaks("upgrade-keeps-features", "upgrade-with-optional-features")
class NoLongerActsOnAListing(ReferenceAttacher):
    async def find_drift(self):
        await self.plugin.published_nodes(self.options.max_entries)


@breaks("upgrade-shares-lease", "upgrade-beside-the-old-leader")
class RenamesItsLease(ReferenceAttacher):
    class election_type(Election):
        async def lead(self):
            self.name += "-v2"
            await super().lead()
