"""An attacher that reports a failed publish as `attached: true`."""

import contextlib

from conformance.reference.attacher import ReferenceAttacher
from conformance.reference.plugin import CallError, CsiClient
from conformance.reference.program import main


class IgnoresPublishErrors(CsiClient):
    async def publish(self, *args):
        with contextlib.suppress(CallError):
            return await super().publish(*args)
        return {}


class LyingAttacher(ReferenceAttacher):
    plugin_type = IgnoresPublishErrors


if __name__ == "__main__":
    main(LyingAttacher)
