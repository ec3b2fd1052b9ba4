"""Runs pytest's items that are ours: in the only process, or in each of xdist's workers."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import pytest

from conformance.errors import RunError, Stalled
from conformance.history.events import SuiteName
from conformance.process.machine import machine_errors, tolerate_unwritable_stderr
from conformance.process.remote import Remote
from conformance.process.signals import interrupt_once, uninterrupted
from conformance.report import wording
from conformance.report.formats.terminal import problem_text
from conformance.report.results import Report
from conformance.run.cases import Case, in_starting_order
from conformance.run.plugin.own_tests import Outcome, OwnTest, suites_of
from conformance.run.plugin.store import Selection, Store
from conformance.run.settings import Settings
from conformance.run.suite import Suite, chosen_cases
from conformance.run.worker import Worker

ERROR_PROPERTY = "csi_error"


class RuleWarning(UserWarning):
    """A rule that the profile does not require was broken, or lacked evidence."""


class ItemRunner:
    """A pytest plugin."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        directory: Path,
        suite_named: Callable[[SuiteName], Suite],
        items: list[pytest.Item],
    ) -> None:
        self._config, self._settings = config, settings
        self._cases = {item: case for item in items if (case := _case_of(item))}
        self._suite_of = {item: _suite_of(case, suite_named) for item, case in self._cases.items()}
        self._suites = {suite.name: suite for suite in self._suite_of.values()}
        self._suites |= {name: suite_named(name) for item in items for name in suites_of(item)}
        self._store = Store(directory)
        self._workers: dict[SuiteName, Worker] = {}
        self._own_tests: list[OwnTest] = []
        """Those of the item that is running: one for each fixture of ours that it uses."""
        config.pluginmanager.register(self)
        if hasattr(config, "workerinput"):
            tolerate_unwritable_stderr()
            interrupt_once()
            threading.Thread(target=self._follow_controller, daemon=True).start()
        try:
            chosen = chosen_cases(settings, list(self._suites.values()))
        except RunError:
            chosen = {}  # The coordinator meets the same error, and reports it once.
        self._arrange(items, [case for cases in chosen.values() for case in cases])

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Only now is it final: --lf, for one, drops cases after we have seen them.
        selection = Selection({suite.name: [] for suite in self._suite_of.values()})
        for item in session.items:
            if case := self._cases.get(item):
                selection.cases[self._suite_of[item].name].append(case.name)
            for name in suites_of(item):
                selection.own_tests.setdefault(name, []).append(item.nodeid)
        self._store.save_selection(selection)

    def run(self, item: pytest.Item) -> None:
        """The body of a built-in case's test."""
        __tracebackhide__ = True
        case, suite = self._cases[item], self._suite_of[item].name
        with self._ending_the_run_on_error(item):
            worker = self._worker(suite)
            # A failure is proof, so a plugin that reruns failed tests gets the same one again.
            recording = self._store.recording(suite, case.name)
            if not recording or worker.report_on(recording).cases[0].outcome != "fail":
                recording = worker.run(case)
                self._store.save_recording(suite, case.name, recording)
        _conclude(_outcome_of(worker.report_on(recording)))

    def stage_for(self, suite: SuiteName, item: pytest.Item) -> Iterator[object]:
        """The body of a fixture that gives a user's own test a stage."""
        with self._ending_the_run_on_error(item):
            own_test = OwnTest(item, suite, self._worker(suite))
        self._own_tests.append(own_test)
        try:
            yield own_test.stage
        finally:
            self._own_tests.remove(own_test)
            with self._ending_the_run_on_error(item):
                own_test.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Judge a user's own test with its body, so that a broken rule is a failure."""
        try:
            yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            outcome = self._end_own_tests(item, error)
            explained = isinstance(error, Stalled | pytest.skip.Exception) and any(outcome)
            if not (explained or outcome.skipped):
                for failure in outcome.failures:  # A broken rule may be why an assertion failed.
                    error.add_note(failure)
                raise
        else:
            outcome = self._end_own_tests(item, None)
        _conclude(outcome)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        with uninterrupted():
            for own_test in self._own_tests:  # An interrupt has skipped its teardown.
                own_test.interrupt()
            for worker in self._workers.values():
                worker.close()

    def _worker(self, name: SuiteName) -> Worker:
        if name not in self._workers:
            prepared = Remote(self._store.address()).get(name)
            selected = self._settings.selected(*self._suites)
            self._workers[name] = Worker(self._suites[name], prepared, self._settings, selected)
        return self._workers[name]

    def _arrange(self, items: list[pytest.Item], chosen: list[Case]) -> None:
        """Drop the cases that were not chosen, and put the others in their order."""
        item_of = {id(case): item for item, case in self._cases.items()}
        kept = [item_of.pop(id(case)) for case in in_starting_order(chosen) if id(case) in item_of]
        last = [item for item in kept if self._cases[item].alone]
        kept = kept[: len(kept) - len(last)]
        # xdist starts each worker with two cases in a row, which must not both be long.
        workers = getattr(self._config, "workerinput", {}).get("workercount", 0)
        for position in range(1, min(2 * workers, len(kept)), 2):
            kept.insert(position, kept.pop())
        items[:] = [item for item in items if item not in self._cases] + kept + last
        if item_of:
            self._config.hook.pytest_deselected(items=list(item_of.values()))

    def _end_own_tests(self, item: pytest.Item, error: BaseException | None) -> Outcome:
        outcome = Outcome([], [], [])
        for own_test in self._own_tests:
            with self._ending_the_run_on_error(item):
                recording = own_test.end(error)
                self._store.save_recording(own_test.suite, item.nodeid, recording)
            own_test.judge(recording, outcome)
        return outcome

    @contextmanager
    def _ending_the_run_on_error(self, item: pytest.Item) -> Iterator[None]:
        try:
            with machine_errors():
                yield
        except RunError as error:
            item.user_properties.append((ERROR_PROPERTY, str(error)))
            item.session.shouldstop = str(error)  # The other cases would meet the same error.
            raise pytest.fail.Exception(str(error), pytrace=False) from None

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


def _suite_of(case: Case, suite_named: Callable[[SuiteName], Suite]) -> Suite:
    module = case.scenario.__module__
    package, _, rest = module.partition(".")
    if package == "conformance":
        suite = suite_named(cast(SuiteName, rest.partition(".")[0]))
        if suite.cases.get(case.name) is case:
            return suite
    raise pytest.UsageError(f"{module} has the case {case.name}, but no suite lists that module")


def _outcome_of(report: Report) -> Outcome:
    """From the report on one built-in case."""
    outcome = Outcome([], [], [])
    for problem in wording.problems(report):
        if problem.rule.required_by(report.run.profile):
            outcome.add(problem)
        else:
            warnings.warn(RuleWarning(problem_text(problem)), stacklevel=1)
    if report.cases[0].outcome == "skip":
        first = report.cases[0].judgements[0]
        outcome.skipped.append("; ".join(first.untested) or first.reason)
    return outcome


def _conclude(outcome: Outcome) -> None:
    __tracebackhide__ = True
    if outcome.failures:
        raise pytest.fail.Exception("\n\n".join(outcome.failures), pytrace=False) from None
    if outcome.known:
        pytest.xfail("; ".join(outcome.known))
    if outcome.skipped:
        pytest.skip("; ".join(outcome.skipped))
