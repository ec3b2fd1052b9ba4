"""The attacher rules. Importing a module adds its rules to the registry."""

from conformance.rules.attacher import (  # noqa: F401
    attach,
    deployment,
    detach,
    exits,
    finalizers,
    flags,
    inputs,
    invariants,
    plugin,
    reconciling,
    recovery,
    replicas,
    retries,
    status,
    upgrades,
)
from conformance.rules.attacher.timeline import REGISTRY

__all__ = ["REGISTRY"]
