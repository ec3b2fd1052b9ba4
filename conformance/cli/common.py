"""What the commands that come to a verdict share: their options, and the final summary."""

import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from conformance.history.events import SuiteName
from conformance.paths import user_path
from conformance.report.formats.terminal import summary_text, use_color
from conformance.report.results import Report
from conformance.run.options import OPTIONS, Given, flag

DEFAULT_REPORT_DIR = "csi-report"
Function = TypeVar("Function", bound=Callable[..., None])


class UserPath(click.Path[Path]):
    """A path with `~` expanded, which a shell leaves alone after `--option=`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        return Path(super().convert(user_path(value), param, ctx))


def shared_options(keys: Collection[str], report_dir: str) -> Callable[[Function], Function]:
    """Give a command these of the suites' options. `given_options` reads them."""

    def decorate(function: Function) -> Function:
        for key in reversed([key for key in OPTIONS if key in keys]):
            option = OPTIONS[key]
            function = click.option(
                flag(key),
                is_flag=option.kind == "flag" or None,
                multiple=bool(option.repeat),
                metavar=option.metavar or None,
                help=option.full_help + f" Default: {report_dir}." * (key == "report_dir"),
            )(function)
        return function

    return decorate


def suite_options(
    suite: SuiteName, without: Collection[str] = ()
) -> Callable[[Function], Function]:
    keys = [key for key, option in OPTIONS.items() if suite in option.suites and key not in without]
    return shared_options(keys, DEFAULT_REPORT_DIR)


def workers_option(default: str) -> Callable[[Function], Function]:
    return click.option(
        "-n",
        "--workers",
        type=click.IntRange(0, 64),
        metavar="N",
        help=f"How many cases run at once. Default: {default}.",
    )


def given_options(options: Mapping[str, Any]) -> Given:
    return {key: value for key, value in options.items() if value not in (None, False, ())}


def announce(report: Report, folder: Path) -> None:
    click.echo(summary_text(report, use_color(sys.stdout), folder), color=True)
