"""The blocking API for users' own tests."""

import atexit
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from mockdriver.config.loading import load_config
from mockdriver.config.schema import Config, Fault
from mockdriver.control.client import AsyncClient, FaultStatus, State
from mockdriver.control.csi_client import CsiClient
from mockdriver.control.recorded import Query, RecordedCall, merge
from mockdriver.server.server import Server
from mockdriver.support.errors import ControlError, InputError
from mockdriver.support.loop import run
from mockdriver.support.validation import validate


class Client:
    """Steers a running mock through its control address. Failures raise `ControlError`."""

    def __init__(self, address: str, token: str | None = None) -> None:
        self._connection = AsyncClient(address, token)
        self._cursor = 0
        self._calls: dict[int, RecordedCall] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the connection. The mock runs on."""
        run(self._client.close())

    def state(self) -> State:
        """The volumes, snapshots, nodes, attachments and held calls."""
        return run(self._client.state())

    def configure(self, **config_keys: Any) -> None:
        """Replace the values of some keys of the configuration."""
        run(self._client.configure(**config_keys))

    def reset(self) -> None:
        """Go back to the configuration that the mock started with, and forget the calls."""
        run(self._client.reset())
        self.forget_calls()

    def add_volume(self, *ids: str) -> None:
        """Add volumes to the back end, without a CSI call."""
        run(self._client.add_volume(*ids))

    def add_node(self, *ids: str) -> None:
        """Add nodes to the back end."""
        run(self._client.add_node(*ids))

    def delete_volume(self, id: str) -> None:
        """Delete the volume, even if it is attached."""
        run(self._client.delete_volume(id))

    def delete_node(self, id: str) -> None:
        """Delete the node, which detaches its volumes."""
        run(self._client.delete_node(id))

    def detach(self, volume: str, node: str | None = None) -> None:
        """Detach from one node or all, without a CSI call."""
        run(self._client.detach(volume, node))

    def delete_snapshot(self, id: str) -> None:
        """Delete the snapshot, without a CSI call."""
        run(self._client.delete_snapshot(id))

    def finish_snapshot(self, id: str) -> None:
        """Make the snapshot ready to use now, whatever `snapshot_ready_after` says."""
        run(self._client.finish_snapshot(id))

    def expire_page_tokens(self) -> None:
        """Make every page token that was given out so far get ABORTED."""
        run(self._client.expire_page_tokens())

    def add_fault(self, fault: Fault | dict[str, Any], first: bool = False) -> str:
        """Add the fault to the end of the list, or its start, and return its name."""
        if not isinstance(fault, Fault):  # a dict, as `Config(faults=...)` takes
            fault = validate(Fault, fault, "fault")
        return run(self._client.add_fault(fault, first))

    def list_faults(self) -> list[FaultStatus]:
        """The faults in order, with how often each has fired."""
        return run(self._client.list_faults())

    def clear_faults(self, *names: str) -> None:
        """Remove these faults, or all, and release the calls that they hold."""
        run(self._client.clear_faults(*names))

    def release(self, *, call: int | None = None, fault: str | None = None) -> list[int]:
        """Let one held call go on, or one fault's, or all. Returns their IDs."""
        return run(self._client.release(call=call, fault=fault))

    @contextmanager
    def fault(self, fault: Fault | None = None, /, **keys: Any) -> Iterator["ScopedFault"]:
        """Put a fault, given whole or by its keys, ahead of the others for a `with` block."""
        if fault is not None and keys:
            raise InputError("give either a Fault or its keys, not both")
        scoped = ScopedFault(self, self.add_fault(fault or validate(Fault, keys, "fault"), True))
        try:
            yield scoped
        finally:
            scoped._close()

    def calls(self, rpc: str | None = None, **request: Any) -> list[RecordedCall]:
        """The calls so far, oldest first; or those of one method, with these request fields."""
        query = Query(rpc, request)
        self._catch_up()
        return [call for call in self._calls.values() if query.matches(call)]

    def wait_for_call(
        self,
        rpc: str | None = None,
        *,
        count: int = 1,
        ended: bool = False,
        timeout: float = 10.0,
        **request: Any,
    ) -> RecordedCall:
        """The `count`th of `calls(rpc, **request)`, once it has arrived or, if asked, ended.

        Raises `TimeoutError` after `timeout` seconds.
        """
        if count < 1:
            raise InputError("count must be at least 1")
        deadline = time.monotonic() + timeout
        while True:
            found = self.calls(rpc, **request)
            if len(found) >= count and (found[count - 1].ending or not ended):
                return found[count - 1]
            if (left := deadline - time.monotonic()) <= 0:
                recent = ", ".join(call.rpc for call in list(self._calls.values())[-5:])
                raise TimeoutError(
                    f"matching call {count} of {rpc or 'any method'} did not "
                    f"{'end' if ended else 'arrive'} within {timeout:g}s; "
                    f"{len(found)} arrived, and the mock's latest calls are: {recent or 'none'}"
                )
            self._catch_up(left)

    def forget_calls(self) -> None:
        """Make `calls` and `wait_for_call` start from now."""
        self._cursor = run(self._client.read_journal(None)).cursor
        self._calls = {}

    @property
    def _client(self) -> AsyncClient:
        return self._connection

    def _catch_up(self, wait: float = 0.0) -> None:
        while True:
            page = run(self._client.read_journal(self._cursor, wait))
            if page.dropped:
                raise ControlError(
                    f"the journal dropped {page.dropped} entries before they were read; "
                    "raise journal_size, or call forget_calls() first"
                )
            merge(self._calls, page.entries)
            self._cursor = page.cursor
            if not page.more:
                return


