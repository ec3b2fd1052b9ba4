"""Kubernetes: a real controller manager and an attacher, with stand-ins for two kubelets.

The control plane is the run's. Everything else is the case's own, as in the attacher suite.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from conformance.attacher.runtime.environment import Environment
from conformance.attacher.runtime.subjects import LaunchedRuntime
from conformance.attacher.stage.attacher import DEBUG_TIMEOUT, START_SECONDS, flag_values
from conformance.errors import CannotRun, SetupError, Stalled
from conformance.history.events import PV, VA
from conformance.history.steps import Action
from conformance.install.assets import Programs
from conformance.install.packages import version_numbers
from conformance.kube.client import CASE_LABEL, MERGE_PATCH, RUN_LABEL
from conformance.orchestrator.backend import NODES, Feature, Orchestrator
from conformance.orchestrator.deletions import DeletionPacer
from conformance.orchestrator.kubelet import Kubelet
from conformance.orchestrator.manager import ControllerManager, ManagerTrap, ManagerWrite
from conformance.process.children import last_output
from conformance.recording.log import EventLog
from mockdriver.support.loop import run

_PATIENCE = 8
"""The controller manager's back-off starts at 0.5 s, and no flag shortens it."""
_WRITES: dict[ManagerWrite, str] = {
    "list": "add the volume to volumesAttached",
    "unlist": "take the volume out of volumesAttached",
    "detach": "delete the VolumeAttachment",
}


