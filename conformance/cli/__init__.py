"""The `csi-conformance` command."""

import importlib
import io
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from conformance.cli import collector  # noqa: F401 (it acts when imported)
from conformance.errors import RunError, UsageError
from conformance.process.machine import os_problem, tolerate_unwritable_stderr
from conformance.process.signals import interrupt_on_sigterm
from conformance.version import __version__
from mockdriver.support.spelling import closest

# The summaries stand here so that --help imports no subcommand.
_COMMANDS = {
    "attacher": "Check an attacher.",
    "driver": "Check a CSI driver.",
    "pair": "Run an attacher with a real driver, and judge both.",
    "orchestrator": "Check the whole path from a workload to the driver.",
    "explore": "Search for bugs by perturbing each of an attacher's steps.",
    "soak": "Attach and detach many volumes, and count extra calls.",
    "diagnose": "Explain why volumes are stuck, and what to do.",
    "check": "Judge saved histories again.",
    "compare": "Show several reports as a table of rules by subjects.",
    "rules": "List the rules, or explain some.",
    "cases": "List the cases, with their summaries and rules.",
    "setup": "Fill the cache, so that later runs need no network.",
    "clean": "Remove what a killed run left in a cluster.",
}


def _refuse_option_as_value(ctx: click.Context, option: click.Parameter, value: object) -> object:
    """In `--report-dir $UNSET --command=X`, click would take the subject for a folder."""
    if option.name in ("attacher_arg", "manager_arg"):  # Usually an option of that program's.
        return value
    for text in map(str, value if isinstance(value, tuple) else [value]):
        if text.startswith("--"):
            raise UsageError(
                f"{max(option.opts, key=len)} has no value: {text.partition('=')[0]} follows it"
            )
    return value


class _Commands(click.Group):
    """Imports a subcommand only when it runs: some take a second to load."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"conformance.cli.{cmd_name}").command
        for parameter in command.params:
            if isinstance(parameter, click.Option) and parameter.callback is None:
                parameter.callback = _refuse_option_as_value
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _COMMANDS and (close := closest(args[0], _COMMANDS)):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {close!r}?")
        return super().resolve_command(ctx, args)

    def make_context(self, *arguments: Any, **keys: Any) -> click.Context:
        for name in ("stdout", "stderr"):
            if getattr(sys, name) is None:  # The caller has closed it, as with `>&-`.
                setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", closefd=False))
        tolerate_unwritable_stderr()
        if isinstance(sys.stdout, io.TextIOWrapper):  # A subject's text may not fit the locale.
            sys.stdout.reconfigure(errors="backslashreplace")
        with _never_exit_1():
            return super().make_context(*arguments, **keys)

    def invoke(self, ctx: click.Context) -> object:
        with _never_exit_1(), interrupt_on_sigterm():
            return super().invoke(ctx)


@contextmanager
def _never_exit_1() -> Iterator[None]:
    """Exit code 1 means "nonconformant", so no other failure may end with it."""
    try:
        yield
        return
    except (click.ClickException, click.exceptions.Exit):
        raise
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            click.echo(f"error: {os_problem(error)}", err=True)
        if sys.stdout is sys.__stdout__:  # Python would try again at exit, and change the code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except RunError as error:
        click.echo(f"error: {error}", err=True)
    except KeyboardInterrupt:
        click.echo("interrupted before there was a verdict", err=True)
        sys.exit(3)
    except Exception:
        traceback.print_exc()
        click.echo("error: this is a bug in csi-conformance, not in the subject", err=True)
    sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="csi-conformance")
def main() -> None:
    """Check that CSI attachers, drivers and orchestrators detach volumes safely.

    Exit codes: 0 no required rule failed, 1 one did, 2 could not run, 3 evidence was lacking or
    the set-up left a required rule untested.
    """
