"""The registry of driver rules."""

from conformance.rules.core import RuleRegistry
from conformance.rules.driver.calls import Calls

REGISTRY = RuleRegistry("driver", Calls)
