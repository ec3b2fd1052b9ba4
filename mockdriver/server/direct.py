"""The control API for a caller in the mock's own process, without the cost of gRPC."""

from typing import Any

from google.protobuf.message import Message

from mockdriver.control.client import AsyncClient
from mockdriver.plugin.service import Refusal
from mockdriver.protocol.journal import JournalPage
from mockdriver.server.control import ControlService
from mockdriver.server.journal import JournalBuffer
from mockdriver.support.errors import ControlError


class DirectClient(AsyncClient):
    """Use it on the mock's own loop. The journal's entries are shared, and must not be changed."""

    def __init__(self, service: ControlService, journal: JournalBuffer) -> None:
        self._service, self._journal, self._channel = service, journal, None

    async def read_journal(self, after: int | None, wait: float = 0.0) -> JournalPage:
        return await self._journal.read_waiting(after, wait)

    async def _call(self, name: str, request: Message, wait: float = 0.0) -> Any:
        try:
            return await self._service.answer(name, request)
        except Refusal as refusal:
            raise ControlError(refusal.message) from None
