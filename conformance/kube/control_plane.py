"""A real etcd and kube-apiserver that only this user can reach."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from multidict import MultiDict

from conformance.errors import SetupError
from conformance.install.assets import Programs
from conformance.install.packages import version_numbers
from conformance.kube.certificates import RunCredentials
from conformance.kube.client import Api, ApiError, Cluster
from conformance.process.children import (
    child_environment,
    last_output,
    private_directory,
)
from conformance.process.machine import disk_full
from conformance.process.output import CapturedOutput
from conformance.process.supervisor import Supervisor
from mockdriver.support.loop import run

_START_SECONDS = 90
_NAMESPACE = "kube-public"
"""For Secrets. It is not `default`, which an attacher that ignores namespaces would guess."""
_SLOW_HOOKS = ("rbac/bootstrap-roles", "scheduling/bootstrap-system-priority-classes")
_CAUSE_OF_DEATH = "cause-of-death"
_GO_SETTINGS = {"GOGC": "200"}
"""Collecting garbage less often saves about a tenth of their CPU time, for more memory."""


@dataclass(frozen=True)
class ControlPlane:
    server: str
    credentials: RunCredentials

    def cluster(self) -> Cluster:
        headers = {"Authorization": f"Bearer {self.credentials.token}"}
        return Cluster(
            self.server,
            self.credentials.client_context,
            headers.copy,
            _NAMESPACE,
            private=True,
            cause_of_death=self.cause_of_death,
        )

    def cause_of_death(self) -> str:
        """Which program has died, with the end of its log; "" while both run.

        It is kept in a file, so that every process of the run can ask.
        """
        path = self.credentials.directory / _CAUSE_OF_DEATH
        return path.read_text("utf-8") if path.exists() else ""


@contextlib.contextmanager
def control_plane(
    programs: Programs, time_scale: float = 1, with_controllers: bool = False, early: bool = False
) -> Iterator[ControlPlane]:
    """Run one. Pass `with_controllers` if a kube-controller-manager will join it.

    With `early` the block begins a second sooner, before the built-in roles and priority classes
    exist. The suite's own user needs neither.

    If etcd or the API server dies, requests fail with a SetupError that names it, and so does
    leaving the block.
    """
    with private_directory() as directory, contextlib.ExitStack() as stack:
        credentials = RunCredentials.create(directory / "pki")
        (directory / "tokens.csv").write_text(f"{credentials.token},suite,suite,system:masters\n")

        def start(argv: list[str]) -> Supervisor:
            output = stack.enter_context(contextlib.closing(CapturedOutput()))
            child = Supervisor(argv, child_environment() | _GO_SETTINGS, output, directory)
            stack.callback(child.close)
            child.start()
            return child

        children = {"etcd": start(_etcd(programs))}
        for attempts_left in (2, 1, 0):
            port = _free_port()
            plane = ControlPlane(f"https://127.0.0.1:{port}", credentials)
            argv = _apiserver(programs, credentials, port, with_controllers)
            children["kube-apiserver"] = start(argv)
            try:
                run(_wait_until_ready(plane, children, directory, max(time_scale, 1), early))
                break
            except SetupError as error:
                # Someone else may take the port between our test and the API server's bind.
                if not attempts_left or "address already in use" not in str(error):
                    raise
        with _monitored(plane, children, directory):
            yield plane
        if cause := plane.cause_of_death():
            raise SetupError(cause)


@contextlib.contextmanager
def _monitored(
    plane: ControlPlane, children: dict[str, Supervisor], directory: Path
) -> Iterator[None]:
    def monitor() -> None:
        ending = False
        while not ending:
            ending = stop.wait(0.1)
            for name, child in children.items():
                if (code := child.exit_code()) is None:
                    continue
                how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
                cause = str(_failure(directory, name, child, f"{how} during the run"))
                with contextlib.suppress(OSError):  # A full disk is reported by itself.
                    (directory / "draft").write_text(cause, "utf-8")
                    (directory / "draft").replace(plane.credentials.directory / _CAUSE_OF_DEATH)
                # With no etcd, the API server would keep each request waiting for a minute.
                children["kube-apiserver"].close()
                return

    stop, thread = threading.Event(), threading.Thread(target=monitor, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _failure(directory: Path, name: str, child: Supervisor, what: str) -> SetupError:
    log = child.log()
    if "no space left on device" in log:  # etcd asks for 64 MB at once, so some may still be free.
        return disk_full(directory.parent)
    return SetupError(f"{name} {what}.{last_output(log)}")


def _etcd(programs: Programs) -> list[str]:
    # etcd has no authentication here, so it listens on sockets in the private folder.
    return [
        str(programs.etcd),
        "--data-dir=data",
        "--listen-client-urls=unix://etcd:0",
        "--advertise-client-urls=unix://etcd:0",
        "--listen-peer-urls=unix://peer:0",
        "--initial-advertise-peer-urls=unix://peer:0",
        "--initial-cluster=default=unix://peer:0",
        "--heartbeat-interval=20",
        "--election-timeout=100",
        "--unsafe-no-fsync",
    ]


def _apiserver(
    programs: Programs, credentials: RunCredentials, port: int, with_controllers: bool
) -> list[str]:
    argv = [
        str(programs.apiserver),
        "--etcd-servers=unix://etcd:0",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--cert-dir=pki",
        f"--tls-cert-file={credentials.certificate}",
        f"--tls-private-key-file={credentials.key}",
        "--token-auth-file=tokens.csv",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://localhost",
        f"--service-account-key-file={credentials.key}",
        f"--service-account-signing-key-file={credentials.key}",
        "--enable-priority-and-fairness=false",
        "--profiling=false",
    ]
    if not with_controllers:  # Nothing would remove the kubernetes.io/pv-protection finalizer.
        argv.append("--disable-admission-plugins=StorageObjectInUseProtection")
    kubernetes, etcd = map(version_numbers, (programs.kubernetes_version, programs.etcd_version))
    if (1, 32) <= kubernetes < (1, 36) and (etcd < (3, 4, 31) or (3, 5) <= etcd < (3, 5, 13)):
        # These serve a watch with no resourceVersion as a streaming list, which times out with
        # such an etcd. A later release may refuse to start with the gate off.
        argv.append("--feature-gates=WatchList=false")
    if (1, 33) <= kubernetes < (1, 35):  # Otherwise these drop a VolumeAttachment's errorCode.
        argv.append("--feature-gates=MutableCSINodeAllocatableCount=true")
    return argv


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def _wait_until_ready(
    plane: ControlPlane,
    children: dict[str, Supervisor],
    directory: Path,
    time_scale: float,
    early: bool,
) -> None:
    query = MultiDict([("exclude", f"poststarthook/{name}") for name in _SLOW_HOOKS if early])
    async with contextlib.aclosing(Api(replace(plane.cluster(), cause_of_death=None))) as api:
        try:
            async with asyncio.timeout(_START_SECONDS * time_scale):
                while True:
                    for name, child in children.items():
                        if (code := child.exit_code()) is not None:
                            raise _failure(
                                directory, name, child, f"exited at start with code {code}"
                            )
                    with contextlib.suppress(ApiError):
                        await api.request("GET", "/readyz", query=query)
                        await api.request("GET", f"/api/v1/namespaces/{_NAMESPACE}")
                        return
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise _failure(
                directory, "kube-apiserver", children["kube-apiserver"], "did not become ready"
            ) from None
