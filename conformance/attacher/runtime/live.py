"""The runtime for an attacher that someone else started. The cases share it, and its mock."""

import asyncio
import fcntl
from collections.abc import Mapping, Sequence
from typing import Any

from conformance.attacher.runtime.api_budget import ApiBudget
from conformance.attacher.runtime.case import LONG_FEATURES, CaseRuntime, Feature, forget_in_mock
from conformance.history.events import PV, VA, Call, Change, Event
from conformance.history.steps import Label
from conformance.kube.client import Object
from conformance.recording.recorder import Recorder
from mockdriver import Fault
from mockdriver.control.client import AsyncClient

# The API requests that each piece of work costs an attacher.
_TO_ATTACH = 3
_TO_DELETE = {VA: 2, PV: 1}
_RECENT = 5
"""For so many seconds after a call for another case, the attacher may have a queue of work."""
_QUICK_FIRST_PAUSE = 2.5
"""From a longer one, five failures in a row take more than a minute."""
_POLL = 0.1


class LiveRuntime(CaseRuntime):
    _reserved = False

    def has(self, feature: Feature) -> bool:
        environment = self.environment
        if feature == "many-failures" and environment.first_pause <= _QUICK_FIRST_PAUSE:
            return True
        if feature in LONG_FEATURES:
            return environment.long
        return feature == "restart" and bool(environment.restart_hook)

    async def _connect(self) -> None:
        environment = self.environment
        assert environment.mock_control
        folder = environment.credentials.directory
        self._budget = ApiBudget(folder / "api-budget", environment.time_scale)
        self.log.listeners.append(self._count_requests)
        self._turn = self._stack.enter_context((folder / "attacher-in-use").open("a"))
        await self._take_turn(fcntl.LOCK_SH)
        self.mock = AsyncClient(environment.mock_control)
        self._stack.push_async_callback(self.mock.close)
        self.driver = (await self.mock.state()).name
        self._stack.push_async_callback(forget_in_mock, self.mock, self.tag)
        await self._record(Recorder(self.log, self.mock, only=self.tag))

    async def open(self) -> None:
        await super().open()
        recent = _RECENT * self.environment.time_scale
        self.waiting.serves_others = lambda: self.log.now() < self.recorder.others_called + recent

    async def provide(self, feature: Feature) -> None:
        """A case that would disturb the others waits until none runs, and then runs alone."""
        if feature in ("restart", "many-volumes") and not self._reserved:
            await self._take_turn(fcntl.LOCK_UN)  # Or two such cases would wait for each other.
            await self._take_turn(fcntl.LOCK_EX)
            self._reserved = True

    async def start(self, capabilities: Sequence[str] | None, flags: Mapping[str, str]) -> None:
        if capabilities is not None:
            self.need("own-mock")
        await self._note_capabilities()

    async def create(self, kind: str, name: str, body: Object, **metadata: Any) -> None:
        if kind == VA and body["spec"]["attacher"] == self.driver:
            delay = self._budget.spend(_TO_ATTACH)
            if all(call.fault != Label.HOLD for call in self.recorder.open_calls.values()):
                await asyncio.sleep(delay)
        await super().create(kind, name, body, **metadata)

    async def delete(self, kind: str, name: str, version: int | None = None) -> None:
        self._budget.spend(_TO_DELETE.get(kind, 0))
        await super().delete(kind, name, version)

    def output(self) -> str:
        return ""

    def addresses(self) -> str:
        return f"mock control: {self.environment.mock_control}"

    def backend_id(self, name: str) -> str:
        return f"{name}-{self.tag}"

    async def add_fault(self, fault: Fault) -> None:
        await self.mock.add_fault(fault, first=True)  # Ahead of those of the mock's owner.

    def _count_requests(self, event: Event) -> None:
        """A failure costs the write that reports it, and a Secret costs a read."""
        if isinstance(event, Change) and not event.gone:
            error = event.detach_error if event.deleting else event.attach_error
            if error is not None:
                self._budget.spend(1)
        elif isinstance(event, Call) and event.request.get("secrets"):
            self._budget.spend(1)

    async def _take_turn(self, operation: int) -> None:
        while True:
            try:
                return fcntl.flock(self._turn, operation | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(_POLL)
