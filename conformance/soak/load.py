"""Attaches many volumes, lets them settle, and detaches them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from conformance.attacher.stage import PUBLISH, UNPUBLISH, AttacherStage
from conformance.attacher.stage.bulk import Phase
from conformance.errors import Stalled

_FAULTS = (
    (PUBLISH, "INTERNAL", "skip"),
    (PUBLISH, "UNAVAILABLE", "apply"),
    (UNPUBLISH, "NOT_FOUND", "skip"),
    (UNPUBLISH, "INTERNAL", "apply"),
)


@dataclass(frozen=True)
class Load:
    volumes: int
    nodes: int
    in_flight: int
    """How many attaches or detaches are under way at once, so that latency is not queueing."""
    fault_rate: float
    seed: int
    tell: Callable[[str], None]

    def run(self, stage: AttacherStage) -> None:
        nodes = [stage.node() for _ in range(self.nodes)]
        stage.attacher.start()
        volumes = stage.bulk_volumes(nodes[n % self.nodes] for n in range(self.volumes))
        if self.fault_rate:
            stage.driver.seed(self.seed)
            # A call meets two faults in turn, and together they must make up the rate.
            chance = 1 - (1 - self.fault_rate) ** 0.5
            for rpc, code, effect in _FAULTS:
                stage.driver.fault(
                    rpc, optional=True, reply=code, effect=effect, probability=chance
                )
        for phase in get_args(Phase):
            self.tell(f"{phase} ({self.volumes})")
            stage.in_bulk(phase, volumes, self.in_flight, self.tell)
            stage.catch_up()
            # Deleting what never attached would leave a clean end state.
            if phase == "attaching" and not all(volume.attached for volume in volumes):
                try:
                    stage.settle(final=False)
                except Stalled:
                    stage.conclude()
                    return
        stage.driver.heal()
        stage.settle()
