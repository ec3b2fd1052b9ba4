"""Opens each of an orchestrator's cases, on either back end."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import cast

from conformance.history.events import Recording, Subject
from conformance.orchestrator.backend import Feature, Orchestrator
from conformance.orchestrator.stage import Stage
from conformance.run.attempt import OpenCase, Runner
from conformance.run.cases import Case


class OrchestratorCase(OpenCase):
    def __init__(self, orchestrator: Orchestrator, subject: Subject, debug: bool) -> None:
        self._orchestrator = orchestrator
        self.stage = self._stage = Stage(orchestrator, subject)
        self.log, self.debug = orchestrator.recorder.log, debug

    def need(self, feature: str) -> None:
        self._orchestrator.need(cast(Feature, feature))

    def stalled(self) -> None:
        self._stage.settle()

    def finish(self) -> None:
        self._recording = Recording(self._stage.history(), self._orchestrator.output())

    def recording(self) -> Recording:
        return self._recording

    def addresses(self) -> str:
        return self._orchestrator.addresses()


@dataclass(frozen=True)
class OrchestratorRunner(Runner):
    open_orchestrator: Callable[[], AbstractContextManager[Orchestrator]]
    subject: Subject
    debug: bool

    @contextmanager
    def open(self, case: Case) -> Iterator[OpenCase]:
        with self.open_orchestrator() as orchestrator:
            yield OrchestratorCase(orchestrator, self.subject, self.debug)
