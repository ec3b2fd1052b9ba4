"""The orchestrator rules. Importing a module of rules adds them to the registry."""

from conformance.rules.orchestrator import converge, node, unpublish
from conformance.rules.orchestrator.registry import REGISTRY

__all__ = ["REGISTRY", "converge", "node", "unpublish"]
