"""Drivers that the suite starts, behind the relay: each broken one is caught, and no other."""

import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest

from conformance.driver import test_converge
from conformance.driver.client.hooks import Result
from conformance.driver.launch.copies import Launcher
from conformance.driver.setup import open_driver
from conformance.driver.stage import AT_WRITE
from conformance.driver.suite import sections
from conformance.errors import SetupError
from tests.support.drivers.array_driver import CREDENTIALS
from tests.support.drivers.launched import BROKEN, FAILS_SAFE, arguments
from tests.support.drivers.running import COMMAND, driver, report, run_with

pytestmark = pytest.mark.slow


def running_drivers():
    return [p for p in psutil.Process().children(recursive=True) if "array_driver" in _words(p)]


def _words(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


@pytest.mark.parametrize(("rule", "case", "quirks"), BROKEN)
def test_caught_by_its_rule_alone(array, tmp_path, rule, case, quirks):
    # The array's hook lets a job end, so only a second node can see these early OKs.
    options = {"hooks": {}} if quirks.endswith("is-done") else {}
    if rule == "session-renewed":
        options["call_timeout"] = 2
    assert run_with(array.options(*quirks.split(), **options), tmp_path, case).failed() == {rule}
    assert (array.disks, running_drivers()) == ({}, [])


def test_a_driver_that_a_fault_left_stuck_is_restarted_for_the_clean_up(array, tmp_path, capfd):
    options = array.options("has-session", "one-login", "rests-when-denied", call_timeout=2)
    options = replace(options, hooks={"is-attached": options.hooks["is-attached"]})
    assert run_with(options, tmp_path, "session-expires").failed() == {"session-renewed"}
    assert "left behind" not in capfd.readouterr().err
    assert array.disks == {}


def test_a_slow_hook_does_not_hide_an_early_publish(array, tmp_path):
    def slow_hook(disk, host):
        while array.jobs:  # The driver's own look-ups end the job.
            time.sleep(0.01)
        return array.is_attached(disk, host)

    array.steps = 7
    options = array.options("attaches-later", hooks={"is-attached": slow_hook})
    result = run_with(options, tmp_path, "publish")
    assert "on the word of its back end" in result.messages("publish-attaches")


def test_a_back_off_does_not_hide_late_work(array, tmp_path):
    array.idle_ends_jobs = 0.45
    options = array.options("forgets-jobs", "leaves-with-caller", "backs-off", "slow")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(test_converge, "_REVERSE_AT", (AT_WRITE,))
        result = run_with(options, tmp_path, "reverse-abandoned-publish")
    assert result.failed() == {"abandoned-call-converges"}
    assert "202, delivered now" in result.text()


@pytest.mark.parametrize(("quirks", "expected"), [(["has-session"], "pass"), ([], "skip")])
def test_a_session_is_renewed_if_there_is_one(array, tmp_path, quirks, expected):
    result = run_with(array.options(*quirks), tmp_path, "session-expires")
    [judgement] = result.judgements("session-renewed")
    assert (judgement.outcome, judgement.untested) == (expected, ())


@pytest.mark.parametrize("quirks", ["", "parses-hosts missing-host-is-internal"])
def test_a_made_up_id_that_is_malformed_decides_nothing(array, tmp_path, quirks):
    array.strict_hosts = True
    result = run_with(array.options(*quirks.split()), tmp_path, "publish-missing-node")
    assert result.outcome("publish-missing-not-found") == "skip"
    assert "--absent-node-id" in result.reasons("publish-missing-not-found")


def test_a_driver_that_logs_in_may_fail_to_start_and_still_meets_the_race(array, tmp_path):
    array.refuse_first = 1
    result = run_with(array.options("forgets-jobs", "logs-in"), tmp_path, "reverse-killed-publish")
    assert result.failed() == {"driver-restart-converges"}
    assert re.search(r"(?s)held back.*/login.*ControllerUnpublish.*delivered now", result.text())


@pytest.mark.parametrize("refused", [1, 2])
def test_a_round_that_the_back_end_spoils_is_repeated(array, tmp_path, refused):
    def answer(method, kind, id, body):
        look_ups = sum("/hosts/11" in path for _, path, *_ in array.seen)
        return (429, {}) if (id, look_ups) == ("11", refused) else usual(method, kind, id, body)

    usual, array.answer = array.answer, answer
    result = run_with(array.options("forgets-jobs"), tmp_path, "reverse-killed-publish")
    assert result.failed() == {"driver-restart-converges"}
    assert "202, delivered now" in result.text()


def test_the_relay_sees_a_detach_that_only_a_retry_finishes(array, tmp_path):
    def answer(method, kind, id, body):
        refused = kind == "jobs" and id in array.jobs and not array.jobs[id]["attach"]
        return (429, {}) if refused else usual(method, kind, id, body)

    usual, array.answer = array.answer, answer
    [judgement] = run_with(array.options(), tmp_path, "each-request-500").judgements(FAILS_SAFE)
    assert (judgement.outcome, judgement.untested) == ("pass", ())


def test_the_clean_up_after_a_failed_attach_does_not_hide_the_detach(array, tmp_path):
    def answer(method, kind, id, body):
        first_job = method == "POST" and sum(seen[0] == "POST" for seen in array.seen) == 1
        return (423, {}) if first_job else usual(method, kind, id, body)

    usual, array.answer = array.answer, answer
    result = run_with(array.options("cleans-up"), tmp_path, "each-request-500")
    [judgement] = result.judgements(FAILS_SAFE)
    assert (judgement.outcome, judgement.untested) == ("pass", ())


def test_a_restart_that_is_slower_than_a_call_is_reported(array, tmp_path):
    hooks = {"is-attached": array.is_attached}
    options = array.options("slow", hooks=hooks)
    direct = [word.replace("{backend}", array.url) for word in options.driver_command]
    command = ("sh", "-c", 'sleep "$(cat "$0")"; echo 1.5 > "$0"; exec "$@"', tmp_path / "delay")
    (tmp_path / "delay").write_text("0")
    options = replace(options, driver_command=(*map(str, command), *direct), backend=())
    [recording] = run_with(options, tmp_path, "reverse-killed-publish").recordings.values()
    [section] = sections([recording.history], tmp_path)
    assert section.data["slow_restart"]
    assert "a restart while the back end is still at work" in section.rows[0][1]


def test_debug_waits_for_a_paused_driver_and_stops_before_the_clean_up(array, tmp_path):
    def read_until(text):
        lines = []
        for line in run.stderr:
            lines.append(line)
            if text in line:
                return "".join(lines)
        raise AssertionError(lines)

    array.refuse_first = 1
    hook = f"--hook=is-attached=sh -c 'read status < {tmp_path / 'fifo'}; exit $status'"
    os.mkfifo(tmp_path / "fifo")
    options = *arguments(array), hook, "--case=unpublish-wrong-node", "--call-timeout=1s", "--debug"
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, *options], cwd=tmp_path, text=True, **pipes) as run:
        shown = read_until("Still waiting for the is-attached hook")
        with array.lock:  # The driver's next request hangs, as if on a breakpoint.
            (tmp_path / "fifo").write_text("1\n")
            shown += read_until("Still waiting for ControllerPublishVolume")
        for _ in range(2):
            shown += read_until("Still waiting for the is-attached hook")
            (tmp_path / "fifo").write_text("0\n")
        shown += read_until("Press Enter to clean up")
        [(disk, host)] = array.disks.items()
        run.communicate("\n")
    assert f"Volume: {disk}, on {host}" in shown
    assert "driver | 429 from PUT" in shown
    assert not [credential for credential in CREDENTIALS.values() if credential in shown]
    assert (run.returncode, array.disks) == (0, {})
    history = (tmp_path / "csi-report/cases/unpublish-wrong-node/history.jsonl").read_text()
    assert "abandoned" not in history


