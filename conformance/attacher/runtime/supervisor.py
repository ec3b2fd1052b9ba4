"""Restarts an attacher as a kubelet would, and records its starts and exits in the history."""

import asyncio
from collections.abc import Callable
from typing import Literal

from conformance.history.events import Process
from conformance.process.output import CapturedOutput
from conformance.process.supervisor import Supervisor
from conformance.recording.recorder import Recorder

MAX_RESTARTS = 5
_MESSAGE_LENGTH = 300


class AttacherSupervisor(Supervisor):
    """It lives on the shared event loop. Set `argv` and `environment` before it starts."""

    def __init__(
        self,
        recorder: Recorder,
        output: CapturedOutput,
        on_start: Callable[[], None],
        may_exit: Callable[[], bool],
        replica: int,
    ) -> None:
        loop = asyncio.get_running_loop()
        super().__init__([], {}, output, on_exit=lambda: loop.call_soon_threadsafe(self._ended))
        self.retired = False
        """Whether the suite has given it cause to exit, so that it is not started again."""
        self.restarts = MAX_RESTARTS
        self._recorder, self._replica = recorder, replica
        self._on_start, self._may_exit = on_start, may_exit

    @property
    def finished(self) -> bool:
        """Whether it has exited too often to be started again."""
        return len(self.exits) > self.restarts

    def start(self) -> None:
        self._on_start()
        self._record("start")
        super().start()

    async def kill(self) -> None:
        if self._child:
            self.close()
            await self._recorder.drain()
            self._record("kill")

    def _ended(self) -> None:
        if self.exit_code() is not None:
            self._recorder.spawn(self._restart())

    async def _restart(self) -> None:
        await self._recorder.drain()
        if self.retired:  # What a wrapper script started may still be giving up its lease.
            if (code := self.exit_code()) is not None:
                self._record("stop", code)
        elif exit := self.reap():
            if self._may_exit():
                self._record("stop", exit.code)
            else:
                self._record("exit", exit.code, exit.cause[:_MESSAGE_LENGTH])
            if not self.finished:
                self.start()

    def _record(
        self,
        what: Literal["start", "kill", "exit", "stop"],
        code: int | None = None,
        message: str = "",
    ) -> None:
        log = self._recorder.log
        log.add(Process(log.now(), what, code, self._replica, message=message))
