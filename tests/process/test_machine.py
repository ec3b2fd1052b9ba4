"""When the machine misbehaves, the result is the right one, or one clear line and exit code 2."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import psutil
import pytest

from conformance.errors import SetupError
from conformance.process.children import private_directory
from conformance.process.machine import machine_errors
from conformance.report.files import claimed
from tests.support.running import CLI, ROOT, cli, report, run

HISTORY = ROOT / "tests/rules/attacher/recorded/v4.12.0/not-found-then-ok-volume-alone.jsonl"
SHORT = "driver", "--rule=unpublish-missing-*"
SCRIPT = Path(sys.executable).with_name("csi-conformance")


@pytest.mark.parametrize(
    ("stream", "arguments", "code"),
    [
        ("stderr", SHORT, 0),
        ("stderr", ["driver", "--profile=lax"], 2),
        ("stderr", ["driver", "--nonsense"], 2),
        ("stdout", ["check", HISTORY], 2),
        ("stdout", ["--help"], 2),
    ],
)
def test_an_unwritable_stream_does_not_mean_nonconformant(tmp_path, stream, arguments, code):
    with Path("/dev/full").open("w") as full:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: full}
        result = subprocess.run([*CLI, *arguments], cwd=tmp_path, text=True, **streams)
    assert result.returncode == code
    if stream == "stdout":
        assert result.stderr.endswith("No space left on device\n")
        assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("closing", [">&-", "2>&-"])
def test_a_closed_stream_changes_no_verdict(tmp_path, closing):
    result = run(tmp_path, "sh", "-c", f'"$@" {closing}', "sh", *CLI, *SHORT, "-n2")
    assert result.returncode == 0
    assert report(tmp_path / "csi-report")["verdict"] == "partial"


@pytest.mark.parametrize("outcome", [None, SetupError("504"), OSError(errno.ENOSPC, "No space")])
def test_a_full_disk_voids_whatever_came_of_a_case(tmp_path, monkeypatch, outcome):
    def fill_up():
        with machine_errors():
            monkeypatch.setattr(
                shutil, "disk_usage", lambda _: SimpleNamespace(free=0, total=2**30)
            )
            if outcome:
                raise outcome

    with pytest.raises(SetupError, match=r"the disk that holds .* is full"):
        fill_up()


def test_a_report_that_does_not_fit_leaves_no_verdict(tmp_path):
    assert cli(tmp_path, "driver", "--rule=unpublish-missing-node-ok").returncode == 0
    sizes = {
        name: (tmp_path / "csi-report" / name).stat().st_size
        for name in ("report.json", "report.html")
    }
    limit = sum(sizes.values()) // 2
    assert sizes["report.json"] < limit  # So it is written, and report.html is not.

    def limited():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    result = cli(tmp_path, "driver", "--rule=unpublish-missing-node-ok", preexec_fn=limited)
    assert result.returncode == 2
    assert result.stderr.endswith("error: cannot write the report to csi-report: File too large\n")
    assert not list((tmp_path / "csi-report").iterdir())


@pytest.mark.parametrize("command", [SHORT, ["check", HISTORY], ["soak"]])
def test_two_runs_do_not_share_a_report_folder(tmp_path, command):
    with claimed(tmp_path / "r"):
        (tmp_path / "r/report.json").write_text('{"verdict": "partial"}')
        result = cli(tmp_path, *command, "--report-dir=r")
    assert (result.returncode, result.stderr) == (
        2,
        "error: cannot use --report-dir r: another run is using it\n",
    )
    assert report(tmp_path / "r") == {"verdict": "partial"}


def test_modules_in_the_current_folder_are_not_run(tmp_path):
    for name in ("random", "queue", "conformance", "pytest"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w'); raise SystemExit")
    result = run(tmp_path, SCRIPT, *SHORT, "-n2")
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["100%", "a b", "a,b", "a?b#c", "é", "x" * 70])
def test_sockets_avoid_a_temporary_folder_that_is_unfit_for_them(monkeypatch, name):
    monkeypatch.setattr(tempfile, "tempdir", f"/tmp/{name}")
    with private_directory() as folder:
        assert folder.parent == Path("/tmp")


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["workers start", "cases run"])
def test_one_ctrl_c_prints_no_traceback(tmp_path, moment):
    argv = [*CLI, "driver", "-n2"]
    keys = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=tmp_path, start_new_session=True, **keys) as process:
        if moment == "cases run":
            next(line for line in process.stderr if line.startswith("["))
        while process.poll() is None and not psutil.Process(process.pid).children():
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        said = process.stderr.read()
    assert (process.returncode, "Traceback" in said) == (3, False), said


def test_a_misspelt_subcommand_gets_a_suggestion(tmp_path):
    result = cli(tmp_path, "atacher")
    assert (result.returncode, "Did you mean 'attacher'?" in result.stderr) == (2, True)


def test_junit_has_only_the_attributes_that_jenkins_knows(tmp_path):
    cli(tmp_path, "check", HISTORY)
    root = ElementTree.parse(tmp_path / "csi-report-check/junit.xml").getroot()
    assert root.attrib.keys() <= {"name", "time", "tests", "failures", "errors"}
    assert int(root.find("testsuite").get("skipped")) > 0


def test_a_worker_stops_once_even_if_python_drops_the_first_interrupt(tmp_path):
    program = """
import signal, time
from conformance.process.signals import interrupt_once
class Dying:
    def __del__(self): signal.raise_signal(signal.SIGINT)
interrupt_once()
try:
    Dying()
    time.sleep(60)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGINT)
    print("stopped")
"""
    result = run(tmp_path, sys.executable, "-c", program)
    assert (result.stdout, result.stderr) == ("stopped\n", "")
