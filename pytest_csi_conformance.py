"""The pytest entry point: options, fixtures, and the hooks that hand over to the suites.

pytest loads this in every project that has csi-conformance installed. So it imports `conformance`
and `mockdriver` only once they are used: the project may have its own of either name.
"""

from __future__ import annotations

import importlib.util
import runpy
import secrets
import shutil
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from conformance import AttacherStage, DriverStage
    from conformance.run.options import Given, Option
    from conformance.run.worker import Worker
    from mockdriver import MockDriver

__all__ = ["csi_attacher", "csi_driver", "csi_mock"]

_PACKAGE = Path(__file__).resolve().parent / "conformance"
# Loaded by its path, which a project's own `conformance` cannot shadow.
_TABLE = runpy.run_path(str(_PACKAGE / "run" / "options.py"))
_OPTIONS: dict[str, Option] = _TABLE["OPTIONS"]
_DIRECTORY = pytest.StashKey[Path]()
_WORKER: pytest.StashKey[Worker] = pytest.StashKey()
_COORDINATOR = "csi-coordinator"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("csi", "CSI conformance")
    for key, option in _OPTIONS.items():
        flag = _TABLE["flag"](key, "csi-")
        if option.kind == "flag":
            group.addoption(flag, action="store_true", default=None, help=option.help)
        else:
            action = "append" if option.kind == "many" else "store"
            group.addoption(flag, action=action, metavar=option.metavar, help=option.help)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "csi_case: a case of a csi-conformance suite")
    config.addinivalue_line("markers", "csi_rules(*ids): more rules to judge this test by")
    if config.option.pyargs and any(word.startswith("conformance.") for word in config.args):
        _require_our_package()


@pytest.fixture
def csi_mock() -> Iterator[MockDriver]:
    """A running mock CSI driver on a private socket."""
    from mockdriver import MockDriver

    with MockDriver() as mock:
        yield mock


@pytest.fixture
def csi_attacher(request: pytest.FixtureRequest, _csi_worker: Worker) -> Iterator[AttacherStage]:
    """The attacher under test, with a mock driver and an API server to steer."""
    yield from _csi_worker.lend("attacher", request.node)


@pytest.fixture
def csi_driver(request: pytest.FixtureRequest, _csi_worker: Worker) -> Iterator[DriverStage]:
    """The driver under test. What the test makes through it is cleaned up."""
    yield from _csi_worker.lend("driver", request.node)


@pytest.fixture
def _csi_worker(pytestconfig: pytest.Config) -> Worker:
    if _WORKER not in pytestconfig.stash:
        pytest.fail("name csi_attacher or csi_driver among the test's arguments", pytrace=False)
    return pytestconfig.stash[_WORKER]


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    yield
    if any("_csi_worker" in getattr(item, "fixturenames", ()) for item in items):
        _require_our_package()
        from conformance.run.worker import Worker
        from conformance.suites import all_suites

        worker = Worker(config, _given(config), _directory(config), all_suites, items)
        config.stash[_WORKER] = worker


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
        _require_our_package()
        from conformance.run.coordinator import Coordinator
        from conformance.suites import suite_named

        coordinator = Coordinator(config, _given(config), _directory(config), suite_named)
        config.pluginmanager.register(coordinator, _COORDINATOR)
        coordinator.start()


def _require_our_package() -> None:
    found = importlib.util.find_spec("conformance")
    if found and found.origin and Path(found.origin).resolve().parent != _PACKAGE:
        raise pytest.UsageError(
            f"{found.origin} hides csi-conformance's package `conformance`; rename yours"
        )


def _given(config: pytest.Config) -> Given:
    values = {key: config.getoption(f"csi_{key}") for key in _OPTIONS}
    return {key: value for key, value in values.items() if value is not None}


def _directory(config: pytest.Config) -> Path:
    """Name the folder that the processes of one run share, without making it."""
    if _DIRECTORY not in config.stash:
        inherited = getattr(config, "workerinput", {}).get("csi_directory")
        fresh = Path(tempfile.gettempdir(), f"csi-conformance-{secrets.token_hex(8)}")
        config.stash[_DIRECTORY] = Path(inherited or fresh)
        if not inherited:  # The run may end before there is a coordinator to remove it.
            config.add_cleanup(lambda: shutil.rmtree(fresh, ignore_errors=True))
    return config.stash[_DIRECTORY]
