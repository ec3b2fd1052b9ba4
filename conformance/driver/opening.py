"""The start and the end of a run against a driver."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from conformance.driver.client.caller import Caller
from conformance.driver.client.connection import Connection
from conformance.driver.client.probe import Plugin, probe
from conformance.driver.client.turns import Turns
from conformance.driver.launch.remote import serve
from conformance.driver.launch.supervisor import Supervisor
from conformance.driver.options import DriverOptions
from conformance.driver.resources.cleanup import sweep
from conformance.driver.resources.guards import check_creating, check_given_ids
from conformance.driver.resources.storage import Storage
from conformance.run.settings import Settings


def prepare_driver(
    settings: Settings, directory: Path, stack: ExitStack
) -> tuple[DriverOptions, Plugin, dict[str, Any]]:
    """Open the user's driver, or else a mock. The last result is for `join_driver`."""
    options, mock = DriverOptions.parse(settings), None
    if options.driver_command:
        options = launch(options, stack)
    elif not options.endpoint:
        from conformance.driver import selftest  # A vendor's run need not load the mock.

        mock = selftest.start_mock(stack)
        options = selftest.on_mock(options, stack, **mock)
    plugin = open_driver(options, directory, stack, try_creating=True)
    reached = {"endpoint": options.endpoint, "supervisor": options.supervisor}
    return options, plugin, {"plugin": asdict(plugin), "mock": mock, "reached": reached}


def launch(options: DriverOptions, stack: ExitStack) -> DriverOptions:
    """Start the --driver-command. It runs until `stack` closes."""
    supervisor = Supervisor(options, stack)
    return replace(options, endpoint=supervisor.endpoint, supervisor=serve(supervisor, stack))


def join_driver(
    settings: Settings, shared: Mapping[str, Any], directory: Path, stack: ExitStack
) -> Callable[[], Storage]:
    """The `storage_factory` of the driver that `prepare_driver` opened, in any process."""
    options = replace(DriverOptions.parse(settings), **shared["reached"])
    if mock := shared["mock"]:
        from conformance.driver import selftest

        options = selftest.on_mock(options, stack, **mock)
    return storage_factory(options, Plugin(**shared["plugin"]), directory, stack)


def open_driver(
    options: DriverOptions, directory: Path, stack: ExitStack, try_creating: bool = False
) -> Plugin:
    """Probe the driver, once a run. When `stack` closes, the whole run's ledger is cleaned up."""
    connection = stack.enter_context(closing(Connection(options.endpoint)))
    plugin = probe(connection, options)
    storage = Storage(Caller(connection, options), plugin, directory)
    stack.callback(sweep, storage)
    check_given_ids(storage)
    if try_creating:
        check_creating(storage)
    return plugin


def storage_factory(
    options: DriverOptions, plugin: Plugin, directory: Path, stack: ExitStack
) -> Callable[[], Storage]:
    """Connect this process. The result makes one case's `Storage`."""
    connection = stack.enter_context(closing(Connection(options.endpoint)))
    turns = Turns(directory, plugin.nodes)

    def new_storage() -> Storage:
        connection.reconnect()  # Another process's case may have restarted the driver.
        return Storage(Caller(connection, options, turns), plugin, directory)

    return new_storage
