"""The command's workers: how they start, and that nothing is left however they are stopped."""

import os
import subprocess
import sys

import pytest

from tests.support.running import run

PROGRAM = """
import multiprocessing, pathlib, sys, threading, time
from conformance.process.pool import interruptible, process_pool

def is_a_fork():
    return hasattr(sys, "known_before_the_fork")

def work():
    try:
        pathlib.Path("started").touch()
        time.sleep(600)
    finally:
        pathlib.Path("cleaned-up").touch()

if __name__ == "__main__":
    sys.known_before_the_fork = True
    if sys.argv[1] == "thread":
        threading.Thread(target=threading.Event().wait, daemon=True).start()
    try:
        with process_pool(2) as pool:
            print(pool.submit(interruptible, is_a_fork).result())
            pool.submit(interruptible, work)
            while not pathlib.Path("started").exists():
                time.sleep(0.01)
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        print(pathlib.Path("cleaned-up").exists(), multiprocessing.active_children())
"""


@pytest.mark.parametrize(("beside", "forked"), [("nothing", True), ("thread", False)])
def test_workers_are_forks_where_that_is_safe_and_clean_up_when_stopped(tmp_path, beside, forked):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = run(tmp_path, sys.executable, "program.py", beside)
    assert (done.stdout, done.stderr) == (f"{forked}\nTrue []\n", "")


# Each has the command send itself SIGTERM at one moment of its start.
MOMENTS = {
    "during a fork": "os.register_at_fork(after_in_parent=stop)",
    "before the set-up": "conformance.run.session.private_directory = stop",
    "during the set-up": "conformance.run.session.RunPlan = stop",
}
STOPPED = """
import os, signal, conformance.cli, conformance.run.session
def stop(*arguments):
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


SIGNAL_IN_SUBMIT = """
submit = concurrent.futures.ProcessPoolExecutor.submit
def submit_and_stop(pool, function, *arguments):
    if arguments:
        stop()
        print("the pool's code ran on", flush=True)
        concurrent.futures.ProcessPoolExecutor.submit = submit
    return submit(pool, function, *arguments)
concurrent.futures.ProcessPoolExecutor.submit = submit_and_stop
"""


def test_a_signal_waits_until_the_pool_has_released_its_locks(tmp_path):
    program = "import concurrent.futures" + STOPPED.format(moment=SIGNAL_IN_SUBMIT)
    done = run(tmp_path, sys.executable, "-c", program)
    assert (done.returncode, "the pool's code ran on" in done.stdout) == (3, True), done.stderr
