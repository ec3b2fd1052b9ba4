"""The start and the end of a run against a driver."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from conformance.driver.caller import Connection
from conformance.driver.cleanup import sweep
from conformance.driver.guards import check_given_ids
from conformance.driver.options import DriverOptions
from conformance.driver.probe import Plugin, probe
from conformance.driver.storage import Storage


def open_driver(options: DriverOptions, directory: Path, stack: ExitStack) -> Plugin:
    """Probe the driver, once a run. When `stack` closes, the whole run's ledger is cleaned up."""
    connection = Connection(options.endpoint)
    stack.callback(connection.close)
    plugin = probe(connection, options)
    storage = Storage(connection, options, plugin, directory)
    stack.callback(sweep, storage)
    check_given_ids(storage)
    return plugin


def storage_factory(
    options: DriverOptions, plugin: Plugin, directory: Path, stack: ExitStack
) -> Callable[..., Storage]:
    """Connect this process. The result takes a `Journal`, or nothing."""
    connection = Connection(options.endpoint)
    stack.callback(connection.close)
    return partial(Storage, connection, options, plugin, directory)
