"""Each attacher rule on written histories that keep it, break it and never reach it."""

from importlib import import_module

import pytest

from conformance.rules import RULES, rules_of
from conformance.rules.judge import arose, judge
from tests.rules.attacher.builder import build

# The tables of conformance/rules/attacher/NAME.py are in NAME.py here.
MODULES = sorted({rule.check.__module__ for rule in rules_of("attacher")})
TABLES = {
    rule: rows
    for module in MODULES
    for rule, rows in import_module(module.replace("conformance", "tests", 1)).TABLES.items()
}
each_row = pytest.mark.parametrize(
    ("rule", "row"),
    [
        pytest.param(RULES[rule], row, id=f"{rule}: {row.kind}: {row.name}")
        for rule, rows in TABLES.items()
        for row in rows
    ],
)


def test_every_rule_has_each_kind_of_row():
    kinds = {rule: {row.kind for row in rows} for rule, rows in TABLES.items()}
    assert kinds == {rule.id: {"keeps", "breaks", "never"} for rule in rules_of("attacher")}


@each_row
def test_the_rule_itself(rule, row):
    history = build(row.parts)
    [judgement] = judge(history, [rule])
    if row.kind == "never":
        assert not arose(judgement), judgement.broken
    elif row.kind == "keeps":
        assert judgement.outcome == "pass", judgement.broken or judgement.reason
    else:
        assert row.says in "\n".join(broken.message for broken in judgement.broken)
        for broken in judgement.broken:
            assert max(broken.culprit, *broken.evidence, 0) < len(history.events)


@each_row
def test_the_other_rules(rule, row):
    """Above all, no rule fails on behaviour that only a stricter one forbids."""
    others = [other for other in rules_of("attacher") if other is not rule]
    if row.kind == "breaks":
        others = [other for other in others if not rule.required_by(other.profile)]
    failed = {j.rule.id: j.broken for j in judge(build(row.parts), others) if j.broken}
    assert failed.keys() == set(row.also), failed
