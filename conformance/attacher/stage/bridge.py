"""Joins a scenario's threads to the event loop, on which everything else of a case runs."""

import threading
from collections.abc import Callable

from conformance.attacher.runtime.waiting import Waiting
from conformance.errors import Stalled
from conformance.history.steps import Action
from conformance.recording.recorder import Recorder
from mockdriver.support import loop


class Bridge:
    """The stage and its parts block only through this."""

    run = staticmethod(loop.run)

    def __init__(self, recorder: Recorder, waiting: Waiting) -> None:
        self.acting = 0
        """How many actions of `when` are running."""
        self.errors: list[BaseException] = []
        """What those actions raised."""
        self.expected: list[tuple[Callable[[], object], str]] = []
        """What must have happened by the end of the case, and the doubt to record if not."""
        self._recorder, self._waiting = recorder, waiting
        self._closing = False
        self._threads: list[threading.Thread] = []

    def call(self, function: Callable[[], object]) -> None:
        async def call() -> None:
            function()

        self.run(call())

    def step(
        self, action: Action, text: str, kind: str = "", name: str = "", **data: object
    ) -> None:
        self.run(self._recorder.step(action, text, kind, name, **data))

    def wait(self, done: Callable[[], object], what: str, patience: float = 0) -> bool:
        return self.run(self._waiting.until(done, what, patience))

    def require(self, done: Callable[[], object], what: str) -> None:
        if not self.wait(lambda: not self.acting and done(), what):
            raise Stalled(f"the suite waited in vain for {what}")

    def when(self, condition: Callable[[], object], action: Callable[[], None]) -> None:
        async def arrive() -> bool:
            while not self._closing and not condition():
                await self._recorder.notified()
            if self._closing:
                return False
            self.acting += 1
            return True

        def finish() -> None:
            self.acting -= 1
            self._recorder.notify()

        def act() -> None:
            if self.run(arrive()):
                try:
                    action()
                except BaseException as error:
                    self.errors.append(error)
                finally:
                    self.call(finish)

        self._threads.append(threading.Thread(target=act, daemon=True))
        self._threads[-1].start()

    def end_actions(self, timeout: float | None = None) -> None:
        """Let the actions that have begun finish, and begin no more."""
        self._closing = True
        self.call(self._recorder.notify)
        for thread in self._threads:
            thread.join(timeout)
