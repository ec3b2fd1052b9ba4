"""Finds out what a driver is, and whether it can be tested."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from conformance.driver import made_up
from conformance.driver.client.caller import Caller
from conformance.driver.client.connection import CONNECT_SECONDS, Connection
from conformance.driver.client.waiting import Wait
from conformance.driver.options import DriverOptions
from conformance.errors import SetupError, UsageError
from conformance.report.text import clipped, printable
from mockdriver.protocol.methods import METHODS
from mockdriver.protocol.redact import to_dict


@dataclass(frozen=True)
class Plugin:
    """Plain data, so that `Plugin(**json.loads(...))` brings it back in another process."""

    name: str
    version: str
    capabilities: list[str]
    """Those of the plugin and of its Controller service."""
    nodes: list[str]
    topologies: list[dict[str, str]]
    """Where volumes may be made, best first. Empty if unknown, or if the driver does not care."""
    absent_node: str
    """That of --absent-node-id, or one made up in the shape of a real node's."""

    @property
    def lists_nodes(self) -> bool:
        return {"LIST_VOLUMES", "LIST_VOLUMES_PUBLISHED_NODES"} <= set(self.capabilities)


def probe(connection: Connection, options: DriverOptions) -> Plugin:
    """Raises `SetupError` or `UsageError`."""
    caller = _reach(connection, options, "--driver-command" if options.supervisor else "--endpoint")
    info = _ask(caller, "GetPluginInfo")
    name, version = (
        printable(clipped(caller.log.redactor.id(info.get(key, "unknown")), 200))
        for key in ("name", "vendor_version")
    )
    _await_ready(caller, options)

    capabilities = _capabilities(_ask(caller, "GetPluginCapabilities"), "service")
    if "CONTROLLER_SERVICE" in capabilities:
        capabilities += _capabilities(_ask(caller, "ControllerGetCapabilities"), "rpc")
    if "PUBLISH_UNPUBLISH_VOLUME" not in capabilities:
        raise SetupError(
            f"{name} at {connection.endpoint} does not advertise PUBLISH_UNPUBLISH_VOLUME, so "
            "there is nothing to test; is this its controller, with attaching switched on?"
        )
    if "CREATE_DELETE_VOLUME" not in capabilities and not options.volume_id:
        raise UsageError(f"{name} cannot create volumes; name a spare one with --volume-id")

    nodes, topology = _nodes(caller, options, "VOLUME_ACCESSIBILITY_CONSTRAINTS" in capabilities)
    if options.absent_node_id in nodes:
        raise UsageError(f"--absent-node-id is {options.absent_node_id}, a node that exists")
    return Plugin(
        name,
        version,
        capabilities,
        nodes,
        topologies=_nearest_first(options.topologies, topology),
        absent_node=options.absent_node_id or made_up.like(nodes),
    )


def _nearest_first(
    allowed: Sequence[dict[str, str]], of_node: dict[str, str]
) -> list[dict[str, str]]:
    """As for a pod that is already scheduled: its node's place is the preferred one."""
    places = allowed or [of_node] * bool(of_node)
    return sorted(places, key=lambda place: not place.items() <= of_node.items())


def _reach(connection: Connection, options: DriverOptions, option: str) -> Caller:
    seconds = CONNECT_SECONDS * options.time_scale
    if not connection.answers(seconds):
        raise SetupError(
            f"cannot reach a driver at {connection.endpoint} ({option}) within {seconds:g}s: "
            f"{connection.diagnose()}"
        )
    return Caller(connection, options)


def _ask(caller: Caller, rpc: str) -> dict[str, Any]:
    answer = caller.call(rpc, METHODS[rpc].request())
    if not answer.ok:
        endpoint = caller.connection.endpoint
        raise SetupError(f"{rpc} at {endpoint} failed with {answer}{caller.monitor.background()}")
    return to_dict(answer.response)


def _await_ready(caller: Caller, options: DriverOptions) -> None:
    for _ in Wait("the driver to be ready", options.debug).attempts(options.call_timeout):
        if _ask(caller, "Probe").get("ready", True):
            return
    raise SetupError(
        f"the driver at {caller.connection.endpoint} is not ready after --call-timeout"
    )


def _capabilities(response: dict[str, Any], kind: str) -> list[str]:
    return [str(c[kind].get("type")) for c in response.get("capabilities", ()) if kind in c]


def _nodes(caller: Caller, options: DriverOptions, zoned: bool) -> tuple[list[str], dict[str, str]]:
    """A node that the user did not name is used only if they named none, or its endpoint."""
    nodes = list(dict.fromkeys(options.node_id))
    if options.node_endpoint:
        with closing(Connection(options.node_endpoint)) as connection:
            info = _ask(_reach(connection, options, "--node-endpoint"), "NodeGetInfo")
    elif nodes and not zoned:
        info = {}
    else:
        request = METHODS["NodeGetInfo"].request()
        answer = (caller.once if nodes else caller.call)("NodeGetInfo", request)
        if not answer.ok and not nodes:
            raise UsageError(
                f"NodeGetInfo at {options.endpoint} failed with {answer}; "
                "name a node with --node-id, or the Node service with --node-endpoint"
            )
        info = to_dict(answer.response) if answer.ok else {}

    own = info.get("node_id")
    if own and own not in nodes and (options.node_endpoint or not nodes):
        nodes.insert(0, own)
    if not nodes:
        raise UsageError("NodeGetInfo gave no node ID; name a node with --node-id")
    topology = info.get("accessible_topology", {}).get("segments", {})
    return nodes, topology if zoned and own in nodes else {}
