"""Well-meant limits, caches and fall-backs, which only an odd input or a long fault shows."""

import asyncio
import contextlib
import signal
from datetime import UTC, datetime, timedelta

from conformance.reference.api import PVS, VAS, KubeClient, KubeError
from conformance.reference.attacher import ReferenceAttacher, attached, deleting, pv_name
from conformance.reference.election import Election
from conformance.reference.plugin import CallError, CsiClient
from conformance.reference.queue import Queue
from tests.support.attachers.broken_calls import with_plugin
from tests.support.attachers.registry import breaks


@breaks("calls-independent", "others-attach-during-publish")
class AttachesOneAtATime(ReferenceAttacher):
    lock = asyncio.Lock()

    async def attach(self, va):
        async with self.lock:
            await super().attach(va)


@breaks("error-keeps-finalizer", "unpublish-fails-with-objects-deleted-node")
class ForcesADetachAfterAnHour(ReferenceAttacher):
    async def unpublish(self, va):
        since = datetime.fromisoformat(va["metadata"]["deletionTimestamp"])
        overdue = datetime.now(UTC) - since > timedelta(hours=1)
        with contextlib.suppress(CallError) if overdue else contextlib.nullcontext():
            await super().unpublish(va)


@breaks("detach-completes", "other-drivers-objects")
class TakesAnotherDriversVolumeForItsOwn(ReferenceAttacher):
    async def unpublish(self, va):
        async def place(va):
            return va["spec"]["nodeName"], (await self.volume_spec(va))["csi"]["volumeHandle"]

        wanted = [await place(other) for other in await self.api.items(VAS) if not deleting(other)]
        if await place(va) not in wanted:
            await super().unpublish(va)


@breaks("reconciles-all-or-none", "lost-in-each-way")
class ComparesOnlyStoredNodeIds(ReferenceAttacher):
    async def node_id(self, va):
        if attached(va) and not deleting(va) and va["metadata"]["name"] not in self.drifted:
            raise LookupError("no node ID is stored")
        return await super().node_id(va)


@breaks("error-retried", "causes-of-refusals-are-fixed")
class GivesUpOnAFullNode(ReferenceAttacher):
    async def report(self, va, field, message):
        if message.startswith("RESOURCE_EXHAUSTED"):
            self.refused.add((va["metadata"]["uid"], False))
        await super().report(va, field, message)


@breaks("api-error-converges", "each-write-is-refused-twenty-times")
class TakesARefusedReleaseForDone(ReferenceAttacher):
    async def sync_pv(self, name):
        try:
            await super().sync_pv(name)
        except KubeError as error:
            if error.status != 422:
                raise


@breaks("retry-backs-off", "attempts-fail-outside-the-driver")
class RetriesAPvAtOnce(ReferenceAttacher):
    class Hasty(Queue):
        def pause(self, failures):
            return 0

    def __init__(self, options):
        super().__init__(options)
        self.pvs = self.Hasty(self.sync_pv, 0, 0)


@breaks("pv-outlives-attachment", "reads-fail")
class TakesAFailedListForEmpty(ReferenceAttacher):
    class api_type(KubeClient):
        async def items(self, collection):
            with contextlib.suppress(KubeError):
                return await super().items(collection)
            return []

    def see_pv(self, pv, gone):
        self.last_seen = pv
        super().see_pv(pv, gone)

    async def sync_pv(self, name):
        if not await self.in_use(name):
            await self.release(PVS, self.last_seen)


@breaks("attach-needs-ok", "each-start-up-call-fails")
@with_plugin
class TakesAFailureForNoCapabilities(CsiClient):
    async def connect(self):
        try:
            await super().connect()
        except CallError:
            if not self.name:
                await self.connect()


@breaks("attach-needs-ok", "errors-change")
class ReportsOnlyTheFirstError(ReferenceAttacher):
    async def report(self, va, field, message):
        if not va["status"].get(field):
            await super().report(va, field, message)


@breaks("request-matches", "volume-is-redefined")
class RemembersEachPv(ReferenceAttacher):
    def __init__(self, options):
        super().__init__(options)
        self.specs = {}

    async def protect_pv(self, va):
        return self.specs.setdefault(pv_name(va), await super().protect_pv(va))


@breaks("list-reconciles", "lost-and-left-out")
class DistrustsAnEmptyListing(ReferenceAttacher):
    class plugin_type(CsiClient):
        async def published_nodes(self, page_size):
            if not (nodes := await super().published_nodes(page_size)):
                raise LookupError("the listing is empty")
            return nodes


@breaks("stored-names-kept", "generated-pvs-with-driver-name-long")
class FoldsTheCaseOfAFinalizer(ReferenceAttacher):
    @property
    def finalizer(self):
        return f"external-attacher/{self.plugin.name.lower().replace('.', '-')}"


@breaks("attach-needs-ok", "deleted-while-each-write-fails")  # Its second life shows it.
class KeepsAnUnsavedAnswer(ReferenceAttacher):
    def __init__(self, options):
        super().__init__(options)
        self.unsaved = {}

    async def attach(self, va):
        if status := self.unsaved.get(va["metadata"]["name"]):
            await self.set_status(va, **status)
        else:
            await super().attach(va)

    async def set_status(self, va, **status):
        if status.get("attached"):
            self.unsaved[va["metadata"]["name"]] = status
        await super().set_status(va, **status)
        if status.get("attached"):
            del self.unsaved[va["metadata"]["name"]]


@breaks("standby-takes-over", "leader-is-replaced")
class IgnoresSigterm(ReferenceAttacher):
    class election_type(Election):
        async def lead(self):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, lambda: None)
            await super().lead()


@breaks("retry-backs-off", "listings-keep-failing-at-page-later")
@with_plugin
class ListsAgainAtOnce(CsiClient):
    async def published_nodes(self, page_size):
        while True:
            with contextlib.suppress(CallError):
                return await super().published_nodes(page_size)


@breaks("listing-not-misread", "listing-of-many-pages")
@with_plugin
class ReadsAHundredPages(CsiClient):
    async def call(self, service, rpc, **fields):
        reply = await super().call(service, rpc, **fields)
        if rpc == "ListVolumes":
            self.pages = self.pages + 1 if fields["starting_token"] else 1
            reply.next_token = reply.next_token if self.pages < 100 else ""
        return reply


@breaks("error-keeps-finalizer", "unpublish-fails-with-each-code-held")
class ReadsSuccessInAMessage(ReferenceAttacher):
    async def unpublish(self, va):
        try:
            await super().unpublish(va)
        except CallError as error:
            if "already detached" not in str(error):
                raise


@breaks("timeout-retried", "unpublish-keeps-timing-out")
class KeepsQuietAboutATimeOut(ReferenceAttacher):
    async def report(self, va, field, message):
        if not message.startswith("DEADLINE_EXCEEDED"):
            await super().report(va, field, message)
