"""One node of a case: its objects, its pods, and what users and operators do to them."""

import asyncio
import hashlib
import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from conformance.attacher.runtime.case import CaseRuntime
from conformance.history.events import CSI_NODE, VA, Change
from conformance.kube.client import MERGE_PATCH, NODE, ApiError, Object

HEARTBEAT_SECONDS = 0.5
_MANAGED = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
_OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}


@dataclass(eq=False)
class Pod:
    name: str
    volume: str
    stopping: asyncio.Event = field(default_factory=asyncio.Event)


class Node(ABC):
    """A subclass does the kubelet's part. It lives on the shared event loop."""

    def __init__(self, runtime: CaseRuntime, id: str, name: str, labels: Mapping[str, str]) -> None:
        self.id, self.name = id, name
        self.pods: list[Pod] = []
        """Those that the API server still has."""
        self.keeps_pods = False
        """Whether a released pod runs to its end, and is not deleted."""
        self.exit_code: int | None = None
        """The code with which its kubelet exited by itself, if it did."""
        self.heartbeat_due = asyncio.Event()
        self.unmounts_held: set[str] = set()
        self._runtime, self._recorder = runtime, runtime.recorder
        self._api = runtime.environment.api
        self._labels = dict(labels)
        self._path = self._api.path(NODE, name)
        self._pods_path = f"/api/v1/namespaces/{self._api.cluster.namespace}/pods"
        self._posts = itertools.count()

    @abstractmethod
    async def start_kubelet(self) -> None: ...

    @abstractmethod
    async def stop_kubelet(self) -> None:
        """End it at once. What it has mounted stays so."""

    @abstractmethod
    async def _run(self, pod: Pod) -> None:
        """See the pod through its life."""

    def ready(self) -> bool:
        """Whether its kubelet has started, and knows the driver."""
        return True

    def busy(self) -> bool:
        return False

    def output(self) -> str:
        return ""

    async def register(self) -> None:
        """Make the objects that a kubelet would, since they need the case's labels."""
        await self._runtime.create(NODE, self.name, {}, annotations=_MANAGED)
        uid = (await self._api.request("GET", self._path))["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": NODE, "name": self.name, "uid": uid}
        drivers = {"spec": {"drivers": self._drivers()}}
        await self._runtime.create(CSI_NODE, self.name, drivers, ownerReferences=[owner])
        await self.start_kubelet()
        self._recorder.spawn(self._touch_ignored_pods())

    async def create_pod(self, volume: str, claim: str) -> None:
        pod = Pod(self._runtime.object_name("pod"), volume)
        mounts = [{"name": "data", "mountPath": "/data"}]
        spec = {
            "nodeName": self.name,
            "hostNetwork": True,
            "dnsPolicy": "Default",
            "restartPolicy": "Never",
            "enableServiceLinks": False,
            "automountServiceAccountToken": False,
            "containers": [{"name": "main", "image": "none:1", "volumeMounts": mounts}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
        }
        metadata = {"name": pod.name, "labels": self._labels}
        await self._api.request("POST", self._pods_path, {"metadata": metadata, "spec": spec})
        self.pods.append(pod)
        self._recorder.spawn(self._run(pod))

    async def stop_pods(self, volume: str, force: bool = False) -> None:
        for pod in [p for p in self.pods if p.volume == volume and not p.stopping.is_set()]:
            if force:
                await self._remove(pod)
            elif not self.keeps_pods:
                await self._api.request("DELETE", f"{self._pods_path}/{pod.name}")
            pod.stopping.set()

    def is_removing_pods(self) -> bool:
        stopped = {pod.volume for pod in self.pods if pod.stopping.is_set()}
        return bool(stopped - self.unmounts_held)

    def waits_for(self, attachment: str) -> bool:
        """Whether a pod needs the VolumeAttachment of this name."""
        live = (pod for pod in self.pods if not pod.stopping.is_set())
        return any(self._attachment_name(pod.volume) == attachment for pod in live)

    async def fall_silent(self) -> None:
        """Stop, and get the condition that Kubernetes gives a node that does not report."""
        await self.stop_kubelet()
        unknown = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}
        await self._patch(f"{self._path}/status", {"status": {"conditions": [unknown]}})

    async def die(self) -> None:
        """Stop, and do what Kubernetes documents for an operator whose node is gone for good."""
        await self.fall_silent()
        await self._patch(self._path, {"spec": {"taints": [_OUT_OF_SERVICE]}})
        for pod in list(self.pods):
            await self._remove(pod)
        # Without its Node the taint is gone too, and a mounted volume then waits six minutes.
        if not (await self._api.request("GET", self._path))["status"].get("volumesInUse"):
            await self._runtime.delete(CSI_NODE, self.name)
            await self._runtime.delete(NODE, self.name)

    def _drivers(self) -> list[Object]:
        """What the CSINode lists at first."""
        return []

    async def _touch_ignored_pods(self) -> None:
        """The controller manager ignores a pod that it saw before its PV, until the pod changes."""
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            for pod in list(self.pods):
                if not pod.stopping.is_set() and not self._attachment(pod.volume):
                    touched = {"annotations": {"touched": str(next(self._posts))}}
                    await self._patch(f"{self._pods_path}/{pod.name}", {"metadata": touched})

    def _attachment_name(self, volume: str) -> str:
        digest = hashlib.sha256(f"{volume}{self._runtime.driver}{self.name}".encode())
        return f"csi-{digest.hexdigest()}"

    def _attachment(self, volume: str) -> Change | None:
        attachment = self._runtime.objects.current.get((VA, self._attachment_name(volume)))
        return None if attachment is None or attachment.gone else attachment

    async def _remove(self, pod: Pod) -> None:
        await self._request("DELETE", f"{self._pods_path}/{pod.name}", {"gracePeriodSeconds": 0})
        self._forget(pod)

    def _forget(self, pod: Pod) -> None:
        with suppress(ValueError):
            self.pods.remove(pod)
        self._recorder.notify()

    async def _patch(self, path: str, patch: Object) -> None:
        await self._request("PATCH", path, patch, MERGE_PATCH)

    async def _request(
        self, method: str, path: str, body: Object | None = None, media: str = "application/json"
    ) -> Object | None:
        """The object, or None if it is gone: a pod may be deleted by force at any time."""
        try:
            return await self._api.request(method, path, body, media=media)
        except ApiError as error:
            if error.status != 404:
                raise
            return None
