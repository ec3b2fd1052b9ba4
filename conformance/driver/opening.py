"""The start and the end of a run against a driver."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from conformance.driver.caller import Connection
from conformance.driver.cleanup import sweep
from conformance.driver.options import DriverOptions
from conformance.driver.probe import Plugin, probe
from conformance.driver.stops import Stalled
from conformance.driver.storage import Storage
from conformance.errors import SetupError, UsageError


def open_driver(options: DriverOptions, directory: Path, stack: ExitStack) -> Plugin:
    """Probe the driver, once a run. When `stack` closes, the whole run's ledger is cleaned up."""
    connection = Connection(options.endpoint)
    stack.callback(connection.close)
    plugin = probe(connection, options)
    storage = Storage(connection, options, plugin, directory)
    stack.callback(sweep, storage)
    if options.volume_id:
        try:
            _refuse_volume_in_use(storage)
        except Stalled as error:
            raise SetupError(f"cannot tell whether --volume-id is in use: {error}") from None
    return plugin


def storage_factory(
    options: DriverOptions, plugin: Plugin, directory: Path, stack: ExitStack
) -> Callable[..., Storage]:
    """Connect this process. The result takes a `Journal`, or nothing."""
    connection = Connection(options.endpoint)
    stack.callback(connection.close)
    return partial(Storage, connection, options, plugin, directory)


def _refuse_volume_in_use(storage: Storage) -> None:
    """Attaching it again afterwards would not make up for pulling it from under a workload."""
    volume, nodes = storage.volume(), storage.plugin.nodes
    if "is-attached" in storage.hooks:
        used = [node for node in nodes if storage.is_attached(volume, node)]
        source, doubt = "the is-attached hook", ""
    elif storage.plugin.lists_nodes:
        used = [node for node in storage.listed_nodes(volume) or () if node in nodes]
        source, doubt = "ListVolumes", ", or overrule the listing with --hook is-attached=COMMAND"
    else:
        return
    if used:
        raise UsageError(
            f"--volume-id {volume.id} is attached to {used[0]}, says {source}, and the suite "
            f"would detach it; give a volume that is not in use{doubt}"
        )
