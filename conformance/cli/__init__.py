"""The `csi-conformance` command."""

import importlib
import io
import os
import sys
import traceback

import click

from conformance import __version__
from conformance.errors import RunError, UsageError
from conformance.process.signals import interrupt_on_sigterm

_COMMANDS = (
    "attacher",
    "driver",
    "pair",
    "explore",
    "soak",
    "check",
    "compare",
    "rules",
    "setup",
    "clean",
)


def _refuse_option_as_value(ctx: click.Context, option: click.Parameter, value: object) -> object:
    """In `--report-dir $UNSET --command=X`, click would take the subject for a folder."""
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

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"conformance.cli.{cmd_name}").command
        for parameter in command.params:
            if isinstance(parameter, click.Option) and parameter.callback is None:
                parameter.callback = _refuse_option_as_value
        return command

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A subject's text may not fit the locale.
            sys.stdout.reconfigure(errors="backslashreplace")
        # Exit code 1 means "nonconformant", so no other failure may end with it.
        try:
            with interrupt_on_sigterm():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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
    """Check that CSI attachers and drivers detach volumes safely.

    Exit codes: 0 conformant or partial, 1 nonconformant, 2 could not run, 3 inconclusive.
    """
