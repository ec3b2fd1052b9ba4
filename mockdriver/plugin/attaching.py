"""ControllerPublishVolume and ControllerUnpublishVolume, and the quirks that change them."""

import hashlib
from collections.abc import Callable

from mockdriver.config.schema import Config
from mockdriver.plugin.backend import ANY_ACCESS, Access, MockBackend, StoredVolume
from mockdriver.plugin.call import NO_ANSWER
from mockdriver.plugin.service import Proposal, Refusal, Service, access_of, brief, require
from mockdriver.protocol import csi

OK_BEFORE_DETACH_SECONDS = 0.8
"""How long the volume stays attached after the OK. Long enough to start a hook and ask."""
LATE_DETACH_SECONDS = 0.3
"""How long a detach takes under `late-detach`, so that a caller can give up on it."""

Schedule = Callable[[float, Callable[[], None]], None]


class Attaching(Service):
    def __init__(self, config: Config, backend: MockBackend, schedule: Schedule) -> None:
        super().__init__(config, backend)
        self._schedule = schedule
        self._reported_detached: dict[tuple[str, str], object] = {}
        self._stale_detaches: dict[str, set[str]] = {}

    def ControllerPublishVolume(self, request: csi.ControllerPublishVolumeRequest) -> Proposal:
        require(request, "volume_id", "node_id", "volume_capability")
        access = access_of(request.volume_capability, request.readonly)
        volume, node = self.volume(request.volume_id), request.node_id
        if node not in self.backend.nodes:
            raise Refusal("NOT_FOUND", f"node {brief(node)} does not exist")

        rivals = []
        if node not in volume.attachments:
            rivals = self._rivals(volume, access) if volume.attachments else []
            if 0 < self.config.max_volumes_per_node <= len(self.backend.nodes[node]):
                raise Refusal("RESOURCE_EXHAUSTED", f"node {brief(node)} can take no more volumes")
        elif volume.attachments[node] not in (access, ANY_ACCESS):
            raise Refusal(
                "ALREADY_EXISTS",
                f"volume {brief(volume.id)} is published to node {brief(node)} "
                "with another capability or readonly flag",
            )

        def publish() -> None:
            for rival in rivals:
                self.backend.detach(volume.id, rival)
            self.backend.attach(volume.id, node, access)
            self._reported_detached.pop((volume.id, node), None)
            for stale in self._stale_detaches.pop(volume.id, ()):
                self.backend.detach(volume.id, stale)

        response = csi.ControllerPublishVolumeResponse()
        response.publish_context["devicePath"] = _device_path(volume.id, node)
        return Proposal(response, publish)

    def ControllerUnpublishVolume(self, request: csi.ControllerUnpublishVolumeRequest) -> Proposal:
        require(request, "volume_id")
        quirks = self.config.quirks
        if "rejects-empty-node-id" in quirks:
            require(request, "node_id")
        volume_id, node = request.volume_id, request.node_id
        volume_exists = volume_id in self.backend.volumes
        node_exists = not node or node in self.backend.nodes
        if not volume_exists:
            self._answer_missing("volume", volume_id, self.config.missing_volume)
        if not node_exists:
            self._answer_missing("node", node, self.config.missing_node)

        nodes = self.nodes_to_detach(request)
        if not nodes and volume_exists and node_exists and "error-when-detached" in quirks:
            raise Refusal("INTERNAL", f"volume {brief(volume_id)} is not attached")

        def unpublish() -> None:
            for each in nodes:
                self._detach(volume_id, each)

        return Proposal(csi.ControllerUnpublishVolumeResponse(), unpublish if nodes else None)

    def nodes_to_detach(self, request: csi.ControllerUnpublishVolumeRequest) -> list[str]:
        volume = self.backend.volumes.get(request.volume_id)
        if volume is None:
            return []
        if not request.node_id or "ignores-node-id" in self.config.quirks:
            return list(volume.attachments)
        return [request.node_id] if request.node_id in volume.attachments else []

    def detach_after_next_publish(self, request: csi.ControllerUnpublishVolumeRequest) -> None:
        """What `late-detach` does with a call whose caller gave up."""
        if nodes := self.nodes_to_detach(request):
            self._stale_detaches.setdefault(request.volume_id, set()).update(nodes)

    def users(self, volume: StoredVolume) -> list[str]:
        """The nodes that have the volume, as far as callers were told.

        A quirk that lies about a detach must not also keep its volumes from being deleted.
        """
        return [n for n in volume.attachments if (volume.id, n) not in self._reported_detached]

    def forget(self, volume_id: str, node: str) -> None:
        """Called when an attachment has ended, however it did."""
        self._reported_detached.pop((volume_id, node), None)

    def reset(self) -> None:
        self._stale_detaches.clear()

    def _rivals(self, volume: StoredVolume, access: Access) -> list[str]:
        """The nodes whose use conflicts with this one. Only `publish-steals` tolerates any."""
        rivals = [node for node, held in volume.attachments.items() if _clash(held, access)]
        if rivals and "publish-steals" not in self.config.quirks:
            wrong = "wrong-conflict-code" in self.config.quirks
            raise Refusal(
                "ALREADY_EXISTS" if wrong else "FAILED_PRECONDITION",
                f"volume {brief(volume.id)} is published to node {brief(rivals[0])}",
            )
        return rivals

    def _answer_missing(self, kind: str, name: str, answer: str) -> None:
        if "internal-when-missing" in self.config.quirks:
            raise Refusal("INTERNAL", f"could not look up {kind} {brief(name)}")
        if answer == "not_found":
            raise Refusal("NOT_FOUND", f"{kind} {brief(name)} does not exist")
        if answer == "timeout":
            raise Refusal(NO_ANSWER, "")

    def _detach(self, volume_id: str, node: str) -> None:
        key = volume_id, node
        if "ok-without-detach" in self.config.quirks:
            self._reported_detached[key] = object()
        elif "ok-before-detach" not in self.config.quirks:
            self.backend.detach(volume_id, node)
        elif key not in self._reported_detached:
            ticket = self._reported_detached[key] = object()

            def finish() -> None:
                if self._reported_detached.get(key) is ticket:  # not published again since
                    self.backend.detach(volume_id, node)

            self._schedule(OK_BEFORE_DETACH_SECONDS, finish)


def _device_path(volume_id: str, node: str) -> str:
    digest = hashlib.sha256(f"{volume_id}\0{node}".encode()).hexdigest()
    return f"/dev/disk/by-id/mock-{digest[:16]}"


def _clash(held: Access, wanted: Access) -> bool:
    """Whether two nodes cannot use a volume in these two ways at once."""
    if held == ANY_ACCESS:
        return not wanted.multi_node
    if not (held.multi_node and wanted.multi_node):
        return True
    one_writer = "MULTI_NODE_SINGLE_WRITER" in (held.mode, wanted.mode)
    return one_writer and _writes(held) and _writes(wanted)


def _writes(access: Access) -> bool:
    return not access.readonly and access.mode != "MULTI_NODE_READER_ONLY"
