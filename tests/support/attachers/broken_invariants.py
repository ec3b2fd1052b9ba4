"""Bugs that show only where features meet, or after a fault is over."""

from conformance.reference.api import PVS, KubeError
from conformance.reference.attacher import ReferenceAttacher, attached, pv_name
from conformance.reference.plugin import CallError, CsiClient
from tests.support.attachers.migrator import Migrator, translated
from tests.support.attachers.registry import breaks


@breaks("unpublish-needs-deletion", "each-write-meets-lost-reply")  # A planned fault absorbs it.
class UndoesAPublishIfTheStatusWriteFails(ReferenceAttacher):
    async def set_status(self, va, **status):
        try:
            await super().set_status(va, **status)
        except KubeError:
            if status.get("attached"):
                await self.unpublish(va)
            raise


@breaks("attach-completes", "others-attach-during-publish")
class DropsASecondOperationOnAVolume(ReferenceAttacher):
    working = frozenset()

    async def attach(self, va):
        if pv_name(va) not in self.working:
            self.working |= {pv_name(va)}
            try:
                await super().attach(va)
            finally:
                self.working -= {pv_name(va)}


@breaks("settled-stays-quiet", "updates-after-republish-and-restart")
class NeverForgetsADrift(ReferenceAttacher):
    def see_va(self, va, gone):
        super().see_va(va, gone)
        if not gone and attached(va) and getattr(self, "drifted_once", False):
            self.drifted.add(va["metadata"]["name"])
            self.vas.add(va["metadata"]["name"])

    async def attach(self, va):
        if va["metadata"]["name"] in self.drifted:
            self.drifted_once = True
        await super().attach(va)


@breaks("reconciles-all-or-none", "lost-after-listings-fail")
class ResumesWithAnExpiredToken(ReferenceAttacher):
    class plugin_type(CsiClient):
        failed_at = ""

        async def call(self, service, rpc, **fields):
            if rpc != "ListVolumes":
                return await super().call(service, rpc, **fields)
            fields["starting_token"] = self.failed_at = self.failed_at or fields["starting_token"]
            page = await super().call(service, rpc, **fields)
            self.failed_at = ""
            return page


@breaks("request-matches", "each-teardown-of-in-tree")
class DetachesWithoutThePvsLabels(Migrator):
    async def volume_spec(self, va):
        return translated(await self.require(PVS, pv_name(va)) | {"metadata": {}})


@breaks("request-matches", "generated-pvs-with-driver-name-short")
class KnowsASecretByItsNameAlone(ReferenceAttacher):
    first_seen = None

    async def secrets(self, spec):
        ref = self.first_seen = self.first_seen or spec["csi"]["controllerPublishSecretRef"]
        return await super().secrets({"csi": {"controllerPublishSecretRef": ref}})


@breaks("upgrade-keeps-features", "upgrade-with-optional-features")
class RefusesSeveralAccessModes(ReferenceAttacher):
    async def protect_pv(self, va):
        if len((spec := await super().protect_pv(va))["accessModes"]) > 1:
            raise LookupError("several access modes")
        return spec


@breaks("attach-completes", "not-found-then-ok-volume-alone")  # The fresh volume shows it.
class AttachesNothingAfterAFailedDetach(ReferenceAttacher):
    wedged = False

    async def unpublish(self, va):
        try:
            await super().unpublish(va)
        except CallError:
            self.wedged = True
            raise

    async def attach(self, va):
        if not self.wedged:
            await super().attach(va)


class DetachesEverythingAtEachStart(ReferenceAttacher):
    """The tests of mixed workloads run this one."""

    met = frozenset()

    async def attach(self, va):
        if va["metadata"]["uid"] not in self.met and attached(va):
            await self.unpublish(va)
            self.drifted.add(va["metadata"]["name"])
        self.met |= {va["metadata"]["uid"]}
        await super().attach(va)
