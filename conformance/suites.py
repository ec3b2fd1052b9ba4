"""The list of suites. Each is imported only when it is used."""

from importlib import import_module
from typing import get_args

from conformance.history.events import SuiteName
from conformance.run.suite import Suite

SUITE_NAMES: tuple[SuiteName, ...] = get_args(SuiteName)


def suite_named(name: SuiteName) -> Suite:
    suite: Suite = getattr(import_module(f"conformance.{name}.suite"), f"{name.upper()}_SUITE")
    return suite
