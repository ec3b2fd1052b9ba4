"""Holds back the lists that fill an attacher's caches."""

import asyncio
from collections.abc import Awaitable, Callable


class SlowLists:
    def __init__(self) -> None:
        self._waits: dict[str, Callable[[], Awaitable[None]]] = {}
        self._turn = asyncio.Lock()

    def delay(self, kind: str, wait: Callable[[], Awaitable[None]]) -> None:
        """Have the next list of this kind, and all that come meanwhile, wait for one `wait`."""
        self._waits[kind] = wait

    async def admit(self, kind: str) -> None:
        if kind in self._waits:
            async with self._turn:
                if wait := self._waits.get(kind):
                    await wait()
                    del self._waits[kind]
