"""The in-tree volume plugins that cases use, and how Kubernetes translates their PVs to CSI."""

from dataclasses import dataclass
from typing import Any

from conformance.history.calls import mapping


@dataclass(frozen=True)
class InTreePlugin:
    driver: str
    """The CSI driver that it is migrated to."""
    source: str
    """Its key in a PV's spec."""
    id_key: str
    id_prefix: str = ""
    """What the translation takes off the disk's ID."""
    handle_prefix: str = ""
    """What it puts there instead."""

    def disk(self, handle: str) -> dict[str, str]:
        return {self.id_key: self.id_prefix + handle.removeprefix(self.handle_prefix)}


EBS = InTreePlugin("ebs.csi.aws.com", "awsElasticBlockStore", "volumeID", id_prefix="aws://zone-a/")
GCE_PD = InTreePlugin(
    "pd.csi.storage.gke.io",
    "gcePersistentDisk",
    "pdName",
    handle_prefix="projects/UNSPECIFIED/zones/UNSPECIFIED/disks/",
)
PLUGINS = {plugin.driver: plugin for plugin in (EBS, GCE_PD)}


def translated(spec: dict[str, Any]) -> dict[str, Any]:
    """The `csi` source that stands for an in-tree PV's, less any attributes, or else {}."""
    for plugin in PLUGINS.values():
        if disk := mapping(spec, plugin.source):
            name = str(disk.get(plugin.id_key)).removeprefix(plugin.id_prefix)
            return disk | {"driver": plugin.driver, "volumeHandle": plugin.handle_prefix + name}
    return {}
