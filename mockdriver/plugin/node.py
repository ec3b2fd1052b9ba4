"""The Node service. It makes and removes target paths, and mounts nothing by itself."""

import errno
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mockdriver.config import capabilities
from mockdriver.config.schema import Config
from mockdriver.plugin.backend import MockBackend, Mounts, StoredVolume, Target
from mockdriver.plugin.service import Proposal, Refusal, Service, access_of, bounds, brief, require
from mockdriver.protocol import csi

_SHARED_ON_A_NODE = ("SINGLE_NODE_MULTI_WRITER", "MULTI_NODE")
OnMount = Callable[[str, str, bool], None]
"""Is told a node, a staging or target path, and whether that is to be mounted or unmounted."""


class NodeService(Service):
    def __init__(
        self,
        config: Config,
        backend: MockBackend,
        node: str,
        make_paths: bool,
        on_mount: OnMount | None = None,
    ) -> None:
        """An empty `node` is the main endpoint's service, which speaks as the first node."""
        super().__init__(config, backend)
        self._node = node
        self._make_paths = make_paths
        self._on_mount = on_mount or (lambda node, path, mounted: None)

    def NodeGetCapabilities(self, request: csi.NodeGetCapabilitiesRequest) -> Proposal:
        names = self.capabilities_among(capabilities.NODE)
        listed = [{"rpc": {"type": name}} for name in names]
        return Proposal(csi.NodeGetCapabilitiesResponse(capabilities=listed))

    def NodeGetInfo(self, request: csi.NodeGetInfoRequest) -> Proposal:
        return Proposal(
            csi.NodeGetInfoResponse(
                node_id=self._node_id(),
                max_volumes_per_node=self.config.max_volumes_per_node,
                accessible_topology=self.topology(),
            )
        )

    def NodeStageVolume(self, request: csi.NodeStageVolumeRequest) -> Proposal:
        require(request, "volume_id", "staging_target_path", "volume_capability")
        access = access_of(request.volume_capability)
        volume, mounts = self._find(request.volume_id)
        path = _absolute(request.staging_target_path)
        self._require_attached(volume)
        if mounts.staged.get(path, access) != access:
            raise Refusal("ALREADY_EXISTS", "the volume is staged there with another capability")
        if mounts.staged and path not in mounts.staged:
            raise Refusal("FAILED_PRECONDITION", "the volume is staged at another path")

        def stage() -> None:
            self._on_mount(self._node, path, True)
            mounts.staged[path] = access
            self.backend.set_mounts(volume, self._node, mounts)

        return Proposal(csi.NodeStageVolumeResponse(), stage)

    def NodeUnstageVolume(self, request: csi.NodeUnstageVolumeRequest) -> Proposal:
        require(request, "volume_id", "staging_target_path")
        volume, mounts = self._find(request.volume_id)
        path = _absolute(request.staging_target_path)
        if path not in mounts.staged:
            return Proposal(csi.NodeUnstageVolumeResponse())
        if mounts.targets:
            raise Refusal("FAILED_PRECONDITION", "the volume is still published on this node")

        def unstage() -> None:
            self._on_mount(self._node, path, False)
            self.backend.set_mounts(volume, self._node, Mounts())

        return Proposal(csi.NodeUnstageVolumeResponse(), unstage)

    def NodePublishVolume(self, request: csi.NodePublishVolumeRequest) -> Proposal:
        require(request, "volume_id", "target_path", "volume_capability")
        access = access_of(request.volume_capability, request.readonly)
        volume, mounts = self._find(request.volume_id)
        path = _absolute(request.target_path)
        self._require_attached(volume)
        if "STAGE_UNSTAGE_VOLUME" in self.advertised:
            staging = request.staging_target_path
            if not staging or _absolute(staging) not in mounts.staged:
                raise Refusal("FAILED_PRECONDITION", "the volume is not at staging_target_path")
        if path in mounts.targets:
            if mounts.targets[path].access != access:
                raise Refusal("ALREADY_EXISTS", "the volume is published there in another way")
            return Proposal(csi.NodePublishVolumeResponse())
        modes = [access.mode, *(target.access.mode for target in mounts.targets.values())]
        if mounts.targets and not all(mode.startswith(_SHARED_ON_A_NODE) for mode in modes):
            raise Refusal("FAILED_PRECONDITION", "the access mode allows only one target path")

        def publish() -> None:
            made = self._make_paths and _make(Path(path), access.block)
            self._on_mount(self._node, path, True)
            mounts.targets[path] = Target(access, made)
            self.backend.set_mounts(volume, self._node, mounts)

        return Proposal(csi.NodePublishVolumeResponse(), publish)

    def NodeUnpublishVolume(self, request: csi.NodeUnpublishVolumeRequest) -> Proposal:
        require(request, "volume_id", "target_path")
        volume, mounts = self._find(request.volume_id)
        path = _absolute(request.target_path)
        if path not in mounts.targets:
            return Proposal(csi.NodeUnpublishVolumeResponse())

        def unpublish() -> None:
            self._on_mount(self._node, path, False)
            if self._make_paths:
                _remove(Path(path), mounts.targets[path].made)
            del mounts.targets[path]
            self.backend.set_mounts(volume, self._node, mounts)

        return Proposal(csi.NodeUnpublishVolumeResponse(), unpublish)

    def NodeGetVolumeStats(self, request: csi.NodeGetVolumeStatsRequest) -> Proposal:
        size = self._mounted(request).capacity_bytes
        usage = csi.VolumeUsage(total=size, available=size, unit="BYTES")
        return Proposal(
            csi.NodeGetVolumeStatsResponse(usage=[usage], volume_condition=self.condition())
        )

    def NodeExpandVolume(self, request: csi.NodeExpandVolumeRequest) -> Proposal:
        size = self._mounted(request).capacity_bytes
        if request.HasField("volume_capability"):
            access_of(request.volume_capability)
        if bounds(request.capacity_range)[0] > size:
            raise Refusal(
                "OUT_OF_RANGE", f"the volume has {size} bytes; expand it on the controller"
            )
        return Proposal(csi.NodeExpandVolumeResponse(capacity_bytes=size))

    def _mounted(self, request: Any) -> StoredVolume:
        """The request's volume, which must be staged or published at its `volume_path`."""
        require(request, "volume_id", "volume_path")
        volume, mounts = self._find(request.volume_id)
        path = str(Path(request.volume_path))
        if path not in mounts.targets and path not in mounts.staged:
            raise Refusal("NOT_FOUND", f"volume {brief(volume.id)} is not at {brief(path)}")
        return volume

    def _find(self, volume_id: str) -> tuple[StoredVolume, Mounts]:
        volume = self.volume(volume_id)
        return volume, volume.mounts.get(self._node) or Mounts()

    def _node_id(self) -> str:
        if self._node:
            return self._node
        if not self.config.nodes:
            raise Refusal("FAILED_PRECONDITION", "the mock's configuration names no node")
        return self.config.nodes[0]

    def _require_attached(self, volume: StoredVolume) -> None:
        node = self._node_id()
        if "PUBLISH_UNPUBLISH_VOLUME" in self.advertised and node not in volume.attachments:
            raise Refusal(
                "FAILED_PRECONDITION",
                f"volume {brief(volume.id)} is not published to node {brief(node)}",
            )


def _absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise Refusal("INVALID_ARGUMENT", f"{brief(path)!r} is not an absolute path")
    return str(Path(path))


def _make(path: Path, block: bool) -> bool:
    """Make the target, and say whether it had to be made. Its parent is the caller's to make."""
    try:
        if block:
            path.touch(exist_ok=False)
        else:
            path.mkdir()
    except FileExistsError:
        if path.is_dir() == block:
            raise Refusal("FAILED_PRECONDITION", "target_path is the wrong kind of file") from None
        return False
    except OSError as error:
        raise Refusal("INTERNAL", f"cannot make {brief(str(path))}: {error.strerror}") from None
    return True


def _remove(path: Path, made: bool) -> None:
    """Remove the target. What was there before the mock came goes only if it is an empty folder."""
    try:
        if not made:
            path.rmdir()
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    except OSError as error:
        if error.errno != errno.ENOENT and made:
            raise Refusal("INTERNAL", f"cannot remove {brief(str(path))}: {error}") from None
