"""The programs that a run needs: the user's own, the cache's, or else conda-forge's."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from conformance.errors import SetupError, UsageError
from conformance.install.cache import Cache, read_entry
from conformance.install.packages import Package, program_version, version_numbers

__all__ = ["DEFAULT_KUBERNETES", "Cache", "Programs", "control_plane_programs", "crane", "kubelet"]

DEFAULT_KUBERNETES = "1.34"
_OLDEST_KUBERNETES = (1, 21)
_OLDEST_KUBELET = (1, 29)
_BRING_YOUR_OWN = (
    "The control plane can be downloaded only for Linux on x86-64. Here, set KUBEBUILDER_ASSETS "
    "to a folder with kube-apiserver and etcd, such as `setup-envtest use -p path` prints."
)


@dataclass(frozen=True, slots=True)
class Programs:
    apiserver: Path
    etcd: Path
    controller_manager: Path | None
    kubernetes_version: str
    etcd_version: str


# --unsafe-no-fsync came with etcd 3.4.10.
_ETCD = Package("etcd", ("etcd",), _BRING_YOUR_OWN, series=(3,), oldest=(3, 4, 10))
_CRANE = Package(
    "crane", ("crane",), "Put crane on PATH, or pass an archive.", version_argument="version"
)


def control_plane_programs(cache: Cache, kubernetes: str | None) -> Programs:
    """Find kube-apiserver and etcd. As in envtest, those that the environment names win."""
    server = Package(
        "kubernetes-server",
        ("kube-apiserver", "kube-controller-manager"),
        _BRING_YOUR_OWN,
        _series(DEFAULT_KUBERNETES if kubernetes is None else kubernetes),
        _OLDEST_KUBERNETES,
    )
    found: dict[Package, tuple[Path, str]] = {}
    if own := _from_environment("kube-apiserver"):
        variable, path = own
        version = program_version(path)
        if kubernetes is not None and not server.accepts(version):
            raise UsageError(
                f"--kubernetes is {kubernetes}, but {variable} gives kube-apiserver {version} "
                f"({path}); drop the option or unset the variable"
            )
        if version_numbers(version) < _OLDEST_KUBERNETES:
            raise UsageError(f"{variable} gives kube-apiserver {version}; 1.21 or later is needed")
        found[server] = path, version
    if own := _from_environment("etcd"):
        found[_ETCD] = own[1], program_version(own[1])
    found |= _installed(cache, [package for package in (server, _ETCD) if package not in found])

    (apiserver, kubernetes_version), (etcd, etcd_version) = found[server], found[_ETCD]
    manager = apiserver.with_name("kube-controller-manager")
    if os.environ.get("TEST_ASSET_KUBE_CONTROLLER_MANAGER") and (
        own := _from_environment(manager.name)
    ):
        manager = own[1]
    return Programs(
        apiserver, etcd, manager if manager.is_file() else None, kubernetes_version, etcd_version
    )


def kubelet(cache: Cache, kubernetes_version: str) -> tuple[Path, str]:
    """The kubelet of that minor release, and its version. Only `orchestrator/nodes/` may run it."""
    series = version_numbers(kubernetes_version)[:2]
    if series < _OLDEST_KUBELET:
        raise UsageError(f"--kubelet real needs Kubernetes 1.29 or later, not {kubernetes_version}")
    elsewhere = "Real kubelets run only on Linux on x86-64."
    node = Package("kubernetes-node", ("kubelet",), elsewhere, series, version_argument=None)
    return _installed(cache, [node])[node]


def crane(cache: Cache) -> Path:
    if own := shutil.which("crane"):
        return Path(own).absolute()
    return _installed(cache, [_CRANE])[_CRANE][0]


def _series(kubernetes: str) -> tuple[int, ...]:
    numbers = version_numbers(kubernetes.strip().lower().removeprefix("v"))
    if len(numbers) not in (2, 3):
        raise UsageError(f"--kubernetes {kubernetes!r} is not a version such as 1.34 or 1.34.3")
    if numbers < _OLDEST_KUBERNETES:
        hint = "; in YAML, quote it, or 1.30 becomes 1.3" if numbers[1] in (3, 4) else ""
        raise UsageError(f"--kubernetes {kubernetes} is too old: 1.21 or later is needed{hint}")
    return numbers


def _from_environment(program: str) -> tuple[str, Path] | None:
    variable = "TEST_ASSET_" + program.upper().replace("-", "_")
    if value := os.environ.get(variable):
        path = Path(value)
    elif value := os.environ.get("KUBEBUILDER_ASSETS"):
        variable, path = "KUBEBUILDER_ASSETS", Path(value, program)
    else:
        return None
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):  # noqa: PTH113 (never raises)
        raise UsageError(f"{variable} is set, but {path} is not an executable file")
    return variable, path.absolute()


def _installed(cache: Cache, packages: list[Package]) -> dict[Package, tuple[Path, str]]:
    found = _cached(cache, packages)
    if missing := [package for package in packages if package not in found]:
        if cache.offline:
            raise SetupError(
                f"--offline is set, and the cache at {cache.root} lacks "
                f"{' and '.join(map(str, missing))}; fill it with `csi-conformance setup`"
            )
        from conformance.install.channel import install

        with cache.staging("programs") as staging:
            # Another process may have installed them while this one waited for the lock.
            if missing := [package for package in missing if not _cached(cache, [package])]:
                install(cache, missing, staging)
        found = _cached(cache, packages)
    return found


def _cached(cache: Cache, packages: list[Package]) -> dict[Package, tuple[Path, str]]:
    found = {}
    for package in packages:
        try:
            entries = list(package.versions_folder(cache).iterdir())
        except OSError:
            continue
        for entry in sorted(entries, key=lambda entry: version_numbers(entry.name), reverse=True):
            if package.accepts(entry.name) and read_entry(entry) is not None:
                found[package] = entry / package.programs[0], entry.name
                break
    return found
