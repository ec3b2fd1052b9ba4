"""What `--debug` says to the user, and how the user answers.

Enter means "go on". So does the end of standard input, so that a run with nobody there finishes.
"""

import os
import select
import sys
from collections.abc import Callable

from conformance.report.text import inert, printable_lines


def tell(text: str) -> None:
    print(inert(printable_lines(text)), file=sys.stderr, flush=True)


def log_shower(name: str, redact: Callable[[str], str]) -> Callable[[str], None]:
    """Shows each line of a program's output, after its name."""
    return lambda line: tell(f"{name} | {redact(line)}")


def pressed_enter(timeout: float | None = 0) -> bool:
    if not select.select([0], [], [], timeout)[0]:
        return False
    os.read(0, 4096)
    return True


def pause_before_clean_up(case: str, addresses: str) -> None:
    tell(f"{case} has ended, and all of it is still there.\n{addresses}\nPress Enter to clean up.")
    pressed_enter(None)


def offer_to_give_up(what: str) -> None:
    """Where a wait would run out. It goes on, until `pressed_enter`."""
    tell(f"Still waiting for {what}; a run without --debug gives up here. Press Enter to do so.")
