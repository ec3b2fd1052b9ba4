"""These tests need external-attacher's releases, so only `tox -e upstream` collects them."""

import os
from pathlib import Path

import pytest

FOLDER = os.environ.get("CSI_UPSTREAM")
collect_ignore_glob = [] if FOLDER is not None else ["test_*.py"]


@pytest.fixture(scope="session")
def binary():
    def find(release):
        path = Path(FOLDER, f"csi-attacher-{release}").absolute()
        assert path.is_file(), f"{path} is missing; run `tox -e upstream -- FOLDER`"
        return path

    return find
