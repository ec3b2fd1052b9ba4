"""Keeps one attacher's process running, as a kubelet would."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from typing import IO, Literal

from conformance.errors import SetupError
from conformance.history.events import Process
from conformance.process.children import Child
from conformance.recording.recorder import Recorder

MAX_RESTARTS = 5


class AttacherSupervisor:
    def __init__(
        self,
        recorder: Recorder,
        argv: list[str],
        environment: Mapping[str, str],
        log: IO[bytes],
        on_start: Callable[[], None],
        may_exit: Callable[[], bool],
        replica: int,
    ) -> None:
        self.argv = argv
        self.retired = False
        """Whether the suite has given it cause to exit, so that it is not started again."""
        self.exits: list[int] = []
        self.restarts = MAX_RESTARTS
        self._recorder, self._environment = recorder, environment
        self._may_exit, self._replica = may_exit, replica
        self._log, self._on_start = log, on_start
        self._child: Child | None = None

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def finished(self) -> bool:
        """Whether it has exited too often to be started again."""
        return len(self.exits) > self.restarts

    def wants_cpu(self) -> bool:
        return self._child is not None and self._child.runnable()

    def stopped(self) -> bool:
        return self._child is not None and self._child.stopped()

    def start(self) -> None:
        self._on_start()
        self._record("start")
        try:
            child = self._child = Child(self.argv, self._log, env=self._environment)
        except OSError as error:
            raise SetupError(f"cannot run {self.argv[0]}: {error.strerror}") from None
        loop = asyncio.get_running_loop()

        def watch() -> None:
            child.wait()
            loop.call_soon_threadsafe(self._ended, child)

        threading.Thread(target=watch, daemon=True).start()

    async def kill(self) -> None:
        if self._child:
            self.close()
            await self._recorder.drain()
            self._record("kill")

    def terminate(self) -> None:
        if self._child:
            self._child.terminate()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()

    def _ended(self, child: Child) -> None:
        if child is self._child:
            self._recorder.spawn(self._restart(child))

    async def _restart(self, child: Child) -> None:
        await self._recorder.drain()
        if child is self._child:
            if self.retired:  # What a wrapper script started may still be giving up its lease.
                self._record("stop", child.poll())
                return
            self.close()
            self.exits.append(child.poll() or 0)
            self._record("stop" if self._may_exit() else "exit", self.exits[-1])
            if not self.finished:
                self.start()

    def _record(
        self, what: Literal["start", "kill", "exit", "stop"], code: int | None = None
    ) -> None:
        self._recorder.log.add(Process(self._recorder.log.now(), what, code, self._replica))
