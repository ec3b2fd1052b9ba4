"""The suite on the real controller manager."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.attacher_suite.running import cli, outcomes, report

pytestmark = pytest.mark.slow


def blamed(folder):
    failures = report(folder)["sections"]["blame"]["failures"]
    return {failure["rule"]: failure["blame"] for failure in failures}


def test_a_self_test_finds_the_controller_managers_two_faults(tmp_path):
    """One case for each thing that the back end can do."""
    cases = [
        "restart-while-unmount-held",
        "return-while-unpublish-in-doubt",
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


def test_a_false_node_status_is_the_fault_of_an_attacher_that_lies(tmp_path):
    command = shlex.join([sys.executable, str(Path(__file__).with_name("lying_attacher.py"))])
    case = "--case=restart-while-publish-fails-stay"
    result = cli(tmp_path, "orchestrator", f"--command={command}", case)
    assert result.returncode == 1, result.stdout + result.stderr
    assert blamed(tmp_path / "csi-report")["node-status-true"] == "attacher"
    assert "to blame: the attacher" in result.stdout
