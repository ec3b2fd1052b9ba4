"""Makes Ctrl-C, SIGTERM, SIGQUIT and SIGHUP end a run in the same orderly way."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

TERMINATING = (signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP)


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """The `TERMINATING` signals raise KeyboardInterrupt during the block."""

    def hang_up(number: int, frame: FrameType | None) -> None:
        _ignore_further_hang_ups()
        raise KeyboardInterrupt

    with _handled(signal.default_int_handler, *TERMINATING), _handled(hang_up, signal.SIGHUP):
        yield


def interrupt_once() -> None:
    """For a worker, which may get one Ctrl-C twice: from the terminal, and from its parent."""

    def stop(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, lambda number, frame: None)
        raise KeyboardInterrupt

    def try_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finalizer, such as `__del__`."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            signal.signal(signal.SIGINT, stop)
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = try_again
    signal.signal(signal.SIGINT, stop)


@contextmanager
def uninterrupted(then_stop: bool = False) -> Iterator[None]:
    """Let clean-up finish in spite of signals. Only a third one, SIGHUP aside, interrupts it.

    Where the run would go on afterwards, `then_stop` keeps the signal from being lost.
    """
    received: list[int] = []

    def count(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) - received.count(signal.SIGHUP) > 2:
            raise KeyboardInterrupt

    with _handled(count, signal.SIGINT, *TERMINATING):
        yield
    if received and then_stop:
        if signal.SIGHUP in received:
            _ignore_further_hang_ups()
        raise KeyboardInterrupt


def _ignore_further_hang_ups() -> None:
    """A closing terminal sends SIGHUP twice, and the second would land in the clean-up."""
    signal.signal(signal.SIGHUP, lambda number, frame: None)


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