class ScopedFault:
    """What `with mock.fault(...)` gives."""

    def __init__(self, client: Client, name: str) -> None:
        self.name = name
        self._client = client
        self._fired = 0
        self._open = True

    @property
    def fired(self) -> int:
        """How many calls it has affected. Can still be read after the block."""
        if self._open:
            counts = {status.name: status.fired for status in self._client.list_faults()}
            self._fired = counts.get(self.name, self._fired)
        return self._fired

    def release(self) -> list[int]:
        """Let the calls that it holds go on. Later calls are held again."""
        return self._client.release(fault=self.name)

    def _close(self) -> None:
        self._fired, self._open = self.fired, False
        self._client.clear_faults(self.name)


class MockDriver(Client):
    """A mock in this process, from `start()` to `close()` or for a `with` block.

    `config` is a `Config` or a file's path. An address that is left out is a private socket.
    `node_endpoints` gives nodes a Node service of their own, each at an address or at None for a
    private socket. With `make_paths=False` no Node service touches the file system.
    What cannot be used raises `InputError`. It has each method of `Client` too.
    """

    def __init__(
        self,
        config: Config | str | os.PathLike[str] | None = None,
        *,
        endpoint: str | None = None,
        control: str | None = None,
        token: str | None = None,
        forward: str | None = None,
        state_file: str | os.PathLike[str] | None = None,
        node_endpoints: Mapping[str, str | None] | None = None,
        make_paths: bool = True,
    ) -> None:
        if not isinstance(config, Config):
            config = Config() if config is None else load_config(config)
        self._server = Server(
            config,
            endpoint,
            control,
            token=token,
            forward=forward,
            state_file=state_file,
            node_endpoints=node_endpoints,
            make_paths=make_paths,
        )
        self._token = token
        self._running = False
        self._csi: CsiClient | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    @property
    def endpoint(self) -> str:
        """Where CSI is served, as `unix:///PATH` or `HOST:PORT`."""
        self._require_running()
        return self._server.endpoint

    @property
    def csi(self) -> CsiClient:
        """A client of `endpoint`, which is closed with the mock."""
        self._csi = self._csi or CsiClient(self.endpoint)
        return self._csi

    @property
    def control(self) -> str:
        """The address for a `Client` in another process."""
        self._require_running()
        return self._server.control

    @property
    def node_endpoints(self) -> Mapping[str, str]:
        """The address of each node that was given a Node service of its own."""
        self._require_running()
        return dict(self._server.node_endpoints)

    def start(self) -> None:
        """Serve, on a background thread. This sets GRPC_VERBOSITY=ERROR if that is unset."""
        if not self._running:
            run(self._server.start())
            self._running = True
            super().__init__(self._server.control, self._token)
            atexit.register(self.close)

    def close(self) -> None:
        """Stop serving, and remove the private sockets."""
        if self._running:
            atexit.unregister(self.close)
            if self._csi:
                self._csi.close()
                self._csi = None
            super().close()
            self._running = False
            run(self._server.stop())

    @property
    def _client(self) -> AsyncClient:
        self._require_running()
        return self._connection

    def _require_running(self) -> None:
        if not self._running:
            raise ControlError("the mock is not running; use it in a with block, or call start()")
