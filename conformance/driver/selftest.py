"""The subject when no --endpoint is given: the mock, with its control API for hooks."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from conformance.driver.client.hooks import Hook, Result
from conformance.driver.options import DriverOptions
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.process.children import private_directory
from conformance.process.remote import Remote, serve
from mockdriver import Client, Config, Fault, MockDriver

_NODES = ("node-1", "node-2")
# Long enough for calls to overlap, and for a caller to give up on one.
_CALL_SECONDS = 0.002
_OUTAGE = Fault(name="outage", rpc="*Volume*", reply="INTERNAL", message="the back end is down")


class RestartableMock:
    """A restart keeps the addresses and the back end's state."""

    def __init__(self, stack: ExitStack) -> None:
        folder = stack.enter_context(private_directory())
        self.endpoint, self.control = f"unix://{folder}/csi.sock", f"unix://{folder}/control.sock"
        faults = [Fault(rpc=rpc, delay=_CALL_SECONDS) for rpc in (PUBLISH, UNPUBLISH)]
        self._new = partial(
            MockDriver,
            Config(nodes=_NODES, faults=faults),
            endpoint=self.endpoint,
            control=self.control,
            state_file=folder / "state.json",
        )
        self._running = stack.enter_context(ExitStack())
        self.restart()

    def restart(self) -> None:
        self._running.close()
        self._running.enter_context(self._new())


def start_mock(stack: ExitStack) -> dict[str, str]:
    """Returns the addresses that `on_mock` takes."""
    mock = RestartableMock(stack)
    return {"endpoint": mock.endpoint, "control": mock.control, "owner": serve(mock, stack)}


def on_mock(
    options: DriverOptions, stack: ExitStack, endpoint: str, control: str, owner: str
) -> DriverOptions:
    hooks = mock_hooks(stack.enter_context(Client(control)))
    hooks["restart-driver"] = _silent(Remote(owner).restart)
    return replace(options, endpoint=endpoint, node_id=_NODES, hooks=hooks)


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
        "stop-node": _silent(lambda node: None),  # The mock's back end ignores a node's power.
        "break-backend": _silent(lambda: mock.add_fault(_OUTAGE, first=True)),
        "mend-backend": _silent(lambda: mock.clear_faults("outage")),
    }


def _silent(action: Callable[..., object]) -> Hook:
    def hook(*ids: str) -> Result:
        action(*ids)
        return Result(0)

    return hook
