"""The standard library's process pool, made to start cheaply and to stop in good order."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from conformance.process.machine import tolerate_unwritable_stderr
from conformance.process.signals import TERMINATING, interrupt_once, uninterrupted

T = TypeVar("T")
_STOPPING = {signal.SIGINT, *TERMINATING}
_interrupted = threading.Event()


@contextmanager
def process_pool(size: int) -> Iterator[Executor]:
    """Enter it before any thread starts: the workers are then forks, with nothing to import.

    Submit functions through `interruptible`. If the block ends with an exception, those that are
    running are interrupted, and have cleaned up before it goes on.
    """
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    gc.freeze()  # Otherwise each fork's garbage collector would copy the memory that they share.
    pool = ProcessPoolExecutor(size, context, _become_a_worker)
    try:
        # A handler that ran during a fork would be lost, and leave a lock held.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
        try:
            for _ in range(size):  # The pool starts its workers only once it has tasks.
                pool.submit(os.getpid)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)
        yield pool
    except BaseException:
        _signal_workers(signal.SIGINT)
        raise
    finally:
        try:
            with uninterrupted():
                pool.shutdown(cancel_futures=True)
        finally:
            _signal_workers(signal.SIGKILL)


def interruptible(function: Callable[[], T]) -> T:
    """Run a task in a worker. Outside a task, an interrupt would kill the pool, so it waits."""
    try:
        interrupt_once()
        if _interrupted.is_set():
            raise KeyboardInterrupt
        return function()
    finally:
        _postpone_interrupts()


def _postpone_interrupts() -> None:
    signal.signal(signal.SIGINT, lambda number, frame: _interrupted.set())


def _become_a_worker() -> None:
    os.setpgid(0, 0)  # The terminal's signals go to the first process, which passes one on.
    _postpone_interrupts()
    for number in TERMINATING:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPPING)
    tolerate_unwritable_stderr()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)  # This worker's reaper kills what it started.


def _signal_workers(number: signal.Signals) -> None:
    for worker in multiprocessing.active_children():
        assert worker.pid
        with suppress(ProcessLookupError):
            os.kill(worker.pid, number)
