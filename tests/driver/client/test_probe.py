from contextlib import closing

import pytest

from conformance.driver.client import waiting
from conformance.driver.client.connection import Connection
from conformance.driver.client.probe import probe
from tests.support.drivers.running import driver_options


@pytest.mark.parametrize("rpc", ["GetPluginInfo", "Probe"])
def test_the_first_progress_line_has_the_drivers_error(start_mock, monkeypatch, capsys, rpc):
    monkeypatch.setattr(waiting, "FIRST_NOTICE", 0)
    fault = {"rpc": rpc, "reply": "UNAVAILABLE", "message": "no cloud credentials", "times": 2}
    mock = start_mock(faults=[fault])
    with closing(Connection(mock.endpoint)) as connection:
        probe(connection, driver_options(endpoint=mock.endpoint))
    first = next(line for line in capsys.readouterr().err.splitlines() if "accepted" in line)
    assert first.endswith("(UNAVAILABLE: no cloud credentials)")
