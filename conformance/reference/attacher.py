"""The attach and detach protocol, as a worked example.

Watches only say when to look. Every decision is made on an object that was just read, and every
write names the version that it was based on, so there is no cache to be stale.
"""

import asyncio
import base64
import contextlib
import json
import logging
from argparse import Namespace
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from conformance.reference.api import CSI_NODES, PVS, VAS, KubeClient, KubeError, Object
from conformance.reference.plugin import CallError, CsiClient, error_code
from conformance.reference.queue import Queue

NODE_IDS = "reference.csi-conformance.example/node-ids"
MAX_ERROR_BYTES = 1024

log = logging.getLogger(__name__)


class ReferenceAttacher:
    api_type, plugin_type, queue_type = KubeClient, CsiClient, Queue

    def __init__(self, options: Namespace) -> None:
        self.options = options
        retry = options.retry_interval_start, options.retry_interval_max
        self.vas = self.queue_type(self.sync_va, *retry)
        self.pvs = self.queue_type(self.sync_pv, *retry)
        self.seen: dict[str, object] = {}
        self.drifted: set[str] = set()
        self.refused: set[tuple[str, bool]] = set()

    async def run(self) -> None:
        self.api = self.api_type(Path(self.options.kubeconfig))
        self.plugin = self.plugin_type(self.options.csi_address, self.options.timeout)
        self.api.resync = self.options.resync
        self.plugin.default_fstype = self.options.default_fstype
        await self.plugin.connect()
        log.info("serving %s", self.plugin.name)
        await asyncio.gather(
            self.api.follow(VAS, self.see_va),
            self.api.follow(PVS, self.see_pv),
            self.keep_listing(),
        )

    @property
    def finalizer(self) -> str:
        return f"reference.csi-conformance.example/{self.plugin.name}"

    @property
    def can_publish(self) -> bool:
        return "PUBLISH_UNPUBLISH_VOLUME" in self.plugin.capabilities

    def ours(self, va: Object) -> bool:
        return bool(va["spec"]["attacher"] == self.plugin.name)

    def holds(self, item: Object) -> bool:
        return self.finalizer in finalizers(item)

    def see_va(self, va: Object, gone: bool) -> None:
        name = va["metadata"]["name"]
        # Only these call for work. Waking up for our own error report would undo the back-off.
        gist = va["metadata"]["uid"], deleting(va), attached(va)
        if gone:
            self.seen.pop(name, None)
            if pv_name(va):
                self.pvs.add(pv_name(va))
        elif self.ours(va) and self.seen.get(name) != gist:
            self.seen[name] = gist
            self.vas.add(name)

    def see_pv(self, pv: Object, gone: bool) -> None:
        if not gone and deleting(pv) and self.holds(pv):
            self.pvs.add(pv["metadata"]["name"])

    async def sync_va(self, name: str) -> None:
        va = await self.api.get(VAS, name)
        if not va or not self.ours(va) or (va["metadata"]["uid"], deleting(va)) in self.refused:
            return
        try:
            await (self.detach(va) if deleting(va) else self.attach(va))
        except (CallError, LookupError) as error:
            if isinstance(error, CallError) and error.code == "UNIMPLEMENTED":
                self.refused.add((va["metadata"]["uid"], deleting(va)))
            await self.report(va, "detachError" if deleting(va) else "attachError", str(error))
            raise

    async def attach(self, va: Object) -> None:
        name = va["metadata"]["name"]
        if attached(va) and name not in self.drifted:
            return
        context: dict[str, str] = {}
        if self.can_publish:
            spec = await self.protect_pv(va)
            node_id = await self.node_id(va)
            # From here on the volume may be published, so the record of that is stored first.
            protected = await self.protect_va(va, node_id)
            if not protected or deleting(protected):
                return
            va = protected
            context = await self.plugin.publish(spec, node_id, await self.secrets(spec))
        # A merge patch keeps the keys that it does not name.
        metadata = dict.fromkeys(va["status"].get("attachmentMetadata", ())) | context
        await self.set_status(va, attached=True, attachmentMetadata=metadata, attachError=None)
        self.drifted.discard(name)

    async def detach(self, va: Object) -> None:
        # The finalizer decides, not the status: a publish that timed out may have happened.
        remaining: Object | None = va
        if self.holds(va):
            if self.can_publish:
                await self.unpublish(va)
            # The finalizer goes first. Beside it, `attached: false` would ask for another call.
            remaining = await self.release(VAS, va)
        # Someone else's finalizer may keep the object, and they may be waiting for this.
        if remaining and (attached(remaining) or remaining["status"].get("detachError")):
            await self.set_status(
                remaining, attached=False, attachmentMetadata=None, detachError=None
            )

    async def unpublish(self, va: Object) -> None:
        """Only OK means detached. NOT_FOUND, like any error, means "may still be attached"."""
        spec = await self.volume_spec(va)
        for node_id in node_ids(va) or [await self.node_id(va)]:
            await self.plugin.unpublish(spec, node_id, await self.secrets(spec))

    async def sync_pv(self, name: str) -> None:
        pv = await self.api.get(PVS, name)
        if pv and deleting(pv) and self.holds(pv) and not await self.in_use(name):
            await self.release(PVS, pv)

    async def in_use(self, pv: str) -> bool:
        return any(pv_name(va) == pv for va in await self.api.items(VAS))

    async def keep_listing(self) -> None:
        while {"LIST_VOLUMES", "LIST_VOLUMES_PUBLISHED_NODES"} <= self.plugin.capabilities:
            try:
                await self.find_drift()
            except (KubeError, CallError, LookupError) as error:
                log.warning("listing volumes: %s", error)
            await asyncio.sleep(self.options.reconcile_sync)

    async def find_drift(self) -> None:
        # VolumeAttachments are read first, so the listing is newer than each `attached: true`.
        vas = [va for va in await self.api.items(VAS) if self.ours(va) and attached(va)]
        published = await self.plugin.published_nodes(self.options.max_entries)
        for va in vas:
            try:
                nodes = published.get((await self.volume_spec(va))["csi"]["volumeHandle"], [])
                ids = node_ids(va) or [await self.node_id(va)]
            except LookupError:
                continue  # One broken object must not hide the others' drift.
            if nodes is not None and not deleting(va) and set(nodes).isdisjoint(ids):
                self.drifted.add(va["metadata"]["name"])
                self.vas.add(va["metadata"]["name"])

    async def protect_pv(self, va: Object) -> Object:
        """Put our finalizer on the PV, if there is one, and return the volume's spec."""
        if not pv_name(va):
            return await self.volume_spec(va)

        def edit(pv: Object) -> Object:
            if deleting(pv):
                raise LookupError(f"PersistentVolume {pv_name(va)} is being deleted")
            return {} if self.holds(pv) else {"metadata": self.with_finalizer(pv)}

        pv = await self.api.update(PVS, await self.require(PVS, pv_name(va)), edit)
        if not pv:
            raise LookupError(f"PersistentVolume {pv_name(va)} is gone")
        return dict(pv["spec"])

    async def protect_va(self, va: Object, node_id: str) -> Object | None:
        """Store the finalizer and the node's ID, which may be gone or changed by the detach."""

        def edit(va: Object) -> Object:
            if deleting(va) or (self.holds(va) and node_id in node_ids(va)):
                return {}
            annotations = {NODE_IDS: json.dumps(sorted({*node_ids(va), node_id}))}
            return {"metadata": self.with_finalizer(va) | {"annotations": annotations}}

        return await self.api.update(VAS, va, edit)

    def with_finalizer(self, item: Object) -> Object:
        return {"finalizers": list(dict.fromkeys([*finalizers(item), self.finalizer]))}

    async def release(self, collection: str, item: Object) -> Object | None:
        def edit(item: Object) -> Object:
            return {
                "metadata": {"finalizers": [f for f in finalizers(item) if f != self.finalizer]}
            }

        return await self.api.update(collection, item, edit)

    async def set_status(self, va: Object, **status: object) -> None:
        await self.api.update(VAS, va, constant({"status": status}), "/status")

    async def report(self, va: Object, field: str, message: str) -> None:
        fitting = message.encode()[:MAX_ERROR_BYTES].decode(errors="ignore")
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        error = {"message": fitting, "time": now, "errorCode": error_code(message)}
        with contextlib.suppress(KubeError):  # The next attempt reports again.
            await self.set_status(va, **{field: error})

    async def volume_spec(self, va: Object) -> Object:
        inline = va["spec"]["source"].get("inlineVolumeSpec")
        return dict(inline or (await self.require(PVS, pv_name(va)))["spec"])

    async def node_id(self, va: Object) -> str:
        node = await self.require(CSI_NODES, va["spec"]["nodeName"])
        for driver in node["spec"].get("drivers") or []:
            if driver["name"] == self.plugin.name:
                return str(driver["nodeID"])
        raise LookupError(f"CSINode {va['spec']['nodeName']} does not list {self.plugin.name}")

    async def secrets(self, spec: Object) -> dict[str, str]:
        if not (ref := spec["csi"].get("controllerPublishSecretRef")):
            return {}
        secret = await self.require(f"/api/v1/namespaces/{ref['namespace']}/secrets", ref["name"])
        return {key: base64.b64decode(data).decode() for key, data in secret["data"].items()}

    async def require(self, collection: str, name: str) -> Object:
        if not (item := await self.api.get(collection, name)):
            raise LookupError(f"{collection}/{name} does not exist")
        return item


def constant(patch: Object) -> Callable[[Object], Object]:
    return lambda _: patch


def finalizers(item: Object) -> list[str]:
    return list(item["metadata"].get("finalizers", []))


def deleting(item: Object) -> bool:
    return "deletionTimestamp" in item["metadata"]


def attached(va: Object) -> bool:
    return bool(va["status"].get("attached"))


def pv_name(va: Object) -> str:
    return str(va["spec"]["source"].get("persistentVolumeName", ""))


def node_ids(va: Object) -> list[str]:
    return list(json.loads(va["metadata"].get("annotations", {}).get(NODE_IDS, "[]")))
