"""The start and the end of a run against a driver."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.driver.client.caller import Caller
from conformance.driver.client.connection import Connection
from conformance.driver.client.probe import Plugin, probe
from conformance.driver.client.turns import Turns
from conformance.driver.launch.copies import Launcher
from conformance.driver.options import DriverOptions
from conformance.driver.resources.cleanup import sweep
from conformance.driver.resources.guards import check_creating, check_given_ids
from conformance.driver.resources.storage import Storage
from conformance.process.remote import Remote
from conformance.run.settings import Settings


@dataclass(frozen=True)
class OpenedDriver:
    """The driver as the run's first process has opened it. It is pickled for the workers."""

    options: DriverOptions
    plugin: Plugin
    directory: Path
    mock: Mapping[str, str] | None
    """In a self-test, the mock's addresses."""
    copies: Sequence[DriverOptions] = ()
    """Those of further drivers from the same command."""

    def join(self, stack: ExitStack) -> Callable[[], Storage]:
        """Connect this process. The result makes one case's `Storage`."""
        options = _on_mock(self.options, self.mock, stack)
        return storage_factory(options, self.plugin, self.directory, stack, self.copies)


def prepare_driver(
    settings: Settings, directory: Path, stack: ExitStack, workers: int = 1
) -> OpenedDriver:
    """Open the user's driver, or else a mock."""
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
    return OpenedDriver(options, plugin, directory, mock, copies)


def launch(options: DriverOptions, stack: ExitStack) -> DriverOptions:
    """Start the --driver-command. It runs until `stack` closes."""
    return Launcher(options, stack).first()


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
    storage = Storage(Caller(connection, options), plugin, directory)
    stack.callback(sweep, storage)
    check_given_ids(storage)
    if try_creating:
        check_creating(storage)
    return plugin


def storage_factory(
    options: DriverOptions,
    plugin: Plugin,
    directory: Path,
    stack: ExitStack,
    copies: Sequence[DriverOptions] = (),
) -> Callable[[], Storage]:
    """Connect this process. The result makes one case's `Storage`, on the driver of its turn."""
    drivers = [
        (stack.enter_context(closing(Connection(each.endpoint))), each)
        for each in (options, *copies)
    ]
    turns = Turns(directory, plugin.nodes, len(drivers))

    def new_storage() -> Storage:
        connection, options = drivers[turns.driver]
        connection.reconnect()  # Another process's case may have restarted the driver.
        return Storage(Caller(connection, options, turns), plugin, directory)

    return new_storage
