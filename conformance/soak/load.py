"""Attaches many volumes, lets them settle, and detaches them."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from conformance.attacher.stage.objects import Volume
from conformance.attacher.stage.stage import Stage
from conformance.history.events import PUBLISH, PV, UNPUBLISH, VA, Change, Event
from mockdriver.support.loop import run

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

    def run(self, stage: Stage) -> None:
        nodes = [stage.node() for _ in range(self.nodes)]
        stage.attacher.start()
        volumes = [stage.describe_volume(nodes[n % self.nodes]) for n in range(self.volumes)]
        run(stage.runtime.mock.add_volume(*(volume.id for volume in volumes)))
        if self.fault_rate:
            run(stage.runtime.mock.configure(seed=self.seed))
            # A call meets two faults in turn, and together they must make up the rate.
            chance = 1 - (1 - self.fault_rate) ** 0.5
            for rpc, code, effect in _FAULTS:
                stage.driver.fault(
                    rpc, None, optional=True, reply=code, effect=effect, probability=chance
                )
        phases: list[tuple[str, Callable[[Volume], Any], Callable[[Volume], object]]] = [
            ("creating PVs", lambda v: v.create(PV), lambda v: True),
            ("attaching", lambda v: v.create(VA), lambda v: v.attached),
            ("detaching", lambda v: v.delete(VA), lambda v: v.released),
            ("deleting PVs", lambda v: v.delete(PV), lambda v: v.state() or not v.state(PV)),
        ]
        for name, act, done in phases:
            self.tell(f"{name} ({self.volumes})")
            run(self._phase(stage, name, volumes, act, done))
            stage.catch_up()
            # Deleting what never attached would leave a clean end state.
            if name == "attaching" and not all(map(done, volumes)) and not stage.reach_end_state():
                stage.conclude()
                return
        stage.driver.heal()
        stage.settle()

    async def _phase(
        self,
        stage: Stage,
        name: str,
        volumes: Sequence[Volume],
        act: Callable[[Volume], Coroutine[Any, Any, None]],
        done: Callable[[Volume], object],
    ) -> None:
        recorder = stage.runtime.recorder
        waiting: dict[str, tuple[Volume, asyncio.Event]] = {}
        queue, stalled, finished = iter(volumes), False, 0

        def see(event: Event) -> None:
            if isinstance(event, Change) and event.name in waiting:
                volume, arrived = waiting[event.name]
                if done(volume):
                    arrived.set()

        async def lane() -> None:
            nonlocal finished
            for volume in queue:
                await act(volume)
                if not stalled and not done(volume):
                    arrived = asyncio.Event()
                    waiting[volume.va] = waiting[volume.name(PV)] = volume, arrived
                    await arrived.wait()
                    del waiting[volume.va], waiting[volume.name(PV)]
                finished += 1
                if finished % 1000 == 0:
                    self.tell(f"  {finished} done")

        recorder.log.listeners.append(see)
        lanes = asyncio.gather(*(lane() for _ in range(self.in_flight)))
        lanes.add_done_callback(lambda _: recorder.notify())
        try:
            if not await stage.runtime.waiting.until(lanes.done, name, polling=True):
                # What is stuck stays so for the rules to find. It must not hold up the rest.
                stalled = True
                for _, arrived in waiting.values():
                    arrived.set()
            await lanes
        finally:
            lanes.cancel()
            recorder.log.listeners.remove(see)
            await asyncio.gather(lanes, return_exceptions=True)
