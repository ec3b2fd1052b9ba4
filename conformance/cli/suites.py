"""Runs a suite under pytest, for the commands that wrap one."""

import contextlib
import io
import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import pytest

import conformance
from conformance.cli.common import announce, given_options
from conformance.cli.forks import xdist_workers
from conformance.errors import RunError
from conformance.history.events import SuiteName
from conformance.report.files import claimed
from conformance.report.formats.progress import Progress
from conformance.run.config_file import report_dir_of
from conformance.run.coordinator import Coordinator
from conformance.run.settings import Settings, pytest_arguments
from conformance.run.suite import chosen_cases
from conformance.run.worker import OUTCOME_PROPERTY
from conformance.suites import suite_named

# Each costs every worker time, at its start or at its end.
_UNUSED_PLUGINS = (
    *("cacheprovider", "faulthandler", "tmpdir", "doctest", "junitxml", "unittest", "pastebin"),
    *("stepwise", "unraisableexception", "threadexception", "legacypath"),
)


def run_suite(suite: SuiteName, options: Mapping[str, Any], workers: int) -> NoReturn:
    given = given_options(options)
    with claimed(report_dir_of(given)):  # The pytest session claims it again, for the run.
        settings = Settings.parse(given, suite)
    # This also refuses bad options before any worker starts.
    workers = min(workers, len(chosen_cases(settings, [suite_named(suite)])[suite]))
    workers = 0 if settings.debug else workers
    package = Path(conformance.__file__).parent
    # The user's own pytest set-up (ini file, conftest, plugins) must not shape a verdict.
    arguments = [str(package / suite), "-c", os.devnull, f"--rootdir={package}", "--noconftest"]
    arguments += ["-p", "pytest_csi_conformance", *(f"-pno:{name}" for name in _UNUSED_PLUGINS)]
    arguments += ["--assert=plain", "--capture=no", "--tb=native"]
    arguments += pytest_arguments(given)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)

    watcher = _Watcher(settings.debug)
    with (
        xdist_workers(workers) as parallel,
        contextlib.redirect_stdout(io.StringIO()) as pytest_output,
    ):
        status = pytest.main([*arguments, *parallel], plugins=[watcher])
    coordinator = watcher.coordinator
    for report in coordinator.reports if coordinator else ():
        assert settings.report_dir
        announce(report, settings.report_dir)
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
    raise RunError("no case ran: the options leave none in this suite")


class _Watcher:
    """A pytest plugin that shows progress, and tells our own crashes from a subject's failures."""

    def __init__(self, debug: bool) -> None:
        self._debug = debug
        self.coordinator: Coordinator | None = None
        self.crashes: list[str] = []
        self.lost_worker = False
        self._progress: Progress | None = None

    def pytest_plugin_registered(self, plugin: object) -> None:
        if isinstance(plugin, Coordinator):
            self.coordinator = plugin

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Workers start here, and inherit the mask. So Ctrl-C waits until they can handle it."""
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        self.lost_worker |= bool(error) and error != "keyboard-interrupt"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.crashes.append(report.longreprtext)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._progress is None:
            assert self.coordinator
            total = sum(map(len, self.coordinator.selection.cases.values()))
            self._progress = Progress(total, sys.stderr, plain=self._debug)
        self._progress.started(_case_name(nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = dict(report.user_properties).get(OUTCOME_PROPERTY)
        if report.failed and not outcome:
            self.crashes.append(report.longreprtext)
        if report.when == "call" and self._progress:
            self._progress.finished(_case_name(report.nodeid), str(outcome or "inconclusive"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        if self._progress:
            self._progress.close()


def _case_name(nodeid: str) -> str:
    return nodeid.rpartition("[")[2].removesuffix("]")
