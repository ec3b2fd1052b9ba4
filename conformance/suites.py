"""The registry of suites."""

from collections.abc import Iterator

from conformance.history.events import SuiteName
from conformance.run.suite import Suite


def all_suites() -> Iterator[Suite]:
    """Each is imported as it is reached, so a driver run does not load the Kubernetes side."""
    from conformance.driver.suite import DRIVER_SUITE

    yield DRIVER_SUITE
    from conformance.attacher.suite import ATTACHER_SUITE

    yield ATTACHER_SUITE
    from conformance.pair.suite import PAIR_SUITE

    yield PAIR_SUITE
    from conformance.orchestrator.suite import ORCHESTRATOR_SUITE

    yield ORCHESTRATOR_SUITE


def suite_named(name: SuiteName) -> Suite:
    return next(suite for suite in all_suites() if suite.name == name)
