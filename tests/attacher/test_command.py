"""`csi-conformance attacher`, as a user meets it."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from conformance.attacher.runtime.command import inspect_command
from conformance.errors import SetupError, UsageError
from conformance.process.commands import split_command
from conformance.process.signals import uninterrupted
from tests.install.conftest import VARIABLES
from tests.install.images import served_image
from tests.support import attachers
from tests.support.cluster import eventually
from tests.support.running import CLI, cli, outcomes, report, run


def script(directory, body, name="attacher"):
    path = directory / name
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--command", ""], "--command is empty"),
        (["--command", "  "], "--command is empty"),
        (["--image", ""], "--image is empty"),
        (["--command", "./nowhere"], "./nowhere was not found"),
        (["--command", "API_TOKEN=hunter2 ./x"], "write `env API_TOKEN=... PROGRAM`"),
        (["--offline", "--cache-dir", "~no-such-user/x"], "--offline"),
        (["--command", "a 'b"], "--command: No closing quotation"),
        (["--command", "true --kubeconfig=mine"], "--command sets --kubeconfig"),
        (["--command", "true", "--image", "x"], "cannot be used together"),
        (["--rule", "unpublish-onse"], "did you mean 'unpublish-once'?"),
        (["--rule", "unpublish-detaches"], "belongs to the driver suite"),
        (["--profile", "lax"], "--profile: unknown value 'lax'"),
        (["--time-scale", "nan"], "--time-scale: 'nan'"),
        (["--mock-control", "127.0.0.1:1"], "--mock-control needs --kubeconfig"),
        (["--kubeconfig", "config"], "--kubeconfig needs --mock-control or"),
        (["--kubernetes", "1.9"], "1.21 or later"),
        (["--offline", "--cache-dir", "empty"], "--offline"),
    ],
)
def test_wrong_usage_is_one_message(tmp_path, monkeypatch, arguments, message):
    for variable in VARIABLES:  # With programs of the user's own, an empty cache is no error.
        monkeypatch.delenv(variable, raising=False)
    result = cli(tmp_path, "attacher", "-n0", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("printf 'no licence\\033[2J\\n'; exit 7", "exited at start with code 7"),
        (
            '[ "$1" = --help ] && exit; echo no licence; exec sleep 600',
            "did not connect to the driver",
        ),
    ],
)
@pytest.mark.slow
def test_a_subject_that_cannot_start_is_one_message_with_its_output(tmp_path, body, message):
    result = cli(tmp_path, "attacher", "-n2", "--command", script(tmp_path, body))
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count(message) == 1
    assert "no licence" in result.stderr
    assert "\x1b" not in result.stderr


HELP = """echo '
  -csi-address string
  -kubeconfig string
  -timeout duration
  -resync-all
  -v value'"""


@pytest.mark.parametrize(
    ("given", "final"),
    [
        ("", "--csi-address=S --kubeconfig=K --timeout=1s --v=5"),
        ("-timeout 9s -v=1", "-timeout 9s -v=1 --csi-address=S --kubeconfig=K"),
        ("--sock {csi_socket} --conf={kubeconfig}", "--sock S --conf=K"),
        (
            "{attacher_flags} --csi-address={csi_socket} x",
            "--kubeconfig=K --timeout=1s --v=5 --csi-address=S x",
        ),
        ("'$HOME; {other}' {kubeconfig}", "'$HOME; {other}' K"),
    ],
)
def test_only_the_offered_flags_are_added(tmp_path, given, final):
    command = inspect_command(split_command(f"{script(tmp_path, HELP)} {given}"))
    tuning = {"timeout": "1s", "resync": "1s", "retry-interval-max": "1s", "v": "5"}
    assert command.argv("S", "K", tuning)[1:] == shlex.split(final)


def test_a_file_that_cannot_run_is_named(tmp_path):
    (tmp_path / "text").write_text("hello")
    with pytest.raises(UsageError, match="not an executable file"):
        inspect_command([str(tmp_path / "text")])
    (tmp_path / "text").chmod(0o755)
    with pytest.raises(SetupError, match="Exec format error"):
        inspect_command([str(tmp_path / "text")])


@pytest.mark.slow
def test_an_image_is_judged_offline_by_its_digest(tmp_path):
    words, program = attachers.words("ReleasesOnNotFound"), tmp_path / "attacher"
    launch = f"os.execv(sys.executable, {words!r} + sys.argv[1:])"
    program.write_text(f"#!{sys.executable}\nimport os, sys\n{launch}\n")
    # Root would start it as nobody, who may not read this Python. tests/install has that switch.
    as_user = "import os, runpy; os.geteuid = lambda: 1000; runpy.run_module('conformance')"
    command = sys.executable, "-c", as_user
    with served_image(program) as image:
        assert run(tmp_path, *command, "setup", "--image", image.ref).returncode == 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        names = "http_proxy", "https_proxy", "all_proxy", "grpc_proxy"
        env = os.environ | {n: proxy for name in names for n in (name, name.upper())}
        rules = "--rule=not-found-keeps-*", "--rule=detach-completes"
        options = "--offline", "--image", image.pinned, *rules, "-n3"
        result = run(tmp_path, *command, "attacher", *options, env=env)
    assert result.returncode == 1, result.stdout + result.stderr
    found = outcomes(tmp_path / "csi-report", "pass", "fail")
    assert found == {"not-found-keeps-finalizer": "fail", "detach-completes": "pass"}
    subject = report(tmp_path / "csi-report")["subject"]
    assert (subject["digest"], subject["self_test"]) == (image.digest, False)
    assert "--case not-found" in result.stdout


