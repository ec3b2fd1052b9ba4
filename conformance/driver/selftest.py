"""The subject when no --endpoint is given: the mock, with its control API for hooks."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from conformance.driver.client.hooks import Hook, Result
from conformance.driver.options import DriverOptions
from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver import Client, Config, Fault, MockDriver

_NODES = ("node-1", "node-2")
# Long enough for calls to overlap, and for a caller to give up on one.
_CALL_SECONDS = 0.002


def start_mock(stack: ExitStack) -> dict[str, str]:
    """Returns the addresses that `on_mock` takes."""
    faults = [Fault(rpc=rpc, delay=_CALL_SECONDS) for rpc in (PUBLISH, UNPUBLISH)]
    mock = stack.enter_context(MockDriver(Config(nodes=_NODES, faults=faults)))
    return {"endpoint": mock.endpoint, "control": mock.control}


def on_mock(options: DriverOptions, stack: ExitStack, endpoint: str, control: str) -> DriverOptions:
    hooks = mock_hooks(stack.enter_context(Client(control)))
    return replace(options, endpoint=endpoint, node_ids=_NODES, hooks=hooks)


def mock_hooks(mock: Client) -> dict[str, Hook]:
    def is_attached(volume: str, node: str) -> Result:
        state = mock.state().volumes.get(volume)
        return Result(0 if state and node in state.published_to else 1)

    return {
        "is-attached": is_attached,
        "detach": _silent(mock.detach),
        "delete-volume": _silent(mock.delete_volume),
        "create-node": _silent(mock.add_node),
        "delete-node": _silent(mock.delete_node),
    }


def _silent(action: Callable[..., None]) -> Hook:
    def hook(*ids: str) -> Result:
        action(*ids)
        return Result(0)

    return hook
