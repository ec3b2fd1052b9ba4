"""Every rule, by ID. A rule is a pure function from a history to findings."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase

from conformance.errors import UsageError
from conformance.history.events import History, SuiteName
from conformance.rules import attacher, driver, orchestrator
from conformance.rules.core import PROFILES, Rule
from conformance.rules.judge import Judgement, judge

RULES: dict[str, Rule] = {
    rule.id: rule
    for registry in (attacher.REGISTRY, driver.REGISTRY, orchestrator.REGISTRY)
    for rule in sorted(registry.rules, key=lambda rule: PROFILES.index(rule.profile))
}


def rules_of(suite: SuiteName) -> list[Rule]:
    sides = ("attacher", "driver") if suite == "pair" else (suite,)
    return [rule for rule in RULES.values() if rule.side in sides]


def select(patterns: Iterable[str], among: Iterable[Rule]) -> list[Rule]:
    """The rules that match any glob. A pattern that matches none is the user's mistake."""
    rules = list(among)
    chosen: set[str] = set()
    for pattern in patterns:
        wanted = pattern.strip().lower()
        matches = {rule.id for rule in rules if fnmatchcase(rule.id, wanted)}
        if not matches:
            close = get_close_matches(wanted, [rule.id for rule in rules], n=1)
            hint = f"did you mean {close[0]}?" if close else "`csi-conformance rules` lists them"
            if wanted in RULES:
                hint = f"it belongs to the {RULES[wanted].side} suite"
            raise UsageError(f"unknown rule {pattern!r}; {hint}")
        chosen |= matches
    return [rule for rule in rules if rule.id in chosen]


def judge_case(history: History) -> list[Judgement]:
    """Judge a history by the rules that its header names."""
    return judge(history, [RULES[id] for id in history.header.rules])
