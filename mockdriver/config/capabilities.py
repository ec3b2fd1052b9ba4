"""What the mock can advertise, and which method needs what."""

from collections.abc import Iterable

_OFF_BY_DEFAULT = (
    "CREATE_DELETE_SNAPSHOT",
    "LIST_SNAPSHOTS",
    "GET_SNAPSHOT",
    "EXPAND_VOLUME",
    "MODIFY_VOLUME",
)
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
    *_OFF_BY_DEFAULT,
)
NODE = (
    "STAGE_UNSTAGE_VOLUME",
    "GET_VOLUME_STATS",
    "VOLUME_CONDITION",
    "SINGLE_NODE_MULTI_WRITER",
    "EXPAND_VOLUME",
)

HIGHEST_NUMBER = 15
"""Of any capability in CSI v1.12."""

KNOWN = tuple(dict.fromkeys(PLUGIN + CONTROLLER + NODE))
ALL = tuple(name for name in KNOWN if name != "GET_SNAPSHOT")
"""What `all` stands for. csi-sanity v5.4.0 fails any plugin that advertises GET_SNAPSHOT."""
DEFAULT = tuple(
    name for name in ALL if name not in ("VOLUME_ACCESSIBILITY_CONSTRAINTS", *_OFF_BY_DEFAULT)
)

NEEDED_BY = {
    "ControllerGetCapabilities": "CONTROLLER_SERVICE",
    "CreateVolume": "CREATE_DELETE_VOLUME",
    "DeleteVolume": "CREATE_DELETE_VOLUME",
    "ControllerPublishVolume": "PUBLISH_UNPUBLISH_VOLUME",
    "ControllerUnpublishVolume": "PUBLISH_UNPUBLISH_VOLUME",
    "ValidateVolumeCapabilities": "CONTROLLER_SERVICE",
    "ListVolumes": "LIST_VOLUMES",
    "GetCapacity": "GET_CAPACITY",
    "ControllerGetVolume": "GET_VOLUME",
    "ControllerExpandVolume": "EXPAND_VOLUME",
    "ControllerModifyVolume": "MODIFY_VOLUME",
    "CreateSnapshot": "CREATE_DELETE_SNAPSHOT",
    "DeleteSnapshot": "CREATE_DELETE_SNAPSHOT",
    "ListSnapshots": "LIST_SNAPSHOTS",
    "GetSnapshot": "GET_SNAPSHOT",
    "NodeStageVolume": "STAGE_UNSTAGE_VOLUME",
    "NodeUnstageVolume": "STAGE_UNSTAGE_VOLUME",
    "NodeGetVolumeStats": "GET_VOLUME_STATS",
    "NodeExpandVolume": "EXPAND_VOLUME",
}


def effective(listed: Iterable[str]) -> tuple[str, ...]:
    """The listed capabilities, and the Controller service if one of them needs it."""
    names = set(listed)
    if names.intersection(CONTROLLER):
        names.add("CONTROLLER_SERVICE")
    return tuple(name for name in KNOWN if name in names)


def expand_all(listed: tuple[str, ...]) -> tuple[str, ...]:
    return effective((*ALL, *listed)) if "all" in listed else listed
