"""What a suite is: its cases, and how they are set up."""

import fnmatch
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from conformance.errors import UsageError
from conformance.history.events import History, Subject, SuiteName
from conformance.report.results import Section
from conformance.rules import rules_of
from conformance.rules.core import Rule
from conformance.run.attempt import Runner
from conformance.run.cases import Case
from conformance.run.settings import Settings
from mockdriver.support.spelling import did_you_mean


@dataclass(frozen=True)
class RunPlan:
    """What a run asks of one suite."""

    settings: Settings
    directory: Path
    """A private folder that all processes of the run share."""
    cases: Collection[str] = ()
    """The names of those that will run."""
    workers: int = 1
    """How many of them run at once."""
    rules: Container[str] = ()
    """The IDs of those that `--rule` leaves."""
    sections: list[Section] = field(default_factory=list)
    """The set-up adds what the report must say about it."""


@dataclass(frozen=True)
class Prepared:
    """What a suite's one-time set-up found out. It is pickled, and goes to every worker."""

    subject: Subject
    runner: Callable[[ExitStack], Runner]
    """Called once in each process that runs cases: a `partial`, with all that the runner needs.

    The stack is for connections only, since a worker of the command exits without closing it.
    """
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    name: SuiteName
    cases: Mapping[str, Case]
    prepare: Callable[[RunPlan, ExitStack], Prepared]
    """Called once a run, before any case. Only this reads the user's files."""
    attempts: int
    """How often to run a case that stays inconclusive."""
    workers: Callable[[Settings, int | None], int] = lambda settings, asked: asked or 1
    """How many cases the command runs at once, given its -n."""
    not_covered: Sequence[str] = ()
    """What its verdict says nothing about, for the reader of a published report."""
    sections: Callable[[Sequence[History], Path], Sequence[Section]] = lambda histories, folder: ()
    """Further parts of the report. Called after the clean-up, with the plan's folder."""

    @property
    def rules(self) -> list[Rule]:
        """Those that its verdict speaks for."""
        return rules_of(self.name)


def chosen_cases(settings: Settings, suites: Sequence[Suite]) -> dict[SuiteName, list[Case]]:
    """The cases that `--case`, `--rule` and `--long` leave."""
    rules = set(settings.selected(*(suite.name for suite in suites)))
    names = [name for suite in suites for name in suite.cases]
    long = {name for suite in suites for name, case in suite.cases.items() if case.long}
    wanted: set[str] = set()
    for pattern in settings.case or ["*"]:
        if not (matches := set(fnmatch.filter(names, pattern.strip().lower()))):
            meant = next((name for name in names if name.startswith(pattern)), pattern)
            hint = did_you_mean(meant, names, "`csi-conformance cases` lists them")
            raise UsageError(f"unknown case {pattern!r}; {hint}")
        wanted |= matches if settings.long else (matches - long or matches)
    chosen = {
        suite.name: [c for n, c in suite.cases.items() if n in wanted and rules & {*c.rules}]
        for suite in suites
    }
    if not any(chosen.values()):
        with_long = any(rules & {*c.rules} for s in suites for c in s.cases.values() if c.long)
        hint = "; some need --long" if with_long and not settings.long else ""
        raise UsageError(f"--case and --rule leave no case to run{hint}")
    return chosen
