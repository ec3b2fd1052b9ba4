"""The suite through hooks: a correct orchestrator, missing hooks, and hooks that go wrong."""

import os
import re
import signal
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace

import pytest

from conformance.errors import RunError
from conformance.orchestrator.suite import ORCHESTRATOR_SUITE
from conformance.rules.evaluation import evaluate
from conformance.run.settings import Settings
from conformance.run.suite import RunPlan
from mockdriver import Client
from tests.orchestrator.running import (
    debugging,
    hook_command,
    hook_options,
    run_toy,
    toy_in_process,
)
from tests.support.running import cli, outcomes, read_until, report, run

pytestmark = pytest.mark.slow


def test_a_correct_orchestrator_passes_everything(tmp_path):
    result = run_toy(tmp_path, "Correct", "--profile=strict", "--require-complete")
    assert result.returncode == 0, result.stdout + result.stderr
    assert report(tmp_path / "csi-report")["verdict"] == "conformant"
    skipped = outcomes(tmp_path / "csi-report", "skip")
    on_kubernetes = {"node-status-true", "recreated-volume-attaches", "no-timed-force-detach"}
    assert skipped.keys() == on_kubernetes
    assert not (tmp_path / "toy/pid").exists(), "teardown did not run"
    again = cli(tmp_path, "check", "csi-report", "--profile=strict", "--require-complete")
    assert again.returncode == 0, again.stdout + again.stderr


def test_a_missing_hook_is_named_and_mounting_is_optional(tmp_path):
    cases = [
        "--case=restart-in-use-then-stay",
        "--case=node-dies-in-use",
        "--case=release-[ow]*[ot]",
    ]
    result = run_toy(tmp_path, "NeverMounts", *cases, without=("restart", "remove-node"))
    assert result.returncode == 3, result.stdout + result.stderr
    rules = {rule["id"]: rule for rule in report(tmp_path / "csi-report")["rules"]}
    assert "needs --hook restart=COMMAND" in rules["controller-restart-converges"]["untested"]
    assert "needs --hook remove-node=COMMAND" in rules["dead-node-unpublished"]["untested"]
    assert rules["unpublish-names-node"]["outcome"] == "pass"


def test_a_tmpdir_that_would_spoil_an_address_is_not_used_for_sockets(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(prefix="a,b#c%41 ", dir="/tmp") as short_enough:
        monkeypatch.setenv("TMPDIR", short_enough)
        result = run_toy(tmp_path, "Correct", "--case=release-one-of-two")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "release-unpublishes" in outcomes(tmp_path / "csi-report", "pass")


def test_pytest_workers_take_turns_and_get_removed_nodes_back(tmp_path):
    options = hook_options(tmp_path, "Correct", prefix="csi-")
    options += ["--csi-case=node-*", "--csi-time-scale=0.2"]
    pytest_run = [sys.executable, "-m", "pytest", "-n2", "--pyargs", "conformance.orchestrator"]
    result = run(tmp_path, *pytest_run, *options)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "2 passed" in result.stdout


@pytest.mark.parametrize(
    ("hooks", "options", "says"),
    [
        ({"restart": "false"}, [], "the hook `restart` exited with 1"),
        ({"setup": "sleep 600"}, ["--call-timeout=1s"], "setup hook outlasted"),
    ],
)
def test_what_cannot_run_gets_one_message(tmp_path, hooks, options, says):
    result = run_toy(tmp_path, "Correct", "--case=restart-in-use-*", *options, **hooks)
    errors = [line for line in result.stderr.splitlines() if line.startswith("error:")]
    assert (result.returncode, len(errors)) == (2, 1), result.stdout + result.stderr
    assert says in errors[0]
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "toy/pid").exists(), "teardown did not run"


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"hook": ["use=true"]}, "--hook release=COMMAND is missing"),
        ({"hook": ["detach=true"]}, "with one of setup, use, release"),
        ({"hook": ["use=true"], "kubernetes": "1.34"}, "--kubernetes is for the built-in"),
        ({"hook": ["use=true"], "kubelet": "real"}, "--kubelet is for the built-in"),
        ({"hook": ["use=sleep", "release=true"]}, "exited with 1: .*sleep"),
        ({"hook": ["use=true", "release=true"]}, "It never called the mock"),
    ],
)
def test_wrong_hooks_are_found_before_any_case(tmp_path, given, says):
    settings = replace(Settings.parse(given), time_scale=0.01)
    with ExitStack() as stack, pytest.raises(RunError, match=says):
        ORCHESTRATOR_SUITE.prepare(RunPlan(settings, tmp_path), stack)


def test_under_debug_a_hook_is_heard_and_the_workload_stays_until_enter(tmp_path):
    # A word of the hook's own command line would be hidden, since it might be a credential.
    speaking = tmp_path / "setup.sh"
    speaking.write_text(f"echo registering && {hook_command(tmp_path, 'Correct', 'setup')}")
    options = hook_options(tmp_path, "Correct", setup=f"sh {speaking}")
    with debugging(tmp_path, *options, "--case=return-at-once") as process:
        said = read_until(process, "Press Enter to clean up")
        with Client(re.search("mock control: (.*)", said)[1]) as mock:
            assert sum(bool(volume.published_to) for volume in mock.state().volumes.values()) == 1
        process.communicate("\n")
    assert "hook setup | registering" in said
    assert process.returncode == 0


def test_an_orchestrator_that_has_frozen_is_set_up_again(tmp_path):
    with toy_in_process(tmp_path, "Correct") as run_case:
        os.kill(int((tmp_path / "toy/pid").read_text()), signal.SIGSTOP)
        history = run_case("release-one-of-two")
    assert len(history.header.retried) == 1
    assert {j.outcome for j in evaluate(history).judgements} == {"pass"}


def test_no_case_is_judged_on_a_node_that_cannot_come_back(tmp_path):
    try:
        with toy_in_process(tmp_path, "Correct", without=["teardown"]) as run_case:
            run_case("node-removed-while-unpublish-fails")
            judgements = evaluate(run_case("move-while-unpublish-held")).judgements
    finally:
        os.kill(int((tmp_path / "toy/pid").read_text()), signal.SIGKILL)
    assert {j.outcome for j in judgements} == {"skip"}
    assert "to bring node-2 back" in judgements[0].untested[0]
