import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from mockdriver import Config, MockDriver
from tests.mockdriver.caller import Caller


@pytest.fixture
def folder():
    """Unlike tmp_path, short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="mock-test-") as name:
        yield Path(name)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(cleanup):
    def connect(endpoint):
        caller = Caller(endpoint)
        cleanup.callback(caller.channel.close)
        return caller

    return connect


@pytest.fixture
def mock():
    with MockDriver(Config(volumes=["vol-1", "vol-2"])) as mock:
        yield mock


@pytest.fixture
def caller(mock, connect):
    return connect(mock.endpoint)
