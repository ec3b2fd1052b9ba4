"""The part of a run that happens once: the set-up before the cases, and the report after them."""

import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from conformance.errors import RunError
from conformance.history.events import Doubt, Event, Header, History, Recording, Skip, SuiteName
from conformance.process.children import private_directory
from conformance.process.machine import machine_errors, os_problem
from conformance.process.signals import uninterrupted
from conformance.report.files import prepare_directory
from conformance.report.results import DESELECTED, CaseRecord, Report
from conformance.run.cases import Case
from conformance.run.finish import describe_run, finish
from conformance.run.settings import Settings
from conformance.run.suite import Prepared, RunPlan, Suite, chosen_cases

_UNFINISHED = Doubt(0.0, "the run ended before this case did", spoils=True)


class Session:
    """Call `prepare` for each suite, fill `recordings`, and call `close` whatever happens."""

    def __init__(self, settings: Settings, suites: Sequence[Suite]) -> None:
        self.settings, self._suites = settings, suites
        self.selected = settings.selected(*(suite.name for suite in suites))
        self.prepared: dict[SuiteName, Prepared] = {}
        self.recordings: dict[SuiteName, dict[str, Recording]] = {s.name: {} for s in suites}
        """By case, or by the ID of a user's own test."""
        self.errors: list[str] = []
        """Why the run could not go on. The first is the cause."""
        self.interrupted = False
        self.reports: list[Report] = []
        self._plans: dict[SuiteName, RunPlan] = {}
        self._folders, self._set_up = ExitStack(), ExitStack()
        self._started = time.monotonic()
        for suite in suites:
            if folder := self.report_dir(suite.name):
                prepare_directory(folder)
        self.chosen = chosen_cases(settings, suites)

    def prepare(self, suite: Suite, cases: Collection[str], workers: int) -> Prepared:
        with machine_errors(), self.settings.sources.locating_errors():
            directory = self._folders.enter_context(private_directory())
            plan = RunPlan(self.settings, directory, cases, workers, self.selected)
            self._plans[suite.name] = plan
            self.prepared[suite.name] = suite.prepare(plan, self._set_up)
        return self.prepared[suite.name]

    def close(self) -> None:
        """The clean-up comes first, so that a report can say what it left behind."""
        with uninterrupted(), self._folders:
            for step in (self._set_up.close, self._write_reports):
                try:
                    step()
                except OSError as error:
                    self.errors.append(os_problem(error))
                except RunError as error:
                    self.errors.append(str(error))

    @property
    def error(self) -> str:
        """The first error, and any later one that adds to it, as a dead etcd may."""
        first, *later = self.errors or [""]
        return "\n".join([first, *(error for error in dict.fromkeys(later) if error not in first)])

    def report_dir(self, suite: SuiteName) -> Path | None:
        directory = self.settings.report_dir
        return directory / suite if directory and len(self._suites) > 1 else directory

    def _write_reports(self) -> None:
        self.reports = [self._report(s) for s in self._suites if s.name in self.prepared]

    def _report(self, suite: Suite) -> Report:
        prepared, recordings = self.prepared[suite.name], self.recordings[suite.name]
        ours = (recordings.get(name) or self._not_run(suite, c) for name, c in suite.cases.items())
        records = [
            CaseRecord(r.history, r.log, files=r.files) for r in ours if r.history.header.rules
        ]
        plan = self._plans[suite.name]
        histories = [record.history for record in records]
        unfinished = any(history.events[:1] == (_UNFINISHED,) for history in histories)
        run = replace(
            describe_run(self.settings, prepared.subject, suite.rules),
            selected=self.selected,
            versions=prepared.versions,
            not_covered=suite.not_covered,
            interrupted=self.interrupted or bool(self.errors) or unfinished,
            seconds=time.monotonic() - self._started,
            sections=[*plan.sections, *suite.sections(histories, plan.directory)],
        )
        own_tests = (r for name, r in recordings.items() if name not in suite.cases)
        records += [CaseRecord(r.history, r.log) for r in own_tests]
        return finish(run, records, self.report_dir(suite.name))

    def _not_run(self, suite: Suite, case: Case) -> Recording:
        why: Event = Skip(0.0, DESELECTED, "scope")
        if case.name in self._plans[suite.name].cases:
            why = _UNFINISHED
        elif case.long and not self.settings.long:
            why = Skip(0.0, "it needs --long", "long")
        rules = tuple(rule for rule in case.rules if rule in self.selected)
        header = Header(case.name, self.prepared[suite.name].subject, rules, case.summary)
        return Recording(History(header, (why,)))
