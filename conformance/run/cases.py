"""How a scenario becomes pytest cases."""

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, cast

import pytest

from conformance.rules import RULES

Scenario = Callable[..., None]


@dataclass(frozen=True)
class Case:
    name: str
    """Users' files hold it, so it never changes."""
    rules: tuple[str, ...]
    scenario: Scenario
    arguments: Mapping[str, str]
    seconds: float
    needs: tuple[str, ...] = ()
    alone: bool = False
    repeatable: bool = True
    """False for a user's own test, whose body runs once."""

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.scenario) or "").split("\n\n")[0].split())

    def run(self, stage: object) -> None:
        self.scenario(stage, **self.arguments)


def checks(
    *rules: str,
    name: str = "",
    seconds: float = 1,
    needs: Sequence[str] = (),
    alone: bool = False,
    **each: Sequence[str],
) -> Callable[[Scenario], Scenario]:
    """Make pytest cases of a scenario, and name the rules that judge its history.

    There is one case for each combination of the values in `each`, which the scenario gets as
    arguments after its stage. A case is called `name`, by default the scenario's, followed by those
    values. `seconds` is a rough length: long cases start first. In a set-up that lacks a feature
    that the case `needs`, it is untested. One that must run `alone` starts after the others.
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
                arguments=dict(zip(each, values, strict=True)),
                seconds=seconds,
                needs=tuple(needs),
                alone=alone,
            )
            for values in itertools.product(*each.values())
        ]
        marked = [pytest.param(c, id=c.name, marks=pytest.mark.csi_case(case=c)) for c in cases]

        @pytest.mark.parametrize("case", marked)
        def test(_csi_worker: Any, request: pytest.FixtureRequest, case: Case) -> None:
            __tracebackhide__ = True
            _csi_worker.run(case, request.node)

        test.__name__, test.__doc__ = scenario.__name__, scenario.__doc__
        test.__module__ = scenario.__module__
        vars(test)["csi_cases"] = cases
        return cast(Scenario, test)

    return decorate


def cases_in(*modules: ModuleType) -> dict[str, Case]:
    """The cases of the modules' scenarios, by name."""
    cases: dict[str, Case] = {}
    for module in modules:
        for test in filter(inspect.isfunction, vars(module).values()):
            for case in getattr(test, "csi_cases", ()):
                if cases.setdefault(case.name, case) is not case:
                    raise ValueError(f"{module.__name__} has a second case named {case.name}")
    return cases
