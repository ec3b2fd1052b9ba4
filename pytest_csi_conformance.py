"""The pytest entry point: options, fixtures, and the hooks that hand over to the suites.

pytest loads this in every project that has csi-conformance installed. So it imports `conformance`
and `mockdriver` only once they are used: the project may have its own of either name.
"""

from __future__ import annotations

import importlib.util
import pickle
import runpy
import secrets
import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from conformance.run.options import Given, Option
    from conformance.run.plugin.items import ItemRunner
    from conformance.run.settings import Settings
    from mockdriver import MockDriver

__all__ = ["csi_attacher", "csi_driver", "csi_mock"]

_PACKAGE = Path(__file__).resolve().parent / "conformance"
# Loaded by its path, which a project's own `conformance` cannot shadow.
_TABLE = runpy.run_path(str(_PACKAGE / "run" / "options.py"))
_OPTIONS: dict[str, Option] = _TABLE["OPTIONS"]
_DIRECTORY = pytest.StashKey[Path]()
_RUNNER: pytest.StashKey[ItemRunner] = pytest.StashKey()
_SETTINGS: pytest.StashKey[Settings] = pytest.StashKey()
_COORDINATOR = "csi-coordinator"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("csi", "CSI conformance")
    for key, option in _OPTIONS.items():
        flag, help = _TABLE["flag"](key, "csi-"), option.full_help
        if option.kind == "flag":
            group.addoption(flag, action="store_true", default=None, help=help)
        else:
            action = "append" if option.repeat else "store"
            group.addoption(flag, action=action, metavar=option.metavar, help=help)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "csi_case: a case of a csi-conformance suite")
    config.addinivalue_line("markers", "csi_rules(*ids): more rules to judge this test by")
    if config.option.pyargs and any(word.startswith("conformance.") for word in config.args):
        _require_our_package()


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    if _given(session.config) and not hasattr(session.config, "workerinput"):
        _settings(session.config)  # A wrong option is refused before any worker starts.


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if cases := getattr(metafunc.function, "csi_cases", None):
        marked = [pytest.param(c, id=c.name, marks=pytest.mark.csi_case(case=c)) for c in cases]
        metafunc.parametrize("_csi_case", marked, indirect=True)


@pytest.fixture
def csi_mock() -> Iterator[MockDriver]:
    """A running mock CSI driver on a private socket."""
    from mockdriver import MockDriver

    with MockDriver() as mock:
        yield mock


@pytest.fixture
def csi_attacher(request: pytest.FixtureRequest, _csi_runner: ItemRunner) -> Iterator[object]:
    """The attacher under test, with a mock driver and an API server to steer: an AttacherStage."""
    yield from _csi_runner.stage_for("attacher", request.node)


@pytest.fixture
def csi_driver(request: pytest.FixtureRequest, _csi_runner: ItemRunner) -> Iterator[object]:
    """The driver under test, as a DriverStage. What the test makes through it is cleaned up."""
    yield from _csi_runner.stage_for("driver", request.node)


@pytest.fixture
def _csi_case(request: pytest.FixtureRequest, _csi_runner: ItemRunner) -> Callable[[], None]:
    return partial(_csi_runner.run, request.node)


@pytest.fixture
def _csi_runner(pytestconfig: pytest.Config) -> ItemRunner:
    if _RUNNER not in pytestconfig.stash:
        pytest.fail("name csi_attacher or csi_driver among the test's arguments", pytrace=False)
    return pytestconfig.stash[_RUNNER]


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    yield
    if any("_csi_runner" in getattr(item, "fixturenames", ()) for item in items):
        settings = _settings(config)
        from conformance.run.plugin.items import ItemRunner
        from conformance.suites import suite_named

        config.stash[_RUNNER] = ItemRunner(config, settings, _directory(config), suite_named, items)


def pytest_collection_finish(session: pytest.Session) -> None:
    if not hasattr(session.config, "workerinput") and not session.config.option.collectonly:
        _coordinate(session.config, workers=0)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["csi_directory"] = str(_directory(node.config))
    if _given(node.config):
        node.workerinput["csi_settings"] = pickle.dumps(_settings(node.config))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    # Only xdist's workers collect. One that finds a case of ours makes the run's directory.
    _coordinate(node.config, node.workerinput["workercount"])


def _coordinate(config: pytest.Config, workers: int) -> None:
    used = _given(config) or (_DIRECTORY in config.stash and _directory(config).exists())
    if used and not config.pluginmanager.has_plugin(_COORDINATOR):
        settings = _settings(config)
        from conformance.run.plugin.coordinator import Coordinator
        from conformance.suites import suite_named

        coordinator = Coordinator(config, _directory(config), workers)
        config.pluginmanager.register(coordinator, _COORDINATOR)
        coordinator.start(settings, suite_named)


def _settings(config: pytest.Config) -> Settings:
    """The first process reads the options and their files, once. A worker is given the result."""
    if _SETTINGS not in config.stash:
        _require_our_package()
        from conformance.errors import RunError
        from conformance.run.settings import Settings, open_settings

        try:
            if inherited := getattr(config, "workerinput", {}).get("csi_settings"):
                config.stash[_SETTINGS] = pickle.loads(inherited)
            elif config.option.collectonly:  # It must leave the last report alone.
                config.stash[_SETTINGS] = Settings.parse(_given(config))
            else:
                config.add_cleanup((stack := ExitStack()).close)
                config.stash[_SETTINGS] = stack.enter_context(open_settings(_given(config)))
        except RunError as error:
            raise pytest.UsageError(str(error)) from None
    return config.stash[_SETTINGS]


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
