"""Adds to each exit of the attacher the line of its output that says why."""

import re
from collections.abc import Callable
from dataclasses import replace

from conformance.history.events import Event, Process
from conformance.recording.log import EventLog

_PANIC = re.compile(r"^(?:panic: |fatal error: |thread '.*' .*panicked ).*", re.MULTILINE)
"""Go and Rust name the cause above the stack. Most other programs end with it."""
_MAX_LENGTH = 300


def last_words(output: str) -> str:
    panics = _PANIC.findall(output)
    return str(panics[-1]) if panics else output.rstrip().rpartition("\n")[2]


def explain_exits(log: EventLog, output: Callable[[], str]) -> None:
    before_start = ""

    def see(event: Event) -> None:
        nonlocal before_start
        if isinstance(event, Process) and event.what == "start":
            before_start = output()
        elif isinstance(event, Process) and event.what == "exit":
            # A log that has lost its middle no longer begins with what earlier processes wrote.
            written = output().removeprefix(before_start)
            # Cut only after redacting, or a part of a secret could stay.
            message = last_words(log.redactor.text(written))[:_MAX_LENGTH]
            log.events[-1] = replace(event, message=message.strip())

    log.listeners.append(see)
