"""The driver rules. Importing a module of rules adds them to the registry."""

from conformance.rules.driver import attaches, converge, lifetimes, publish, running, unpublish
from conformance.rules.driver.calls import REGISTRY

__all__ = ["REGISTRY", "attaches", "converge", "lifetimes", "publish", "running", "unpublish"]
