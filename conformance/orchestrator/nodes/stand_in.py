"""A stand-in for a kubelet: what the attach/detach controller sees of one, and no more.

It keeps a real kubelet's order. A volume goes into `volumesInUse` before the node's
`volumesAttached` is believed, and is mounted only while its VolumeAttachment is attached and not
being deleted. After the unmount the pod is removed, and then the volume leaves `volumesInUse`.
It calls no Node service and runs nothing.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from conformance.attacher.runtime.case import CaseRuntime
from conformance.history.events import Backend
from conformance.history.steps import Action
from conformance.kube.client import Object
from conformance.orchestrator.nodes.node import HEARTBEAT_SECONDS, Node, Pod


class StandInNode(Node):
    def __init__(
        self,
        runtime: CaseRuntime,
        id: str,
        name: str,
        labels: Mapping[str, str],
        listed: Mapping[str, list[str]],
    ) -> None:
        super().__init__(runtime, id, name, labels)
        self.unmounts_tried: set[str] = set()
        self._listed = listed
        self._users: set[Pod] = set()
        self._volumes: set[str] = set()
        self._posting = asyncio.Lock()
        self._alive = False

    async def register(self) -> None:
        await super().register()
        self._recorder.spawn(self._send_heartbeats())

    async def start_kubelet(self) -> None:
        self._alive = True
        await self._post_status()

    async def stop_kubelet(self) -> None:
        async with self._posting:
            self._alive = False

    def _drivers(self) -> list[Object]:
        return [{"name": self._runtime.driver, "nodeID": self.id}]

    async def _run(self, pod: Pod) -> None:
        self._users.add(pod)
        self._volumes.add(pod.volume)
        await self._post_status()
        while not pod.stopping.is_set() and not self._can_mount(pod.volume):
            await self._recorder.notified(0.1)
        if not pod.stopping.is_set():
            await self._run_mounted(pod)
        if self._alive and not self.keeps_pods:
            await self._remove(pod)
        self._users.remove(pod)
        await self._post_status()

    async def _run_mounted(self, pod: Pod) -> None:
        volume, log = pod.volume, self._recorder.log
        facts: Object = {"volume": volume, "node": self.id, "pod": pod.name}
        log.step(Action.MOUNTED, f"mount {volume} on {self.id}, as the kubelet", **facts)
        await self._report(pod, "Running", {"running": {}})
        await pod.stopping.wait()
        await self._report(pod, "Succeeded", {"running": None, "terminated": {"exitCode": 0}})
        self.unmounts_tried.add(volume)
        while volume in self.unmounts_held or not self._alive:
            await self._recorder.notified(0.1)
        text = f"unmount {volume} on {self.id}, as the kubelet"
        await self._recorder.step(Action.UNMOUNTED, text, **facts)

    async def _send_heartbeats(self) -> None:
        """Repeat a status whenever the controller manager may be waiting for one.

        After a restart or a failed attach, it takes a volume for mounted until the node next posts.
        """
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.heartbeat_due.wait(), HEARTBEAT_SECONDS)
            self.heartbeat_due.clear()
            unused = self._volumes - {pod.volume for pod in self._users}
            if any(map(self._attachment, unused)):
                await self._post_status()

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

    async def _post_status(self) -> None:
        async with self._posting:
            if not self._alive:
                return
            # The count makes each post a change. A time would not: it has only whole seconds.
            ready = {"type": "Ready", "status": "True", "message": f"post {next(self._posts)}"}
            in_use = {f"kubernetes.io/csi/{self._runtime.driver}^{p.volume}" for p in self._users}
            status = {"conditions": [ready], "volumesInUse": sorted(in_use)}
            await self._patch(f"{self._path}/status", {"status": status})

    async def _report(self, pod: Pod, phase: str, state: Object) -> None:
        container = {"name": "main", "image": "none:1", "state": state}
        status = {"phase": phase, "containerStatuses": [container]}
        await self._patch(f"{self._pods_path}/{pod.name}/status", {"status": status})
