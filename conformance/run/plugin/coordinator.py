"""pytest's first process: it holds the run's `Session`, and shows the verdict."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pytest

from conformance.errors import RunError, UsageError
from conformance.history.events import SuiteName
from conformance.process.children import remove_on_exit
from conformance.process.remote import serve
from conformance.process.signals import interrupt_on_sigterm, uninterrupted
from conformance.report.formats.terminal import summary_text, use_color
from conformance.report.results import Report
from conformance.run.options import OPTIONS, flag
from conformance.run.plugin.items import ERROR_PROPERTY
from conformance.run.plugin.store import Store
from conformance.run.session import Session
from conformance.run.settings import Settings
from conformance.run.suite import Suite


class Coordinator:
    """A pytest plugin. `workers` is the number of xdist's, or 0."""

    def __init__(self, config: pytest.Config, directory: Path, workers: int) -> None:
        self._config, self._workers = config, workers
        self._store = Store(directory)
        self._selection = self._store.selection()
        self._stack = ExitStack()
        self._session: Session | None = None

    def start(self, settings: Settings, suite_named: Callable[[SuiteName], Suite]) -> None:
        self._stack.enter_context(remove_on_exit(self._store.directory))
        self._stack.enter_context(interrupt_on_sigterm())
        cases, own_tests = self._selection.cases, self._selection.own_tests
        try:
            self._check_options(settings)
            if not (suites := [suite_named(name) for name in cases | own_tests]):
                return
            session = self._session = Session(settings, suites)
            for suite in suites:
                if cases.get(suite.name) or suite.name in own_tests:
                    session.prepare(suite, cases.get(suite.name, ()), max(self._workers, 1))
            self._store.save_address(serve(session.prepared, self._stack))
        except RunError as error:
            message = str(error)
            if failed := self._session:
                self._session = None
                failed.prepared.clear()  # No case has run, so there is nothing to report.
                failed.errors.append(message)
                failed.close()
                message = failed.error
            usage = isinstance(error, UsageError)
            codes = pytest.ExitCode
            pytest.exit(message, codes.USAGE_ERROR if usage else codes.INTERRUPTED)

    def _check_options(self, settings: Settings) -> None:
        if settings.debug and (self._config.getoption("capture") != "no" or self._workers):
            raise UsageError("--csi-debug needs the terminal: run pytest with -s, and without -n")
        with_cases = {name for name, cases in self._selection.cases.items() if cases}
        collected = with_cases | self._selection.own_tests.keys()
        for key in settings.given:
            needed = {"": None, "tests": collected, "cases": with_cases}[OPTIONS[key].needs]
            if needed is not None and needed.isdisjoint(OPTIONS[key].suites):
                raise UsageError(
                    f"{flag(key)} is set, but no case of its suite was collected; "
                    f"run pytest with --pyargs conformance.{OPTIONS[key].suites[0]}"
                )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        error = dict(report.user_properties).get(ERROR_PROPERTY)
        if self._session and report.failed and error:
            self._session.errors.append(str(error))

    def pytest_keyboard_interrupt(self) -> None:
        if self._session:
            self._session.interrupted = True
            self._store.ask_to_stop()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        with uninterrupted(), self._stack:
            if not (ours := self._session):
                return
            for names in (self._selection.cases, self._selection.own_tests):
                for suite in names:
                    saved = {name: self._store.recording(suite, name) for name in names[suite]}
                    ours.recordings[suite] |= {name: r for name, r in saved.items() if r}
            ours.close()
        if session.exitstatus == pytest.ExitCode.OK and (
            ours.errors or any(report.exit_code for report in self._verdicts(ours))
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if session := self._session:
            for report in self._verdicts(session):
                terminalreporter.section("CSI conformance")
                terminalreporter.write_line(summary_text(report, use_color(sys.stdout)))
            if session.errors:
                terminalreporter.write_line(f"error: {session.error}")

    def _verdicts(self, session: Session) -> list[Report]:
        """A run of the user's own tests alone has a report, but no verdict to speak of."""
        return [r for r in session.reports if self._selection.cases.get(r.run.subject.kind)]
