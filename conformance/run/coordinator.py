"""The part of a pytest run that happens once: set-up before the cases, the report after them."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from conformance.errors import RunError, UsageError
from conformance.history.events import Doubt, Header, History, Skip, SuiteName
from conformance.process.children import remove_on_exit
from conformance.process.machine import blaming_the_machine, os_problem
from conformance.process.signals import interrupt_on_sigterm, uninterrupted
from conformance.report.files import claimed, prepare_directory
from conformance.report.formats.terminal import summary_text, use_color
from conformance.report.results import DESELECTED, CaseRecord, Report
from conformance.run.cases import Case
from conformance.run.config_file import report_dir_of
from conformance.run.finish import describe_run, finish
from conformance.run.options import OPTIONS, Given, flag
from conformance.run.settings import Settings
from conformance.run.store import Store
from conformance.run.suite import Prepared, Suite, chosen_cases
from conformance.run.worker import ERROR_PROPERTY

_UNFINISHED = Doubt(0.0, "the run ended before this case did", spoils=True)


class Coordinator:
    def __init__(
        self,
        config: pytest.Config,
        given: Given,
        directory: Path,
        suite_named: Callable[[SuiteName], Suite],
    ) -> None:
        self._config = config
        self._given = given
        self._store = Store(directory)
        self._stack, self._set_up = ExitStack(), ExitStack()
        self._started = time.monotonic()
        self._interrupted = False
        self._prepared: dict[SuiteName, Prepared] = {}
        self.selection = self._store.selection()
        self._names = list(self.selection.cases | self.selection.own_tests)
        self._suites = [suite_named(name) for name in self._names]
        self.reports: list[Report] = []
        self.errors: list[str] = []

    def start(self) -> None:
        self._stack.enter_context(remove_on_exit(self._store.directory))
        self._stack.enter_context(interrupt_on_sigterm())
        self._stack.enter_context(self._set_up)
        try:
            with blaming_the_machine(self._store.directory.parent):
                self._prepare()
        except RunError as error:
            message = str(error)
            try:
                with uninterrupted():
                    self._stack.close()
            except RunError as later:  # Such as a dead etcd, which may be the cause.
                message += "" if str(later) in message else f"\n{later}"
            self.errors.append(message)
            if isinstance(error, UsageError):
                pytest.exit(message, pytest.ExitCode.USAGE_ERROR)
            pytest.exit(message, pytest.ExitCode.INTERRUPTED)

    def _prepare(self) -> None:
        self._stack.enter_context(claimed(report_dir_of(self._given)))
        self._settings = Settings.parse(self._given)
        if self._settings.debug and (
            self._config.option.capture != "no" or self._config.pluginmanager.has_plugin("dsession")
        ):
            raise UsageError("--csi-debug needs the terminal: run pytest with -s, and without -n")
        for name in self._names:
            if report_dir := self._report_dir(name):
                prepare_directory(report_dir)
        self._rules = self._settings.selected(*self._names) if self._names else []
        if self._suites:
            chosen_cases(self._settings, self._suites)
        with_cases = {name for name, cases in self.selection.cases.items() if cases}
        collected = with_cases | self.selection.own_tests.keys()
        for key in self._settings.given:
            needed = {"": None, "tests": collected, "cases": with_cases}[OPTIONS[key].needs]
            if needed is not None and needed.isdisjoint(OPTIONS[key].suites):
                raise UsageError(
                    f"{flag(key)} is set, but no case of its suite was collected; "
                    f"run pytest with --pyargs conformance.{OPTIONS[key].suites[0]}"
                )
        for suite in self._suites:
            if suite.name in collected:
                directory = self._store.suite_directory(suite.name)
                self._prepared[suite.name] = suite.prepare(self._settings, directory, self._set_up)
                self._store.save_prepared(suite.name, self._prepared[suite.name])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and (error := dict(report.user_properties).get(ERROR_PROPERTY)):
            self.errors.append(str(error))
            self._stop(str(error))

    def _stop(self, reason: str) -> None:
        """Start no more cases: they would all meet the same error."""
        plugins = self._config.pluginmanager
        running: Any = plugins.get_plugin("dsession") or plugins.get_plugin("session")
        running.shouldstop = reason

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._interrupted = True
        if self._store.directory.exists():
            self._store.ask_to_stop()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        with uninterrupted(), self._stack:
            # The clean-up comes first, so that a report can say what it left behind.
            for step in (self._set_up.close, self._write_reports):
                try:
                    step()
                except OSError as error:
                    self.errors.append(os_problem(error))
                except RunError as error:
                    self.errors.append(str(error))
        if session.exitstatus == pytest.ExitCode.OK and (
            self.errors or any(report.exit_code for report in self._verdicts())
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for report in self._verdicts():
            terminalreporter.section("CSI conformance")
            terminalreporter.write_line(summary_text(report, use_color(sys.stdout)))
        if self.reports:
            for error in self.errors:
                terminalreporter.write_line(f"error: {error}")

    def _verdicts(self) -> list[Report]:
        """A run of the user's own tests alone has a report, but no verdict to speak of."""
        return [r for r in self.reports if self.selection.cases.get(r.run.subject.kind)]

    def _write_reports(self) -> None:
        if self._store.directory.exists():
            self.reports = [self._report(s) for s in self._suites if s.name in self._prepared]

    def _report(self, suite: Suite) -> Report:
        prepared = self._prepared[suite.name]
        records = [record for case in suite.cases.values() if (record := self._record(suite, case))]
        histories = [record.history for record in records]
        unfinished = any(history.events[:1] == (_UNFINISHED,) for history in histories)
        run = replace(
            describe_run(self._settings, prepared.subject, suite.rules),
            selected=self._rules,
            versions=prepared.versions,
            not_covered=suite.not_covered,
            interrupted=self._interrupted or bool(self.errors) or unfinished,
            seconds=time.monotonic() - self._started,
            sections=suite.sections(histories, self._store.suite_directory(suite.name)),
        )
        for name in self.selection.own_tests.get(suite.name, ()):
            if recording := self._store.recording(suite.name, name):
                records.append(CaseRecord(recording.history, recording.log))
        return finish(run, records, self._report_dir(suite.name))

    def _record(self, suite: Suite, case: Case) -> CaseRecord | None:
        if recording := self._store.recording(suite.name, case.name):
            return CaseRecord(recording.history, recording.log)
        rules = tuple(rule for rule in case.rules if rule in self._rules)
        if not rules:
            return None
        event = (
            _UNFINISHED
            if case.name in self.selection.cases.get(suite.name, ())
            else Skip(0.0, DESELECTED)
        )
        header = Header(case.name, self._prepared[suite.name].subject, rules, case.summary)
        return CaseRecord(History(header, (event,)))

    def _report_dir(self, suite: SuiteName) -> Path | None:
        directory = self._settings.report_dir
        return directory / suite if directory and len(self._names) > 1 else directory
