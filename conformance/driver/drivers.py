"""One process's connections to the driver and its copies."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from conformance.driver.client.caller import Caller
from conformance.driver.client.connection import Connection
from conformance.driver.client.probe import Plugin
from conformance.driver.client.turns import Turns
from conformance.driver.options import DriverOptions
from conformance.driver.resources.storage import Storage


class Drivers:
    def __init__(
        self, copies: Sequence[DriverOptions], plugin: Plugin, directory: Path, stack: ExitStack
    ) -> None:
        """The options of the `copies` differ only in their addresses."""
        self.options, self.plugin, self.directory = copies[0], plugin, directory
        self.turns = Turns(directory, plugin.nodes, len(copies))
        self._copies = [
            (stack.enter_context(closing(Connection(each.endpoint))), each) for each in copies
        ]

    def for_case(self) -> tuple[Storage, Caller]:
        """New ones, on the copy of the current turn."""
        connection, options = self._copies[self.turns.driver]
        connection.reconnect()  # Another process's case may have restarted the driver.
        caller = Caller(connection, options, self.turns)
        return Storage(caller, self.plugin, self.directory), caller
