"""The attacher rules. Importing a module adds its rules to the registry."""

from conformance.rules.attacher import (
    attach,
    deployment,
    detach,
    finalizers,
    plugin,
    recovery,
    replicas,
    retries,
)
from conformance.rules.attacher.timeline import REGISTRY

__all__ = [
    "REGISTRY",
    "attach",
    "deployment",
    "detach",
    "finalizers",
    "plugin",
    "recovery",
    "replicas",
    "retries",
]
