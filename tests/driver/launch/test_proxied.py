"""A driver on a cloud's own SDK runs unmodified, with the relay as its proxy."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.drivers.ec2 import INSTANCES, VARIABLES, Ec2
from tests.support.drivers.running import driver, report

pytestmark = pytest.mark.slow


@pytest.fixture
def ec2(tmp_path, monkeypatch):
    with Ec2(tmp_path / "ec2.pem") as served:
        paths = {"AWS_CA_BUNDLE": tmp_path / "ec2.pem", "PYTHONPATH": Path(__file__).parents[3]}
        for name, value in (VARIABLES | paths).items():
            monkeypatch.setenv(name, str(value))
        yield served


def run(ec2, directory, backend, *quirks):
    command = shlex.join([sys.executable, "-m", "tests.support.drivers.ec2", ec2.url, *quirks])
    options = [
        f"--driver-command={command}",
        "--backend=https://localhost:1",
        f"--backend={backend}",
    ]
    nodes = [f"--node-id={id}" for id in INSTANCES]
    done = driver(directory, *options, *nodes, "--case=each-request-500")
    files = [path for path in (directory / "csi-report").rglob("*") if path.is_file()]
    return done, done.stdout + done.stderr + "".join(path.read_text() for path in files)


def test_signed_requests_are_named_and_failed_and_no_credential_is_kept(ec2, tmp_path):
    done, text = run(ec2, tmp_path, ec2.url, "error-is-gone")
    assert done.returncode == 1, done.stdout + done.stderr
    assert f"POST {ec2.url}/ AttachVolume -> 500 (injected)" in text
    assert "unpublish-fails-safe" in done.stdout
    assert (ec2.forged, ec2.volumes) == (0, {})
    assert "X-Amz-Security-Token" in text
    planted = [value for value in VARIABLES.values() if "planted" in value.lower()]
    assert [value for value in [*planted, *ec2.signatures, "PRIVATE KEY"] if value in text] == []
    assert not re.search(r"driver:\w+@", text)


def test_work_at_a_host_that_is_not_named_leaves_the_rule_untested(ec2, tmp_path):
    done, _ = run(ec2, tmp_path, "https://localhost:2", "error-is-gone", "relay")
    advice = f"the relay does not open; add --backend {ec2.url}"  # An argument is a word of it.
    assert advice in " ".join(done.stdout.split()), done.stdout + done.stderr
    assert {case["outcome"] for case in report(tmp_path)["cases"]} == {"skip"}
    assert report(tmp_path)["sections"]["unopened_hosts"] == {"hosts": [ec2.url]}
