"""For `{kubeconfig}`: the objects that Kubernetes would keep for the suite's calls.

Some drivers read them. Azure Disk takes a disk from any node that has no VolumeAttachment for it.
"""

import hashlib
import re
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Literal

from conformance.history.events import CSI_NODE, PUBLISH, PV, UNPUBLISH, VA
from conformance.history.stored_names import attacher_finalizer
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.client import MERGE_PATCH, NODE, connect
from conformance.kube.control_plane import control_plane
from conformance.run.settings import Settings
from mockdriver.support.loop import run

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?){0,2}")
_ACCESS_MODES = {
    "MULTI_NODE_READER_ONLY": "ReadOnlyMany",
    "MULTI_NODE_MULTI_WRITER": "ReadWriteMany",
}
Request = Mapping[str, Any]


class ClusterObjects:
    """Workers call its methods through `remote`. Volumes and nodes are given by their CSI IDs."""

    def __init__(self, settings: Settings, stack: ExitStack) -> None:
        cache = Cache(settings.cache_dir, settings.channel, settings.offline)
        programs = control_plane_programs(cache, settings.kubernetes or None)
        plane = stack.enter_context(control_plane(programs, settings.time_scale))
        self.kubeconfig = plane.credentials.directory / "driver-kubeconfig"
        plane.credentials.write_kubeconfig(self.kubeconfig, plane.server)
        self.server, self.token = plane.server, plane.credentials.token
        self._api = run(connect(plane.cluster()))
        stack.callback(lambda: run(self._api.aclose()))
        self._size = settings.volume_size
        self._driver, self._topology = "", dict[str, str]()
        self._nodes: dict[str, bool] = {}
        """Whether each exists."""
        self._volumes: set[str] = set()
        self._attachments: dict[tuple[str, str], Literal["created", "attached", "deleted"]] = {}
        self._lock = threading.Lock()

    def register(self, driver: str, nodes: list[str], places: list[dict[str, str]]) -> None:
        """Every node is labelled with the first of `places`, if there is one."""
        self._driver, self._topology = driver, next(iter(places), {})
        for node in nodes:
            self._add_node(node)

    def remove_node(self, node: str) -> None:
        """It is deleted, or never existed. Its VolumeAttachments stay, as they do in a cluster."""
        with self._lock:
            if self._nodes.get(node):
                for kind in (CSI_NODE, NODE):
                    self._write("DELETE", kind, node_name(node))
            self._nodes[node] = False

    def before(self, rpc: str, request: Request) -> None:
        """Make what would cause an attacher to send this call."""
        with self._lock:
            for pair in self._pairs(rpc, request):
                if rpc == PUBLISH and self._attachments.get(pair) == "deleted":
                    self._release(pair)
                if pair not in self._attachments:
                    self._add_node(pair[1])
                    self._add_volume(pair[0], request)
                    self._add_attachment(pair)
                if rpc == UNPUBLISH and self._attachments[pair] != "deleted":
                    self._write("DELETE", VA, self._attachment_name(pair))
                    self._attachments[pair] = "deleted"

    def after_ok(self, rpc: str, request: Request, response: Request) -> None:
        """Do what an attacher or a provisioner would do with the answer."""
        with self._lock:
            for pair in self._pairs(rpc, request):
                state = self._attachments.get(pair)
                if rpc == PUBLISH and state == "created":
                    status = {
                        "attached": True,
                        "attachmentMetadata": response.get("publish_context"),
                    }
                    name = f"{self._attachment_name(pair)}/status"
                    self._write("PATCH", VA, name, {"status": status})
                    self._attachments[pair] = "attached"
                elif rpc == UNPUBLISH and state == "deleted":
                    self._release(pair)
            if rpc == "DeleteVolume" and (volume := request.get("volume_id")) in self._volumes:
                for pair in [pair for pair in self._attachments if pair[0] == volume]:
                    self._release(pair)
                self._write("DELETE", PV, _volume_name(volume))
                self._volumes.remove(volume)

    def _pairs(self, rpc: str, request: Request) -> list[tuple[str, str]]:
        volume, node = request.get("volume_id"), request.get("node_id")
        if rpc in (PUBLISH, UNPUBLISH) and volume and node:
            return [(volume, node)]
        return [pair for pair in self._attachments if rpc == UNPUBLISH and pair[0] == volume]

    def _add_node(self, node: str) -> None:
        if node in self._nodes:
            return
        name = node_name(node)
        labels = {"kubernetes.io/hostname": name[:63].strip("-."), **self._topology}
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        self._create(NODE, name, {"status": ready}, labels=labels)
        entry = {"name": self._driver, "nodeID": node, "topologyKeys": list(self._topology)}
        self._create(CSI_NODE, name, {"spec": {"drivers": [entry]}})
        self._nodes[node] = True

    def _add_volume(self, volume: str, request: Request) -> None:
        if volume in self._volumes:
            return
        capability = request.get("volume_capability", {})
        mode = capability.get("access_mode", {}).get("mode")
        source = {"driver": self._driver, "volumeHandle": volume}
        spec = {
            "capacity": {"storage": str(self._size)},
            "accessModes": [_ACCESS_MODES.get(mode, "ReadWriteOnce")],
            "volumeMode": "Block" if "block" in capability else "Filesystem",
            "csi": source | {"volumeAttributes": request.get("volume_context")},
        }
        self._create(PV, _volume_name(volume), {"spec": spec})
        self._volumes.add(volume)

    def _add_attachment(self, pair: tuple[str, str]) -> None:
        source = {"persistentVolumeName": _volume_name(pair[0])}
        spec = {"attacher": self._driver, "nodeName": node_name(pair[1]), "source": source}
        finalizer = attacher_finalizer(self._driver)
        self._create(VA, self._attachment_name(pair), {"spec": spec}, finalizers=[finalizer])
        self._attachments[pair] = "created"

    def _release(self, pair: tuple[str, str]) -> None:
        name = self._attachment_name(pair)
        if self._attachments.pop(pair) != "deleted":
            self._write("DELETE", VA, name)
        self._write("PATCH", VA, name, {"metadata": {"finalizers": None}})

    def _attachment_name(self, pair: tuple[str, str]) -> str:
        """As Kubernetes makes it, since some drivers look one up by its name."""
        return f"csi-{_digest(pair[0] + self._driver + node_name(pair[1]))}"

    def _create(self, kind: str, name: str, body: Request, **metadata: object) -> None:
        body = {**body, "metadata": {"name": name, **metadata}}
        run(self._api.request("POST", self._api.path(kind), body))

    def _write(self, method: str, kind: str, name: str, patch: Request | None = None) -> None:
        media = MERGE_PATCH if patch else "application/json"
        run(self._api.request(method, self._api.path(kind, name), patch, media=media))


def node_name(id: str) -> str:
    """The ID itself if it can be, since some drivers take the one for the other."""
    return id.lower() if _NAME.fullmatch(id.lower()) else f"node-{_digest(id)[:12]}"


def _volume_name(id: str) -> str:
    return f"pv-{_digest(id)[:32]}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
