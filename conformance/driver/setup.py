"""The start and the end of a run against a driver."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.driver.client.caller import Caller
from conformance.driver.client.connection import Connection
from conformance.driver.client.probe import Plugin, probe
from conformance.driver.drivers import Drivers
from conformance.driver.launch.copies import Launcher
from conformance.driver.options import DriverOptions
from conformance.driver.resources.cleanup import sweep
from conformance.driver.resources.guards import check_creating, check_given_ids
from conformance.driver.resources.storage import Storage
from conformance.process.remote import Remote
from conformance.run.settings import Settings


@dataclass(frozen=True)
class PreparedDriver:
    """The driver, once the run's first process has probed it. It is pickled for the workers."""

    options: DriverOptions
    plugin: Plugin
    directory: Path
    mock: Mapping[str, str] | None
    """In a self-test, the mock's addresses."""
    copies: Sequence[DriverOptions] = ()
    """Those of further drivers from the same command."""

    def connect(self, stack: ExitStack) -> Drivers:
        """Connect this process."""
        options = _on_mock(self.options, self.mock, stack)
        return Drivers([options, *self.copies], self.plugin, self.directory, stack)


def prepare_driver(
    settings: Settings, directory: Path, stack: ExitStack, workers: int = 1
) -> PreparedDriver:
    """Start or reach the user's driver, or else a mock."""
    options, mock, launcher = DriverOptions.of(settings), None, None
    if options.driver_command:
        launcher = Launcher(options, stack)
        stack.callback(launcher.save_unopened_hosts, directory)
        options = launcher.first()
    elif not options.endpoint:
        from conformance.driver import selftest  # A vendor's run need not load the mock.

        mock = selftest.start_mock(stack)
        options = replace(options, endpoint=mock["endpoint"])
    plugin = open_driver(_on_mock(options, mock, stack), directory, stack, try_creating=True)
    copies = launcher.copies(min(workers, len(plugin.nodes)) - 1) if launcher else []
    return PreparedDriver(options, plugin, directory, mock, copies)


def _on_mock(
    options: DriverOptions, mock: Mapping[str, str] | None, stack: ExitStack
) -> DriverOptions:
    if not mock:
        return options
    from conformance.driver import selftest

    return selftest.on_mock(options, stack, **mock)


def open_driver(
    options: DriverOptions, directory: Path, stack: ExitStack, try_creating: bool = False
) -> Plugin:
    """Probe the driver, once a run. When `stack` closes, the whole run's ledger is cleaned up."""
    connection = stack.enter_context(closing(Connection(options.endpoint)))
    plugin = probe(connection, options)
    if options.cluster:
        Remote(options.cluster).register(plugin.name, plugin.nodes, plugin.topologies)
    caller = Caller(connection, options)
    storage = Storage(caller, plugin, directory)
    stack.callback(sweep, storage, caller)
    check_given_ids(storage, caller)
    if try_creating:
        check_creating(storage, caller)
    return plugin