class Kubernetes(Orchestrator):
    kubernetes = shows_mounts = True

    def __init__(self, environment: Environment, programs: Programs, directory: Path) -> None:
        self.time_scale = max(environment.time_scale, 1)
        self._environment = replace(environment, time_scale=self.time_scale)
        self._runtime = LaunchedRuntime(self._environment, EventLog())
        assert programs.controller_manager
        self._program, self._directory = programs.controller_manager, directory
        self._release = version_numbers(programs.kubernetes_version)[:2]
        self._labels = {RUN_LABEL: environment.run_id, CASE_LABEL: self._runtime.tag}
        namespace = environment.api.cluster.namespace
        self._claims_path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
        self._claims: dict[str, str] = {}
        """For each volume, the name of both its PV and its PVC."""
        self._kubelets: dict[str, Kubelet] = {}

    async def open(self, stack: AsyncExitStack) -> None:
        runtime = self._runtime
        stack.push_async_callback(runtime.aclose)
        await runtime.open()
        self.mock, self.recorder, self.driver = runtime.mock, runtime.recorder, runtime.driver
        self.waiting = runtime.waiting
        self.waiting.patience = max(self.waiting.patience, _PATIENCE * self.time_scale)
        pacer = DeletionPacer(self.waiting, self._kubelets.values())  # The view is filled below.
        names = {id: runtime.object_name("host") for id in NODES}
        self._manager = manager = ControllerManager(
            self._program,
            # Until it was removed, this port was open on every address by default.
            ["--port=0"] if self._release <= (1, 21) else [],
            self._environment,
            self.recorder,
            pacer,
            self._labels,
            {name: id for id, name in names.items()},
            self._directory,
        )
        await manager.open()
        stack.push_async_callback(manager.aclose)
        self.recorder.spawn(self._notice_exit())
        for id, name in names.items():
            self._kubelets[id] = Kubelet(runtime, id, name, self._labels, manager.listed)
        self.waiting.busy_while.append(manager.busy)
        self.waiting.stopped_while.append(manager.stopped)
        self.waiting.excuses.append(pacer.excuses_delay)

    def need(self, feature: Feature) -> None:
        if feature == "remove-busy-node" and self._release < (1, 26):
            raise CannotRun(
                "it needs the out-of-service taint, which is on from Kubernetes 1.26: before that, "
                "a volume leaves a dead node only after six minutes"
            )

    def start(self, nodes: Sequence[str], call_timeout: float | None) -> None:
        if self._environment.debug:
            call_timeout = call_timeout or DEBUG_TIMEOUT

        async def start() -> None:
            await asyncio.gather(*(kubelet.register() for kubelet in self._kubelets.values()))
            self._manager.start()
            await self._runtime.start(None, flag_values(self.time_scale, timeout=call_timeout))

        run(start())
        self._wait_for_manager()
        self._wait_for_attacher()

    def add_volume(self, name: str) -> str:
        run(self.mock.add_volume(name))
        self._bind(name)
        return name

    def use(self, volume: str, node: str) -> None:
        run(self._kubelets[node].create_pod(volume, self._claims[volume]))

    def release(self, volume: str, node: str) -> None:
        run(self._kubelets[node].stop_pods(volume))

    def remove_node(self, node: str) -> None:
        run(self._kubelets[node].die())

    @contextmanager
    def restarting(self) -> Iterator[None]:
        async def start() -> None:
            self.recorder.log.step(Action.NOTE, "start the controller manager again")
            self._manager.trap = None
            self._manager.start()

        run(self._manager.kill())
        run(self.recorder.step(Action.RESTART, "kill the controller manager"))
        try:
            yield
            self._wait(self._pods_removed, "the deleted pods to go")
        finally:
            run(start())
        self._wait_for_manager()

    def hold_unmounts(self, volume: str) -> Callable[[], bool]:
        for kubelet in self._kubelets.values():
            kubelet.unmounts_held.add(volume)
        return lambda: any(volume in kubelet.unmounts_tried for kubelet in self._kubelets.values())

    def heal(self) -> None:
        async def heal() -> None:
            for kubelet in self._kubelets.values():
                kubelet.unmounts_held.clear()
            if self._manager.trap:
                self._manager.trap.lifted.set()

        run(heal())

    def output(self) -> str:
        return (
            f"== kube-controller-manager\n{self._manager.output()}"
            f"== attacher\n{self._runtime.output()}"
        )

    def addresses(self) -> str:
        return self._runtime.addresses()

    def hold_write(self, write: ManagerWrite, refuse: bool = False) -> Callable[[], None]:
        """Hold that write of the controller manager's until `heal`. The result waits for it.

        If it is refused, the wait is for the second attempt, after which the back-off is a second.
        """
        what = f"the write that is to {_WRITES[write]}"
        run(self.recorder.step(Action.NOTE, f"{'refuse' if refuse else 'hold'} {what}"))
        trap = self._manager.trap = ManagerTrap(write, refuse)
        attempts = 2 if refuse else 1

        def wait() -> None:
            self._wait(lambda: trap.caught, what)
            run(self.waiting.watch(self.time_scale, lambda: trap.caught >= attempts))

        return wait

    def keep_finished_pods(self) -> None:
        """From now on a pod that is released finishes, and is not deleted."""
        for kubelet in self._kubelets.values():
            kubelet.keeps_pods = True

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
        self._wait(self._pods_removed, "the deleted pods to go")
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
        while (code := self._manager.exit_code()) is None:
            await self.recorder.notified(1)
        self.recorder.log.doubt(f"kube-controller-manager exited with code {code}", spoils=True)

    def _pods_removed(self) -> bool:
        return not any(kubelet.is_removing_pods() for kubelet in self._kubelets.values())

    def _wait_for_manager(self) -> None:
        manager = self._manager
        self._wait(
            lambda: manager.watching or manager.exit_code() is not None,
            "the controller manager to start",
            START_SECONDS,
        )
        if (code := manager.exit_code()) is not None:
            problem = f"kube-controller-manager exited at start with code {code}."
            raise SetupError(problem + last_output(manager.output()))

    def _wait_for_attacher(self) -> None:
        proxy = self._runtime.proxy
        assert proxy
        self._wait(lambda: proxy.synced, "the attacher to start", START_SECONDS)

    def _wait(self, done: Callable[[], object], what: str, seconds: float = 0) -> None:
        if not run(self.waiting.until(done, what, seconds * self.time_scale)):
            raise Stalled(f"the suite waited in vain for {what}")
