"""What a suite is: its cases, and how they are set up and run."""

import fnmatch
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from conformance.errors import UsageError
from conformance.history.events import History, Recording, Subject, SuiteName
from conformance.report.results import Section
from conformance.rules import RULES
from conformance.rules.core import Rule
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import worst
from conformance.run.cases import Case
from conformance.run.settings import Settings

Runner = Callable[[Case], Recording]


@dataclass(frozen=True)
class Prepared:
    """What a suite's one-time set-up found out. It goes to every worker as JSON."""

    subject: Subject
    shared: dict[str, Any]
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    """Each `Path` is a private folder that workers share. Clean-up goes on the `ExitStack`."""

    name: SuiteName
    cases: Mapping[str, Case]
    prepare: Callable[[Settings, Path, ExitStack], Prepared]
    """Called once a run, before any case."""
    runner: Callable[[Settings, Prepared, Path, ExitStack], Runner]
    """Called once in each process that runs cases."""
    attempts: int
    """How often to run a case that stays inconclusive."""
    not_covered: Sequence[str] = ()
    """What its verdict says nothing about, for the reader of a published report."""
    sections: Callable[[Sequence[History], Path], Sequence[Section]] = lambda histories, folder: ()
    """Further parts of the report. Called after the clean-up."""

    @property
    def rules(self) -> list[Rule]:
        """The rules that its verdict speaks for: those that its cases name."""
        named = {rule for case in self.cases.values() for rule in case.rules}
        return [rule for rule in RULES.values() if rule.id in named]

    def run(self, case: Case, runner: Runner, selected: Container[str] = RULES) -> Recording:
        """Run a case, and again while it lacks evidence. The header tells of earlier attempts."""
        case = replace(case, rules=tuple(rule for rule in case.rules if rule in selected))
        retried: tuple[str, ...] = ()
        while True:
            recording = runner(case)
            header = replace(recording.history.header, retried=retried)
            history, judgements = evaluate(replace(recording.history, header=header), selected)
            # A failure is proof, and another attempt might lose it.
            if worst(judgements) != "inconclusive" or len(retried) + 1 == self.attempts:
                return replace(recording, history=history)
            retried += (next(j.reason for j in judgements if j.outcome == "inconclusive"),)


def chosen_cases(settings: Settings, suites: Sequence[Suite]) -> dict[SuiteName, set[str]]:
    """The names of the cases that `--case` and `--rule` leave."""
    rules = set(settings.selected(*(suite.name for suite in suites)))
    names = [name for suite in suites for name in suite.cases]
    wanted = set() if settings.case else set(names)
    for pattern in settings.case:
        if not (matches := fnmatch.filter(names, pattern.strip().lower())):
            close = [name for name in names if name.startswith(pattern)]
            close += get_close_matches(pattern[:100].lower(), names, n=1)
            hint = f"did you mean {close[0]}?" if close else "a report lists them"
            raise UsageError(f"unknown case {pattern!r}; {hint}")
        wanted.update(matches)
    chosen = {
        suite.name: {n for n, case in suite.cases.items() if n in wanted and rules & {*case.rules}}
        for suite in suites
    }
    if not any(chosen.values()):
        raise UsageError("--case and --rule leave no case to run")
    return chosen
