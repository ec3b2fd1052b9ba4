"""Reads the states of a process's threads, and of its descendants', from Linux's /proc."""

import os
import threading
from contextlib import suppress
from pathlib import Path

_MAX_OPEN = 64


class ThreadStates:
    """Waits ask many times a second, so up to `_MAX_OPEN` files stay open until `close`."""

    def __init__(self, pid: int) -> None:
        self._pid = str(pid)
        self._threads: dict[str, list[str]] = {}
        self._open: dict[str, int] = {}
        self._lock = threading.Lock()
        self._closed = False

    def any_in(self, states: bytes) -> bool:
        """Whether a thread has one of these letters as its state. Without /proc, none has."""
        with self._lock:
            for _ in range(0 if self._closed else 2):
                try:
                    return self._search(states)
                except OSError:  # A thread or a process has ended since it was listed.
                    self._forget()
        return False

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._forget()

    def _search(self, states: bytes) -> bool:
        processes = [self._pid]
        for pid in processes:
            for thread in self._threads_of(pid):
                state = self._read(f"/proc/{pid}/task/{thread}/stat").rpartition(b") ")[2][:1]
                if state and state in states:
                    return True
            with suppress(FileNotFoundError):  # Some kernels are built without this file.
                processes += self._read(f"/proc/{pid}/task/{pid}/children").decode().split()
        return False

    def _threads_of(self, pid: str) -> list[str]:
        folder = f"/proc/{pid}/task"
        count = os.fstat(self._descriptor(folder)).st_nlink - 2  # A link for each, and . and ..
        if len(self._threads.get(pid, ())) != count:
            self._threads[pid] = [thread.name for thread in Path(folder).iterdir()]
        return self._threads.setdefault(pid, [])

    def _read(self, path: str) -> bytes:
        return os.pread(self._descriptor(path), 512, 0)

    def _descriptor(self, path: str) -> int:
        if path not in self._open:
            if len(self._open) == _MAX_OPEN:
                self._forget()
            self._open[path] = os.open(path, os.O_RDONLY)
        return self._open[path]

    def _forget(self) -> None:
        self._threads.clear()
        while self._open:
            os.close(self._open.popitem()[1])
