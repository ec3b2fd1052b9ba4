"""The suite on the real controller manager."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from conformance.kube.client import connect
from conformance.kube.kubeconfig import load_cluster
from mockdriver import Client
from mockdriver.support import loop
from tests.orchestrator.running import debugging
from tests.support.running import cli, outcomes, read_until, report

pytestmark = pytest.mark.slow


def blamed(folder):
    failures = report(folder)["sections"]["blame"]["failures"]
    return {failure["rule"]: failure["blame"] for failure in failures}


def test_a_self_test_finds_the_controller_managers_two_faults(tmp_path):
    """One case for each thing that the back end can do."""
    cases = [
        "restart-while-unmount-held",
        "restart-before-failing-detach",
        "pv-recreated-during-attach",
        "node-*",
    ]
    result = cli(tmp_path, "orchestrator", "-n2", *(f"--case={case}" for case in cases))
    assert result.returncode == 0, result.stdout + result.stderr
    folder = tmp_path / "csi-report"
    assert not outcomes(folder, "inconclusive")
    assert blamed(folder) == {
        "publish-after-unpublish": "controller manager",
        "recreated-volume-attaches": "controller manager",
    }
    subject = report(folder)["subject"]
    assert subject["name"].startswith("kube-controller-manager 1.34")
    assert subject["name"].endswith("with reference attacher")


def test_under_debug_a_lying_attacher_is_blamed_and_its_case_can_be_looked_at(tmp_path):
    command = shlex.join([sys.executable, str(Path(__file__).with_name("lying_attacher.py"))])
    with debugging(
        tmp_path, f"--command={command}", "--case=restart-while-publish-fails-stay"
    ) as process:
        said = read_until(process, "Still waiting for the right state")
        process.stdin.write("\n")
        process.stdin.flush()
        said += read_until(process, "Press Enter to clean up")
        kubeconfig = Path(re.search("kubeconfig: (.*)", said)[1])
        api = loop.run(connect(load_cluster(kubeconfig, None, tmp_path).cluster))
        pods = loop.run(api.request("GET", "/api/v1/pods"))["items"]
        loop.run(api.aclose())
        with Client(re.search("mock control: (.*)", said)[1]) as mock:
            assert (len(pods), list(mock.state().volumes)) == (1, ["vol-1"])
        printed, _ = process.communicate("\n")
    assert "manager | " in said
    assert process.returncode == 1, said
    assert blamed(tmp_path / "csi-report")["node-status-true"] == "attacher"
    assert "to blame: the attacher" in printed
