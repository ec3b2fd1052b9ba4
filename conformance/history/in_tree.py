"""The in-tree volume plugins that cases use, and how Kubernetes translates their PVs to CSI."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from conformance.history.calls import mapping, texts

ZONE_LABELS = ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone")
"""The first one wins. Several zones are joined by two underscores."""


@dataclass(frozen=True)
class InTreePlugin:
    driver: str
    """The CSI driver that it is migrated to."""
    source: str
    """Its key in a PV's spec."""
    id_key: str
    id_prefix: str = ""
    """What the translation takes off the disk's ID."""

    def handle(self, name: str, labels: Mapping[str, str]) -> str:
        """The volume's CSI ID, given its disk's name and its PV's labels."""
        if self is not GCE_PD:
            return name
        zone, *others = next(filter(None, map(labels.get, ZONE_LABELS)), "UNSPECIFIED").split("__")
        place = f"regions/{zone.rpartition('-')[0]}" if others else f"zones/{zone}"
        return f"projects/UNSPECIFIED/{place}/disks/{name}"

    def disk(self, csi: Mapping[str, Any]) -> dict[str, Any]:
        """The in-tree source that translates to this CSI one."""
        name = self.id_prefix + csi["volumeHandle"].rpartition("/disks/")[2]
        disk = {key: csi[key] for key in ("fsType", "readOnly") if key in csi}
        if partition := csi.get("volumeAttributes", {}).get("partition"):
            disk["partition"] = int(partition)
        return {self.id_key: name, "fsType": "xfs"} | disk


EBS = InTreePlugin("ebs.csi.aws.com", "awsElasticBlockStore", "volumeID", id_prefix="aws://zone-a/")
GCE_PD = InTreePlugin("pd.csi.storage.gke.io", "gcePersistentDisk", "pdName")
PLUGINS = {plugin.driver: plugin for plugin in (EBS, GCE_PD)}


def translated(spec: dict[str, Any], labels: Mapping[str, str] | None = None) -> dict[str, Any]:
    """The fields that replace those of an in-tree PV's spec, less any attributes, or else {}."""
    for plugin in PLUGINS.values():
        if disk := mapping(spec, plugin.source):
            name = str(disk.get(plugin.id_key)).removeprefix(plugin.id_prefix)
            handle = plugin.handle(name, labels or {})
            fields: dict[str, Any] = {
                "csi": disk | {"driver": plugin.driver, "volumeHandle": handle}
            }
            modes = texts(spec.get("accessModes"))
            if plugin is GCE_PD and "ReadWriteMany" in modes:
                fields["accessModes"] = ["ReadWriteOnce"]  # Such a disk has one writer at most.
            return fields
    return {}
