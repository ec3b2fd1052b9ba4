"""Decides which case may use which node, across the processes of a run, with file locks.

Many back ends let a node take one action at a time. So each case has a node of its own, and a
call for another case's node waits until no call for it is open. A case that disturbs the whole
driver runs alone, unless each case has a copy of the driver to itself.
"""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from conformance.driver.client.learned import SharedValue

_POLL_SECONDS = 0.02


class Turns:
    """Make one in each process."""

    def __init__(
        self, directory: Path | None = None, nodes: Sequence[str] = (), drivers: int = 1
    ) -> None:
        """With no directory, there is no other process to wait for."""
        self.drivers = drivers
        self.driver = 0
        """The number of the one that the current case uses."""
        self._directory = directory / "turns" if directory else None
        self._nodes = list(nodes)
        self._held: set[str] = set()
        self._alone = False
        self._one_driver = (
            SharedValue[bool](self._directory / "one-driver") if self._directory else None
        )
        if self._directory:
            self._directory.mkdir(exist_ok=True)
            (self._directory / f"process-{os.getpid()}").touch()

    @property
    def processes(self) -> int:
        return len(list(self._directory.glob("process-*"))) if self._directory else 1

    @property
    def crowded(self) -> bool:
        """Whether other cases may be calling this case's driver."""
        return not self._alone and self.processes > 1 and self.drivers == 1

    @property
    def copies_in_use(self) -> bool:
        return self.drivers > 1 and not (self._one_driver and self._one_driver.get())

    def stop_using_copies(self) -> bool:
        """From now on, cases take turns on the first driver. Say whether that is news."""
        return bool(self._one_driver and self._one_driver.set(True))

    @contextmanager
    def case(self, alone: bool, first_node: bool = False) -> Iterator[str]:
        """Wait until a case may start, and give its node."""
        with ExitStack() as stack:
            with self.lock("queue"):  # Or a stream of others would keep a lone case waiting.
                stack.enter_context(self.lock("running", shared=not alone))
            self._alone = alone
            stack.callback(setattr, self, "_alone", False)
            if self.drivers > 1:
                usable = self.drivers if self.copies_in_use else 1
                self.driver = stack.enter_context(self._any_of("driver", usable))
            nodes = 1 if first_node else len(self._nodes)
            yield self._nodes[stack.enter_context(self._any_of("case", nodes))]

    @contextmanager
    def _any_of(self, name: str, count: int) -> Iterator[int]:
        """Hold the first of these numbered locks that is free."""
        while True:
            for number in range(count):
                with self.lock(f"{name}-{number}", wait=False) as free:
                    if free:
                        yield number
                        return
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def calling(self, *nodes: str, wait: bool = True) -> Iterator[bool]:
        """Keep other cases' calls off these nodes. Without `wait`, say whether that was done."""
        with ExitStack() as stack:
            wanted = [n for n in self._nodes if n in nodes and n not in self._held]
            locks = [self.lock(f"call-{self._nodes.index(node)}", wait=wait) for node in wanted]
            free = [stack.enter_context(lock) for lock in locks]
            self._held.update(wanted)
            stack.callback(self._held.difference_update, wanted)
            yield all(free)

    @contextmanager
    def lock(self, name: str, shared: bool = False, wait: bool = True) -> Iterator[bool]:
        if not self._directory:
            yield True
            return
        mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
        with (self._directory / f"{name}.lock").open("w") as file:
            try:
                fcntl.flock(file, mode)
                free = True
            except BlockingIOError:
                free = False
            yield free
