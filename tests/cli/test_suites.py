"""The command and pytest are two front ends to the same run."""

import shlex
import signal
import subprocess
import sys

import pytest

from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver import Config, MockDriver
from tests.orchestrator.running import hook_command, hook_options
from tests.support import attachers
from tests.support.running import CLI, cli, pytest_in, report, run

pytestmark = pytest.mark.slow
PYTEST = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "--pyargs"]


def without_times(value):
    if isinstance(value, dict):
        times = ("seconds", "date", "t", "report_dir")
        return {key: without_times(item) for key, item in value.items() if key not in times}
    return list(map(without_times, value)) if isinstance(value, list) else value


def test_both_write_the_same_report(tmp_path):
    (tmp_path / "known.yaml").write_text("not-found-retried: we know")
    options = {
        "command": attachers.command("ReleasesOnNotFound"),
        "case": "not-found-then-ok-volume-*",
        "known-failures": "known.yaml",
        "label": "commit=abc",
    }
    flags = [f"{key}={value}" for key, value in options.items()]
    command = cli(tmp_path, "attacher", "-n2", "--report-dir=a", *(f"--{flag}" for flag in flags))
    suite = "--pyargs", "conformance.attacher", "-n2", "--csi-report-dir=b"
    plugin = pytest_in(tmp_path, *suite, *(f"--csi-{flag}" for flag in flags))
    assert (command.returncode, plugin.returncode) == (1, 1), command.stderr + plugin.stdout
    first, second = (without_times(report(tmp_path / folder)) for folder in "ab")
    assert first["verdict"] == "nonconformant"
    assert first == second


@pytest.mark.parametrize(
    ("front_end", "prefix"), [([*CLI, "driver"], "--"), ([*PYTEST, "conformance.driver"], "--csi-")]
)
def test_each_file_is_read_once_so_that_it_may_be_a_pipe(tmp_path, front_end, prefix):
    secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: hunter2-x}}"
    files = {
        "parameters": "tier: gold",
        "secret": secret,
        "config": "case: [unpublish, unpublish-twice]",
        "known-failures": "publish-idempotent: we know",
    }
    pipes = " ".join(f"{prefix}{key}=<(echo {shlex.quote(text)})" for key, text in files.items())
    with MockDriver() as mock:
        argv = [*front_end, "-n2", f"{prefix}endpoint={mock.endpoint}", f"{prefix}allow-partial"]
        done = run(tmp_path, "bash", "-c", f'"$@" {pipes}', "bash", *argv)
        created, published = mock.calls("CreateVolume"), mock.calls(PUBLISH)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(published) >= 2
    assert all(call.request["parameters"] == {"tier": "gold"} for call in created)
    assert all(call.request["secrets"].keys() == {"key"} for call in published)


def test_a_rule_of_one_suite_is_known_while_another_is_collected(tmp_path):
    suites = "conformance.driver", "conformance.orchestrator"
    rules = "--csi-rule=unpublish-idempotent", "--csi-rule=release-unpublishes"
    cases = "--csi-case=unpublish-twice", "--csi-case=release-one-of-two"
    done = run(tmp_path, *PYTEST, *suites, *rules, *cases)
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout


def test_hang_ups_during_the_clean_up_leave_no_volume_and_lose_no_report(tmp_path):
    faults = [
        {"rpc": PUBLISH, "reply": "timeout", "effect": "apply", "times": 1},
        {"name": "clean-up", "rpc": UNPUBLISH, "reply": "hold"},
    ]
    with MockDriver(Config(faults=faults)) as mock:
        argv = [*CLI, "driver", f"--endpoint={mock.endpoint}", "--case=unpublish"]
        with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
            mock.wait_for_call(PUBLISH, timeout=120)
            process.send_signal(signal.SIGHUP)
            mock.wait_for_call(UNPUBLISH, timeout=120)
            process.send_signal(signal.SIGHUP)
            mock.clear_faults()
        assert (process.returncode, mock.state().volumes) == (3, {})
    assert report(tmp_path / "csi-report")["verdict"] == "inconclusive"


def test_a_hang_up_during_teardown_leaves_no_orchestrator_and_loses_no_report(tmp_path):
    hang_up = "sh -c 'kill -HUP $PPID; sleep 0.5; exec \"$@\"' - "
    teardown = hang_up + hook_command(tmp_path, "Correct", "teardown")
    hooks = hook_options(tmp_path, "Correct", teardown=teardown)
    done = cli(tmp_path, "orchestrator", *hooks, "--time-scale=0.1", "--case=release-one-of-two")
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / "toy/pid").exists()
    assert report(tmp_path / "csi-report")["verdict"] == "partial"