@pytest.mark.slow
def test_a_leaked_secret_is_in_no_file_of_the_report(tmp_path):
    # This attacher also notes the secret where the test can read it.
    body = f'{attachers.command("LogsRequests")} "$@" 2>&1 | tee -a {tmp_path}/raw.log'
    options = "--command", script(tmp_path, body), "--rule=secrets-not-leaked", "-n0"
    result = cli(tmp_path, "attacher", *options)
    assert result.returncode == 1, result.stdout + result.stderr
    raw = (tmp_path / "raw.log").read_text()
    secrets = {part[:32] for part in raw.split("'key': '")[1:]}
    files = [path for path in (tmp_path / "csi-report").rglob("*") if path.is_file()]
    assert len(secrets) == 2
    assert len(files) == 9
    everything = result.stdout + result.stderr + "".join(path.read_text() for path in files)
    assert not [secret for secret in secrets if secret in everything]


@pytest.mark.parametrize(
    ("stop", "workers"),
    [(signal.SIGINT, 2), (signal.SIGTERM, 0), (signal.SIGTERM, 2), (signal.SIGKILL, 2)],
)
@pytest.mark.slow
def test_an_ended_run_leaves_no_process_or_folder(tmp_path, stop, workers):
    # The attacher is a descendant of the wrapper, and `timeout` puts it in a group of its own.
    wrapper = script(tmp_path, f'timeout 600 {attachers.command("Putter")} "$@"; exit')
    (tmp_path / "tmp").mkdir()
    argv = [*CLI, "attacher", f"-n{workers}", "--command", wrapper, "--rule=*-converges"]
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen(argv, cwd=tmp_path, env=env, stderr=subprocess.PIPE) as process:
        # With a cold cache, lines about the download come first.
        assert b"] pass" in next(line for line in process.stderr if line.startswith(b"["))
        family = eventually(lambda: _with_attacher(psutil.Process(process.pid)))
        assert {"etcd", "kube-apiserver"} <= {member.info for member in family}
        process.send_signal(stop)
        process.communicate()
    eventually(lambda: not any(map(_alive, family)), seconds=30)
    assert not list((tmp_path / "tmp").iterdir())
    if stop != signal.SIGKILL:
        assert process.returncode == 3
        assert report(tmp_path / "csi-report")["verdict"] == "inconclusive"
        assert "pass" in {case["outcome"] for case in report(tmp_path / "csi-report")["cases"]}


def test_a_signal_during_clean_up_waits_for_it_and_is_not_lost():
    done = []

    def clean_up():
        with uninterrupted(then_stop=True):
            signal.raise_signal(signal.SIGTERM)
            done.append(True)

    with pytest.raises(KeyboardInterrupt):
        clean_up()
    assert done


@pytest.mark.slow
def test_a_worker_that_dies_leaves_no_green_report(tmp_path):
    # Only the case of a rule that is not required gets this flag.
    body = 'case "$*" in *reconcile-sync*) kill -9 $PPID; exit;; esac\n'
    body += f'exec {attachers.command("Putter")} "$@"'
    rules = "--rule=missing-ok-detaches", "--rule=list-reconciles"
    result = cli(tmp_path, "attacher", "--command", script(tmp_path, body), *rules, "-n2")
    assert (result.returncode, "a worker process died" in result.stderr) == (2, True)
    assert "Traceback" not in result.stderr
    saved = report(tmp_path / "csi-report")
    assert (saved["verdict"], saved["interrupted"]) == ("inconclusive", True)


@pytest.mark.slow
def test_a_rule_broken_in_another_rules_case_is_reported_with_a_command_that_shows_it(tmp_path):
    subject = "--command", attachers.command("TakesAnyPvFinalizerForItsOwn")
    assert cli(tmp_path, "attacher", *subject, "--rule=others-untouched", "-n0").returncode == 0
    rules = "--csi-rule=others-untouched", "--csi-rule=finalizer-before-publish"
    pytest_ = sys.executable, "-m", "pytest", "--pyargs", "conformance.attacher", "--color=no"
    result = run(tmp_path, *pytest_, f"--csi-command={subject[1]}", *rules, "-kother-finalizers")
    assert result.returncode == 1
    again = f"{shlex.join(CLI)} {re.findall('Again: csi-conformance (.*)', result.stdout)[0]}"
    hidden = os.environ | {"MY_ARGUMENT": "TakesAnyPvFinalizerForItsOwn"}
    assert run(tmp_path, "sh", "-c", again, env=hidden).returncode == 1
    assert "finalizer-before-publish" in outcomes(tmp_path / "csi-report", "fail")


def _with_attacher(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        family = process.children(recursive=True)
        for member in family:
            member.info = member.name()
        if any("Putter" in member.cmdline() for member in family):
            return family
    return None


def _alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
