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
from tests.orchestrator.namespaces import needs_namespaces
from tests.orchestrator.running import debugging
from tests.support.running import cli, outcomes, read_until, report

pytestmark = pytest.mark.slow


def blamed(folder):
    failures = report(folder)["sections"]["blame"]["failures"]
    return {failure["rule"]: failure["blame"] for failure in failures}


def test_the_whole_suite_finds_the_controller_managers_two_faults(tmp_path):
    result = cli(tmp_path, "orchestrator", "-n6")
    assert result.returncode == 0, result.stdout + result.stderr
    folder = tmp_path / "csi-report"
    assert report(folder)["verdict"] == "conformant"
    assert blamed(folder) == {
        "publish-after-unpublish": "controller manager",
        "recreated-volume-attaches": "controller manager",
    }
    assert not outcomes(folder, "inconclusive")
    assert outcomes(folder, "skip").keys() == {"unpublish-after-unstage", "no-timed-force-detach"}
    assert "kubelet was a stand-in" in (folder / "summary.md").read_text()
    failures = {each["rule"]: each for each in report(folder)["sections"]["blame"]["failures"]}
    assert "move-while-publish-in-doubt" in failures["publish-after-unpublish"]["cases"]
    subject = report(folder)["subject"]
    assert subject["name"].startswith("kube-controller-manager 1.34")
    assert subject["name"].endswith("with reference attacher")


@needs_namespaces
def test_real_kubelets_move_a_volume_and_one_that_restarts_is_blamed(tmp_path):
    cases = "--case=move-there-and-back", "--case=kubelet-restarts-by-sigterm-fails"
    result = cli(tmp_path, "orchestrator", "-n2", "--kubelet=real", *cases)
    assert result.returncode == 1, result.stdout + result.stderr
    folder = tmp_path / "csi-report"
    assert blamed(folder) == {"unpublish-after-unstage": "kubelet"}
    assert "move-converges" in outcomes(folder, "pass")
    assert "NodeStageVolume" in (folder / "cases/move-there-and-back/history.jsonl").read_text()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--kubelet=reel"], "--kubelet"),
        (["--manager-arg=--no-such-flag"], "unknown flag: --no-such-flag"),
    ],
)
def test_a_bad_option_gets_one_message(tmp_path, options, says):
    result = cli(tmp_path, "orchestrator", "-n0", "--case=return-at-once", *options)
    assert result.returncode == 2, result.stdout + result.stderr
    assert says in result.stderr
    assert "Traceback" not in result.stderr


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
