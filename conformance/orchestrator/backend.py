"""What the stage needs of an orchestrator. `kubernetes.py` and `hooks.py` each provide it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal

from conformance.attacher.runtime.waiting import Waiting
from conformance.history.steps import Label
from conformance.recording.recorder import Recorder
from mockdriver import Fault
from mockdriver.control.client import AsyncClient
from mockdriver.support.loop import run

FIRST, SECOND = NODES = ("node-1", "node-2")
Feature = Literal[
    "kubernetes", "kubelet", "mounts", "node-calls", "restart", "remove-node", "remove-busy-node"
]
_UNMOUNT_FAULT = "held-unmount"


class Orchestrator(ABC):
    """One case's hold on it. A method states a wish and returns; the stage does the waiting."""

    mock: AsyncClient
    recorder: Recorder
    waiting: Waiting
    driver: str
    time_scale: float
    kubernetes: bool
    kubelets = False
    """Whether it is Kubernetes with real kubelets."""
    shows_mounts: bool
    """Whether a history tells when a workload gets a volume, and when it gives it up."""
    reaction: float = 0
    """How many seconds it may take to act on a wish, while it seems idle."""

    @abstractmethod
    def need(self, feature: Feature) -> None:
        """Raise `CannotRun` if an option would provide it, and `Inapplicable` if none would."""

    @abstractmethod
    def start(self, nodes: Sequence[str], call_timeout: float | None) -> None:
        """Have at least these nodes. If possible, have calls to the driver time out that soon."""

    @abstractmethod
    def add_volume(self, name: str) -> str:
        """Make a volume that workloads can use, and return its ID."""

    @abstractmethod
    def use(self, volume: str, node: str) -> None: ...

    @abstractmethod
    def release(self, volume: str, node: str) -> None: ...

    @abstractmethod
    def remove_node(self, node: str) -> None: ...

    @abstractmethod
    def restarting(self) -> AbstractContextManager[None]:
        """Kill the controller and start it again, giving it no time to act on the block."""

    def hold_unmounts(self, volume: str) -> Callable[[], bool]:
        """Until `heal`, let no node unmount the volume. The result tells whether one has tried."""
        name, match = _UNMOUNT_FAULT, {"volume_id": volume}
        self.recorder.labels[name] = Label.HOLD
        fault = Fault(name=name, rpc="NodeUnpublishVolume", match=match, reply="hold")
        run(self.mock.add_fault(fault))
        return lambda: self.recorder.fired[name] > 0

    @abstractmethod
    def delay_node_status(self, volume: str, node: str) -> None:
        """Until `heal`, keep from the controller that the node has stopped using the volume."""

    def heal(self) -> None:
        """End every disturbance that is not a fault of the stage's."""
        run(self.mock.clear_faults(_UNMOUNT_FAULT))

    @abstractmethod
    def output(self) -> str:
        """What the orchestrator's programs or hooks have printed."""

    @abstractmethod
    def addresses(self) -> str:
        """For --debug: how the user can look at the mock, and at the cluster if there is one."""
