"""One case's Kubernetes: a real controller manager, an attacher, and two nodes.

The control plane is the run's. Everything else is the case's own, as in the attacher suite.
"""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.subjects import PUBLISHING, LaunchedRuntime
from conformance.attacher.stage.attacher import DEBUG_TIMEOUT, START_SECONDS, flag_values
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.events import PV, VA
from conformance.history.steps import Action
from conformance.kube.client import CASE_LABEL, MERGE_PATCH, RUN_LABEL
from conformance.orchestrator.backend import NODES, Feature, Orchestrator
from conformance.orchestrator.deletions import DeletionPacer
from conformance.orchestrator.manager import ControllerManager
from conformance.orchestrator.nodes.kubelet import KubeletNode, KubeletRuntime
from conformance.orchestrator.nodes.node import Node
from conformance.orchestrator.nodes.stand_in import StandInNode
from conformance.orchestrator.proxy import ManagerProxy, ManagerTrap, ManagerWrite
from conformance.process.children import last_output
from conformance.recording.log import EventLog
from conformance.rules.orchestrator.node import FORCE_DETACH_SECONDS, NEEDS_KUBELETS
from mockdriver.support.loop import run

_PATIENCE = 8
"""The controller manager's back-off starts at 0.5 s, and no flag shortens it."""
_WRITES: dict[ManagerWrite, str] = {
    "list": "add the volume to volumesAttached",
    "unlist": "take the volume out of volumesAttached",
    "detach": "delete the VolumeAttachment",
}


@dataclass(frozen=True)
class Release:
    """The programs of the Kubernetes release under test."""

    series: tuple[int, ...]
    manager: Path
    manager_args: tuple[str, ...]
    kubelet: Path | None
    """None if the nodes are stand-ins."""


