"""Replicas of the attacher under test, of which one leads."""

import time

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.runtime.replicas import LeaderFailure, Replica, ReplicaSet
from conformance.attacher.runtime.subjects import PUBLISHING, LaunchedRuntime
from conformance.attacher.stage.attacher import START_SECONDS, AttacherControl, flag_values
from conformance.attacher.stage.bridge import Bridge
from conformance.errors import Inapplicable, Stalled
from conformance.history.steps import Action
from conformance.rules.attacher.replicas import GRACE_SECONDS

_LEASE_TIMES = {
    "leader-election-lease-duration": 3,
    "leader-election-renew-deadline": 2,
    "leader-election-retry-period": 0.25,
}
_BURST = 5


class ReplicaControl:
    """Use it in place of `attacher`. With no leader election, the case does not apply."""

    def __init__(self, runtime: CaseRuntime, bridge: Bridge, attacher: AttacherControl) -> None:
        self._runtime, self._bridge, self._attacher = runtime, bridge, attacher
        self._scale = max(runtime.environment.time_scale, 1)  # A Lease counts whole seconds.
        self._flags: dict[str, str] = {}

    @property
    def leader_failed(self) -> bool:
        """Whether no standby has taken over since `fail_leader`."""
        leases = self._set.leases
        return self._set.leader.failed or bool(leases.seconds and not leases.holder)

    def start(
        self,
        count: int = 2,
        *,
        timeout: float | None = None,
        kube_api_qps: float | None = None,
        upgrade: bool = False,
    ) -> None:
        """Start them, before the first volume. The first leads.

        In an `upgrade`, the first is the previous release.
        """
        runtime, environment = self._runtime, self._runtime.environment
        runtime.need("process")
        assert environment.command
        if not environment.command.elects:
            raise Inapplicable("the attacher's --help offers no --leader-election")
        if environment.lock and count > 1:
            raise Inapplicable("two copies of the attacher cannot run on one machine")
        self._attacher.started = True
        self._flags = {
            **flag_values(
                environment.time_scale,
                timeout=timeout,
                kube_api_qps=kube_api_qps,
                kube_api_burst=_BURST if kube_api_qps else None,
            ),
            **{name: f"{seconds * self._scale:g}s" for name, seconds in _LEASE_TIMES.items()},
            "leader-election": "",
            "leader-election-namespace": environment.pod_namespace,
        }
        self._bridge.run(runtime.advertise(PUBLISHING))
        runtime.waiting.excuses.append(self._set.electing)
        if upgrade:
            self._attacher.use_release("previous")
        self.add()
        self._attacher.wait_ready()
        if self._set.leases.unfollowed:
            raise Inapplicable("the attacher's lock is not a Lease that it reads and writes")
        if upgrade:
            self._attacher.use_release("current")
            assert runtime.proxy
            runtime.proxy.rights.account = None  # The new roles need not suit the old replica.
        for _ in range(count - 1):
            self.add()

    def add(self) -> None:
        """Start one more, and wait until it has come to rest."""
        proxy = self._runtime.proxy
        assert proxy
        replica: Replica = self._bridge.run(self._set.add(self._flags))
        self._runtime.waiting.replicas.append(replica.supervisor)

        def seen() -> bool:
            return replica.number in proxy.clients

        patience = START_SECONDS * self._scale
        self._bridge.wait(lambda: seen() or replica.supervisor.finished, "a replica", patience)
        if not seen() and replica.supervisor.finished and replica.number == 1:
            raise Inapplicable("the attacher exits with --leader-election; it may need more flags")
        if not seen():
            raise Stalled(f"replica {replica.number} did not start")
        self._bridge.run(self._runtime.waiting.catch_up())
        if replica.number > 1:
            self._bridge.step(Action.READY, f"see replica {replica.number} start")

    def fail_leader(self, failure: LeaderFailure) -> None:
        """Do something to the leader that should end its lead. It is not replaced.

        It is `killed`, is `terminated` with SIGTERM, its `driver-dies`, or it is `cut-off` from its
        Lease. Waits then allow for the lease to run out.
        """
        replicas = self._set
        leader: Replica = self._bridge.run(replicas.fail_leader(failure))
        if failure == "terminated":

            def released() -> bool:
                return replicas.leases.holder != leader.number

            grace = GRACE_SECONDS * self._runtime.environment.time_scale
            self._bridge.wait(
                lambda: released() or not leader.supervisor.running, "its exit", grace
            )
            self._bridge.wait(released, "the lease to be given up", self._scale)
            self._bridge.run(self._runtime.waiting.window(0.1))

    def wait_new_leader(self) -> None:
        """Wait until a standby has taken the lease, if there is a lease."""
        if self._set.leases.seconds:
            self._bridge.wait(lambda: not self.leader_failed, "a new leader")

    def outlast_lease(self) -> None:
        """Let so much time pass that a lease which is not renewed runs out."""
        end = time.monotonic() + 1.25 * self._set.leases.seconds
        self._runtime.waiting.excuses.append(lambda: time.monotonic() < end)
        self._bridge.wait(lambda: time.monotonic() > end, "the lease's length")
        self._bridge.run(self._runtime.waiting.window(0.2))
        self._bridge.run(self._set.note_calls())
        self._bridge.step(Action.OUTLASTED, "let the length of a lease pass")

    @property
    def _set(self) -> ReplicaSet:
        assert isinstance(self._runtime, LaunchedRuntime)
        return self._runtime.replicas
