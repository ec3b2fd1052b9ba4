"""The command's workers are forks of it where that is safe, and new programs elsewhere."""

import os
import subprocess
import sys

import pytest

from tests.support.running import run

COMMAND = """
import os, sys, threading, pytest
from conformance.cli.forks import xdist_workers
sys.known_before_the_fork = True
if sys.argv[1] == "thread":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
if sys.argv[1] == "closed-input":
    os.close(0)
    sys.stdin = None
with xdist_workers(2) as arguments:
    status = pytest.main([*sys.argv[2:], *arguments])
import multiprocessing
print("left:", len(multiprocessing.active_children()))
sys.exit(status)
"""
TEST = """
import os, signal, sys

def test_worker():
    assert os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2"
    assert hasattr(sys, "known_before_the_fork") == {forked}
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
"""


def run_pytest(folder, *arguments):
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    return run(folder, sys.executable, "-c", COMMAND, *arguments, env=environment)


@pytest.mark.parametrize(
    ("beside", "forked"), [("nothing", True), ("closed-input", True), ("thread", False)]
)
def test_only_a_process_without_threads_forks(tmp_path, beside, forked):
    (tmp_path / "test_it.py").write_text(TEST.format(forked=forked))
    done = run_pytest(tmp_path, beside, "test_it.py")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "1 passed" in done.stdout


def test_forks_that_pytest_never_asks_for_are_ended(tmp_path):
    done = run_pytest(tmp_path, "nothing", "--no-such-option")
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert done.stdout == "left: 0\n"


# Each has the command send itself SIGTERM at one moment of its start.
MOMENTS = {
    "during a fork": "os.register_at_fork(after_in_parent=stop)",
    "before xdist knows of a fork": "execnet.gateway_bootstrap.bootstrap = stop",
    "after a worker has collected": "pytest_csi_conformance._coordinate = stop",
    "before the set-up": "conformance.run.coordinator.remove_on_exit = stop",
}
STOPPED = """
import os, signal, execnet, pytest_csi_conformance, conformance.cli, conformance.run.coordinator
command = os.getpid()
def stop(*arguments):
    if os.getpid() == command:
        signal.raise_signal(signal.SIGTERM)
{moment}
conformance.cli.main(["driver", "-n2"])
"""


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_run_that_is_stopped_as_it_starts_leaves_nothing(tmp_path, moment):
    (tmp_path / "tmp").mkdir()
    argv = [sys.executable, "-c", STOPPED.format(moment=MOMENTS[moment])]
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    # A worker that lived on would hold the pipes open.
    done = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (3, b"interrupted before there was a verdict\n")
    assert not list((tmp_path / "tmp").iterdir())
