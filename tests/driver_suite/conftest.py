from contextlib import ExitStack

import pytest

from mockdriver import Config, MockDriver


@pytest.fixture
def start_mock():
    with ExitStack() as stack:
        yield lambda **config: stack.enter_context(MockDriver(Config(**config)))
