"""What the commands that wrap pytest share: the plugin's options, and running a suite."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click
import pytest

import conformance
from conformance.errors import RunError
from conformance.history.events import SuiteName
from conformance.report.files import forget_old_report
from conformance.report.formats.terminal import Progress, summary_text, use_color
from conformance.run.coordinator import Coordinator
from conformance.run.settings import Settings
from conformance.run.worker import OUTCOME_PROPERTY
from pytest_csi_conformance import _COORDINATOR, _OPTIONS

DEFAULT_REPORT_DIR = "csi-report"
Function = TypeVar("Function", bound=Callable[..., None])


def suite_options(
    suite: SuiteName, without: Collection[str] = ()
) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(_OPTIONS):
            if suite in option.suites and option.key not in without:
                function = click.option(
                    f"--{option.name}",
                    is_flag=option.kind == "flag" or None,
                    multiple=option.kind == "many",
                    metavar=option.metavar or None,
                    help=option.help
                    + (f" Default: {DEFAULT_REPORT_DIR}." if option.key == "report_dir" else ""),
                )(function)
        return function

    return decorate


def workers_option(default: str) -> Callable[[Function], Function]:
    return click.option(
        "-n",
        "--workers",
        type=click.IntRange(0, 64),
        metavar="N",
        help=f"How many cases run at once. Default: {default}.",
    )


def default_workers() -> int:
    """Cases mostly wait, so more than one a core pays. Each worker costs about 130 MB."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(3 * (cores or 1), 12)


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if value not in (None, False, ())}
    return {"report_dir": DEFAULT_REPORT_DIR} | given


def run_suite(suite: SuiteName, options: Mapping[str, Any], workers: int) -> NoReturn:
    given = given_options(options)
    forget_old_report(given["report_dir"])
    Settings.parse(given).selected(suite)  # Refuse bad options before any worker starts.
    package = Path(conformance.__file__).parent
    # The user's own pytest set-up (ini file, conftest, plugins) must not shape a verdict.
    arguments = [str(package / suite), "-c", os.devnull, f"--rootdir={package}", "--noconftest"]
    for plugin in ("pytest_csi_conformance", "no:cacheprovider", "no:faulthandler", "no:tmpdir"):
        arguments += ["-p", plugin]
    arguments += ["--assert=plain", "--capture=no", "--tb=native"]
    if workers > 1:
        arguments += ["-p", "xdist.plugin", f"-n{workers}", "--maxschedchunk=1"]
        arguments += ["--max-worker-restart=0"]
    for key, value in given.items():
        name = "--csi-" + key.replace("_", "-")
        for item in value if isinstance(value, tuple) else [value]:
            arguments.append(name if item is True else f"{name}={item}")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)

    watcher = _Watcher()
    with contextlib.redirect_stdout(io.StringIO()) as pytest_output:
        status = pytest.main(arguments, plugins=[watcher])
    coordinator = watcher.coordinator
    for report in coordinator.reports if coordinator else ():
        click.echo(summary_text(report, use_color(sys.stdout)), color=True)
        click.echo(f"Report: {Path(given['report_dir'], 'report.html')}")
    if coordinator and coordinator.errors:
        raise RunError(coordinator.errors[0])
    if watcher.lost_worker:
        raise RunError("a worker process died; if memory ran out, run fewer at once with -n")
    if watcher.crashes or status == pytest.ExitCode.INTERNAL_ERROR:
        raise RuntimeError(watcher.crashes[0] if watcher.crashes else pytest_output.getvalue())
    if coordinator and coordinator.reports:
        sys.exit(coordinator.reports[0].exit_code)
    if status == pytest.ExitCode.INTERRUPTED:
        raise KeyboardInterrupt
    raise RunError("no case ran: --rule leaves none in this suite")


class _Watcher:
    """A pytest plugin that shows progress, and tells our own crashes from a subject's failures."""

    def __init__(self) -> None:
        self.coordinator: Coordinator | None = None
        self.crashes: list[str] = []
        self.lost_worker = False
        self._progress: Progress | None = None

    def pytest_plugin_registered(self, plugin: object, plugin_name: str) -> None:
        if plugin_name == _COORDINATOR and isinstance(plugin, Coordinator):
            self.coordinator = plugin

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.crashes.append(report.longreprtext)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._progress is None:
            assert self.coordinator
            total = sum(map(len, self.coordinator.selection.values()))
            self._progress = Progress(total, sys.stderr)
        self._progress.started(_case_name(nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = dict(report.user_properties).get(OUTCOME_PROPERTY)
        if report.when not in ("setup", "call", "teardown"):  # xdist's word for a dead worker
            self.lost_worker = True
        elif report.failed and not outcome:
            self.crashes.append(report.longreprtext)
        if report.when == "call" and self._progress:
            self._progress.finished(_case_name(report.nodeid), str(outcome or "inconclusive"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._progress:
            self._progress.close()


def _case_name(nodeid: str) -> str:
    return nodeid.rpartition("[")[2].removesuffix("]")
