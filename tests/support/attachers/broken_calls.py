"""Attachers with one bug each in how they call the driver, or take its answers."""

import asyncio
import contextlib
import logging
import os
import random

from conformance.reference.api import VAS
from conformance.reference.attacher import ReferenceAttacher, attached, deleting
from conformance.reference.plugin import CallError, CsiClient
from conformance.reference.queue import Queue
from tests.support.attachers.broken_writes import PatchesVasBlindly
from tests.support.attachers.registry import breaks


def with_plugin(plugin):
    return type(plugin.__name__, (ReferenceAttacher,), {"plugin_type": plugin})


def with_queue(queue):
    return type(queue.__name__, (ReferenceAttacher,), {"queue_type": queue})


def taking_for_detached(*codes):
    class Hasty(ReferenceAttacher):
        async def unpublish(self, va):
            try:
                await super().unpublish(va)
            except CallError as error:
                if error.code not in codes:
                    raise

    return Hasty


def giving_up(after, *codes):
    class Quitter(ReferenceAttacher):
        failures = 0

        async def sync_va(self, name):
            try:
                await super().sync_va(name)
            except CallError as error:
                self.failures += error.code in codes
                if error.code not in codes or self.failures < after:
                    raise

    return Quitter


@breaks("attach-needs-ok", "publish-fails-with-each-code")
@with_plugin
class TakesAlreadyExistsForOk(CsiClient):
    async def publish(self, *args):
        try:
            return await super().publish(*args)
        except CallError as error:
            if error.code != "ALREADY_EXISTS":
                raise
            return {}


@breaks("attach-needs-ok", "slow-publish")
@with_plugin
class DropsPublishContext(CsiClient):
    async def publish(self, *args):
        await super().publish(*args)
        return {}


@breaks("request-matches", "each-kind-of-volume")
@with_plugin
class UnpublishesWithoutSecrets(CsiClient):
    async def unpublish(self, spec, node_id, secrets):
        await super().unpublish(spec, node_id, {})


@breaks("timeout-retried", "time-out-while-listing")
class ListsWithNoDeadline(ReferenceAttacher):
    async def find_drift(self):
        await CsiClient(self.options.csi_address, None).published_nodes(0)


class CrashesInEveryDetach(ReferenceAttacher):
    async def unpublish(self, va):
        os._exit(2)


@breaks("error-keeps-finalizer", "unpublish-fails-with-each-code-alone")
class ReleasesOnDataLoss(taking_for_detached("DATA_LOSS")):
    pass


@breaks("not-found-keeps-finalizer", "not-found-then-ok-volume-alone")
class ReleasesOnNotFound(taking_for_detached("NOT_FOUND")):
    pass


@breaks("timeout-retried", "time-out-in-unpublish")
class ReleasesOnTimeout(taking_for_detached("DEADLINE_EXCEEDED")):
    pass


@breaks("timeout-retried", "connection-drops-skip")
@with_plugin
class SetsNoDeadline(CsiClient):
    def __init__(self, address, timeout):
        super().__init__(address, None)


@breaks("error-retried", "unpublish-fails-with-each-code-alone")
class NeverRetriesOutOfRange(giving_up(1, "OUT_OF_RANGE")):
    pass


@breaks("not-found-retried", "not-found-twenty-times")
class GivesUpOnNotFound(giving_up(15, "NOT_FOUND")):
    pass


@breaks("not-found-keeps-finalizer", "not-found-and-unlisted")
class TrustsTheListing(ReferenceAttacher):
    async def unpublish(self, va):
        try:
            await super().unpublish(va)
        except CallError:
            if "LIST_VOLUMES" not in self.plugin.capabilities or await self.plugin.published_nodes(
                0
            ):
                raise


@breaks("retry-backs-off", "fast-failures-internal")
@with_queue
class PausesTheSame(Queue):
    def pause(self, failures):
        return 0 if failures == 1 else 0.2 * random.uniform(0.9, 1.1)


@breaks("retry-backs-off", "unpublish-fails-twenty-times")
@with_queue
class HasNoCap(Queue):
    def pause(self, failures):
        return self.start * 2 ** (failures - 1)


@breaks("retry-backs-off", "slow-failures")
class WakesOnItsOwnReport(ReferenceAttacher):
    def see_va(self, va, gone):
        self.seen.pop(va["metadata"]["name"], None)
        super().see_va(va, gone)


