"""Leader election on a Lease: only the replica that holds it runs the attacher."""

import asyncio
import contextlib
import logging
import math
import signal
import time
import uuid
from argparse import Namespace
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from conformance.reference.api import KubeClient, KubeError, Object
from conformance.reference.plugin import CsiClient

log = logging.getLogger(__name__)


class Election:
    """It has clients of its own, so that the attacher's work never delays a renewal."""

    def __init__(self, options: Namespace, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.options, self.work = options, work
        self.identity = str(uuid.uuid4())
        namespace = options.leader_election_namespace
        self.leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self.version, self.changed = "", 0.0

    async def run(self) -> None:
        self.api = KubeClient(Path(self.options.kubeconfig))
        self.plugin = CsiClient(self.options.csi_address, self.options.timeout)
        await self.plugin.connect()
        self.name = f"reference-{self.plugin.name}"
        terminated = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
        tasks = map(asyncio.ensure_future, (self.lead(), self.watch_driver(), terminated.wait()))
        done, _ = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
        # All work ends before the lease is given up, or two replicas would act at once.
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await self.release()
        for task in done:
            task.result()
        raise SystemExit(0 if terminated.is_set() else 1)

    async def lead(self) -> None:
        """Wait for the lease, and work until it is lost."""
        while not await self.claim():
            await asyncio.sleep(self.options.leader_election_retry_period)
        log.info("leading")
        tasks = asyncio.create_task(self.work()), asyncio.create_task(self.keep_lease())
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()

    async def keep_lease(self) -> None:
        with contextlib.suppress(TimeoutError):
            while True:
                async with asyncio.timeout(self.options.leader_election_renew_deadline):
                    await asyncio.sleep(self.options.leader_election_retry_period)
                    while not await self.claim():
                        await asyncio.sleep(self.options.leader_election_retry_period)
        log.error("lost the lease")

    async def watch_driver(self) -> None:
        """A leader with no driver can do nothing, and would keep the others from doing it."""
        while await self.plugin.ready():
            await asyncio.sleep(1)
        log.error("lost the driver")

    async def claim(self) -> bool:
        """Take or renew the lease, unless someone else is keeping it alive."""
        spec = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": math.ceil(self.options.leader_election_lease_duration),
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        try:
            if not (lease := await self.api.get(self.leases, self.name)):
                body = {"metadata": {"name": self.name}, "spec": spec}
                return bool(await self.api.request("POST", self.leases, body))
            return self.available(lease) and await self.write(lease, spec)
        except KubeError as error:
            log.warning("the lease: %s", error)
            return False

    def available(self, lease: Object) -> bool:
        # Clocks differ between machines, so a lease expires by when we last saw it change.
        if lease["metadata"]["resourceVersion"] != self.version:
            self.version, self.changed = lease["metadata"]["resourceVersion"], time.monotonic()
        expired = time.monotonic() - self.changed > lease["spec"]["leaseDurationSeconds"]
        return expired or lease["spec"].get("holderIdentity") in (None, "", self.identity)

    async def release(self) -> None:
        with contextlib.suppress(KubeError):  # It then expires by itself.
            lease = await self.api.get(self.leases, self.name)
            if lease and lease["spec"].get("holderIdentity") == self.identity:
                await self.write(lease, lease["spec"] | {"holderIdentity": ""})

    async def write(self, lease: Object, spec: Object) -> bool:
        """The body has the version that was read, so of two rivals only one succeeds."""
        path = f"{self.leases}/{self.name}"
        return bool(await self.api.request("PUT", path, lease | {"spec": spec}))
