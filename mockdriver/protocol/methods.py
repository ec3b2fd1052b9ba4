"""The CSI methods by name, for calling and serving them without generated stubs."""

from typing import Any, NamedTuple

from mockdriver.protocol import csi


class Method(NamedTuple):
    name: str
    service: str
    path: str
    request: type[Any]
    response: type[Any]


METHODS: dict[str, Method] = {
    method.name: Method(
        name=method.name,
        service=service.name,
        path=f"/{service.full_name}/{method.name}",
        request=getattr(csi, method.input_type.name),
        response=getattr(csi, method.output_type.name),
    )
    for service in csi.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}

STREAMING_METHODS = ("GetMetadataAllocated", "GetMetadataDelta")

OPAQUE_METHODS = (
    "GroupControllerGetCapabilities",
    "CreateVolumeGroupSnapshot",
    "DeleteVolumeGroupSnapshot",
    "GetVolumeGroupSnapshot",
    *STREAMING_METHODS,
    # New in CSI v1.13.
    "ControllerGetVolumeHealth",
    "ControllerListVolumeHealth",
    "NodeGetVolumeHealth",
    "NodeGetStorageHealth",
)
"""The rest of CSI. These are journalled, forwarded and given faults, but never decoded."""
