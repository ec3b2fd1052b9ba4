"""The part of a pytest run that happens once: set-up before the cases, the report after them."""

import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from conformance.errors import RunError, UsageError
from conformance.history.events import Doubt, Header, History, Skip, SuiteName
from conformance.process.children import remove_on_exit
from conformance.process.signals import interrupt_on_sigterm, uninterrupted
from conformance.report.files import forget_old_report, prepare_directory, write_report
from conformance.report.formats.terminal import summary_text, use_color
from conformance.report.results import DESELECTED, CaseRecord, Report, Run, build_report
from conformance.run.cases import Case, Prepared, all_cases, covered_rules, suite_module
from conformance.run.settings import Settings, flag
from conformance.run.store import Store
from conformance.run.worker import ERROR_PROPERTY

# If the suite of one of these does not run, a green result would mean nothing.
_SUBJECT_OPTIONS: dict[str, tuple[SuiteName, ...]] = {
    "command": ("attacher", "pair"),
    "image": ("attacher", "pair"),
    "kubeconfig": ("attacher",),
    "mock_control": ("attacher",),
    "endpoint": ("driver", "pair"),
    "require_complete": ("attacher", "driver", "pair"),
    "rule": ("attacher", "driver", "pair"),
}
_UNFINISHED = Doubt(0.0, "the run ended before this case did", spoils=True)


class Coordinator:
    def __init__(self, config: pytest.Config, given: Mapping[str, Any], directory: Path) -> None:
        self._config = config
        self._given = given
        self._store = Store(directory)
        self._stack = ExitStack()
        self._started = time.monotonic()
        self._interrupted = False
        self._prepared: dict[SuiteName, Prepared] = {}
        self.selection = self._store.selection()
        self.reports: list[Report] = []
        self.errors: list[str] = []

    def start(self) -> None:
        self._stack.enter_context(remove_on_exit(self._store.directory))
        self._stack.enter_context(interrupt_on_sigterm())
        self._suites = self._stack.enter_context(ExitStack())
        try:
            self._prepare()
        except RunError as error:
            self.errors.append(str(error))
            with uninterrupted():
                self._stack.close()
            if isinstance(error, UsageError):
                pytest.exit(str(error), pytest.ExitCode.USAGE_ERROR)
            pytest.exit(str(error), pytest.ExitCode.INTERRUPTED)

    def _prepare(self) -> None:
        forget_old_report(self._given.get("report_dir", ""))
        self._settings = Settings.parse(self._given)
        for suite in self.selection:
            if report_dir := self._report_dir(suite):
                prepare_directory(report_dir)
        if self.selection:
            self._settings.selected(*self.selection)
        for key, suites in _SUBJECT_OPTIONS.items():
            if key in self._given and not any(self.selection.get(suite) for suite in suites):
                raise UsageError(
                    f"{flag(key)} is set, but no case of its suite was collected; "
                    f"run pytest with --pyargs conformance.{suites[0]}"
                )
        for suite, names in self.selection.items():
            if names:
                directory = self._store.suite_directory(suite)
                prepared = suite_module(suite).prepare(self._settings, directory, self._suites)
                self._store.save_prepared(suite, prepared)
                self._prepared[suite] = prepared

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
            for step in (self._suites.close, self._write_reports):
                try:
                    step()
                except RunError as error:
                    self.errors.append(str(error))
        if session.exitstatus == pytest.ExitCode.OK and (
            self.errors or any(report.exit_code for report in self.reports)
        ):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for report in self.reports:
            terminalreporter.section("CSI conformance")
            terminalreporter.write_line(summary_text(report, use_color(sys.stdout)))
        if self.reports:
            for error in self.errors:
                terminalreporter.write_line(f"error: {error}")

    def _write_reports(self) -> None:
        if self._store.directory.exists():
            self.reports = [self._report(suite) for suite in self._prepared]

    def _report(self, suite: SuiteName) -> Report:
        settings, prepared = self._settings, self._prepared[suite]
        records = [record for case in all_cases(suite) if (record := self._record(case))]
        sections = getattr(suite_module(suite), "sections", lambda histories, directory: ())
        unfinished = _UNFINISHED in (event for r in records for event in r.history.events[:1])
        run = Run(
            subject=prepared.subject,
            profile=settings.profile,
            rules=covered_rules(suite),
            settings=settings.shown(suite),
            versions=prepared.versions,
            again=settings.again(suite),
            known_failures=settings.known_failures,
            require_complete="require_complete" in settings.given,
            interrupted=self._interrupted or bool(self.errors) or unfinished,
            seconds=time.monotonic() - self._started,
            sections=sections([r.history for r in records], self._store.suite_directory(suite)),
        )
        report = build_report(run, records)
        if report_dir := self._report_dir(suite):
            write_report(report, report_dir)
        return report

    def _record(self, case: Case) -> CaseRecord | None:
        if recording := self._store.recording(case):
            return CaseRecord(recording.history, recording.log)
        chosen = {rule.id for rule in self._settings.selected(*self.selection)}
        rules = tuple(rule for rule in case.rules if rule in chosen)
        if not rules:
            return None
        event = _UNFINISHED if case.name in self.selection[case.suite] else Skip(0.0, DESELECTED)
        header = Header(case.name, self._prepared[case.suite].subject, rules, case.summary)
        return CaseRecord(History(header, (event,)))

    def _report_dir(self, suite: SuiteName) -> Path | None:
        directory = self._settings.path("report_dir")
        return directory / suite if directory and len(self.selection) > 1 else directory
