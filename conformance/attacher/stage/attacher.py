"""The attacher under test, as a scenario starts, kills and restarts it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from conformance.attacher.runtime.case import CaseRuntime
from conformance.attacher.runtime.subjects import PUBLISHING, LaunchedRuntime, Release
from conformance.attacher.stage.bridge import Bridge
from conformance.errors import Inapplicable, Stalled
from conformance.history.steps import Action

LISTING = (*PUBLISHING, "LIST_VOLUMES", "LIST_VOLUMES_PUBLISHED_NODES")
START_SECONDS = 15
# Seconds, but for the request rates. Calls time out only in the cases that are about that.
_USUAL_TUNING: dict[str, float] = {
    "timeout": 60,
    "retry_interval_start": 0.05,
    "retry_interval_max": 0.4,
    "kube_api_qps": 5000,
    "kube_api_burst": 5000,
}
_COUNTS = ("kube_api_qps", "kube_api_burst", "max_entries", "worker_threads", "v")
DEBUG_TIMEOUT = 7200


def flag_values(time_scale: float, **tuning: float | None) -> dict[str, str]:
    given = {name: value for name, value in tuning.items() if value is not None}
    return {
        name.replace("_", "-"): f"{value:.0f}" if name in _COUNTS else f"{value * time_scale:g}s"
        for name, value in (_USUAL_TUNING | given).items()
    }


class AttacherControl:
    def __init__(
        self, runtime: CaseRuntime, bridge: Bridge, restart_by_hook: Callable[[], None]
    ) -> None:
        self._runtime, self._bridge, self._restart_by_hook = runtime, bridge, restart_by_hook
        self.started = False

    def start(
        self,
        capabilities: Sequence[str] | None = None,
        *,
        timeout: float | None = None,
        retry_interval_start: float | None = None,
        retry_interval_max: float = _USUAL_TUNING["retry_interval_max"],
        reconcile_sync: float | None = None,
        resync: float | None = None,
        max_entries: int | None = None,
        worker_threads: int | None = None,
        default_fstype: str | None = None,
        kube_api_qps: int | None = None,
        kube_api_burst: int | None = None,
        v: int | None = None,
        wait: bool = True,
    ) -> None:
        """Choose the driver's capabilities or the attacher's flags, before the first volume.

        Otherwise that volume starts it. A flag that it does not offer is left out.
        """
        runtime, scale = self._runtime, self._runtime.environment.time_scale
        if runtime.environment.debug:
            timeout = timeout or DEBUG_TIMEOUT
        flags = flag_values(
            scale,
            timeout=timeout,
            retry_interval_start=retry_interval_start,
            retry_interval_max=retry_interval_max,
            reconcile_sync=reconcile_sync,
            resync=resync,
            max_entries=max_entries,
            worker_threads=worker_threads,
            kube_api_qps=kube_api_qps,
            kube_api_burst=kube_api_burst,
            v=v,
        )
        if default_fstype:
            flags["default-fstype"] = default_fstype
        if runtime.has("process"):
            given = {name: value for name, value in flags.items() if self.offers(name)}
            text = " ".join(["choose the flags", *(f"--{k}={v}" for k, v in given.items())])
            self._bridge.step(Action.FLAGS, text, given=given, lacking=sorted(flags.keys() - given))
        self.started = True
        self._bridge.run(runtime.start(capabilities, flags))
        if runtime.has("fast-retries"):
            runtime.retry_cap = retry_interval_max * scale
        if wait:
            self.wait_ready()

    def offers(self, flag: str) -> bool:
        """Whether `start` can set this flag. Ask before waiting for what only the flag causes."""
        return self._runtime.offers(flag)

    def require(self, flag: str) -> None:
        """End a case that does not apply unless `start` can set this flag."""
        if not self.offers(flag):
            raise Inapplicable(f"the attacher offers no --{flag}")

    def wait_ready(self) -> None:
        """After `start(wait=False)`, wait until it follows VolumeAttachments."""
        if proxy := self._runtime.proxy:
            patience = START_SECONDS * max(self._runtime.environment.time_scale, 1)
            if not self._bridge.wait(lambda: proxy.synced, "the attacher to start", patience):
                raise Stalled("the attacher did not start")
            self._bridge.step(Action.READY, "see the attacher follow VolumeAttachments")

    def use_release(self, release: Release) -> None:
        """Choose what its next start runs. Call it before the first volume, or inside `down`."""
        self._runtime.need("previous-release")
        assert isinstance(self._runtime, LaunchedRuntime)
        self._bridge.run(self._runtime.use_release(release))

    def restart(self) -> None:
        """Kill it with SIGKILL and start it again, so that it forgets what it has not stored."""
        if not self._runtime.has("process"):
            self._restart_by_hook()
            return
        with self.down():
            pass

    @contextmanager
    def down(self) -> Iterator[None]:
        """Restart it around the block, for changes that it must not see happen."""
        self._runtime.need("process")
        supervisor = self._runtime.supervisor
        assert supervisor, "the scenario has not started the attacher"
        self._bridge.run(supervisor.kill())
        try:
            yield
        finally:
            self._bridge.call(supervisor.start)
        self.wait_ready()
