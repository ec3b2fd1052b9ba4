from contextlib import ExitStack

import pytest

from conformance.driver.client import caller
from conformance.driver.stage import outages, races
from mockdriver import Config, MockDriver
from tests.support.drivers.storage_array import Array


@pytest.fixture
def start_mock():
    with ExitStack() as stack:
        yield lambda **config: stack.enter_context(MockDriver(Config(**config)))


@pytest.fixture
def array():
    with Array() as running:
        yield running


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    """These drivers answer at once, and make the same mistake in every round."""
    monkeypatch.setattr(caller, "PERSISTENCE", 0.2)
    monkeypatch.setattr(outages, "LONG_OUTAGE", 1.0)
    monkeypatch.setattr(races, "_MAX_ROUNDS", 2)
