"""Gives xdist workers that are forks of this process, which has imported all that they need.

xdist has execnet start a new Python for each, and that takes a second of CPU time. A process with
threads must not fork, so all the forks are made first, and then wait for execnet to ask for one.
"""

import gc
import os
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context

import pytest
from execnet import gateway_io
from execnet.gateway_base import Popen2IO, get_execmodel

from conformance.process.children import wait_for_reaper
from conformance.process.signals import TERMINATING


class _Fork(Popen2IO):
    """A process that waits for a program on its input, as execnet's new Python does."""

    def __init__(self, earlier: "list[_Fork]") -> None:
        (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
        super().__init__(os.fdopen(to_it, "wb"), os.fdopen(from_it, "rb"), get_execmodel("thread"))
        self._process = get_context("fork").Process(
            target=_work, args=(its_input, its_output, [*earlier, self])
        )
        self._process.start()
        os.close(its_input)
        os.close(its_output)

    def wait(self) -> int | None:
        self._process.join()
        return self._process.exitcode

    def kill(self) -> None:
        self._process.kill()


@contextmanager
def xdist_workers(count: int) -> Iterator[list[str]]:
    """Yield the arguments that make pytest run cases in so many workers, during the block."""
    if count < 2:
        yield []
        return
    arguments = ["-p", "xdist.plugin", "--dist=load", "--maxschedchunk=1", "--max-worker-restart=0"]
    if sys.platform != "linux" or threading.active_count() > 1:  # macOS's libraries forbid a fork.
        # -P keeps a `random.py` in the current folder from being imported by the workers.
        python = f"{shlex.quote(sys.executable)} -P"
        yield [
            *arguments,
            "-p",
            "conformance.cli.collector",
            f"--tx={count}*popen//python={python}",
        ]
        return
    gc.freeze()  # Otherwise each fork's garbage collector would copy the memory that they share.
    forks: list[_Fork] = []
    try:
        # A handler that ran during a fork would be lost, and leave a lock held.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, *TERMINATING})
        try:
            for _ in range(count):
                forks.append(_Fork(forks))
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, *TERMINATING})
        unused = iter(forks)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(gateway_io, "create_io", lambda spec, execmodel: next(unused))
            yield [*arguments, f"--tx={count}*popen"]
    finally:
        for fork in forks:  # xdist has ended them, unless it was stopped before it knew of them.
            fork.kill()
            fork.wait()


def _work(input: int, output: int, forks: list[_Fork]) -> None:
    for fork in forks:  # A worker learns of its controller's death when its input closes.
        fork.close_read()
        fork.close_write()
    for descriptor, standard in ((input, 0), (output, 1)):
        if descriptor != standard:  # They are the same if the command's input was closed.
            os.dup2(descriptor, standard)
            os.close(descriptor)
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    for number in TERMINATING:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, TERMINATING)  # Ctrl-C waits for `interrupt_once`.
    try:
        if program := sys.stdin.readline():
            exec(eval(program), {})
    finally:
        wait_for_reaper()  # A fork skips `atexit`.
