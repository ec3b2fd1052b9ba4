"""The Controller service: creating, deleting and listing volumes, on top of attaching them."""

import hashlib
import re
from typing import Any

from mockdriver.config import capabilities
from mockdriver.plugin.attaching import Attaching
from mockdriver.plugin.backend import CAPACITY, GIB, StoredVolume
from mockdriver.plugin.service import Proposal, Refusal, access_of, brief, require
from mockdriver.protocol import csi

MAX_NAME_BYTES = 128
_BANNED_IN_NAMES = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class ControllerService(Attaching):
    def ControllerGetCapabilities(self, request: csi.ControllerGetCapabilitiesRequest) -> Proposal:
        names = [name for name in capabilities.CONTROLLER if name in self.advertised]
        listed = [{"rpc": {"type": name}} for name in names]
        return Proposal(csi.ControllerGetCapabilitiesResponse(capabilities=listed))

    def CreateVolume(self, request: csi.CreateVolumeRequest) -> Proposal:
        require(request, "name", "volume_capabilities")
        if len(request.name.encode()) > MAX_NAME_BYTES or _BANNED_IN_NAMES.search(request.name):
            raise Refusal(
                "INVALID_ARGUMENT",
                f"name must have at most {MAX_NAME_BYTES} bytes and no control characters",
            )
        if request.mutable_parameters:
            raise Refusal("INVALID_ARGUMENT", "mutable_parameters need MODIFY_VOLUME")
        least, most = _bounds(request.capacity_range)
        fingerprint = _fingerprint(request)

        if existing := self.backend.named.get(request.name):
            if existing.fingerprint != fingerprint or not least <= existing.capacity_bytes <= most:
                raise Refusal("ALREADY_EXISTS", f"a different volume is named {request.name}")
            return Proposal(csi.CreateVolumeResponse(volume=self._describe(existing)))

        source = self._source(request)
        if source:
            least = max(least, source.capacity_bytes)
        size = least or min(GIB, most)
        if size > most:
            raise Refusal("OUT_OF_RANGE", f"the volume needs {size} bytes, and may have {most}")
        if size > self.backend.free_bytes:
            raise Refusal("RESOURCE_EXHAUSTED", "there is not enough capacity left")
        if requisite := request.accessibility_requirements.requisite:
            if self.topology() is None:
                raise Refusal("INVALID_ARGUMENT", "topology needs VOLUME_ACCESSIBILITY_CONSTRAINTS")
            if self.topology() not in requisite:
                raise Refusal("RESOURCE_EXHAUSTED", "no requisite topology is the mock's zone")

        serial = self.backend.last_serial + 1
        # An ID is never used twice, so that a deleted volume stays missing.
        volume_id = "vol-" + hashlib.sha256(f"{serial} {request.name}".encode()).hexdigest()[:16]
        source_id = source.id if source else ""
        volume = StoredVolume(volume_id, serial, request.name, size, source_id, fingerprint)
        response = csi.CreateVolumeResponse(volume=self._describe(volume))
        return Proposal(response, lambda: self.backend.insert(volume))

    def DeleteVolume(self, request: csi.DeleteVolumeRequest) -> Proposal:
        require(request, "volume_id")
        volume = self.backend.volumes.get(request.volume_id)
        if volume is None:
            return Proposal(csi.DeleteVolumeResponse())
        if users := self.users(volume):
            raise Refusal(
                "FAILED_PRECONDITION",
                f"volume {brief(volume.id)} is published to node {brief(users[0])}",
            )
        return Proposal(csi.DeleteVolumeResponse(), lambda: self.backend.delete_volume(volume.id))

    def ValidateVolumeCapabilities(
        self, request: csi.ValidateVolumeCapabilitiesRequest
    ) -> Proposal:
        require(request, "volume_id", "volume_capabilities")
        self.volume(request.volume_id)
        for capability in request.volume_capabilities:
            access_of(capability)
        response = csi.ValidateVolumeCapabilitiesResponse()
        if request.mutable_parameters:
            response.message = "mutable_parameters need MODIFY_VOLUME"
        else:
            response.confirmed.volume_capabilities.extend(request.volume_capabilities)
            response.confirmed.volume_context.update(request.volume_context)
            response.confirmed.parameters.update(request.parameters)
        return Proposal(response)

    def ListVolumes(self, request: csi.ListVolumesRequest) -> Proposal:
        if request.max_entries < 0:
            raise Refusal("INVALID_ARGUMENT", "max_entries must not be negative")
        start = 0
        if request.starting_token:
            token = re.fullmatch(r"from-([0-9]{1,18})", request.starting_token)
            if token is None or (start := int(token[1])) > self.backend.last_serial:
                raise Refusal("ABORTED", "starting_token is not valid; list from the start")
        limit = min(filter(None, (request.max_entries, self.config.page_size)), default=None)

        response = csi.ListVolumesResponse()
        for volume in self.backend.volumes.values():
            if volume.serial < start:
                continue
            if len(response.entries) == limit:
                response.next_token = f"from-{volume.serial}"
                break
            status = self._status(volume)
            if status and "unlisted-attachment" in self.config.quirks:
                status["published_node_ids"] = status["published_node_ids"][:-1]
            response.entries.add(volume=self._describe(volume), status=status)
        return Proposal(response)

    def ControllerGetVolume(self, request: csi.ControllerGetVolumeRequest) -> Proposal:
        require(request, "volume_id")
        volume = self.volume(request.volume_id)
        status = self._status(volume) or {}
        return Proposal(
            csi.ControllerGetVolumeResponse(volume=self._describe(volume), status=status)
        )

    def GetCapacity(self, request: csi.GetCapacityRequest) -> Proposal:
        for capability in request.volume_capabilities:
            access_of(capability)
        asked = request.accessible_topology
        elsewhere = asked.segments and self.topology() not in (None, asked)
        free = 0 if elsewhere else max(self.backend.free_bytes, 0)
        return Proposal(csi.GetCapacityResponse(available_capacity=free))

    def _source(self, request: csi.CreateVolumeRequest) -> StoredVolume | None:
        if not request.HasField("volume_content_source"):
            return None
        source = request.volume_content_source
        if not source.HasField("volume") or "CLONE_VOLUME" not in self.advertised:
            raise Refusal("INVALID_ARGUMENT", "this kind of content source is not supported")
        require(source.volume, "volume_id")
        return self.volume(source.volume.volume_id)

    def _describe(self, volume: StoredVolume) -> csi.Volume:
        described = csi.Volume(volume_id=volume.id, capacity_bytes=volume.capacity_bytes)
        if volume.source:
            described.content_source.volume.volume_id = volume.source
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


def _bounds(wanted: csi.CapacityRange) -> tuple[int, int]:
    least, most = wanted.required_bytes, wanted.limit_bytes
    if least < 0 or most < 0 or 0 < most < least:
        raise Refusal("INVALID_ARGUMENT", "capacity_range is negative, or its limit is too low")
    return least, min(most or CAPACITY, CAPACITY)


def _fingerprint(request: csi.CreateVolumeRequest) -> str:
    # Capabilities are checked but left out: every volume of the mock has them all.
    for capability in request.volume_capabilities:
        access_of(capability)
    source = request.volume_content_source.volume.volume_id
    return hashlib.sha256(repr((sorted(request.parameters.items()), source)).encode()).hexdigest()
