"""What the mock can advertise, and which methods depend on it."""

from collections.abc import Iterable

PLUGIN = ("CONTROLLER_SERVICE", "VOLUME_ACCESSIBILITY_CONSTRAINTS")
CONTROLLER = (
    "CREATE_DELETE_VOLUME",
    "PUBLISH_UNPUBLISH_VOLUME",
    "LIST_VOLUMES",
    "GET_CAPACITY",
    "CLONE_VOLUME",
    "PUBLISH_READONLY",
    "LIST_VOLUMES_PUBLISHED_NODES",
    "VOLUME_CONDITION",
    "GET_VOLUME",
    "SINGLE_NODE_MULTI_WRITER",
)
NODE = ("STAGE_UNSTAGE_VOLUME", "GET_VOLUME_STATS", "VOLUME_CONDITION", "SINGLE_NODE_MULTI_WRITER")

ALL = tuple(dict.fromkeys(PLUGIN + CONTROLLER + NODE))
DEFAULT = tuple(name for name in ALL if name != "VOLUME_ACCESSIBILITY_CONSTRAINTS")

NEEDED_BY = {
    "CreateVolume": "CREATE_DELETE_VOLUME",
    "DeleteVolume": "CREATE_DELETE_VOLUME",
    "ControllerPublishVolume": "PUBLISH_UNPUBLISH_VOLUME",
    "ControllerUnpublishVolume": "PUBLISH_UNPUBLISH_VOLUME",
    "ValidateVolumeCapabilities": "CONTROLLER_SERVICE",
    "ListVolumes": "LIST_VOLUMES",
    "GetCapacity": "GET_CAPACITY",
    "ControllerGetCapabilities": "CONTROLLER_SERVICE",
    "ControllerGetVolume": "GET_VOLUME",
    "NodeStageVolume": "STAGE_UNSTAGE_VOLUME",
    "NodeUnstageVolume": "STAGE_UNSTAGE_VOLUME",
    "NodeGetVolumeStats": "GET_VOLUME_STATS",
}


def effective(listed: Iterable[str]) -> tuple[str, ...]:
    """The listed capabilities, and the Controller service if one of them needs it."""
    names = set(listed)
    if names.intersection(CONTROLLER):
        names.add("CONTROLLER_SERVICE")
    return tuple(name for name in ALL if name in names)
