"""How a scenario becomes pytest cases, and what a suite must provide to run them."""

import importlib
import inspect
import itertools
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, cast

import pytest

from conformance.history.events import Recording, Subject, SuiteName
from conformance.rules import RULES, judge_case
from conformance.rules.core import Rule
from conformance.rules.judge import Judgement, worst
from conformance.run.settings import Settings

Scenario = Callable[..., None]


@dataclass(frozen=True)
class Case:
    suite: SuiteName
    name: str
    rules: tuple[str, ...]
    scenario: Scenario
    arguments: Mapping[str, str]
    seconds: float

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.scenario) or "").split("\n\n")[0].split())

    def run(self, stage: object) -> None:
        self.scenario(stage, **self.arguments)


@dataclass(frozen=True)
class Prepared:
    """What a suite's one-time set-up found out. It goes to every worker as JSON."""

    subject: Subject
    shared: dict[str, Any]
    versions: dict[str, str] = field(default_factory=dict)


class SuiteModule(Protocol):
    """The module `conformance.<suite>.suite`. Its clean-up goes on `stack`.

    It may also have `sections(histories, directory)`, which gives further sections for its report.
    """

    ATTEMPTS: int
    """How often to run a case that stays inconclusive."""

    def prepare(self, settings: Settings, directory: Path, stack: ExitStack) -> Prepared:
        """Called once a run, before any case. `directory` is private, and shared with workers."""

    def runner(
        self, settings: Settings, prepared: Prepared, directory: Path, stack: ExitStack
    ) -> Callable[[Case], Recording]:
        """Called once in each process that runs cases."""


_CASES: dict[tuple[SuiteName, str], Case] = {}


def checks(
    *rules: str, seconds: float = 1, **each: Sequence[str]
) -> Callable[[Scenario], Callable[..., None]]:
    """Make pytest cases of a scenario, and name the rules that judge its history.

    There is one case for each combination of the values in `each`, which the scenario gets as
    arguments after its stage. `seconds` is a rough length: long cases start first.
    """
    if unknown := set(rules) - RULES.keys():
        raise ValueError(f"no such rules: {sorted(unknown)}")

    def decorate(scenario: Scenario) -> Callable[..., None]:
        suite = cast(SuiteName, scenario.__module__.split(".")[1])
        stem = scenario.__name__.removeprefix("test_").replace("_", "-")
        parameters = []
        for values in itertools.product(*each.values()):
            name = "-".join([stem, *values]).lower().replace("_", "-")
            case = Case(suite, name, rules, scenario, dict(zip(each, values, strict=True)), seconds)
            _CASES[suite, name] = case
            marks = pytest.mark.csi_case(case=case)
            parameters.append(pytest.param(case, id=name, marks=marks))

        @pytest.mark.parametrize("case", parameters)
        def test(_csi_worker: Any, request: pytest.FixtureRequest, case: Case) -> None:
            __tracebackhide__ = True
            _csi_worker.run(case, request.node)

        test.__name__, test.__doc__ = scenario.__name__, scenario.__doc__
        test.__module__ = scenario.__module__
        return cast(Callable[..., None], test)

    return decorate


def until_conclusive(
    case: Case, run: Callable[[Case], Recording]
) -> tuple[Recording, list[Judgement]]:
    """Run and judge a case, and again while it lacks evidence and its suite allows."""
    for _ in range(suite_module(case.suite).ATTEMPTS):
        recording = run(case)
        judgements = judge_case(recording.history)
        # A failure is proof, and another attempt might lose it.
        if worst(judgements) != "inconclusive":
            break
    return recording, judgements


def all_cases(suite: SuiteName) -> list[Case]:
    """Every case of a suite, whether or not pytest was asked to collect it."""
    package = importlib.import_module(f"conformance.{suite}")
    for module in pkgutil.iter_modules(package.__path__):
        if module.name.startswith("test_"):
            importlib.import_module(f"{package.__name__}.{module.name}")
    return [case for case in _CASES.values() if case.suite == suite]


def covered_rules(suite: SuiteName) -> list[Rule]:
    """The rules that a suite's verdict speaks for: those that its cases name."""
    named = {rule for case in all_cases(suite) for rule in case.rules}
    return [rule for rule in RULES.values() if rule.id in named]


def suite_module(suite: SuiteName) -> SuiteModule:
    return cast(SuiteModule, importlib.import_module(f"conformance.{suite}.suite"))
