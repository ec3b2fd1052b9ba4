"""An event loop on which sleeping takes no time."""

import asyncio
import selectors


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "nothing is left that could wake the loop"
        self.now += timeout
        return []


class VirtualTimeLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = _SkippingSelector()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now
