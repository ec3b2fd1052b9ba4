from types import ModuleType

import pytest

from conformance.run.cases import Case, cases_in, checks, in_starting_order


def module_with(scenario, **keys):
    module = ModuleType("scenarios")
    module.test = checks("error-retried", **keys)(scenario)
    return module


def story(stage, how=""):
    """A story."""


def test_a_case_is_named_for_its_scenario_unless_it_is_given_a_name():
    modules = module_with(story, how=["NOT_FOUND"]), module_with(story, name="old-name")
    assert list(cases_in(*modules)) == ["story-not-found", "old-name"]


def test_a_second_case_of_the_same_name_is_refused():
    with pytest.raises(ValueError, match="second case named story"):
        cases_in(module_with(story), module_with(story))


def test_cases_start_from_the_longest_down_but_for_those_marked():
    cases = [
        Case("alone", (), story, seconds=9, alone=True),
        Case("short", (), story, seconds=2),
        Case("slow", (), story, seconds=8),
        Case("first", (), story, first=True),
    ]
    assert [case.name for case in in_starting_order(cases)] == ["first", "slow", "short", "alone"]
