import pytest

from conformance.rules import RULES
from conformance.suites import all_suites
from tests.report import samples


@pytest.fixture(autouse=True)
def sample_rules():
    """Stand the sample rules in for the real ones."""
    list(all_suites())  # They name the real rules as they are imported.
    real = dict(RULES)
    RULES.clear()
    RULES.update(samples.RULES)
    yield real
    RULES.clear()
    RULES.update(real)
