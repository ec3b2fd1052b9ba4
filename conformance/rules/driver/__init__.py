"""The driver rules."""

from conformance.rules.core import RuleBook

BOOK = RuleBook("driver", lambda history: history)
