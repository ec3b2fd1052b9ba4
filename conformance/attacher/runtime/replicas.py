"""Several copies of one attacher, with leader election on.

As in a Deployment, each has a driver of its own. That is a mock which forwards to the case's, so
its journal tells who made each call, and stopping it takes the driver from one replica alone.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from conformance.attacher.proxy.server import Proxy
from conformance.attacher.runtime.idle_clock import IdleClock
from conformance.attacher.runtime.supervisor import AttacherSupervisor
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.history.steps import Action
from conformance.recording.recorder import Recorder
from mockdriver import Config
from mockdriver.protocol.journal import CallStarted
from mockdriver.server.server import Server

LeaderFailure = Literal["killed", "terminated", "driver-dies", "cut-off"]
Launch = Callable[[Path, Mapping[str, str], int], AttacherSupervisor]
"""Starts an attacher on a socket, with flags, as the replica of that number."""

_TICK = 0.05
_IDLE_SHARE = 0.75
"""A leader that was idle for less of the time may have failed to renew for want of a core."""
_TEXTS: dict[LeaderFailure, str] = {
    "killed": "kill replica {}, the leader",
    "terminated": "send SIGTERM to replica {}, the leader",
    "driver-dies": "stop the driver of replica {}, the leader",
    "cut-off": "fail every request for a Lease from replica {}, the leader",
}


@dataclass(eq=False)
class Replica:
    number: int
    supervisor: AttacherSupervisor
    driver: Server
    cursor: int = 0
    failed: bool = False
    """Whether the suite has done something to it that may cost it the lease."""


class ReplicaSet:
    def __init__(self, recorder: Recorder, proxy: Proxy, socket: Path, launch: Launch) -> None:
        self.members: list[Replica] = []
        self.leases, self._rights = proxy.leases, proxy.rights
        self._recorder, self._socket, self._launch = recorder, socket, launch
        self._last_caller = 1
        self._failed_at = float("-inf")
        self._reading = asyncio.Lock()
        self._stack = AsyncExitStack()

    async def aclose(self) -> None:
        await self._stack.aclose()

    @property
    def leader(self) -> Replica:
        """The lease's holder or, with no lease, whichever called the driver last."""
        return self.members[(self.leases.holder or self._last_caller) - 1]

    def electing(self) -> bool:
        """Whether a standby may still be waiting for the lease of a failed leader to run out."""
        return (
            time.monotonic() - self._failed_at < 2 * self.leases.seconds
            and (not self.leases.holder or self.leader.failed)
            and not all(replica.failed for replica in self.members)
        )

    async def add(self, flags: Mapping[str, str]) -> Replica:
        number = len(self.members) + 1
        socket = self._socket.with_name(f"csi-{number}.sock")
        driver = Server(Config(), f"unix://{socket}", forward=f"unix://{self._socket}")
        await driver.start(serve_control=False)
        self._stack.push_async_callback(driver.stop)
        self.members.append(Replica(number, self._launch(socket, flags, number), driver))
        self._stack.callback(self.members[-1].supervisor.close)
        watcher = asyncio.create_task(self._watch(self.members[-1]))
        self._stack.push_async_callback(asyncio.wait, [watcher])
        self._stack.callback(watcher.cancel)
        return self.members[-1]

    async def fail_leader(self, failure: LeaderFailure) -> Replica:
        await self.note_calls()
        leader = self.leader
        text = _TEXTS[failure].format(leader.number)
        await self._recorder.step(Action.LEADER_FAILS, text, replica=leader.number, how=failure)
        leader.failed, self._failed_at = True, time.monotonic()
        if failure == "cut-off":
            self.leases.cut_off.add(leader.number)
            return leader
        leader.supervisor.retired = True
        if failure == "killed":
            await leader.supervisor.kill()
        elif failure == "terminated":
            leader.supervisor.terminate()
        else:
            async with self._reading:
                await leader.driver.stop()
        return leader

    async def note_calls(self) -> None:
        """Record which replica made each publish and unpublish so far."""
        for replica in self.members:
            await self._note_calls(replica)

    async def _note_calls(self, replica: Replica) -> None:
        async with self._reading:
            if replica.supervisor.retired:
                return
            page = await replica.driver.client.read_journal(replica.cursor)
            replica.cursor = page.cursor
            for entry in page.entries:
                if isinstance(entry, CallStarted) and entry.rpc in (PUBLISH, UNPUBLISH):
                    self._last_caller, volume = replica.number, entry.request.get("volume_id")
                    text = f"see that replica {replica.number} sent {entry.rpc} for {volume}"
                    await self._recorder.step(Action.CALLED_BY, text, replica=replica.number)

    async def _watch(self, replica: Replica) -> None:
        """Follow its calls, and record it if it loses its lease by no doing of the suite's.

        Either the lease runs out, or the replica misses its renewals, and so gives the lease up or
        exits. Started again under the same name, it would take the lease back before that ran out.
        """
        number, supervisor, leases = replica.number, replica.supervisor, self.leases
        renewed = lapsed = None
        exits = 0
        clock = IdleClock(lambda: bool(self._rights.reviewing) or supervisor.wants_cpu())
        while not supervisor.retired:
            await asyncio.sleep(_TICK)
            await self._note_calls(replica)
            now, latest = time.monotonic(), leases.renewed.get(number)
            if renewed and renewed != lapsed and not replica.failed:
                clock.sample()
                gave_up = latest is None or len(supervisor.exits) > exits
                ran_out = latest == renewed and now - renewed > leases.seconds
                if ran_out or (gave_up and leases.overdue(number)):
                    lapsed = renewed
                    silence = max(now - renewed, leases.seconds / 2)
                    self._note_lapse(number, idle=clock.idle > _IDLE_SHARE * silence)
            exits = len(supervisor.exits)
            if latest != renewed:
                renewed = latest
                clock.restart()

    def _note_lapse(self, number: int, idle: bool) -> None:
        log = self._recorder.log
        if idle:
            log.step(Action.LAPSE, f"see replica {number} stop renewing its lease", replica=number)
        else:
            reason = "the leader lost its lease on a busy machine; a larger --time-scale may help"
            log.doubt(reason, spoils=True)
