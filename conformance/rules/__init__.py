"""Every rule, by ID. A rule is a pure function from a history to findings."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from conformance.errors import UsageError
from conformance.history.events import SuiteName
from conformance.rules import attacher, driver, orchestrator
from conformance.rules.core import PROFILES, Rule
from mockdriver.support.spelling import did_you_mean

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
        matches = {rule.id for rule in rules if fnmatchcase(rule.id, pattern.strip().lower())}
        if not matches:
            raise UsageError(unknown_rule(pattern, [rule.id for rule in rules]))
        chosen |= matches
    return [rule for rule in rules if rule.id in chosen]


def unknown_rule(name: str, known: Collection[str] = RULES) -> str:
    """The message for a name that is none of the `known` IDs."""
    id = name.strip().lower()
    hint = did_you_mean(id, known, "`csi-conformance rules` lists them")
    if id in RULES and id not in known:
        hint = f"it belongs to the {RULES[id].side} suite"
    return f"unknown rule {name!r}; {hint}"
