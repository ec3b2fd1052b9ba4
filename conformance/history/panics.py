"""Finds, in a program's output, the line that says why it crashed."""

import re

_PANIC = re.compile(r"^(?:panic: |fatal error: |thread '.*' .*panicked ).*", re.MULTILINE)


def find_panic(output: str) -> str:
    """The last panic of a Go or Rust program, or "".

    These name the cause above the stack trace. Most other programs end with it.
    """
    panics: list[str] = _PANIC.findall(output)
    return panics[-1] if panics else ""
