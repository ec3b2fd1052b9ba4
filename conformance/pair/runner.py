"""Opens each of the pair's cases: the attacher's, with the driver's volumes and clean-up."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace

from filelock import FileLock

from conformance.attacher.runner import AttacherCase, open_case
from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.setup import PackedEnvironment
from conformance.attacher.stage import AttacherStage
from conformance.attacher.stage.bridge import Bridge
from conformance.driver.client.caller import Caller
from conformance.driver.resources.cleanup import clean_up
from conformance.driver.resources.storage import Storage
from conformance.driver.setup import PreparedDriver
from conformance.history.events import Recording
from conformance.pair.stage import PairStage
from conformance.run.attempt import OpenCase, Runner
from conformance.run.cases import Case


class PairCase(AttacherCase):
    def __init__(
        self,
        storage: Storage,
        caller: Caller,
        runtime: CaseRuntime,
        stage: AttacherStage,
        bridge: Bridge,
    ) -> None:
        super().__init__(runtime, stage, bridge)
        self._monitor = caller.monitor
        self.stage = self._pair = PairStage(stage, storage, caller)

    def finish(self) -> None:
        self._pair.check_driver()
        super().finish()

    def recording(self) -> Recording:
        recording = super().recording()
        driver = "".join(self.log.notes) + self._monitor.driver_log()
        return replace(recording, log=recording.log + driver)


class PairRunner(Runner):
    def __init__(
        self, attacher: PackedEnvironment, driver: PreparedDriver, stack: ExitStack
    ) -> None:
        self._drivers = driver.connect(stack)
        self._environment = attacher.open(stack)

    @contextmanager
    def open(self, case: Case) -> Iterator[OpenCase]:
        given, lock = self._drivers.options.volume_id, self._drivers.directory / "given-volume.lock"
        with FileLock(lock) if given else nullcontext():
            storage, caller = self._drivers.for_case()
            with open_case(self._environment, storage.log) as attacher:
                yield PairCase(storage, caller, *attacher)
            clean_up(storage, caller)