class Kubernetes(Orchestrator):
    kubernetes = shows_mounts = True

    def __init__(self, environment: Environment, release: Release, directory: Path) -> None:
        self.time_scale = max(environment.time_scale, 1)
        self._environment = replace(environment, time_scale=self.time_scale)
        self.kubelets = release.kubelet is not None
        self._runtime = (
            KubeletRuntime(self._environment, EventLog(), release.kubelet)
            if release.kubelet
            else LaunchedRuntime(self._environment, EventLog())
        )
        self._release, self._directory = release, directory
        self._labels = {RUN_LABEL: environment.run_id, CASE_LABEL: self._runtime.tag}
        namespace = environment.api.cluster.namespace
        self._claims_path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
        self._claims: dict[str, str] = {}
        """For each volume, the name of both its PV and its PVC."""
        self._nodes: dict[str, Node] = {}

    async def open(self, stack: AsyncExitStack) -> None:
        runtime, environment = self._runtime, self._environment
        stack.push_async_callback(runtime.aclose)
        await runtime.open()
        self.mock, self.recorder, self.driver = runtime.mock, runtime.recorder, runtime.driver
        self.waiting = runtime.waiting
        self.waiting.patience = max(self.waiting.patience, _PATIENCE * self.time_scale)
        pacer = DeletionPacer(self.waiting, self._nodes.values())  # The view is filled below.
        names = {id: runtime.object_name("host") for id in NODES}
        ids, token = {name: id for id, name in names.items()}, environment.credentials.token
        self._proxy = ManagerProxy(environment.api, self.recorder, token, pacer, self._labels, ids)
        # Until it was removed, this port was open on every address by default.
        options = ["--port=0"] if self._release.series <= (1, 21) else []
        arguments = [*options, *self._release.manager_args]
        self._manager = manager = ControllerManager(
            self._release.manager, arguments, environment, self._proxy, self._directory
        )
        await manager.open()
        stack.push_async_callback(manager.aclose)
        self.recorder.spawn(self._notice_exit())
        for id, name in names.items():
            self._nodes[id] = (
                KubeletNode(runtime, id, name, self._labels)
                if isinstance(runtime, KubeletRuntime)
                else StandInNode(runtime, id, name, self._labels, self._proxy.listed)
            )
            self.waiting.busy_while.append(self._nodes[id].busy)
        self.waiting.busy_while.append(manager.busy)
        self.waiting.stopped_while.append(manager.process.stopped)
        self.waiting.excuses.append(pacer.excuses_delay)

    def need(self, feature: Feature) -> None:
        if feature in ("node-calls", "kubelet") and not self.kubelets:
            raise CannotRun(NEEDS_KUBELETS, "extended")
        if feature == "remove-busy-node" and self._release.series < (1, 26):
            raise CannotRun(
                "it needs the out-of-service taint, which is on from Kubernetes 1.26: before that, "
                "a volume leaves a dead node only after six minutes"
            )

    def start(self, nodes: Sequence[str], call_timeout: float | None) -> None:
        if self._environment.debug:
            call_timeout = call_timeout or DEBUG_TIMEOUT

        async def start() -> None:
            await asyncio.gather(*(self._nodes[id].register() for id in nodes))
            self._manager.process.start()
            flags = flag_values(self.time_scale, timeout=call_timeout)
            await self._runtime.start((*PUBLISHING, "STAGE_UNSTAGE_VOLUME"), flags)

        run(start())
        self._wait_for_manager()
        self._wait_for_attacher()
        for id in nodes:
            self._wait_for_kubelet(self._nodes[id])

    def add_volume(self, name: str) -> str:
        run(self.mock.add_volume(name))
        self._bind(name)
        return name

    def use(self, volume: str, node: str) -> None:
        run(self._nodes[node].create_pod(volume, self._claims[volume]))

    def release(self, volume: str, node: str, force: bool = False) -> None:
        run(self._nodes[node].stop_pods(volume, force))

    def remove_node(self, node: str) -> None:
        run(self._nodes[node].die())

    @contextmanager
    def restarting(self) -> Iterator[None]:
        async def start() -> None:
            self.recorder.log.step(Action.NOTE, "start the controller manager again")
            self._proxy.trap = None
            self._manager.process.start()

        run(self._manager.kill())
        run(self.recorder.step(Action.RESTART, "kill the controller manager"))
        try:
            yield
            self.wait_pods_removed()
        finally:
            run(start())
        self._wait_for_manager()

    def hold_unmounts(self, volume: str) -> Callable[[], bool]:
        for node in self._nodes.values():
            node.unmounts_held.add(volume)
        if self.kubelets:
            return super().hold_unmounts(volume)
        stand_ins = [node for node in self._nodes.values() if isinstance(node, StandInNode)]
        return lambda: any(volume in node.unmounts_tried for node in stand_ins)

    def delay_node_status(self, volume: str, node: str) -> None:
        self._wait(lambda: volume in self._proxy.in_use[node], "the volume to be in use")
        run(self.recorder.step(Action.NOTE, f"delay the status of {node}, as a kubelet does"))
        self._proxy.late_node = node

    def heal(self) -> None:
        async def heal() -> None:
            for node in self._nodes.values():
                node.unmounts_held.clear()
            self._proxy.late_node = None
            if self._proxy.trap:
                self._proxy.trap.lifted.set()

        run(heal())
        super().heal()

    def output(self) -> str:
        logs = {"kube-controller-manager": self._manager.process.output.text()}
        logs["attacher"] = self._runtime.output()
        logs |= {f"kubelet of {id}": log for id, n in self._nodes.items() if (log := n.output())}
        return "".join(f"== {name}\n{log}" for name, log in logs.items())

    def addresses(self) -> str:
        return self._runtime.addresses()

    def hold_write(self, write: ManagerWrite, refuse: bool = False) -> Callable[[], None]:
        """Hold that write of the controller manager's until `heal`. The result waits for it.

        If it is refused, the wait is for the second attempt, after which the back-off is a second.
        """
        what = f"the write that is to {_WRITES[write]}"
        run(self.recorder.step(Action.NOTE, f"{'refuse' if refuse else 'hold'} {what}"))
        trap = self._proxy.trap = ManagerTrap(write, refuse)
        attempts = 2 if refuse else 1

        def wait() -> None:
            self._wait(lambda: trap.caught, what)
            run(self.waiting.watch(self.time_scale, lambda: trap.caught >= attempts))

        return wait

    def keep_finished_pods(self) -> None:
        """From now on a pod that is released finishes, and is not deleted."""
        for node in self._nodes.values():
            node.keeps_pods = True

    def wait_pods_removed(self) -> None:
        self._wait(
            lambda: not any(node.is_removing_pods() for node in self._nodes.values()),
            "the deleted pods to go",
        )

    @contextmanager
    def kubelet_down(self, node: str, gently: bool = False) -> Iterator[KubeletNode]:
        """Stop a real kubelet with SIGKILL, or `gently` with SIGTERM, and start it again."""
        kubelet = self._nodes[node]
        assert isinstance(kubelet, KubeletNode)
        text = f"stop the kubelet of {node} with {'SIGTERM' if gently else 'SIGKILL'}"
        run(self.recorder.step(Action.KUBELET_STOPPED, text, node=node))
        run(kubelet.stop_kubelet(gently))
        yield kubelet
        run(self.recorder.step(Action.NOTE, f"start the kubelet of {node} again"))
        run(kubelet.start_kubelet())
        self._wait_for_kubelet(kubelet)

    @contextmanager
    def node_silent(self, node: str) -> Iterator[None]:
        """Cut the node off. At the end of the block it reports again."""
        run(self.recorder.step(Action.NODE_SILENT, f"let {node} fall silent", node=node))
        run(self._nodes[node].fall_silent())
        yield
        run(self.recorder.step(Action.NODE_BACK, f"let {node} report again", node=node))
        run(self._nodes[node].start_kubelet())
        self._wait_for_kubelet(self._nodes[node])

    def outlast_force_detach(self, until: Callable[[], object]) -> None:
        """Its timer runs by the clock. After that it gets idle time in which to act."""
        deadline = time.monotonic() + FORCE_DETACH_SECONDS
        while time.monotonic() < deadline and not until():
            time.sleep(0.5)
        run(self.waiting.watch(_PATIENCE * self.time_scale, until))

    @contextmanager
    def attacher_down(self) -> Iterator[None]:
        supervisor = self._runtime.supervisor
        assert supervisor

        async def start() -> None:
            supervisor.start()

        run(supervisor.kill())
        try:
            yield
        finally:
            run(start())
        self._wait_for_attacher()

    def wait_attach_queued(self) -> None:
        objects = self._runtime.objects.current
        self._wait(lambda: any(kind == VA for kind, _ in objects), "a VolumeAttachment")

    def recreate(self, volume: str) -> None:
        """Delete the volume's PVC and PV, and make them again under another name."""
        name, runtime = self._claims[volume], self._runtime
        self.wait_pods_removed()
        text = f"delete the PV of {volume}, and make it again under another name"
        run(self.recorder.step(Action.RECREATED, text, volume=volume))
        run(self._environment.api.request("DELETE", f"{self._claims_path}/{name}"))
        run(self._environment.api.request("DELETE", self._environment.api.path(PV, name)))
        self._wait(lambda: runtime.objects.current[PV, name].gone, "the PV to go")
        self._bind(volume)

    def _bind(self, volume: str) -> None:
        """Make a PV and a PVC, bound by hand: the real binder takes longer than most cases."""
        api, name = self._environment.api, self._runtime.object_name("pv")
        self._claims[volume] = name
        shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        size = {"storage": "1Gi"}
        source = {"driver": self.driver, "volumeHandle": volume}
        claim = {
            "metadata": {"name": name, "labels": self._labels},
            "spec": shared | {"resources": {"requests": size}, "volumeName": name},
        }
        uid = run(api.request("POST", self._claims_path, claim))["metadata"]["uid"]
        owner = {"namespace": api.cluster.namespace, "name": name, "uid": uid}
        pv = {"spec": shared | {"capacity": size, "csi": source, "claimRef": owner}}
        run(self._runtime.create(PV, name, pv))
        bound = {"status": {"phase": "Bound"}}
        run(api.request("PATCH", f"{self._claims_path}/{name}/status", bound, media=MERGE_PATCH))

    async def _notice_exit(self) -> None:
        """It may have run out of memory, which says nothing about its rules."""
        while (code := self._manager.process.exit_code()) is None:
            await self.recorder.notified(1)
        self.recorder.log.doubt(f"kube-controller-manager exited with code {code}", spoils=True)

    def _wait_for_kubelet(self, node: Node) -> None:
        self._wait(
            lambda: node.ready() or node.exit_code is not None,
            "the kubelet to start",
            START_SECONDS,
        )
        if (code := node.exit_code) is not None:
            problem = f"the kubelet exited at start with code {code}."
            raise SetupError(problem + last_output(node.output()))

    def _wait_for_manager(self) -> None:
        manager = self._manager
        self._wait(
            lambda: self._proxy.watching or manager.process.exit_code() is not None,
            "the controller manager to start",
            START_SECONDS,
        )
        if (code := manager.process.exit_code()) is not None:
            problem = f"kube-controller-manager exited at start with code {code}."
            raise SetupError(problem + last_output(manager.process.output.text()))

    def _wait_for_attacher(self) -> None:
        proxy = self._runtime.proxy
        assert proxy
        self._wait(lambda: proxy.synced, "the attacher to start", START_SECONDS)

    def _wait(self, done: Callable[[], object], what: str, seconds: float = 0) -> None:
        if not run(self.waiting.until(done, what, seconds * self.time_scale)):
            raise Stalled(f"the suite waited in vain for {what}")
