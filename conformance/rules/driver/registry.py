"""The book that the driver rules are written in."""

from conformance.rules.core import RuleBook
from conformance.rules.driver.calls import Calls

BOOK = RuleBook("driver", Calls)
