"""The `csi-mockdriver` command. Each subcommand imports what it needs, so that hooks start fast."""

import os
import signal
import sys


def main() -> None:
    # First of all, since Ctrl-C inside an import ends in a traceback. Only `serve` has anything
    # to clean up, and it sets its own handler before it makes any of that.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from mockdriver.cli.running import run_command

    sys.exit(run_command())
