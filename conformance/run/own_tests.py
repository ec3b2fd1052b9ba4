"""Lends a suite's stage to a test of the user's own.

A suite runs a case by calling its scenario with a stage, but a fixture must return the stage and
go on later. So the case runs in a greenlet, whose scenario hands the stage over and pauses until
the test has ended. It is all one thread, so signals and locks behave as in any other case.
"""

import inspect
from dataclasses import replace
from difflib import get_close_matches

import pytest
from greenlet import greenlet

from conformance.errors import CannotRun, Stalled
from conformance.history.events import Doubt, Recording, Skip, SuiteName
from conformance.report import wording
from conformance.report.formats.terminal import lines_text, problem_text
from conformance.report.results import CaseRecord, Run, build_report
from conformance.rules import rules_of
from conformance.run.cases import Case
from conformance.run.suite import Runner

FIXTURES: dict[str, SuiteName] = {"csi_attacher": "attacher", "csi_driver": "driver"}
_LAST_EVENTS = 25


class Loan:
    """One stage, from the start of a test's fixture to the end of the test's body."""

    def __init__(self, item: pytest.Item, suite: SuiteName, runner: Runner) -> None:
        self.suite = suite

        def scenario(stage: object) -> None:
            assert self._case.parent
            self._case.parent.switch(stage)

        scenario.__doc__ = inspect.getdoc(getattr(item, "function", None))
        case = Case(
            item.nodeid, _named_rules(item, suite), scenario, {}, seconds=0, repeatable=False
        )
        self._case = greenlet(runner)
        self.stage: object = self._case.switch(case)

    def end(self, error: BaseException | None) -> Recording:
        """Finish the case as a built-in one would, had its scenario ended like the test."""
        recording: Recording
        if isinstance(error, CannotRun | Stalled):
            recording = self._case.throw(error)
        else:
            recording = self._case.switch()
        failed = error is not None and not isinstance(error, CannotRun)
        header = replace(recording.history.header, own_test="failed" if failed else "passed")
        return Recording(replace(recording.history, header=header), recording.log)

    def abandon(self) -> None:
        """Clean up after a test that never reached its end."""
        if not self._case.dead:
            self._case.throw()


def verdict_on(item: pytest.Item, recording: Recording, run: Run) -> list[str]:
    """Why the test fails, if the rules say so. A failure then shows the history's last events."""
    history = replace(recording.history, header=replace(recording.history.header, own_test=""))
    report = build_report(
        replace(run, profile="strict", again="", known_failures={}), [CaseRecord(history)]
    )
    narrator, count = report.cases[0].narrator, len(history.events)
    last = narrator.excerpt(narrator.positions(range(max(count - _LAST_EVENTS, 0), count)), [])
    item.add_report_section("call", "CSI history", lines_text(last))
    if skip := next((event for event in history.events if isinstance(event, Skip)), None):
        pytest.skip(skip.reason)
    failures = [
        problem_text(problem)
        for problem in wording.problems(report)
        if problem.rule.id in history.header.rules or problem.rule.required_by(run.profile)
    ]
    doubts = [f"No verdict: {e.reason}" for e in history.events if isinstance(e, Doubt)]
    return failures or doubts


def suites_of(item: pytest.Item) -> list[SuiteName]:
    return [FIXTURES[name] for name in getattr(item, "fixturenames", ()) if name in FIXTURES]


def _named_rules(item: pytest.Item, suite: SuiteName) -> tuple[str, ...]:
    named = [str(id).lower() for marker in item.iter_markers("csi_rules") for id in marker.args]
    known = [rule.id for name in suites_of(item) for rule in rules_of(name)]
    if unknown := [id for id in named if id not in known]:
        close = get_close_matches(unknown[0], known, n=1)
        hint = f"did you mean {close[0]}?" if close else "`csi-conformance rules` lists them"
        pytest.fail(f"csi_rules: the {suite} has no rule {unknown[0]!r}; {hint}", pytrace=False)
    return tuple(rule.id for rule in rules_of(suite) if rule.id in named)
