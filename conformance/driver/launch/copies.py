"""Starts the --driver-command: once, or once for each case that runs at a time."""

import json
from collections.abc import Sequence
from concurrent import futures
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from conformance.driver.client.connection import Connection
from conformance.driver.client.probe import probe
from conformance.driver.client.waiting import meanwhile, say
from conformance.driver.launch.supervisor import Supervisor
from conformance.driver.options import KUBECONFIG, DriverOptions
from conformance.errors import SetupError
from conformance.process.remote import serve
from conformance.report.results import Section

_UNOPENED = "unopened-hosts.json"


class Launcher:
    """Each driver runs until `stack` closes. The options that it returns reach that driver."""

    def __init__(self, options: DriverOptions, stack: ExitStack) -> None:
        self._options, self._stack, self._cluster = options, stack, None
        if options.command_has(KUBECONFIG):
            # Few runs need a cluster, and the others need not load its client.
            from conformance.driver.launch.cluster import ClusterObjects

            self._cluster = ClusterObjects(options, stack)
            self._options = replace(options, cluster=serve(self._cluster, stack))
        self._supervisors: list[Supervisor] = []

    def first(self) -> DriverOptions:
        supervisor, options = self._prepare(self._stack)
        supervisor.revive()
        return options

    def copies(self, count: int) -> list[DriverOptions]:
        """Further drivers, so that a case can fail or kill its own while other cases run.

        Only a driver with --backend is known to keep its volumes where a copy finds them. And a
        copy could have cached an old state of the one --volume-id.
        """
        if not self._options.backend or self._options.volume_id:
            return []
        stack = self._stack.enter_context(ExitStack())
        prepared = [self._prepare(stack) for _ in range(count)]
        starts = [meanwhile(partial(_start, *each)) for each in prepared]
        futures.wait(starts)
        try:
            return [start.result() for start in starts]
        except SetupError:
            stack.close()
            say(
                "a second copy of the driver does not start beside the first, as with a fixed "
                "port, so the cases share one, and those that disturb it run alone"
            )
            return []

    def save_unopened_hosts(self, directory: Path) -> None:
        hosts = {host for supervisor in self._supervisors for host in supervisor.unopened_hosts()}
        (directory / _UNOPENED).write_text(json.dumps(sorted(hosts)))

    def _prepare(self, stack: ExitStack) -> tuple[Supervisor, DriverOptions]:
        supervisor = Supervisor(self._options, stack, self._cluster)
        self._supervisors.append(supervisor)
        address = serve(supervisor, stack)
        return supervisor, replace(self._options, endpoint=supervisor.endpoint, supervisor=address)


def unopened_hosts(directory: Path) -> Sequence[Section]:
    """The part of the report that lists the hosts which the proxy tunnelled."""
    path = directory / _UNOPENED
    hosts: list[str] = json.loads(path.read_text()) if path.exists() else []
    rows = [(host, "no request to it was recorded or failed") for host in hosts]
    title = "Hosts that the driver used, and that --backend does not name"
    return [Section("unopened_hosts", title, rows, {"hosts": hosts})] if hosts else []


def _start(supervisor: Supervisor, options: DriverOptions) -> DriverOptions:
    supervisor.revive()
    with closing(Connection(options.endpoint)) as connection:
        probe(connection, options)
    return options
