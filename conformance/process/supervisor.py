"""Runs one program through its starts and exits: an attacher, a driver, or a part of Kubernetes."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import SetupError
from conformance.history.panics import find_panic
from conformance.process.children import Child
from conformance.process.output import CapturedOutput

_TAIL_LINES = 40
_LINE_LENGTH = 400


@dataclass(frozen=True)
class Exit:
    """A time that the program ended by itself."""

    code: int
    log: str
    """Its last lines, after the panic if a long stack trace pushed that out of them."""

    @property
    def cause(self) -> str:
        """The one line that is most likely to say why."""
        return (find_panic(self.log) or self.log.rpartition("\n")[2]).strip()


class Supervisor:
    """The owner decides when the program starts again. Any thread may ask about its state."""

    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        output: CapturedOutput,
        directory: Path | None = None,
        on_exit: Callable[[], object] | None = None,
    ) -> None:
        """`on_exit` is called, in a thread of its own, if the program ends by itself."""
        self.argv = argv
        self.output = output
        self.exits: list[Exit] = []
        """Those that `reap` has seen."""
        self.starts = 0
        self.environment = environment
        self.no_root = False
        """Whether it runs in a sandbox."""
        self._directory, self._on_exit = directory, on_exit
        self._child: Child | None = None
        self._log_start = 0

    @property
    def running(self) -> bool:
        return (child := self._child) is not None and child.poll() is None

    def exit_code(self) -> int | None:
        """The code with which it has ended by itself, until `reap` or `close`."""
        return child.poll() if (child := self._child) else None

    def wants_cpu(self) -> bool:
        return (child := self._child) is not None and child.runnable()

    def stopped(self) -> bool:
        """Whether a debugger or a signal has paused it."""
        return (child := self._child) is not None and child.stopped()

    def log(self) -> str:
        """The output since the latest start."""
        return self.output.text(self._log_start)

    def start(self) -> None:
        self._log_start = self.output.position()
        try:
            child = Child(
                self.argv, self.output.sink, self._directory, self.environment, no_root=self.no_root
            )
        except OSError as error:
            raise SetupError(f"cannot run {self.argv[0]}: {error.strerror}") from None
        self._child = child
        self.starts += 1
        if self._on_exit:
            threading.Thread(target=self._watch, args=(child, self._on_exit), daemon=True).start()

    def reap(self) -> Exit | None:
        """If it has ended by itself, kill what it left running, and add the exit to `exits`."""
        if (code := self.exit_code()) is None:
            return None
        self.close()
        # Lines are cut only after the redaction, or a part of a secret could stay.
        lines = [line[:_LINE_LENGTH] for line in self.log().rstrip().splitlines()]
        panic = find_panic("\n".join(lines[:-_TAIL_LINES]))
        tail = [panic, *lines[-_TAIL_LINES:]] if panic else lines[-_TAIL_LINES:]
        self.exits.append(Exit(code, "\n".join(tail)))
        return self.exits[-1]

    def terminate(self) -> None:
        if child := self._child:
            child.terminate()

    def close(self) -> None:
        """Kill it and its descendants with SIGKILL. That is no exit, and it can start again."""
        child, self._child = self._child, None
        if child:
            child.kill()

    def _watch(self, child: Child, on_exit: Callable[[], object]) -> None:
        child.wait()
        if child is self._child:
            on_exit()
