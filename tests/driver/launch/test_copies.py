"""With several workers each case has a copy of the driver, unless the copies interfere."""

import shlex
from contextlib import ExitStack
from dataclasses import replace

import pytest

from conformance.driver.client.turns import Turns
from conformance.driver.drivers import Drivers
from conformance.driver.launch.copies import Launcher
from conformance.driver.runner import DriverRunner
from conformance.driver.setup import open_driver
from conformance.driver.suite import DRIVER_SUITE
from conformance.history.events import Subject
from tests.support.drivers.running import Run

pytestmark = pytest.mark.slow


def test_cases_that_run_at_once_have_a_driver_and_a_node_each(tmp_path):
    first, second = (Turns(tmp_path, ["a", "b", "c"], drivers=2) for _ in range(2))
    with first.case(alone=False) as one, second.case(alone=False) as other:
        assert [(first.driver, one), (second.driver, other)] == [(0, "a"), (1, "b")]


def started_with(array, script, *quirks):
    """The shell script runs before the driver. `"$@"` is the driver."""
    options = array.options(*quirks)
    return replace(options, driver_command=("sh", "-c", script, "sh", *options.driver_command))


def test_a_driver_that_starts_only_once_is_shared(array, tmp_path, capsys):
    with ExitStack() as stack:
        script = f'mkdir {shlex.quote(str(tmp_path / "port"))} && exec "$@"'
        launcher = Launcher(started_with(array, script), stack)
        launcher.first()
        assert launcher.copies(2) == []
    assert "the cases share one" in capsys.readouterr().err


@pytest.mark.parametrize(("first_start_only", "outcome"), [(True, "pass"), (False, "fail")])
def test_a_failure_beside_copies_must_also_happen_alone(array, tmp_path, first_start_only, outcome):
    flag, quirk = shlex.quote(str(tmp_path / "started")), "unreadable-is-gone"
    script = f'mkdir {flag} && exec "$@" {quirk}; exec "$@" {"" if first_start_only else quirk}'
    with ExitStack() as stack:
        launcher = Launcher(started_with(array, script), stack)
        options = launcher.first()
        plugin = open_driver(options, tmp_path, stack)
        drivers = Drivers([options, *launcher.copies(1)], plugin, tmp_path, stack)
        runner = DriverRunner(Subject("driver", plugin.name), drivers)
        recording = runner.attempt(DRIVER_SUITE.cases["each-request-500"])
    assert Run({"case": recording}).outcome("unpublish-fails-safe") == outcome
    assert Turns(tmp_path, drivers=2).copies_in_use == (not first_start_only)
