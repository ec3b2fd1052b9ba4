"""For each RPC, the class that has a method of its name, and the capability that it needs."""

from typing import NamedTuple

from mockdriver.plugin.controller import ControllerService
from mockdriver.plugin.identity import IdentityService
from mockdriver.plugin.node import NodeService
from mockdriver.plugin.service import Service
from mockdriver.plugin.snapshots import SnapshotService


class RpcHandler(NamedTuple):
    service: type[Service]
    capability: str | None = None
    uses_backend: bool = True
    """If not, the call is answered even while the state file cannot be written."""


HANDLERS = {
    "GetPluginInfo": RpcHandler(IdentityService, uses_backend=False),
    "GetPluginCapabilities": RpcHandler(IdentityService, uses_backend=False),
    "Probe": RpcHandler(IdentityService, uses_backend=False),
    "ControllerGetCapabilities": RpcHandler(
        ControllerService, "CONTROLLER_SERVICE", uses_backend=False
    ),
    "CreateVolume": RpcHandler(ControllerService, "CREATE_DELETE_VOLUME"),
    "DeleteVolume": RpcHandler(ControllerService, "CREATE_DELETE_VOLUME"),
    "ControllerPublishVolume": RpcHandler(ControllerService, "PUBLISH_UNPUBLISH_VOLUME"),
    "ControllerUnpublishVolume": RpcHandler(ControllerService, "PUBLISH_UNPUBLISH_VOLUME"),
    "ValidateVolumeCapabilities": RpcHandler(ControllerService, "CONTROLLER_SERVICE"),
    "ListVolumes": RpcHandler(ControllerService, "LIST_VOLUMES"),
    "GetCapacity": RpcHandler(ControllerService, "GET_CAPACITY"),
    "ControllerGetVolume": RpcHandler(ControllerService, "GET_VOLUME"),
    "ControllerExpandVolume": RpcHandler(ControllerService, "EXPAND_VOLUME"),
    "ControllerModifyVolume": RpcHandler(ControllerService, "MODIFY_VOLUME"),
    "CreateSnapshot": RpcHandler(SnapshotService, "CREATE_DELETE_SNAPSHOT"),
    "DeleteSnapshot": RpcHandler(SnapshotService, "CREATE_DELETE_SNAPSHOT"),
    "ListSnapshots": RpcHandler(SnapshotService, "LIST_SNAPSHOTS"),
    "GetSnapshot": RpcHandler(SnapshotService, "GET_SNAPSHOT"),
    "NodeStageVolume": RpcHandler(NodeService, "STAGE_UNSTAGE_VOLUME"),
    "NodeUnstageVolume": RpcHandler(NodeService, "STAGE_UNSTAGE_VOLUME"),
    "NodePublishVolume": RpcHandler(NodeService),
    "NodeUnpublishVolume": RpcHandler(NodeService),
    "NodeGetVolumeStats": RpcHandler(NodeService, "GET_VOLUME_STATS"),
    "NodeExpandVolume": RpcHandler(NodeService, "EXPAND_VOLUME"),
    "NodeGetCapabilities": RpcHandler(NodeService, uses_backend=False),
    "NodeGetInfo": RpcHandler(NodeService, uses_backend=False),
}
