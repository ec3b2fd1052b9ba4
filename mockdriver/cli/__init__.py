"""The `csi-mockdriver` command. Each subcommand imports what it needs, so that hooks start fast."""

import sys
import traceback

import click

from mockdriver.cli import config, serve, steer  # noqa: F401 (they add their subcommands)
from mockdriver.cli.group import commands
from mockdriver.support.errors import ControlError, InputError

__all__ = ["commands", "main"]


def main() -> None:
    """Every failure exits with 2, because `is-attached` gives 1 a meaning."""
    try:
        status = commands.main(prog_name="csi-mockdriver", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except (InputError, ControlError) as error:
        from mockdriver.protocol.redact import printable

        for line in str(error).split("\n"):
            click.echo(f"Error: {printable(line)}", err=True)
        status = 2
    except click.Abort:
        status = 130
    except Exception:
        traceback.print_exc()
        status = 2
    sys.exit(status)
