"""One mock: a CSI server, and a separate control server that `disconnect` leaves up."""

import asyncio
import logging
import os
from contextlib import AsyncExitStack
from pathlib import Path

from mockdriver.config.schema import Config
from mockdriver.control.client import check_token
from mockdriver.control.codec import SERVICE
from mockdriver.plugin.call import Responder
from mockdriver.plugin.plugin import MockPlugin
from mockdriver.protocol import csi
from mockdriver.protocol.endpoints import Endpoint, TcpEndpoint, UnixEndpoint, parse_endpoint
from mockdriver.server.control import ControlService
from mockdriver.server.dispatch import Dispatcher
from mockdriver.server.faults import FaultList
from mockdriver.server.forward import Forwarder
from mockdriver.server.journal import JournalBuffer
from mockdriver.server.listener import Listener, private_socket
from mockdriver.support.errors import InputError

_CSI_SERVICES = [service.full_name for service in csi.DESCRIPTOR.services_by_name.values()]
_logger = logging.getLogger("mockdriver")


class Server:
    """An address that is left out is a socket in a private folder. Raises `InputError`."""

    def __init__(
        self,
        config: Config,
        endpoint: str | None,
        control: str | None = None,
        *,
        token: str | None = None,
        forward: str | None = None,
        state_file: str | os.PathLike[str] | None = None,
    ) -> None:
        self._config = config
        self._endpoint = None if endpoint is None else parse_endpoint(endpoint)
        self._control = None if control is None else parse_endpoint(control)
        self._forward = None if forward is None else parse_endpoint(forward)
        self._token = check_token(token)
        self._state_file = None if state_file is None else Path(state_file)
        self._check_arguments()
        self._started = AsyncExitStack()
        self._reconnecting: asyncio.Task[None] | None = None
        self.endpoint = str(self._endpoint or "")
        """Where CSI is served. Like `control`, it is final once the server has started."""
        self.control = str(self._control or "")

    async def start(self) -> None:
        async with AsyncExitStack() as stack:
            journal, faults = JournalBuffer(self._config.journal_size), FaultList()
            plugin = None
            driver: Responder
            if self._forward:
                driver = Forwarder(self._forward)
            else:
                driver = plugin = MockPlugin(
                    self._config, journal.record_attachment, self._state_file
                )
            stack.push_async_callback(driver.close)
            self._dispatcher = Dispatcher(driver, faults, journal, self._disconnect)
            service = ControlService(
                self._config, self._dispatcher, faults, journal, plugin, str(self._forward or "")
            )

            endpoint = self._endpoint or private_socket(stack, "csi.sock")
            self._csi = Listener(endpoint, self._dispatcher, _CSI_SERVICES)
            stack.push_async_callback(self._stop_csi)
            await self._csi.start()

            address = self._control or private_socket(stack, "control.sock")
            control = Listener(address, service.handler(self._token), [SERVICE], owner_only=True)
            stack.push_async_callback(control.stop)
            await control.start()

            if plugin:
                plugin.save()  # now, to find out early that it cannot be written
            self.endpoint, self.control = str(self._csi.endpoint), str(control.endpoint)
            self._started = stack.pop_all()

    async def stop(self) -> None:
        await self._started.aclose()

    def _check_arguments(self) -> None:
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

    def _disconnect(self) -> None:
        self._dispatcher.hang_up()
        self._reconnecting = asyncio.create_task(self._reconnect())

    async def _reconnect(self) -> None:
        await self._csi.stop()
        self._dispatcher.connected = True
        try:
            await self._csi.start()
        except InputError as error:
            _logger.error("after a disconnect fault: %s", error)

    async def _stop_csi(self) -> None:
        while self._reconnecting and not self._reconnecting.done():
            await self._reconnecting
        self._dispatcher.hang_up()
        self._dispatcher.reset()
        await self._csi.stop()


def _same_place(one: Endpoint, other: Endpoint | None) -> bool:
    if isinstance(one, UnixEndpoint):
        return isinstance(other, UnixEndpoint) and one.path.resolve() == other.path.resolve()
    if not isinstance(other, TcpEndpoint) or one.port != other.port:
        return False
    local = {"localhost", "127.0.0.1", "0.0.0.0", "[::]"}
    return one.host == other.host or {one.host, other.host} <= local
