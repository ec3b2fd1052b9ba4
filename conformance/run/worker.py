"""Runs cases, in any process of a run. The command and the pytest plugin both call this."""

from collections.abc import Container
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from conformance.history.events import Recording
from conformance.process.machine import machine_errors
from conformance.report.results import CaseRecord, Report, Run, build_report
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import worst
from conformance.run.attempt import Runner
from conformance.run.cases import Case
from conformance.run.finish import describe_run
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, Suite


class Worker:
    """One process's hold on one suite. It reads no option and no file of the user's again."""

    def __init__(
        self,
        suite: Suite,
        prepared: Prepared,
        settings: Settings,
        selected: Container[str],
    ) -> None:
        """`selected` are the IDs of the rules that `--rule` leaves."""
        self._suite, self._prepared, self._settings = suite, prepared, settings
        self._selected = selected
        self._connections = ExitStack()

    @cached_property
    def runner(self) -> Runner:
        return self._prepared.runner(self._connections)

    @cached_property
    def described(self) -> Run:
        run = describe_run(self._settings, self._prepared.subject, self._suite.rules)
        return replace(run, selected=self._selected)

    def run(self, case: Case) -> Recording:
        with machine_errors():
            return run_case(self.runner, case, self._suite.attempts, self._selected)

    def report_on(self, recording: Recording) -> Report:
        """A report on that case alone, for its outcome."""
        return build_report(self.described, [CaseRecord(recording.history)])

    def close(self) -> None:
        self._connections.close()


def run_case(runner: Runner, case: Case, attempts: int, selected: Container[str]) -> Recording:
    """Run a case, and again while it lacks evidence. The header tells of earlier attempts."""
    case = replace(case, rules=tuple(rule for rule in case.rules if rule in selected))
    retried: tuple[str, ...] = ()
    while True:
        recording = runner.attempt(case)
        header = replace(recording.history.header, retried=retried)
        history, judgements = evaluate(replace(recording.history, header=header), selected)
        # A failure is proof, and another attempt might lose it.
        if worst(judgements) != "inconclusive" or len(retried) + 1 == attempts:
            return replace(recording, history=history)
        retried += (next(j.reason for j in judgements if j.outcome == "inconclusive"),)
