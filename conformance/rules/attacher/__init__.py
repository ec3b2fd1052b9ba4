"""The attacher rules."""

from conformance.rules.core import RuleBook

BOOK = RuleBook("attacher", lambda history: history)
