"""The reference attacher, with CSI migration for two kinds of in-tree PV."""

from conformance.reference.api import PVS
from conformance.reference.attacher import ReferenceAttacher, deleting, pv_name
from conformance.reference.plugin import CsiClient


def translated(pv):
    spec, labels = pv["spec"], pv["metadata"].get("labels", {})
    if disk := spec.get("awsElasticBlockStore"):
        handle = disk["volumeID"].rpartition("/")[2]
    elif disk := spec.get("gcePersistentDisk"):
        zone = labels.get("topology.kubernetes.io/zone", "UNSPECIFIED")
        place = f"regions/{zone.split('__')[0][:-2]}" if "__" in zone else f"zones/{zone}"
        handle = f"projects/UNSPECIFIED/{place}/disks/{disk['pdName']}"
        if "ReadWriteMany" in spec["accessModes"]:
            spec = spec | {"accessModes": ["ReadWriteOnce"]}
    else:
        return spec
    attributes = {"partition": str(disk.get("partition", 0))}
    return spec | {"csi": disk | {"volumeHandle": handle, "volumeAttributes": attributes}}


class Migrator(ReferenceAttacher):
    class plugin_type(CsiClient):
        async def published_nodes(self, page_size):
            """A listing gives the project and zone, which a migrated handle may lack."""
            listed = await super().published_nodes(page_size)
            vague = "projects/UNSPECIFIED/zones/UNSPECIFIED/disks/"
            return {vague + id.rpartition("/")[2]: nodes for id, nodes in listed.items()} | listed

    async def volume_spec(self, va):
        if not pv_name(va):
            return await super().volume_spec(va)
        return translated(await self.require(PVS, pv_name(va)))

    async def protect_pv(self, va):
        spec = await super().protect_pv(va)
        return spec if "csi" in spec else await Migrator.volume_spec(self, va)

    def unwanted(self, pv):
        """After a rollback the PV belongs to the in-tree plugin again."""
        target = pv["metadata"].get("annotations", {}).get("pv.kubernetes.io/migrated-to")
        return deleting(pv) or ("csi" not in pv["spec"] and target != self.plugin.name)

    def see_pv(self, pv, gone):
        if not gone and self.unwanted(pv) and self.holds(pv):
            self.pvs.add(pv["metadata"]["name"])

    async def sync_pv(self, name):
        pv = await self.api.get(PVS, name)
        if pv and self.unwanted(pv) and self.holds(pv) and not await self.in_use(name):
            await self.release(PVS, pv)
