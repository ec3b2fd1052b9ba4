"""A real etcd and kube-apiserver that only this user can reach."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import SetupError
from conformance.install.assets import Programs
from conformance.kube.certificates import Credentials
from conformance.kube.client import Api, ApiError, Cluster
from conformance.process.children import (
    Child,
    child_environment,
    last_output,
    private_directory,
    read_log,
)
from mockdriver.support.loop import run

_START_SECONDS = 90
_NAMESPACE = "kube-public"
"""For Secrets. It is not `default`, which an attacher that ignores namespaces would guess."""


@dataclass(frozen=True)
class ControlPlane:
    server: str
    credentials: Credentials

    def cluster(self) -> Cluster:
        headers = {"Authorization": f"Bearer {self.credentials.token}"}
        tls = ssl.create_default_context(cafile=self.credentials.authority)
        return Cluster(self.server, tls, lambda: headers, _NAMESPACE, private=True)


@contextlib.contextmanager
def control_plane(
    programs: Programs, time_scale: float = 1, with_controllers: bool = False
) -> Iterator[ControlPlane]:
    """Run one. Pass `with_controllers` if a kube-controller-manager will join it."""
    with private_directory() as directory, contextlib.ExitStack() as stack:
        credentials = Credentials.create(directory / "pki")
        (directory / "tokens.csv").write_text(f"{credentials.token},suite,suite,system:masters\n")

        def start(name: str, argv: list[str]) -> Child:
            try:
                child = Child(argv, directory / f"{name}.log", directory, child_environment())
            except OSError as error:
                raise SetupError(f"cannot start {argv[0]}: {error.strerror}") from None
            stack.callback(child.kill)
            return child

        children = {"etcd": start("etcd", _etcd(programs))}
        for attempts_left in (2, 1, 0):
            port = _free_port()
            plane = ControlPlane(f"https://127.0.0.1:{port}", credentials)
            argv = _apiserver(programs, credentials, port, with_controllers)
            children["kube-apiserver"] = start("kube-apiserver", argv)
            try:
                run(_wait_until_ready(plane, children, directory, max(time_scale, 1)))
                break
            except SetupError as error:
                # Someone else may take the port between our test and the API server's bind.
                if not attempts_left or "address already in use" not in str(error):
                    raise
        yield plane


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
    programs: Programs, credentials: Credentials, port: int, with_controllers: bool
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
    return argv


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


async def _wait_until_ready(
    plane: ControlPlane, children: dict[str, Child], directory: Path, time_scale: float
) -> None:
    def failure(name: str, what: str) -> SetupError:
        return SetupError(f"{name} {what}.{last_output(read_log(directory / f'{name}.log'))}")

    async with contextlib.aclosing(Api(plane.cluster())) as api:
        try:
            async with asyncio.timeout(_START_SECONDS * time_scale):
                while True:
                    for name, child in children.items():
                        if (code := child.poll()) is not None:
                            raise failure(name, f"exited at start with code {code}")
                    with contextlib.suppress(ApiError):
                        await api.request("GET", "/readyz")
                        await api.request("GET", f"/api/v1/namespaces/{_NAMESPACE}")
                        return
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise failure("kube-apiserver", "did not become ready") from None
