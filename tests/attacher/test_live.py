"""An attacher that someone else started, in a cluster that must come to no harm."""

import json
import os
import signal
import subprocess
import sys

import pytest
import yaml

from conformance.history.events import VA
from conformance.kube.client import RUN_LABEL
from conformance.rules import rules_of
from tests.support import attachers
from tests.support.cluster import eventually, mock_contents, users_cluster
from tests.support.running import CLI, cli, outcomes, report

pytestmark = pytest.mark.slow

REFERENCE = [sys.executable, "-m", "conformance.reference"]


@pytest.fixture(scope="module")
def cluster():
    with users_cluster() as cluster:
        yield cluster


@pytest.fixture
def suite(cluster):
    """The option for the suite's own account. The cluster must be the same after the test."""
    before = cluster.objects()
    yield f"--kubeconfig={cluster.kubeconfig('suite')}"
    assert cluster.objects() == before


def test_the_reference_attacher_with_its_default_flags_fails_nothing(cluster, suite, tmp_path):
    with cluster.mock_and_attacher(REFERENCE) as control:
        before = mock_contents(control)
        result = cli(tmp_path, "attacher", suite, f"--mock-control={control}", "--profile=strict")
        assert mock_contents(control) == before
    assert result.returncode == 0, result.stdout + result.stderr
    assert cluster.plane.server in result.stderr.splitlines()[0]
    assert report(tmp_path / "csi-report")["verdict"] == "partial"
    found = outcomes(tmp_path / "csi-report", "pass", "skip")
    assert found.keys() == {rule.id for rule in rules_of("attacher")}
    assert found["restart-converges"] == found["unpublish-once"] == "skip"
    passed = "not-found-keeps-finalizer", "finalizer-before-publish", "retry-backs-off"
    assert {found[rule] for rule in passed} == {"pass"}


@pytest.mark.parametrize(
    ("variant", "rule", "case"),
    [
        ("WritesStatusFirst", "finalizer-before-status", "detach-alone"),
        ("LeavesThePvUnprotected", "finalizer-before-publish", "slow-publish"),
    ],
)
def test_a_running_attacher_is_caught_without_the_proxy(
    cluster, suite, tmp_path, variant, rule, case
):
    with cluster.mock_and_attacher(attachers.words(variant)) as control:
        options = f"--mock-control={control}", f"--rule={rule}", f"--case={case}"
        result = cli(tmp_path, "attacher", suite, *options)
    assert result.returncode == 1, result.stdout + result.stderr
    assert outcomes(tmp_path / "csi-report", "fail") == {rule: "fail"}


def test_a_command_cannot_touch_the_clusters_own_objects(suite, tmp_path):
    command = attachers.command("ServesEveryDriver")
    rules = "--rule=others-untouched", "--rule=status-settles"
    result = cli(tmp_path, "attacher", suite, "--command", command, *rules, "-n2")
    assert result.returncode == 1, result.stdout + result.stderr
    found = outcomes(tmp_path / "csi-report", "pass", "fail")
    assert found == {"others-untouched": "fail", "status-settles": "pass"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_run_leaves_nothing_that_clean_does_not_remove(cluster, suite, tmp_path, stop):
    def held():
        items = cluster.request("GET", cluster.api.path(VA), labelSelector=RUN_LABEL)["items"]
        return [item for item in items if item["status"].get("detachError")]

    with cluster.mock_and_attacher(REFERENCE) as control:
        before, mock = mock_contents(control), f"--mock-control={control}"
        argv = [*CLI, "attacher", suite, mock, "--rule=retry-backs-off", "-n2"]
        with subprocess.Popen(argv, cwd=tmp_path, start_new_session=True) as process:
            eventually(held)
            os.killpg(process.pid, stop)
        if stop == signal.SIGINT:
            assert process.returncode == 3
            assert cli(tmp_path, "clean", suite, mock).stdout == "nothing to remove\n"
        else:
            listed = cli(tmp_path, "clean", suite, mock, "--dry-run").stdout
            assert "would remove VolumeAttachment/" in listed
            assert "would remove volume vol-" in listed
            assert mock_contents(control) != before
            assert held()
            assert "removed VolumeAttachment/" in cli(tmp_path, "clean", suite, mock).stdout
        assert mock_contents(control) == before


def test_a_mock_with_no_attacher_is_one_error(cluster, suite, tmp_path):
    with cluster.mock_and_attacher() as control:
        result = cli(
            tmp_path, "attacher", suite, f"--mock-control={control}", "--time-scale=.1", "-n0"
        )
    assert result.returncode == 2
    assert "no attacher serves the mock" in result.stderr


def test_missing_permissions_are_one_error(cluster, tmp_path):
    result = cli(tmp_path, "attacher", "--kubeconfig", cluster.kubeconfig("attacher"), "-n0",
                 "--command", attachers.command("Putter"))  # fmt: skip
    assert result.returncode == 2
    assert "may not: create, delete, update volumeattachments;" in result.stderr


def test_a_kubeconfig_may_get_its_token_from_a_program(cluster, tmp_path):
    config = yaml.safe_load(cluster.kubeconfig("suite").read_text())
    version = "client.authentication.k8s.io/v1"
    reply = {"apiVersion": version, "kind": "ExecCredential", "status": config["users"][0]["user"]}
    plugin = {"apiVersion": version, "command": "echo", "args": [json.dumps(reply)]}
    config["users"][0]["user"] = {"exec": plugin}
    config["current-context"] = "elsewhere"
    (tmp_path / "config").write_text("\ufeff" + yaml.safe_dump(config), newline="\r\n")

    result = cli(tmp_path, "clean", "--kubeconfig=config")
    assert (result.returncode, "has no context 'elsewhere'" in result.stderr) == (2, True)
    result = cli(tmp_path, "clean", "--kubeconfig=config", "--context=csi-conformance")
    assert (result.returncode, result.stdout) == (0, "nothing to remove\n")