def test_a_lock_that_is_never_released_fails(array, tmp_path):
    result = run_with(array.options("keeps-lock", call_timeout=5), tmp_path, "backend-down")
    assert "kept failing with ABORTED" in result.messages(FAILS_SAFE)


def test_a_slow_hook_does_not_hide_an_early_ok(array, tmp_path):
    def slow_hook(disk, host):
        deadline, seen = time.monotonic() + 5, len(array.seen)
        while array.jobs and len(array.seen) < seen + 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return array.is_attached(disk, host)

    options = array.options("fires-and-forgets", "forgets-jobs", hooks={"is-attached": slow_hook})
    result = run_with(options, tmp_path, "unpublish")
    assert "a publish to 12 is still refused" in result.messages("unpublish-detaches")


@pytest.mark.parametrize(("breaks", "expected"), [(True, "fail"), (False, "inconclusive")])
def test_hooks_stand_in_for_the_relay(array, tmp_path, breaks, expected):
    def switch(down):
        return lambda: setattr(array, "down", down) or Result(0)

    hooks = {"break-backend": switch(breaks), "mend-backend": switch(False)}
    options = array.options("unreadable-is-gone", hooks=hooks)
    direct = tuple(word.replace("{backend}", array.url) for word in options.driver_command)
    options = replace(options, driver_command=direct, backend=())
    assert run_with(options, tmp_path, FAILS_SAFE).outcome(FAILS_SAFE) == expected
    assert not array.down


