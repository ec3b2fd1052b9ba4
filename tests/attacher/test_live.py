"""An attacher that someone else started, in a cluster that must come to no harm."""

import json
import os
import shlex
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
from tests.support.running import CLI, cli, outcomes, report, run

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


def test_an_attacher_with_a_back_off_and_a_low_api_rate_fails_nothing(cluster, suite, tmp_path):
    """It has external-attacher's defaults, four times as fast."""
    pid = tmp_path / "pid"
    kept_running = ["sh", "-c", 'while :; do "$@" & echo $! >"$0"; wait; done', str(pid)]
    attacher = [*attachers.words("Throttled"), "--retry-interval-start=0.25s", "--timeout=4s"]
    hook = shlex.join(["sh", "-c", 'kill -KILL "$(cat "$0")"', str(pid)])
    options = f"--hook=restart-attacher={hook}", "--time-scale=0.25", "--profile=strict"
    with cluster.mock_and_attacher([*kept_running, *attacher, "--reconcile-sync=5s"]) as control:
        before = mock_contents(control)
        result = cli(tmp_path, "attacher", suite, f"--mock-control={control}", *options)
        assert mock_contents(control) == before
    assert result.returncode == 0, result.stdout + result.stderr
    assert cluster.plane.server in result.stderr.splitlines()[0]
    written = report(tmp_path / "csi-report")
    assert (written["verdict"], written["subject"]["version"]) == ("partial", "v4.12.0")
    found = outcomes(tmp_path / "csi-report", "pass", "skip")
    assert found.keys() == {rule.id for rule in rules_of("attacher")}
    assert found["attach-not-starved"] == found["long-error-reported"] == "skip"
    passed = "not-found-retried", "retry-backs-off", "unpublish-once", "restart-converges"
    assert {found[rule] for rule in passed} == {"pass"}


@pytest.mark.parametrize(
    ("variant", "rule", "case"),
    [
        ("WritesStatusFirst", "unpublish-once", "detach-with-repeat-held"),
        ("LeavesThePvUnprotected", "finalizer-before-publish", "slow-publish"),
        ("NeverRetriesOutOfRange", "error-retried", "unpublish-fails-with-each-code-alone"),
    ],
)
def test_a_running_attacher_is_caught_without_the_proxy(
    cluster, suite, tmp_path, variant, rule, case
):
    attacher = [*attachers.words(variant), "--retry-interval-start=0.1s"]
    with cluster.mock_and_attacher(attacher) as control:
        options = f"--mock-control={control}", f"--rule={rule}", f"--case={case}"
        result = cli(tmp_path, "attacher", suite, *options, "--time-scale=.1")
    assert result.returncode == 1, result.stdout + result.stderr
    assert outcomes(tmp_path / "csi-report", "fail") == {rule: "fail"}


@pytest.mark.parametrize(
    ("hook", "code", "said"), [("true", 3, "must send SIGKILL"), ("false", 2, "exited with 1")]
)
def test_a_hook_that_restarts_nothing_proves_nothing(cluster, suite, tmp_path, hook, code, said):
    options = "--case=killed-in-each-call-skip", f"--hook=restart-attacher={hook}"
    attacher = [*REFERENCE, "--timeout=1s", "--retry-interval-start=0.1s"]
    with cluster.mock_and_attacher(attacher) as control:
        mock = f"--mock-control={control}"
        result = cli(tmp_path, "attacher", suite, mock, *options, "--time-scale=.1")
    output = " ".join((result.stdout + result.stderr).split())
    assert (result.returncode, said in output) == (code, True), output


OWN_TEST = """
import subprocess, sys
import pytest

def clean(*options):
    argv = [sys.executable, "-m", "conformance", "clean", *{options!r}, *options]
    return subprocess.run(argv, capture_output=True, text=True, check=True)

@pytest.mark.csi_rules("error-keeps-finalizer", "uncertain-attach-unpublished")
def test_cleaned(csi_attacher):
    volume = csi_attacher.attached_volume()
    unpublish = csi_attacher.driver.fail_unpublish(volume, "INTERNAL")
    volume.delete_attachment()
    unpublish.wait_reached()
    spared = clean()
    assert spared.stdout == "nothing to remove\\n"
    run_id = spared.stderr.partition("--run ")[2][:6]
    assert f"removed VolumeAttachment/{{volume.va}}" in clean("--run", run_id).stdout
    volume.wait_released()
    open("cleaned", "w").close()
"""


def test_clean_takes_a_running_case_only_by_name_and_no_one_is_blamed(cluster, suite, tmp_path):
    with cluster.mock_and_attacher(REFERENCE) as control:
        options = [suite, f"--mock-control={control}"]
        (tmp_path / "test_own.py").write_text(OWN_TEST.format(options=options))
        for_pytest = [f"--csi-{option[2:]}" for option in (*options, "--report-dir=out")]
        result = run(tmp_path, sys.executable, "-m", "pytest", *for_pytest)
    assert (tmp_path / "cleaned").exists(), result.stdout + result.stderr
    assert "`clean` removed the run's objects" in result.stdout
    assert outcomes(tmp_path / "out", "pass", "fail") == {}


def test_plain_pytest_says_at_the_start_how_to_be_quicker(cluster, suite, tmp_path):
    with cluster.mock_and_attacher(REFERENCE) as control:
        options = f"--csi-{suite[2:]}", f"--csi-mock-control={control}"
        argv = [sys.executable, "-m", "pytest", "--pyargs", "conformance.attacher", *options]
        with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            advice = next(line for line in process.stderr if "-n 10" in line)
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert "minutes" in advice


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