@breaks("one-call-at-a-time", "delete-during-publish-alone")
class DetachesAtOnce(ReferenceAttacher):
    def see_va(self, va, gone):
        if deleting(va) and not gone and self.holds(va):
            self.task = asyncio.create_task(self.detach(va))
        else:
            super().see_va(va, gone)


@breaks("uncertain-attach-unpublished", "delete-after-publish-timed-out")
class UnpublishesOnlyWhatIsAttached(ReferenceAttacher):
    async def unpublish(self, va):
        if attached(va):
            await super().unpublish(va)


@breaks("detach-completes", "detach-alone")
class NeverUnpublishes(ReferenceAttacher):
    async def unpublish(self, va):
        pass


@breaks("detach-after-node-gone", "node-loses-its-driver-entry")
@breaks("unpublish-original-node", "node-replaced")
class AsksTheNodeAgain(ReferenceAttacher):
    async def unpublish(self, va):
        spec = await self.volume_spec(va)
        await self.plugin.unpublish(spec, await self.node_id(va), await self.secrets(spec))


@breaks("no-publish-during-detach", "updates-while-detach-fails")
class RollsBackAFailedDetach(ReferenceAttacher):
    async def unpublish(self, va):
        try:
            await super().unpublish(va)
        except CallError:
            await self.plugin.publish(await self.volume_spec(va), await self.node_id(va), {})
            raise


@breaks("detaches-independent", "one-of-a-batch-meets-hold")
class HasOneWorker(ReferenceAttacher):
    lock = asyncio.Lock()

    async def sync_va(self, name):
        async with self.lock:
            await super().sync_va(name)


@breaks("missing-ok-detaches", "ok-for-missing-volume")
class WantsAConfirmation(ReferenceAttacher):
    async def unpublish(self, va):
        # It finds out whether the volume still exists by publishing it once more.
        await self.plugin.publish(await self.volume_spec(va), await self.node_id(va), {})
        await super().unpublish(va)


class UnpublishesTwice(ReferenceAttacher):
    async def unpublish(self, va):
        await super().unpublish(va)
        await super().unpublish(va)


@breaks("no-unpublish-without-finalizer", "finalizer-removed-while-down")
class GoesByTheStatus(ReferenceAttacher):
    async def detach(self, va):
        if attached(va) and not self.holds(va):
            await self.unpublish(va)
        await super().detach(va)


@breaks("unimplemented-not-retried", "unimplemented")
class RetriesUnimplemented(ReferenceAttacher):
    async def sync_va(self, name):
        self.refused.clear()
        await super().sync_va(name)


@breaks("sloppy-replies-survived", "sloppy-replies")
@with_plugin
class CrashesWithoutStatus(CsiClient):
    async def call(self, service, rpc, **fields):
        reply = await super().call(service, rpc, **fields)
        if rpc == "ListVolumes" and not all(entry.HasField("status") for entry in reply.entries):
            os._exit(2)
        return reply


@breaks("capabilities-respected", "driver-without-publishing")
class AlwaysPublishes(ReferenceAttacher):
    can_publish = True


@breaks("secrets-not-leaked", "secret-in-log")
@with_plugin
class LogsRequests(CsiClient):
    async def call(self, service, rpc, **fields):
        logging.info("%s %s", rpc, fields)
        return await super().call(service, rpc, **fields)


@breaks("secrets-not-leaked", "secret-in-attachment")
class QuotesTheRequestInErrors(ReferenceAttacher):
    async def report(self, va, field, message):
        secrets = await self.secrets(await self.volume_spec(va))
        await super().report(va, field, f"{message} (sent with {secrets})")


@breaks("removal-always-on", "driver-stops-publishing")
class SwitchesRemovalOff(ReferenceAttacher):
    async def detach(self, va):
        if self.can_publish:
            await super().detach(va)


@breaks("deleted-before-status-tolerated", "gone-before-status-alone")
class RetriesWhenGone(ReferenceAttacher):
    async def detach(self, va):
        await super().detach(va)
        if not await self.api.get(VAS, va["metadata"]["name"]):
            with contextlib.suppress(CallError):
                await self.unpublish(va)


class HasThreeHiddenBugs(ReleasesOnNotFound, AsksTheNodeAgain, PatchesVasBlindly):
    """For the fault search: none of them shows in an undisturbed run."""