@pytest.mark.parametrize(("limit", "expected"), [(1, "skip"), (2, "pass")])
def test_a_nodes_limit_is_no_failure(array, tmp_path, limit, expected):
    array.disks_a_host = limit
    result = run_with(array.options("slow"), tmp_path, "busy-node")
    [judgement] = result.judgements("busy-node-converges")
    assert (judgement.outcome, judgement.untested) == (expected, ())


def test_a_made_up_node_looks_real(array, tmp_path):
    cases = ("missing-node", "missing-node-volume-in-use", "publish-missing-node")
    result = run_with(array.options("strict-hosts"), tmp_path, *cases)
    assert set(result.outcomes().values()) == {"pass"}


def test_a_back_end_with_an_unknown_certificate_gets_no_request(array, tmp_path):
    array.use_tls(tmp_path / "authority.pem")
    with ExitStack() as stack, pytest.raises(SetupError, match=r"reach --backend.*certificate"):
        open_driver(Launcher(array.options(), stack).first(), tmp_path, stack, try_creating=True)
    assert array.seen == []


def test_a_driver_that_ends_as_it_starts_is_quoted(array, tmp_path):
    with pytest.raises(SetupError, match=r"(?s)exited with 1 before it listened.*AssertionError"):
        run_with(array.options("no-such-quirk"), tmp_path)


def test_a_correct_driver_on_a_flaky_array_passes_and_leaks_nothing(array, tmp_path, monkeypatch):
    array.use_tls(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    array.refuse_every = 23
    declared = ("volume-deleted-while-attached", "detached-by-hand")
    declared += ("node-deleted-while-attached", "node-deleted-after-detach", "node-stopped")
    done = driver(
        tmp_path,
        *arguments(array, "strict-names"),
        *(f"--cannot-arise={situation}=the array forbids it" for situation in declared),
        *("--profile=strict", "--allow-partial", "-n2"),
        "--volume-name-prefix=k8s-",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "5 situations declared impossible" in " ".join(done.stdout.split())
    untested = [rule["id"] for rule in report(tmp_path)["rules"] if rule["untested"]]
    assert untested == ["publish-attaches"]  # It needs the hook, which would double the time.
    assert array.disks == {}
    files = [path for path in (tmp_path / "csi-report").rglob("*") if path.is_file()]
    text = "".join(path.read_text() for path in files) + done.stdout + done.stderr
    assert "the array forbids it" in text
    assert "500 from POST /api/v1/jobs" in text
    for credential in CREDENTIALS.values():
        assert credential in str(array.seen)
        assert credential not in text
    page = (tmp_path / "csi-report" / "report.html").read_text()
    assert ">back end</b>" in page
    assert "POST /api/v1/jobs -&gt; 202" in page


def test_a_crash_in_company_is_blamed_on_its_own_request(array, tmp_path):
    rules = "--rule=driver-keeps-running", "--rule=unpublish-idempotent"
    options = *arguments(array, "dies-on-missing-host", "slow"), "--absent-node-id=99", "-n2"
    done = driver(tmp_path, *options, *rules)
    assert done.returncode == 1, done.stdout + done.stderr
    said = " ".join(done.stdout.split())
    assert ", 99). Its log ends: fatal: the host has no ports" in said
    assert [c["name"] for c in report(tmp_path)["cases"] if c["outcome"] == "fail"] == [
        "rare-requests"
    ]
    assert array.disks == {}


def test_a_driver_that_creates_nothing_stops_the_run_in_one_message(array, tmp_path):
    done = driver(tmp_path, *arguments(array, "strict-names"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "CreateVolume failed with UNKNOWN: names start with k8s-" in done.stderr
    assert "--volume-name-prefix" in done.stderr
    assert "left behind" not in done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_an_outage_leaves_nothing(array, tmp_path, number):
    flag = tmp_path / "down"
    hooks = {"break-backend": f"touch {flag}; exec sleep 600", "mend-backend": f"rm {flag}"}
    command = shlex.join(word.replace("{backend}", array.url) for word in array.command())
    options = [f"--hook={name}=sh -c '{script}'" for name, script in hooks.items()]
    options += [f"--driver-command={command}", "--node-id=11", f"--rule={FAILS_SAFE}"]
    with subprocess.Popen([*COMMAND, *options], cwd=tmp_path, stdout=subprocess.DEVNULL) as run:
        while not flag.exists() and run.poll() is None:
            time.sleep(0.05)
        children = psutil.Process(run.pid).children(recursive=True)
        assert any("array_driver" in _words(child) for child in children)
        time.sleep(0.2)  # The run tells its reaper of the hook just after it has started it.
        run.send_signal(number)
    deadline = time.monotonic() + 60
    while any(map(_words, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert list(filter(None, map(_words, children))) == []
    if number != signal.SIGKILL:
        assert (run.returncode, flag.exists(), array.disks) == (3, False, {})
