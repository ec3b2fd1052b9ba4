"""The attacher rules. Importing a module adds its rules to the registry."""

from conformance.rules.attacher import attach, detach, finalizers, plugin, recovery, retries
from conformance.rules.attacher.timeline import REGISTRY

__all__ = ["REGISTRY", "attach", "detach", "finalizers", "plugin", "recovery", "retries"]
