"""The pytest entry point: options, fixtures, and the hooks that hand over to the suites.

pytest loads this in every project that has csi-conformance installed. So it imports `conformance`
and `mockdriver` only once they are used: the project may have its own of either name.
"""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pytest

if TYPE_CHECKING:
    from conformance.run.worker import Worker
    from mockdriver import MockDriver

__all__ = ["csi_mock"]


class _Option(NamedTuple):
    """`--NAME` of the command, and `--csi-NAME` of pytest."""

    name: str
    metavar: str
    suites: tuple[str, ...]
    help: str
    kind: Literal["value", "many", "flag"] = "value"

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")


_ALL = ("attacher", "driver", "pair")
_ATTACHER = ("attacher", "pair")
_DRIVER = ("driver", "pair")
# fmt: off
_OPTIONS = (
    _Option("command", "COMMAND", _ATTACHER, "The attacher to start. No shell runs it."),
    _Option("image", "REF", _ATTACHER, "An OCI image or `docker save` archive with the attacher."),
    _Option("kubeconfig", "FILE", ("attacher",), "Use this cluster, and start no control plane."),
    _Option("context", "NAME", ("attacher",), "The kubeconfig's context, if not its current one."),
    _Option("mock-control", "ADDRESS", ("attacher",),
            "The control API of the mock that a running attacher serves."),
    _Option("kubernetes", "VERSION", _ATTACHER, "The control plane's version. Default: 1.34."),
    _Option("cache-dir", "DIR", _ATTACHER, "Where downloaded programs are kept."),
    _Option("channel", "URL", _ATTACHER, "A mirror of conda-forge."),
    _Option("offline", "", _ATTACHER, "Use only what the cache holds.", "flag"),
    _Option("endpoint", "ADDRESS", _DRIVER, "The driver: a socket path, unix://PATH or HOST:PORT."),
    _Option("node-endpoint", "ADDRESS", _DRIVER, "The Node service, if it is served elsewhere."),
    _Option("node-id", "ID", _DRIVER, "A node to publish to. Repeatable.", "many"),
    _Option("secrets", "FILE", _DRIVER, "Secrets, in csi-sanity's format."),
    _Option("parameters", "FILE", _DRIVER, "CreateVolume parameters, in csi-sanity's format."),
    _Option("volume-size", "SIZE", _DRIVER, "Bytes, or a quantity such as 10Gi. Default: 1Gi."),
    _Option("access-type", "mount|block", _DRIVER, "Default: mount."),
    _Option("access-mode", "MODE", _DRIVER, "A CSI access mode. Default: SINGLE_NODE_WRITER."),
    _Option("volume-id", "ID", _DRIVER, "Use this volume, and create none. It is never deleted."),
    _Option("volume-context", "KEY=VALUE", _DRIVER, "Context of --volume-id. Repeatable.", "many"),
    _Option("absent-node-id", "ID", _DRIVER, "A well-formed ID of a node that does not exist."),
    _Option("absent-volume-id", "ID", _DRIVER, "A well-formed ID of a volume that does not exist."),
    _Option("hook", "NAME=COMMAND", _DRIVER,
            "A command for is-attached, detach, delete-volume, create-node or delete-node. "
            "Repeatable.", "many"),
    _Option("call-timeout", "DURATION", _DRIVER, "How long one call may take. Default: 2m."),
    _Option("profile", "baseline|proposed|strict", _ALL,
            "Which rules are required; the others warn. Default: proposed."),
    _Option("rule", "ID", _ALL, "Run only this rule's cases. Repeatable; a glob works.", "many"),
    _Option("known-failures", "FILE", _ALL, "YAML, from `rule` or `rule/case` to a reason."),
    _Option("require-complete", "", _ALL, "Do not accept a `partial` verdict.", "flag"),
    _Option("report-dir", "DIR", _ALL, "Where to write the reports and histories."),
    _Option("time-scale", "FACTOR", _ALL, "Multiplies every wait. Default: 1."),
)
# fmt: on

_DIRECTORY = pytest.StashKey[Path]()
_WORKER: pytest.StashKey[Worker] = pytest.StashKey()
_COORDINATOR = "csi-coordinator"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("csi", "CSI conformance")
    for option in _OPTIONS:
        flag = f"--csi-{option.name}"
        if option.kind == "flag":
            group.addoption(flag, action="store_true", default=None, help=option.help)
        else:
            action = "append" if option.kind == "many" else "store"
            group.addoption(flag, action=action, metavar=option.metavar, help=option.help)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "csi_case: a case of a csi-conformance suite")


@pytest.fixture
def csi_mock() -> Iterator[MockDriver]:
    """A running mock CSI driver on a private socket."""
    from mockdriver import MockDriver

    with MockDriver() as mock:
        yield mock


@pytest.fixture
def _csi_worker(pytestconfig: pytest.Config) -> Worker:
    return pytestconfig.stash[_WORKER]


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    yield
    if any(item.get_closest_marker("csi_case") for item in items):
        from conformance.run.worker import Worker

        config.stash[_WORKER] = Worker(config, _given(config), _directory(config), items)


def pytest_collection_finish(session: pytest.Session) -> None:
    if not hasattr(session.config, "workerinput") and not session.config.option.collectonly:
        _coordinate(session.config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["csi_directory"] = str(_directory(node.config))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    # Only xdist's workers collect. One that finds a case of ours makes the run's directory.
    _coordinate(node.config)


def _coordinate(config: pytest.Config) -> None:
    used = _given(config) or (_DIRECTORY in config.stash and _directory(config).exists())
    if used and not config.pluginmanager.has_plugin(_COORDINATOR):
        from conformance.run.coordinator import Coordinator

        coordinator = Coordinator(config, _given(config), _directory(config))
        config.pluginmanager.register(coordinator, _COORDINATOR)
        coordinator.start()


def _given(config: pytest.Config) -> dict[str, Any]:
    values = {option.key: config.getoption(f"csi_{option.key}") for option in _OPTIONS}
    return {key: value for key, value in values.items() if value is not None}


def _directory(config: pytest.Config) -> Path:
    """Name the folder that the processes of one run share, without making it."""
    if _DIRECTORY not in config.stash:
        inherited = getattr(config, "workerinput", {}).get("csi_directory")
        fresh = Path(tempfile.gettempdir(), f"csi-conformance-{secrets.token_hex(8)}")
        config.stash[_DIRECTORY] = Path(inherited or fresh)
    return config.stash[_DIRECTORY]
