"""A node with a real kubelet, in its sandbox, with the mock as its CSI plugin."""

import asyncio
import json
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.subjects import LaunchedRuntime
from conformance.errors import SetupError, Stalled
from conformance.history.events import CSI_NODE
from conformance.history.steps import Action
from conformance.orchestrator.backend import NODES
from conformance.orchestrator.nodes import guard
from conformance.orchestrator.nodes.node import Node, Pod
from conformance.orchestrator.nodes.sandbox import Sandbox, open_sandbox
from conformance.orchestrator.nodes.services import ContainerRuntime, Methods, registrar, serving
from conformance.process.output import CapturedOutput
from conformance.recording.log import EventLog
from mockdriver.support.loop import run

_CSI_SOCKET, _CRI_SOCKET = "csi.sock", "cri.sock"
_POLL_SECONDS = 0.1
_TERM_POLLS = 100
_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "featureGates": {"KubeletInUserNamespace": True},
    # It opens no port,
    "enableServer": False,
    "readOnlyPort": 0,
    "healthzPort": 0,
    "authentication": {"anonymous": {"enabled": False}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    # manages none of the host's resources,
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "hairpinMode": "none",
    "resolvConf": "",
    "localStorageCapacityIsolation": False,
    "evictionHard": dict.fromkeys(
        ("memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available"), "0%"
    ),
    "imageGCHighThresholdPercent": 100,
    "volumePluginDir": str(guard.ROOT / "volume-plugins"),
    # and reports `volumesInUse` without the usual delay of 10 s.
    "nodeStatusUpdateFrequency": "200ms",
}


class KubeletRuntime(LaunchedRuntime):
    """A case's runtime whose mock also serves each node, and mounts in that node's sandbox."""

    def __init__(self, environment: Environment, log: EventLog, kubelet: Path) -> None:
        super().__init__(environment, log)
        self.sandboxes: dict[str, Sandbox] = {}
        self.kubelet_logs: dict[str, CapturedOutput] = {}
        self._kubelet = kubelet

    async def serve(self, path: Path, methods: Methods) -> None:
        await self._stack.enter_async_context(serving(path, methods))

    def _mock_options(self) -> dict[str, Any]:
        token, debug = self.environment.credentials.token, self.environment.debug
        for id in NODES:
            output = self.kubelet_logs[id] = CapturedOutput(
                lambda text: text.replace(token, "<redacted>"), show_as=id if debug else ""
            )
            self._stack.callback(output.close)
            self.sandboxes[id] = self._stack.enter_context(open_sandbox(self._kubelet, output.sink))
        sockets = {id: str(each.folder / _CSI_SOCKET) for id, each in self.sandboxes.items()}
        return {"node_endpoints": sockets, "make_paths": False, "on_mount": self._mount}

    def _mount(self, node: str, path: str, mounted: bool) -> None:
        """A kubelet that restarts believes the mount table, so the mounts must be real."""
        try:
            self.sandboxes[node].ask("mount" if mounted else "unmount", path)
        except SetupError as error:
            self.log.doubt(str(error), spoils=True)


class KubeletNode(Node):
    def __init__(
        self, runtime: KubeletRuntime, id: str, name: str, labels: Mapping[str, str]
    ) -> None:
        super().__init__(runtime, id, name, labels)
        self._sandbox, self._output = runtime.sandboxes[id], runtime.kubelet_logs[id]
        self._serve = runtime.serve
        self._containers = ContainerRuntime()
        self._running = self._registered = False

    async def register(self) -> None:
        sandbox, environment = self._sandbox, self._runtime.environment
        plugin = registrar(self._runtime.driver, sandbox.share(_CSI_SOCKET), self._on_registration)
        services = {_CRI_SOCKET: self._containers.methods(), f"{guard.REGISTRY}/mock.sock": plugin}
        for name, methods in services.items():
            await self._serve(sandbox.folder / name, methods)
            sandbox.share(name)
        (sandbox.folder / "config.json").write_text(json.dumps(_CONFIG))
        server = environment.api.cluster.server
        environment.credentials.write_kubeconfig(sandbox.folder / "kubeconfig", server)
        await super().register()
        self._recorder.spawn(self._notice_exit())

    async def start_kubelet(self) -> None:
        share = self._sandbox.share
        self._running, self._registered = True, False
        self._sandbox.ask(
            "start",
            f"--config={share('config.json')}",
            f"--kubeconfig={share('kubeconfig')}",
            f"--root-dir={guard.ROOT}",
            f"--cert-dir={guard.ROOT / 'pki'}",
            f"--container-runtime-endpoint=unix://{share(_CRI_SOCKET)}",
            f"--hostname-override={self.name}",
            "--node-ip=127.0.0.1",
            "--v=2",
        )

    async def stop_kubelet(self, gently: bool = False) -> None:
        if not self._running:
            return
        self._running = False
        self._sandbox.ask("send_signal", signal.SIGTERM if gently else signal.SIGKILL)
        polls = 0
        while self._sandbox.ask("reap") is None:
            await asyncio.sleep(_POLL_SECONDS)
            if (polls := polls + 1) == _TERM_POLLS:
                self._sandbox.ask("send_signal", signal.SIGKILL)

    def damage_volume_data(self) -> None:
        """Empty each pod's `vol_data.json`, as a crash of the machine can."""

        async def damage() -> None:
            await self._recorder.step(Action.NOTE, f"empty the pod's vol_data.json on {self.id}")
            if not self._sandbox.ask("truncate", "pods/*/volumes/*/*/vol_data.json"):
                raise Stalled("the kubelet keeps no vol_data.json")

        run(damage())

    def ready(self) -> bool:
        csi_node = self._runtime.objects.current.get((CSI_NODE, self.name))
        return self._registered and csi_node is not None and bool(csi_node.spec.get("drivers"))

    def busy(self) -> bool:
        return self._running and self._sandbox.child.runnable()

    def output(self) -> str:
        return self._output.text()

    async def _run(self, pod: Pod) -> None:
        await pod.stopping.wait()
        if self.keeps_pods:
            while not self._containers.finish(pod.name):
                await asyncio.sleep(_POLL_SECONDS)
            return
        while await self._request("GET", f"{self._pods_path}/{pod.name}"):
            await asyncio.sleep(_POLL_SECONDS)
        self._forget(pod)

    def _on_registration(self, error: str) -> None:
        """After an error the kubelet tries again, and its log has the reason."""
        self._registered = not error
        self._recorder.notify()

    async def _notice_exit(self) -> None:
        """It may have run out of memory, which says nothing about its rules."""
        while not self._running or (code := self._sandbox.ask("reap")) is None:
            await asyncio.sleep(5 * _POLL_SECONDS)
        self.exit_code, self._running = code, False
        self._recorder.log.doubt(f"the kubelet of {self.id} exited with code {code}", spoils=True)
