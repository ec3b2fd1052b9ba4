"""How a scenario becomes cases, for the command and for pytest."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import cast

from conformance.rules import RULES

Scenario = Callable[..., None]


@dataclass(frozen=True)
class Case:
    name: str
    """Users' files hold it, so it never changes."""
    rules: tuple[str, ...]
    scenario: Scenario
    summary: str = ""
    arguments: Mapping[str, str] = field(default_factory=dict)
    seconds: float = 1
    needs: tuple[str, ...] = ()
    alone: bool = False
    first: bool = False
    long: bool = False
    own_test: bool = False
    """Whether it stands for a test of the user's own, which may do anything, and runs once."""

    def run(self, stage: object) -> None:
        self.scenario(stage, **self.arguments)


def checks(
    *rules: str,
    name: str = "",
    seconds: float = 1,
    needs: Sequence[str] = (),
    alone: bool = False,
    first: bool = False,
    long: bool = False,
    **each: Sequence[str],
) -> Callable[[Scenario], Scenario]:
    """Make cases of a scenario, and name the rules that judge its history.

    There is one case for each combination of the values in `each`, which the scenario gets as
    arguments after its stage. A case is called `name`, by default the scenario's, followed by those
    values. In a set-up that lacks a feature that the case `needs`, it is untested. A `long` one
    waits minutes for the subject's own timers, and runs only with --long.

    `seconds` is about how long it takes; for a driver, on storage where a publish takes a second.
    Those marked `first` start first, then the others from the longest down, and last those that
    must run `alone`.
    """
    if unknown := set(rules) - RULES.keys():
        raise ValueError(f"no such rules: {sorted(unknown)}")

    def decorate(scenario: Scenario) -> Scenario:
        stem = name or scenario.__name__.removeprefix("test_")
        cases = [
            Case(
                name="-".join([stem, *values]).lower().replace("_", "-"),
                rules=rules,
                scenario=scenario,
                summary=summary_of(scenario),
                arguments=dict(zip(each, values, strict=True)),
                seconds=seconds,
                needs=tuple(needs),
                alone=alone,
                first=first,
                long=long,
            )
            for values in itertools.product(*each.values())
        ]

        def test(_csi_case: Callable[[], None]) -> None:  # The plugin makes a test of each case.
            __tracebackhide__ = True
            _csi_case()

        test.__name__, test.__doc__ = scenario.__name__, scenario.__doc__
        test.__module__ = scenario.__module__
        vars(test)["csi_cases"] = cases
        return cast(Scenario, test)

    return decorate


def summary_of(function: object) -> str:
    """The first paragraph of its docstring."""
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())


def cases_in(*modules: ModuleType) -> dict[str, Case]:
    """The cases of the modules' scenarios, by name."""
    cases: dict[str, Case] = {}
    for module in modules:
        for test in filter(inspect.isfunction, vars(module).values()):
            for case in getattr(test, "csi_cases", ()):
                if cases.setdefault(case.name, case) is not case:
                    raise ValueError(f"{module.__name__} has a second case named {case.name}")
    return cases


def in_starting_order(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: (case.alone, not case.first, -case.seconds))
