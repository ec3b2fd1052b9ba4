"""Takes many volumes through one phase of their lives, without a thread for each."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.stage.objects import ClusterVolume
from conformance.history.events import PV, VA, Change, Event

Phase = Literal["creating PVs", "attaching", "detaching", "deleting PVs"]
_Begin = Callable[[ClusterVolume], Awaitable[None]]
_Done = Callable[[ClusterVolume], object]
_PHASES: dict[Phase, tuple[_Begin, _Done]] = {
    "creating PVs": (lambda v: v._create(PV), lambda v: True),
    "attaching": (lambda v: v._create(VA), lambda v: v.attached),
    "detaching": (lambda v: v._delete(VA), lambda v: v.released),
    "deleting PVs": (lambda v: v._delete(PV), lambda v: v.state() or not v.state(PV)),
}


async def run_phase(
    runtime: CaseRuntime,
    phase: Phase,
    volumes: Sequence[ClusterVolume],
    in_flight: int,
    tell: Callable[[str], None],
) -> None:
    act, done = _PHASES[phase]
    recorder = runtime.recorder
    waiting: dict[str, tuple[ClusterVolume, asyncio.Event]] = {}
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
                tell(f"  {finished} done")

    recorder.log.listeners.append(see)
    lanes = asyncio.gather(*(lane() for _ in range(in_flight)))
    lanes.add_done_callback(lambda _: recorder.notify())
    try:
        if not await runtime.waiting.until(lanes.done, phase, polling=True):
            # What is stuck stays so for the rules to find. It must not hold up the rest.
            stalled = True
            for _, arrived in waiting.values():
                arrived.set()
        await lanes
    finally:
        lanes.cancel()
        recorder.log.listeners.remove(see)
        await asyncio.gather(lanes, return_exceptions=True)
