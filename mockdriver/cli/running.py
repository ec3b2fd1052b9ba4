"""Runs a subcommand, and turns every way in which it can fail into a message and an exit code."""

import os
import sys
import traceback
from contextlib import suppress

import click

from mockdriver.cli.commands import commands
from mockdriver.support.errors import MockError


def run_command() -> int:
    """Every failure gives 2, because `is-attached` gives 1 a meaning."""
    try:
        return commands.main(prog_name="csi-mockdriver", standalone_mode=False) or 0
    except click.Abort:
        return 130
    except SystemExit as exited:  # click exits with 1 if the output's reader has gone
        return 2 if exited.code else 0
    except Exception as error:
        with suppress(OSError):
            _show(error)
        return 2
    finally:
        _discard_unwritable_output()


def _show(error: Exception) -> None:
    from mockdriver.support.spelling import printable

    if isinstance(error, click.ClickException):
        error.show()
    elif isinstance(error, MockError):
        for line in str(error).split("\n"):
            click.echo(f"Error: {printable(line)}", err=True)
    elif isinstance(error, OSError):
        where = error.filename or "cannot write the output"
        click.echo(printable(f"Error: {where}: {error.strerror}"), err=True)
    else:
        traceback.print_exception(error)


def _discard_unwritable_output() -> None:
    """Python flushes both streams at exit, and changes the exit code to 120 if that fails."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
