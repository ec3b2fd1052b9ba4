"""The driver rules. Importing a module of rules adds them to the book."""

from conformance.rules.driver import converge, publish, unpublish
from conformance.rules.driver.registry import BOOK

__all__ = ["BOOK", "converge", "publish", "unpublish"]
