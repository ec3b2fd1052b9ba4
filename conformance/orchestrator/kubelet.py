"""A stand-in for one node's kubelet: what the attach/detach controller sees of one, and no more.

It keeps a real kubelet's order. A volume goes into `volumesInUse` before the node's
`volumesAttached` is believed, is mounted only while its VolumeAttachment is attached and not being
deleted, and leaves `volumesInUse` after the unmount. It calls no Node service and runs nothing.
"""

import asyncio
import hashlib
import itertools
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from conformance.attacher.runtime.case import CaseRuntime
from conformance.history.events import CSI_NODE, VA, Backend, Change
from conformance.history.steps import Action
from conformance.kube.client import MERGE_PATCH, NODE, ApiError, Object

_HEARTBEAT_SECONDS = 0.5
_OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}


@dataclass(eq=False)
class _Pod:
    name: str
    volume: str
    stopping: asyncio.Event = field(default_factory=asyncio.Event)


class Kubelet:
    """It lives on the shared event loop."""

    def __init__(
        self,
        runtime: CaseRuntime,
        id: str,
        name: str,
        labels: Mapping[str, str],
        listed: Mapping[str, list[str]],
    ) -> None:
        self.id, self.name = id, name
        self.pods: list[_Pod] = []
        """Those that the API server still has."""
        self.keeps_pods = False
        self.heartbeat_due = asyncio.Event()
        self.unmounts_held: set[str] = set()
        self.unmounts_tried: set[str] = set()
        self._runtime, self._recorder = runtime, runtime.recorder
        self._api = runtime.environment.api
        self._labels, self._listed = dict(labels), listed
        self._pods_path = f"/api/v1/namespaces/{self._api.cluster.namespace}/pods"
        self._users: set[_Pod] = set()
        self._volumes: set[str] = set()
        self._posting = asyncio.Lock()
        self._posts = itertools.count()
        self._alive = True

    async def register(self) -> None:
        managed = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
        await self._runtime.create(NODE, self.name, {"status": self._status()}, annotations=managed)
        drivers = [{"name": self._runtime.driver, "nodeID": self.id}]
        await self._runtime.create(CSI_NODE, self.name, {"spec": {"drivers": drivers}})
        self._recorder.spawn(self._send_heartbeats())

    async def create_pod(self, volume: str, claim: str) -> None:
        pod = _Pod(self._runtime.object_name("pod"), volume)
        mounts = [{"name": "data", "mountPath": "/data"}]
        spec = {
            "nodeName": self.name,
            "automountServiceAccountToken": False,
            "containers": [{"name": "main", "image": "none", "volumeMounts": mounts}],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}],
        }
        metadata = {"name": pod.name, "labels": self._labels}
        await self._api.request("POST", self._pods_path, {"metadata": metadata, "spec": spec})
        self.pods.append(pod)
        self._volumes.add(volume)
        self._recorder.spawn(self._run(pod))

    async def stop_pods(self, volume: str) -> None:
        for pod in [p for p in self.pods if p.volume == volume and not p.stopping.is_set()]:
            if not self.keeps_pods:
                await self._api.request("DELETE", f"{self._pods_path}/{pod.name}")
            pod.stopping.set()

    def is_removing_pods(self) -> bool:
        stopped = {pod.volume for pod in self.pods if pod.stopping.is_set()}
        return bool(stopped - self.unmounts_held)

    def waits_for(self, attachment: str) -> bool:
        """Whether a pod needs the VolumeAttachment of this name."""
        live = (pod for pod in self.pods if not pod.stopping.is_set())
        return any(self._attachment_name(pod.volume) == attachment for pod in live)

    async def die(self) -> None:
        """Stop, and do what Kubernetes documents for an operator whose node is gone for good."""
        path = self._api.path(NODE, self.name)
        async with self._posting:
            self._alive = False
        await self._patch(f"{path}/status", {"status": self._status()})
        await self._patch(path, {"spec": {"taints": [_OUT_OF_SERVICE]}})
        for pod in list(self.pods):
            await self._remove(pod)
        # Without its Node the taint is gone too, and a mounted volume then waits six minutes.
        if not self._users:
            await self._runtime.delete(CSI_NODE, self.name)
            await self._runtime.delete(NODE, self.name)

    async def _run(self, pod: _Pod) -> None:
        self._users.add(pod)
        await self._post_status()
        while not pod.stopping.is_set() and not self._can_mount(pod.volume):
            await self._recorder.notified(0.1)
        if not pod.stopping.is_set():
            await self._run_mounted(pod)
        if self._alive:
            self._users.remove(pod)
            await self._post_status()
            if not self.keeps_pods:
                await self._remove(pod)

    async def _run_mounted(self, pod: _Pod) -> None:
        volume, log = pod.volume, self._recorder.log
        facts: Object = {"volume": volume, "node": self.id, "pod": pod.name}
        log.step(Action.MOUNTED, f"mount {volume} on {self.id}, as the kubelet", **facts)
        await self._report(pod, "Running", {"running": {}})
        await pod.stopping.wait()
        await self._report(pod, "Succeeded", {"running": None, "terminated": {"exitCode": 0}})
        self.unmounts_tried.add(volume)
        while volume in self.unmounts_held:
            await self._recorder.notified(0.1)
        text = f"unmount {volume} on {self.id}, as the kubelet"
        await self._recorder.step(Action.UNMOUNTED, text, **facts)

    async def _send_heartbeats(self) -> None:
        """Repeat a status whenever the controller manager may be waiting for one.

        After a restart or a failed attach, it takes a volume for mounted until the node next posts.
        And it ignores a pod that it saw before the pod's PV, until the pod next changes.
        """
        while self._alive:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.heartbeat_due.wait(), _HEARTBEAT_SECONDS)
            self.heartbeat_due.clear()
            unused = self._volumes - {pod.volume for pod in self._users}
            if any(map(self._attachment, unused)):
                await self._post_status()
            for pod in [pod for pod in self._users if not self._attachment(pod.volume)]:
                status = {"message": f"post {next(self._posts)}"}
                await self._patch(f"{self._pods_path}/{pod.name}/status", {"status": status})

    def _attachment_name(self, volume: str) -> str:
        digest = hashlib.sha256(f"{volume}{self._runtime.driver}{self.name}".encode())
        return f"csi-{digest.hexdigest()}"

    def _attachment(self, volume: str) -> Change | None:
        attachment = self._runtime.objects.current.get((VA, self._attachment_name(volume)))
        return None if attachment is None or attachment.gone else attachment

    def _can_mount(self, volume: str) -> bool:
        attachment = self._attachment(volume)
        if not (self._alive and volume in self._listed[self.id] and attachment):
            return False
        device = [
            event.published
            for event in self._recorder.log.events
            if isinstance(event, Backend) and (event.volume, event.node) == (volume, self.id)
        ]
        return attachment.attached and not attachment.deleting and device[-1:] == [True]

    def _status(self) -> Object:
        # The count makes each post a change. A time would not, since it has only whole seconds.
        ready = {"type": "Ready", "status": "True" if self._alive else "Unknown"}
        ready["message"] = f"post {next(self._posts)}"
        in_use = {f"kubernetes.io/csi/{self._runtime.driver}^{pod.volume}" for pod in self._users}
        return {"conditions": [ready], "volumesInUse": sorted(in_use)}

    async def _post_status(self) -> None:
        async with self._posting:
            if self._alive:
                path = f"{self._api.path(NODE, self.name)}/status"
                await self._patch(path, {"status": self._status()})

    async def _report(self, pod: _Pod, phase: str, state: Object) -> None:
        container = {"name": "main", "image": "none", "state": state}
        status = {"phase": phase, "containerStatuses": [container]}
        await self._patch(f"{self._pods_path}/{pod.name}/status", {"status": status})

    async def _remove(self, pod: _Pod) -> None:
        await self._request("DELETE", f"{self._pods_path}/{pod.name}", {"gracePeriodSeconds": 0})
        with suppress(ValueError):
            self.pods.remove(pod)
        self._recorder.notify()

    async def _patch(self, path: str, patch: Object) -> None:
        await self._request("PATCH", path, patch, MERGE_PATCH)

    async def _request(
        self, method: str, path: str, body: Object, media: str = "application/json"
    ) -> None:
        try:
            await self._api.request(method, path, body, media=media)
        except ApiError as error:
            if error.status != 404:  # A pod may be deleted by force at any time.
                raise
