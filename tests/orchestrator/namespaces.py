"""Skips a test only where the host forbids the namespaces, which `unshare` finds out by itself."""

import os
import shutil
import subprocess

import pytest


def _forbidden():
    if not shutil.which("unshare"):
        return True
    user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
    probe = ["unshare", "--user", "--map-root-user", "--mount", "true"]
    return subprocess.run(probe, capture_output=True, cwd="/", **user).returncode != 0


needs_namespaces = pytest.mark.skipif(_forbidden(), reason="this host forbids user namespaces")
