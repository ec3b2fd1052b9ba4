"""A wait counts only idle time, so no busy thread of a subject may go unseen."""

import os
import signal
import sys
from contextlib import suppress

import pytest

from conformance.process.children import Child
from tests.support.cluster import eventually

# Each SIGUSR1 starts the next statement. Hashing lets go of the GIL, so only one thread is busy.
PROGRAM = """
import hashlib, os, signal, subprocess, sys, threading
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
stop = threading.Event()
def spin():
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
def start(target):
    (thread := threading.Thread(target=target)).start()
    return thread
idle = start(stop.wait)
for statement in sys.argv[1:]:
    print("ready", flush=True)
    signal.sigwait([signal.SIGUSR1])
    exec(statement)
print("ready", flush=True)
signal.pause()
"""
SPINNING_CHILD = "child = subprocess.Popen([sys.executable, '-c', 'while True: pass'])"


@pytest.fixture
def staged(tmp_path):
    """Gives an idle program, and a function that has it run its next statement."""
    children, log = [], tmp_path / "log"

    def start(*statements):
        children.append(child := Child([sys.executable, "-c", PROGRAM, *statements], log))

        def step():
            before = log.read_text().count("ready")
            os.kill(child.pid, signal.SIGUSR1)
            eventually(lambda: log.read_text().count("ready") > before)

        eventually(lambda: "ready" in log.read_text() and not child.runnable())
        return child, step

    yield start
    for child in children:
        child.kill()


@pytest.mark.parametrize(
    "statement",
    ["start(spin)", "stop.set(); idle.join(); start(spin)", SPINNING_CHILD],
    ids=["a new thread", "a thread in another's place", "a new child"],
)
def test_what_starts_after_the_first_look_is_seen(staged, statement):
    child, step = staged(statement)
    step()
    # A thread that has just begun may sleep for a moment, so ask until it has been seen for long.
    eventually(lambda: all(child.runnable() for _ in range(500)))
    assert not child.stopped()


def test_a_child_that_has_ended_is_forgotten(staged):
    child, step = staged(SPINNING_CHILD, "child.kill(); child.wait()")
    step()
    eventually(child.runnable)
    step()
    eventually(lambda: not child.runnable())


def test_the_last_of_many_threads_is_seen_with_few_files_open(staged):
    child, step = staged("[start(stop.wait) for _ in range(200)]; start(spin)")
    step()
    eventually(lambda: all(child.runnable() for _ in range(50)))
    assert 0 < len(open_files(child.pid)) <= 64


def test_a_killed_program_is_not_busy_and_has_no_file_open(staged):
    child, _ = staged()
    os.kill(child.pid, signal.SIGSTOP)
    eventually(child.stopped)
    assert open_files(child.pid)
    child.kill()
    assert (child.runnable(), child.stopped(), open_files(child.pid)) == (False, False, [])


def open_files(pid):
    paths = []
    for entry in os.scandir("/proc/self/fd"):
        with suppress(OSError):
            paths.append(os.readlink(entry))  # noqa: PTH115
    return [path for path in paths if path.startswith(f"/proc/{pid}/")]
