"""Makes Ctrl-C and SIGTERM end a run in the same orderly way."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType

TERMINATING = (signal.SIGTERM, signal.SIGHUP)


def interrupt_on_sigterm() -> AbstractContextManager[None]:
    return _handled(signal.default_int_handler, *TERMINATING)


def interrupt_once() -> None:
    """For a worker, which gets one Ctrl-C twice: from the terminal, and from its controller."""

    def stop(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, lambda number, frame: None)
        raise KeyboardInterrupt

    def try_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finalizer, such as `__del__`."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            signal.signal(signal.SIGINT, stop)
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            usual(lost)

    usual, sys.unraisablehook = sys.unraisablehook, try_again
    signal.signal(signal.SIGINT, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


@contextmanager
def uninterrupted(then_stop: bool = False) -> Iterator[None]:
    """Let clean-up finish in spite of two signals. A third interrupts it.

    Where the run would go on afterwards, `then_stop` keeps the signal from being lost.
    """
    received = 0

    def count(number: int, frame: FrameType | None) -> None:
        nonlocal received
        received += 1
        if received > 2:
            raise KeyboardInterrupt

    with _handled(count, signal.SIGINT, signal.SIGTERM):
        yield
    if received and then_stop:
        raise KeyboardInterrupt


@contextmanager
def _handled(
    handler: Callable[[int, FrameType | None], object], *numbers: signal.Signals
) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                # An ignored signal stays ignored, as under nohup.
                if signal.getsignal(number) is not signal.SIG_IGN:
                    stack.callback(signal.signal, number, signal.signal(number, handler))
        yield
