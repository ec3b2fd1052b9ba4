"""The part of a pytest run that runs cases: the only process, or each xdist worker."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from conformance.errors import RunError, Stalled
from conformance.history.events import Recording, SuiteName
from conformance.process.machine import blaming_the_machine, tolerate_unwritable_stderr
from conformance.process.signals import interrupt_once, uninterrupted
from conformance.report import wording
from conformance.report.formats.terminal import problem_text
from conformance.report.results import CaseRecord, Report, Run, build_report
from conformance.run.cases import Case
from conformance.run.finish import describe_run
from conformance.run.options import Given
from conformance.run.own_tests import Loan, suites_of, verdict_on
from conformance.run.settings import Settings
from conformance.run.store import Selection, Store
from conformance.run.suite import Runner, Suite, chosen_cases

ERROR_PROPERTY = "csi_error"
OUTCOME_PROPERTY = "csi_outcome"
_LOANS = pytest.StashKey[list[Loan]]()


class RuleWarning(UserWarning):
    """A rule that the profile does not require was broken, or lacked evidence."""


class Worker:
    def __init__(
        self,
        config: pytest.Config,
        given: Given,
        directory: Path,
        suites: Callable[[], Iterable[Suite]],
        items: list[pytest.Item],
    ) -> None:
        self._cases = {item: case for item in items if (case := _case_of(item))}
        self._suite_of = {item: _suite_of(case, suites()) for item, case in self._cases.items()}
        self._config = config
        self._store = Store(directory)
        self._stack = ExitStack()
        self._runners: dict[SuiteName, Runner] = {}
        config.pluginmanager.register(self)
        if hasattr(config, "workerinput"):
            tolerate_unwritable_stderr()
            interrupt_once()
            threading.Thread(target=self._follow_controller, daemon=True).start()

        self._suites = {suite.name: suite for suite in self._suite_of.values()}
        for name in {name for item in items for name in suites_of(item)}:
            self._suites[name] = next(suite for suite in suites() if suite.name == name)
        try:
            self._settings = Settings.parse(given)
            self._rules = set(self._settings.selected(*self._suites))
            chosen = chosen_cases(self._settings, list(self._suites.values()))
        except RunError:
            chosen = {}  # The coordinator meets the same error, and reports it once.
        self._arrange(items, chosen)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Only now is it final: --lf, for one, drops cases after we have seen them.
        selection = Selection({suite.name: [] for suite in self._suite_of.values()})
        for item in session.items:
            if case := _case_of(item):
                selection.cases[self._suite_of[item].name].append(case.name)
            for name in suites_of(item):
                selection.own_tests.setdefault(name, []).append(item.nodeid)
        self._store.save_selection(selection)

    def run(self, case: Case, item: pytest.Item) -> None:
        __tracebackhide__ = True
        suite = self._suite_of[item]
        with self._ending_the_run_on_error(item):
            recording = suite.run(case, partial(self._attempt, suite), self._rules)
            self._store.save_recording(suite.name, case.name, recording)
        report = build_report(self._run_of(suite, recording), [CaseRecord(recording.history)])
        item.user_properties.append((OUTCOME_PROPERTY, report.cases[0].outcome))
        _conclude(report)

    def lend(self, name: SuiteName, item: pytest.Item) -> Iterator[Any]:
        """The body of a fixture that gives a user's own test a stage."""
        with self._ending_the_run_on_error(item):
            loan = Loan(item, name, partial(self._attempt, self._suites[name]))
        item.stash.setdefault(_LOANS, []).append(loan)
        yield loan.stage
        loan.abandon()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Judge a user's own test with its body, so that a broken rule is a failure."""
        try:
            yield
        except (Exception, pytest.fail.Exception) as error:
            failures = self._end_loans(item, error)
            if not failures or not isinstance(error, Stalled):
                raise
        else:
            failures = self._end_loans(item, None)
        if failures:
            raise pytest.fail.Exception("\n\n".join(failures), pytrace=False) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        with uninterrupted():
            self._stack.close()

    def _arrange(self, items: list[pytest.Item], chosen: dict[SuiteName, set[str]]) -> None:
        """Drop the cases that were not chosen, and put the long ones first."""
        ours, suite_of = self._cases, self._suite_of
        kept = [item for item in ours if ours[item].name in chosen.get(suite_of[item].name, ())]
        dropped = [item for item in ours if item not in kept]
        kept.sort(key=lambda item: -ours[item].seconds)
        last = [item for item in kept if ours[item].alone]
        kept = [item for item in kept if item not in last]
        # xdist starts each worker with two cases in a row, which must not both be long.
        workers = getattr(self._config, "workerinput", {}).get("workercount", 0)
        for position in range(1, min(2 * workers, len(kept)), 2):
            kept.insert(position, kept.pop())
        items[:] = [item for item in items if item not in ours] + kept + last
        if dropped:
            self._config.hook.pytest_deselected(items=dropped)

    def _end_loans(self, item: pytest.Item, error: BaseException | None) -> list[str]:
        failures = []
        for loan in item.stash.get(_LOANS, []):
            with self._ending_the_run_on_error(item):
                recording = loan.end(error)
                self._store.save_recording(loan.suite, item.nodeid, recording)
            run = replace(self._run_of(self._suites[loan.suite], recording), selected=None)
            failures += verdict_on(item, recording, run)
        return failures

    def _run_of(self, suite: Suite, recording: Recording) -> Run:
        run = describe_run(self._settings, recording.history.header.subject, suite.rules)
        return replace(run, selected=self._rules)

    @contextmanager
    def _ending_the_run_on_error(self, item: pytest.Item) -> Iterator[None]:
        try:
            with blaming_the_machine(self._store.directory.parent):
                yield
        except RunError as error:
            item.user_properties.append((ERROR_PROPERTY, str(error)))
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def _attempt(self, suite: Suite, case: Case) -> Recording:
        if suite.name not in self._runners:
            self._runners[suite.name] = suite.runner(
                self._settings,
                self._store.prepared(suite.name),
                self._store.suite_directory(suite.name),
                self._stack,
            )
        return self._runners[suite.name](case)

    def _follow_controller(self) -> None:
        """Stop when xdist's controller is interrupted, and exit when it is killed."""
        controller = os.getppid()
        interrupted = False
        while os.getppid() == controller:
            if not interrupted and self._store.asked_to_stop():
                interrupted = True
                os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.5)
        os._exit(1)


def _case_of(item: pytest.Item) -> Case | None:
    marker = item.get_closest_marker("csi_case")
    return marker.kwargs["case"] if marker else None


def _suite_of(case: Case, suites: Iterable[Suite]) -> Suite:
    for suite in suites:
        if suite.cases.get(case.name) is case:
            return suite
    module = case.scenario.__module__
    raise pytest.UsageError(f"{module} has the case {case.name}, but no suite lists that module")


def _conclude(report: Report) -> None:
    """Turn the report on one case into pytest's outcome for it."""
    __tracebackhide__ = True
    failures, expected = [], []
    for problem in wording.problems(report):
        if not problem.rule.required_by(report.run.profile):
            warnings.warn(RuleWarning(problem_text(problem)), stacklevel=1)
        elif problem.label == "known":
            expected.append(f"{problem.rule.id}: {problem.known_failure}")
        else:
            failures.append(problem_text(problem))
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    if expected:
        pytest.xfail("; ".join(expected))
    if report.cases[0].outcome == "skip":
        first = report.cases[0].judgements[0]
        pytest.skip("; ".join(first.untested) or first.reason)
