"""Attachers with a bug in how they live as a process: their log, replicas, upgrades and rights."""

import asyncio
from pathlib import Path

from conformance.reference.api import VAS
from conformance.reference.attacher import ReferenceAttacher, attached
from conformance.reference.election import Election
from conformance.reference.plugin import CallError
from tests.support.attachers.migrator import Migrator
from tests.support.attachers.registry import breaks


@breaks("secrets-not-leaked", "secret-in-log")
class LogsTheSecretInAFlood(ReferenceAttacher):
    async def secrets(self, spec):
        secrets = await super().secrets(spec)
        if not getattr(self, "flooded", False):
            self.flooded = True
            flood = f"{'.' * 99}\n" * 11_000
            print(flood, secrets, flood)
        return secrets


class Exits(ReferenceAttacher):
    async def run(self):
        raise SystemExit("nothing to watch")


class AsksForV1beta1(Exits):
    async def run(self):
        api = self.api_type(Path(self.options.kubeconfig))
        await api.request("GET", "/apis/storage.k8s.io/v1beta1/volumeattachments")
        await super().run()


@breaks("one-leader-acts", "leader-cut-off")
class WorksOnWithoutItsLease(ReferenceAttacher):
    class election_type(Election):
        async def keep_lease(self):
            while True:
                await super().keep_lease()


@breaks("one-leader-acts", "leader-waits-for-driver")
class RenewsOnlyBetweenCalls(ReferenceAttacher):
    calls = 0

    async def attach(self, va):
        RenewsOnlyBetweenCalls.calls += 1
        try:
            await super().attach(va)
        finally:
            RenewsOnlyBetweenCalls.calls -= 1

    class election_type(Election):
        async def claim(self):
            return not RenewsOnlyBetweenCalls.calls and await super().claim()


@breaks("standby-takes-over", "leader-driver-dies")
class LeadsWithoutADriver(ReferenceAttacher):
    class election_type(Election):
        async def watch_driver(self):
            await asyncio.Event().wait()


@breaks("lease-released", "leader-terminated")
class KeepsItsLease(ReferenceAttacher):
    class election_type(Election):
        async def release(self):
            pass


@breaks("migrated-volumes-detach", "in-tree-volumes")
class TranslatesOnlyToAttach(Migrator):
    async def volume_spec(self, va):
        return await ReferenceAttacher.volume_spec(self, va)


@breaks("migrated-volumes-detach", "in-tree-volumes-listed-in-full")
class MissesItsVolumesInTheListing(Migrator):
    async def find_drift(self):
        await self.plugin.published_nodes(0)
        await publish_all_again(self)


async def publish_all_again(attacher):
    for va in filter(attached, await attacher.api.items(VAS)):
        attacher.drifted.add(va["metadata"]["name"])
        attacher.vas.add(va["metadata"]["name"])


class TakesAFailedListingForEmpty(ReferenceAttacher):
    async def find_drift(self):
        try:
            await super().find_drift()
        except CallError:
            await publish_all_again(self)


@breaks("upgrade-detaches", "rollback")
class RenamesItsFinalizer(ReferenceAttacher):
    finalizer = "renamed.csi-conformance.example/attached"


@breaks("within-rbac", "with-its-own-roles")
class ListsPodsInProtobuf(ReferenceAttacher):
    async def node_id(self, va):
        headers = {"Accept": "application/vnd.kubernetes.protobuf"}
        async with self.api._session.get("/api/v1/pods", headers=headers):
            return await super().node_id(va)
