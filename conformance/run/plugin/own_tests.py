"""A test of the user's own, as the scenario of a case."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import NamedTuple

import pytest

from conformance.errors import CannotRun, Stalled
from conformance.history.events import Doubt, Recording, Skip, SuiteName
from conformance.report import wording
from conformance.report.formats.terminal import lines_text, problem_text
from conformance.report.results import CaseRecord, build_report
from conformance.rules import rules_of
from conformance.run.attempt import attempting, recording_of
from conformance.run.cases import Case, summary_of
from conformance.run.worker import Worker
from mockdriver.support.spelling import did_you_mean

FIXTURES: dict[str, SuiteName] = {"csi_attacher": "attacher", "csi_driver": "driver"}
_LAST_EVENTS = 25


class Outcome(NamedTuple):
    """The reasons to fail a test, to expect its failure, and to skip it. The first wins."""

    failures: list[str]
    known: list[str]
    skipped: list[str]

    def add(self, problem: wording.Problem) -> None:
        if problem.label == "known":
            self.known.append(f"{problem.rule.id}: {problem.known_failure}")
        else:
            self.failures.append(problem_text(problem))


class OwnTest:
    """One attempt, from the start of the test's fixture to the end of its body."""

    def __init__(self, item: pytest.Item, suite: SuiteName, worker: Worker) -> None:
        self.suite, self._item, self._worker = suite, item, worker
        rules, summary = _named_rules(item, suite), summary_of(getattr(item, "function", None))
        self._case = Case(item.nodeid, rules, item.runtest, summary, own_test=True)
        self._attempt = ExitStack()
        opening = worker.runner.open(self._case)
        self._opened = self._attempt.enter_context(attempting(opening, self._case))
        self.stage = self._opened.stage

    def end(self, error: BaseException | None) -> Recording:
        """Finish the case as a built-in one would, had its scenario ended like the test."""
        skipped = isinstance(error, CannotRun | pytest.skip.Exception)
        with self._attempt:
            if isinstance(error, pytest.skip.Exception):
                raise CannotRun(str(error), "scope")
            if isinstance(error, CannotRun | Stalled):
                raise error
        recording = recording_of(self._opened, self._case)
        failed = error is not None and not skipped
        header = replace(recording.history.header, own_test="failed" if failed else "passed")
        return Recording(replace(recording.history, header=header), recording.log)

    def close(self) -> None:
        """Clean up after a test whose body never ran, as when another fixture skips it."""
        self._attempt.close()

    def interrupt(self) -> None:
        with suppress(KeyboardInterrupt), self._attempt:
            raise KeyboardInterrupt

    def judge(self, recording: Recording, outcome: Outcome) -> None:
        """Add what the rules say. A failure then shows the history's last events."""
        history = replace(recording.history, header=replace(recording.history.header, own_test=""))
        run = self._worker.described
        report = build_report(
            replace(run, profile="strict", again="", selected=None), [CaseRecord(history)]
        )
        narrator, count = report.cases[0].narrator, len(history.events)
        last = narrator.excerpt(narrator.positions(range(max(count - _LAST_EVENTS, 0), count)), [])
        self._item.add_report_section("call", "CSI history", lines_text(last))
        for problem in wording.problems(report):
            if problem.rule.id in history.header.rules or problem.rule.required_by(run.profile):
                outcome.add(problem)
        outcome.skipped.extend(e.reason for e in history.events if isinstance(e, Skip))
        if not any(outcome):
            doubts = (e.reason for e in history.events if isinstance(e, Doubt))
            outcome.failures.extend(f"No verdict: {reason}" for reason in doubts)


def suites_of(item: pytest.Item) -> list[SuiteName]:
    return [FIXTURES[name] for name in getattr(item, "fixturenames", ()) if name in FIXTURES]


def _named_rules(item: pytest.Item, suite: SuiteName) -> tuple[str, ...]:
    named = [str(id).lower() for marker in item.iter_markers("csi_rules") for id in marker.args]
    known = [rule.id for name in suites_of(item) for rule in rules_of(name)]
    if unknown := [id for id in named if id not in known]:
        hint = did_you_mean(unknown[0], known, "`csi-conformance rules` lists them")
        pytest.fail(f"csi_rules: the {suite} has no rule {unknown[0]!r}; {hint}", pytrace=False)
    return tuple(rule.id for rule in rules_of(suite) if rule.id in named)
