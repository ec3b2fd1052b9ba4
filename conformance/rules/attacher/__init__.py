"""The attacher rules. Importing a module adds its rules to the book."""

from conformance.rules.attacher import attach, detach, finalizers, plugin, recovery, retries
from conformance.rules.attacher.timeline import BOOK

__all__ = ["BOOK", "attach", "detach", "finalizers", "plugin", "recovery", "retries"]
