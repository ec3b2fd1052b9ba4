"""The `csi-mockdriver` command. Each subcommand imports what it needs, so that hooks start fast."""

import os
import signal
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mockdriver.cli.running import commands

__all__ = ["commands", "main"]


def main() -> None:
    # First of all, since Ctrl-C inside an import ends in a traceback. Only `serve` has anything
    # to clean up, and it sets its own handler before it makes any of that.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from mockdriver.cli.running import run_command

    sys.exit(run_command())


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "commands":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from mockdriver.cli.running import commands

        return commands
