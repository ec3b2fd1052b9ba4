import pytest

from conformance.rules import RULES
from tests.report import samples


@pytest.fixture(autouse=True)
def sample_rules():
    """Stand the sample rules in for the real ones."""
    real = dict(RULES)
    RULES.clear()
    RULES.update(samples.RULES)
    yield real
    RULES.clear()
    RULES.update(real)
