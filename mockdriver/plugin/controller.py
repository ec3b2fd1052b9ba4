"""The Controller service: creating, changing, listing and deleting volumes."""

import hashlib
from collections.abc import Collection
from typing import Any

from mockdriver.config import capabilities
from mockdriver.plugin.attaching import Attaching
from mockdriver.plugin.backend import GIB, StoredVolume
from mockdriver.plugin.service import (
    Proposal,
    Refusal,
    access_of,
    bounds,
    brief,
    check_name,
    require,
)
from mockdriver.plugin.snapshots import Snapshots
from mockdriver.protocol import csi


class ControllerService(Attaching, Snapshots):
    def ControllerGetCapabilities(self, request: csi.ControllerGetCapabilitiesRequest) -> Proposal:
        names = self.capabilities_among(capabilities.CONTROLLER)
        listed = [{"rpc": {"type": name}} for name in names]
        return Proposal(csi.ControllerGetCapabilitiesResponse(capabilities=listed))

    def CreateVolume(self, request: csi.CreateVolumeRequest) -> Proposal:
        require(request, "name", "volume_capabilities")
        check_name(request.name)
        if problem := self._unsupported(request.mutable_parameters):
            raise Refusal("INVALID_ARGUMENT", problem)
        least, most = bounds(request.capacity_range)
        fingerprint = _fingerprint(request)
        requisite = request.accessibility_requirements.requisite
        if requisite and self.topology() is None:
            raise Refusal("INVALID_ARGUMENT", "topology needs VOLUME_ACCESSIBILITY_CONSTRAINTS")
        accessible = not requisite or self.topology() in requisite

        if existing := self.backend.named.get(request.name):
            fits = accessible and least <= existing.capacity_bytes <= most
            if existing.fingerprint != fingerprint or not fits:
                raise Refusal("ALREADY_EXISTS", f"a different volume is named {request.name}")
            return Proposal(csi.CreateVolumeResponse(volume=self._describe(existing)))

        least = max(least, self._source_size(request))
        size = least or min(GIB, most)
        if size > most:
            raise Refusal("OUT_OF_RANGE", f"the volume needs {size} bytes, and may have {most}")
        if size > self.backend.free_bytes:
            raise Refusal("RESOURCE_EXHAUSTED", "there is not enough capacity left")
        if not accessible:
            raise Refusal("RESOURCE_EXHAUSTED", "no requisite topology is the mock's zone")

        volume = StoredVolume(
            *self.new_id("vol", request.name),
            name=request.name,
            capacity_bytes=size,
            source=request.volume_content_source.volume.volume_id,
            snapshot=request.volume_content_source.snapshot.snapshot_id,
            fingerprint=fingerprint,
            mutable_parameters=dict(request.mutable_parameters),
        )
        response = csi.CreateVolumeResponse(volume=self._describe(volume))
        return Proposal(response, lambda: self.backend.insert(volume))

    def DeleteVolume(self, request: csi.DeleteVolumeRequest) -> Proposal:
        require(request, "volume_id")
        volume = self.backend.volumes.get(request.volume_id)
        if volume is None:
            return Proposal(csi.DeleteVolumeResponse())
        self._require_unused(volume)
        return Proposal(csi.DeleteVolumeResponse(), lambda: self.backend.delete_volume(volume.id))

    def ValidateVolumeCapabilities(
        self, request: csi.ValidateVolumeCapabilitiesRequest
    ) -> Proposal:
        require(request, "volume_id", "volume_capabilities")
        self.volume(request.volume_id)
        for capability in request.volume_capabilities:
            access_of(capability)
        response = csi.ValidateVolumeCapabilitiesResponse()
        if problem := self._unsupported(request.mutable_parameters):
            response.message = problem
        else:
            response.confirmed.volume_capabilities.extend(request.volume_capabilities)
            response.confirmed.volume_context.update(request.volume_context)
            response.confirmed.parameters.update(request.parameters)
            response.confirmed.mutable_parameters.update(request.mutable_parameters)
        return Proposal(response)

    def ListVolumes(self, request: csi.ListVolumesRequest) -> Proposal:
        volumes, next_token = self.page(request, self.backend.volume_order.since)
        response = csi.ListVolumesResponse(next_token=next_token)
        for volume in volumes:
            status = self._status(volume)
            if status and "unlisted-attachment" in self.config.quirks:
                status["published_node_ids"] = status["published_node_ids"][:-1]
            response.entries.add(volume=self._describe(volume), status=status)
        return Proposal(response)

    def ControllerGetVolume(self, request: csi.ControllerGetVolumeRequest) -> Proposal:
        require(request, "volume_id")
        volume = self.volume(request.volume_id)
        status = self._status(volume) or {}
        response = csi.ControllerGetVolumeResponse(volume=self._describe(volume), status=status)
        return Proposal(response)

    def GetCapacity(self, request: csi.GetCapacityRequest) -> Proposal:
        for capability in request.volume_capabilities:
            access_of(capability)
        asked = request.accessible_topology
        elsewhere = asked.segments and self.topology() not in (None, asked)
        free = 0 if elsewhere else max(self.backend.free_bytes, 0)
        return Proposal(csi.GetCapacityResponse(available_capacity=free))

    def ControllerExpandVolume(self, request: csi.ControllerExpandVolumeRequest) -> Proposal:
        require(request, "volume_id", "capacity_range")
        least, most = bounds(request.capacity_range)
        if not least and not request.capacity_range.limit_bytes:
            raise Refusal("INVALID_ARGUMENT", "capacity_range sets no size")
        block = request.HasField("volume_capability") and access_of(request.volume_capability).block
        volume = self.volume(request.volume_id)
        response = csi.ControllerExpandVolumeResponse(
            capacity_bytes=max(least, volume.capacity_bytes), node_expansion_required=not block
        )
        if least <= volume.capacity_bytes:
            return Proposal(response)
        if least > most:
            raise Refusal("OUT_OF_RANGE", f"a volume can have at most {most} bytes")
        if least - volume.capacity_bytes > self.backend.free_bytes:
            raise Refusal("RESOURCE_EXHAUSTED", "there is not enough capacity left")
        if self.config.expansion == "offline":
            self._require_unused(volume)
        return Proposal(response, lambda: self.backend.resize(volume, least))

    def ControllerModifyVolume(self, request: csi.ControllerModifyVolumeRequest) -> Proposal:
        require(request, "volume_id")
        volume, parameters = self.volume(request.volume_id), request.mutable_parameters
        require(request, "mutable_parameters")
        if problem := self._unsupported(parameters):
            raise Refusal("INVALID_ARGUMENT", problem)
        response = csi.ControllerModifyVolumeResponse()
        return Proposal(response, lambda: self.backend.modify(volume, parameters))

    def _require_unused(self, volume: StoredVolume) -> None:
        if users := self.users(volume):
            raise Refusal(
                "FAILED_PRECONDITION",
                f"volume {brief(volume.id)} is published to node {brief(users[0])}",
            )
        for owner in volume.mounts:
            node = owner or next(iter(self.config.nodes), "")
            if node in self.backend.nodes:  # A deleted node took its mounts with it.
                raise Refusal(
                    "FAILED_PRECONDITION",
                    f"volume {brief(volume.id)} is mounted on node {brief(node)}",
                )

    def _unsupported(self, mutable_parameters: Collection[str]) -> str | None:
        """Why the mock cannot take these keys, if it cannot."""
        if mutable_parameters and "MODIFY_VOLUME" not in self.advertised:
            return "mutable_parameters need MODIFY_VOLUME"
        if unknown := set(mutable_parameters).difference(self.config.mutable_parameters):
            return f"{brief(min(unknown))} is not among the mock's mutable_parameters"
        return None

    def _source_size(self, request: csi.CreateVolumeRequest) -> int:
        """The size of the volume or snapshot that the new volume is to copy, or 0."""
        if not request.HasField("volume_content_source"):
            return 0
        source = request.volume_content_source
        if source.HasField("volume") and "CLONE_VOLUME" in self.advertised:
            require(source.volume, "volume_id")
            return self.volume(source.volume.volume_id).capacity_bytes
        if not source.HasField("snapshot") or "CREATE_DELETE_SNAPSHOT" not in self.advertised:
            raise Refusal("INVALID_ARGUMENT", "this kind of content source is not supported")
        require(source.snapshot, "snapshot_id")
        snapshot = self.snapshot(source.snapshot.snapshot_id)
        if not snapshot.ready:
            raise Refusal("UNAVAILABLE", f"snapshot {snapshot.id} is not ready to use yet")
        return snapshot.size_bytes

    def _describe(self, volume: StoredVolume) -> csi.Volume:
        described = csi.Volume(volume_id=volume.id, capacity_bytes=volume.capacity_bytes)
        if volume.source:
            described.content_source.volume.volume_id = volume.source
        if volume.snapshot:
            described.content_source.snapshot.snapshot_id = volume.snapshot
        if topology := self.topology():
            described.accessible_topology.append(topology)
        return described

    def _status(self, volume: StoredVolume) -> dict[str, Any] | None:
        listed = "LIST_VOLUMES_PUBLISHED_NODES" in self.advertised
        condition = self.condition()
        if not listed and condition is None:
            return None
        nodes = list(volume.attachments) if listed else []
        return {"published_node_ids": nodes, "volume_condition": condition}


def _fingerprint(request: csi.CreateVolumeRequest) -> str:
    # Capabilities are checked but left out: every volume of the mock has them all.
    for capability in request.volume_capabilities:
        access_of(capability)
    source = request.volume_content_source
    parts = (sorted(request.parameters.items()), source.volume.volume_id)
    more = (sorted(request.mutable_parameters.items()), source.snapshot.snapshot_id)
    # State files of version 1 hold hashes of the first two parts alone.
    return hashlib.sha256(repr(parts + more if any(more) else parts).encode()).hexdigest()
