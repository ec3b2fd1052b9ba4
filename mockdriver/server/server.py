"""One mock: its CSI servers, and a separate control server that `disconnect` leaves up."""

import asyncio
import logging
import os
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from mockdriver.config.loading import check_attachments
from mockdriver.config.schema import Config
from mockdriver.control.client import check_token
from mockdriver.control.codec import SERVICE
from mockdriver.plugin.call import Responder
from mockdriver.plugin.node import OnMount
from mockdriver.plugin.plugin import MockPlugin
from mockdriver.protocol import csi
from mockdriver.protocol.endpoints import Endpoint, TcpEndpoint, UnixEndpoint, parse_endpoint
from mockdriver.server.control import ControlService
from mockdriver.server.direct import DirectClient
from mockdriver.server.dispatch import Dispatcher
from mockdriver.server.faults import FaultList
from mockdriver.server.forward import Forwarder
from mockdriver.server.journal import JournalBuffer
from mockdriver.server.listener import Listener, private_socket
from mockdriver.server.router import Router
from mockdriver.support.errors import InputError

_CSI_SERVICES = [service.full_name for service in csi.DESCRIPTOR.services_by_name.values()]
_logger = logging.getLogger("mockdriver")


class Server:
    """The asynchronous form of `MockDriver`, whose arguments it shares. Raises `InputError`."""

    def __init__(
        self,
        config: Config,
        endpoint: str | None,
        control: str | None = None,
        *,
        token: str | None = None,
        forward: str | None = None,
        state_file: str | os.PathLike[str] | None = None,
        node_endpoints: Mapping[str, str | None] | None = None,
        make_paths: bool = True,
        on_mount: OnMount | None = None,
    ) -> None:
        self._config = config
        self._endpoint = None if endpoint is None else _to_listen_on(endpoint)
        self._control = None if control is None else parse_endpoint(control)
        self._forward = None if forward is None else parse_endpoint(forward)
        self._token = check_token(token)
        self._state_file = None if state_file is None else Path(state_file)
        self._nodes = {
            node: None if address is None else _to_listen_on(address)
            for node, address in (node_endpoints or {}).items()
        }
        self._make_paths, self._on_mount = make_paths, on_mount
        self._check_arguments()
        self._started = AsyncExitStack()
        self._reconnecting: asyncio.Task[None] | None = None
        self.endpoint = str(self._endpoint or "")
        """Where CSI is served. Like `control`, it is final once the server has started."""
        self.control = str(self._control or "")
        self.node_endpoints: dict[str, str] = {}
        """The nodes' own addresses, once the server has started."""

    async def start(self, serve_control: bool = True) -> None:
        """Without `serve_control`, only `client` can steer the mock."""
        async with AsyncExitStack() as stack:
            journal, faults = JournalBuffer(self._config.journal_size), FaultList()
            plugin = None
            driver: Responder
            if self._forward:
                driver = Forwarder(self._forward)
            else:
                driver = plugin = MockPlugin(
                    self._config,
                    journal.record_attachment,
                    state_path=self._state_file,
                    node_services=self._nodes,
                    make_paths=self._make_paths,
                    on_mount=self._on_mount,
                )
            stack.push_async_callback(driver.close)
            if plugin:
                plugin.load()
            self._dispatcher = Dispatcher(driver, faults, journal, self._disconnect)
            service = ControlService(
                self._config, self._dispatcher, faults, journal, plugin, str(self._forward or "")
            )

            self._csi: dict[str, Listener] = {}
            for node, given in {"": self._endpoint, **self._nodes}.items():
                endpoint = given or private_socket(stack, "csi.sock")
                router = Router(self._dispatcher.serve, node)
                self._csi[node] = Listener(endpoint, router, _CSI_SERVICES)
            stack.push_async_callback(self._stop_csi)
            for listener in self._csi.values():
                await listener.start()

            self.client = DirectClient(service, journal)
            if serve_control:
                address = self._control or private_socket(stack, "control.sock")
                handler = service.handler(self._token)
                control = Listener(address, handler, [SERVICE], owner_only=True)
                stack.push_async_callback(control.stop)
                await control.start()
                self.control = str(control.endpoint)

            if plugin:
                plugin.save()  # now, to find out early that it cannot be written
                stack.callback(plugin.save_or_log)
            self.endpoint = str(self._csi[""].endpoint)
            self.node_endpoints = {node: str(self._csi[node].endpoint) for node in self._nodes}
            self._started = stack.pop_all()

    async def stop(self) -> None:
        await self._started.aclose()

    def _check_arguments(self) -> None:
        check_attachments(self._config, self._config.nodes, "configuration")
        control = self._control
        if isinstance(control, TcpEndpoint) and not control.is_loopback and not self._token:
            raise InputError(
                f"the control address {control} is open to other machines, so it needs a token: "
                "set CSI_MOCK_TOKEN, or listen on 127.0.0.1"
            )
        if isinstance(control, UnixEndpoint) and control == self._endpoint:
            raise InputError(f"{control} cannot be both the endpoint and the control address")
        if self._forward and _same_place(self._forward, self._endpoint):
            raise InputError(f"the mock would forward to itself at {self._forward}")
        if self._forward and self._state_file:
            raise InputError("a mock that forwards has no state to keep in a state file")
        if self._forward and (self._nodes or not self._make_paths):
            raise InputError("a mock that forwards has no Node service of its own to set up")
        taken = [self._endpoint, control]
        for node, address in self._nodes.items():
            if node not in self._config.nodes:
                known = ", ".join(self._config.nodes) or "none"
                raise InputError(f"{node!r} cannot have an endpoint: the mock's nodes are {known}")
            if isinstance(address, UnixEndpoint) and address in taken:
                raise InputError(f"node {node!r} needs a socket of its own, and not {address}")
            taken.append(address)

    def _disconnect(self) -> None:
        self._dispatcher.hang_up()
        self._reconnecting = asyncio.create_task(self._reconnect(self._reconnecting))

    async def _reconnect(self, earlier: asyncio.Task[None] | None) -> None:
        if earlier:
            await earlier  # one socket can get the next fault while another is still starting
        for listener in self._csi.values():
            await listener.stop()
        self._dispatcher.connected = True
        for listener in self._csi.values():
            try:
                await listener.start()
            except InputError as error:
                _logger.error("after a disconnect fault: %s", error)

    async def _stop_csi(self) -> None:
        while self._reconnecting and not self._reconnecting.done():
            await self._reconnecting
        self._dispatcher.hang_up()
        if self._state_file:
            await self._dispatcher.late.land_everything()
        self._dispatcher.reset()
        for listener in self._csi.values():
            await listener.stop()


def _to_listen_on(address: str) -> Endpoint:
    return parse_endpoint(address, only_to_listen=True)


def _same_place(one: Endpoint, other: Endpoint | None) -> bool:
    if isinstance(one, UnixEndpoint):
        return isinstance(other, UnixEndpoint) and one.path.resolve() == other.path.resolve()
    if not isinstance(other, TcpEndpoint) or one.port != other.port:
        return False
    local = {"localhost", "127.0.0.1", "0.0.0.0", "[::]"}
    return one.host == other.host or {one.host, other.host} <= local
