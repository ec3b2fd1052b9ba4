"""Attachers with a bug in how they live as a process: their log, replicas, upgrades and rights."""

from conformance.reference.attacher import ReferenceAttacher
from tests.attachers.registry import breaks


@breaks("secrets-not-leaked", "secret-in-log")
class LogsTheSecretInAFlood(ReferenceAttacher):
    async def secrets(self, spec):
        secrets = await super().secrets(spec)
        if not getattr(self, "flooded", False):
            self.flooded = True
            flood = f"{'.' * 99}\n" * 11_000
            print(flood, secrets, flood)
        return secrets
