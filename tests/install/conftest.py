import os
import shutil

import pytest

from conformance.install.assets import Cache, crane

VARIABLES = (
    "KUBEBUILDER_ASSETS",
    "TEST_ASSET_KUBE_APISERVER",
    "TEST_ASSET_ETCD",
    "TEST_ASSET_KUBE_CONTROLLER_MANAGER",
    "CSI_CONFORMANCE_CACHE_DIR",
    "CSI_CONFORMANCE_CHANNEL",
)


@pytest.fixture(scope="session")
def crane_folder():
    """Found or installed once, in the user's real cache."""
    return crane(Cache()).parent


@pytest.fixture
def with_crane(crane_folder, monkeypatch):
    if not shutil.which("crane"):
        monkeypatch.setenv("PATH", f"{crane_folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for variable in VARIABLES:
        monkeypatch.delenv(variable, raising=False)
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(variable, "127.0.0.1,localhost")
