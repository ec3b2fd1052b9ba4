"""An exit is noticed, and quotes the line of the program's output that says why."""

import os
import threading
import tracemalloc
from contextlib import closing

import pytest

from conformance.errors import SetupError
from conformance.process.output import CapturedOutput
from conformance.process.supervisor import Supervisor

PANIC = "echo 'panic: nil pointer'; echo; echo 'goroutine 1 [running]:'"
SECRET = "s3cret" * 5


def exits_of(*scripts):
    ended = threading.Semaphore(0)
    with closing(CapturedOutput(lambda text: text.replace(SECRET, "<redacted>"))) as output:
        supervisor = Supervisor([], os.environ, output, on_exit=ended.release)
        for script in scripts:
            supervisor.argv = ["sh", "-c", f"{script}; exit 2"]
            supervisor.start()
            ended.acquire()
            assert supervisor.reap().code == 2
            assert supervisor.reap() is None
    return supervisor.exits


@pytest.mark.parametrize(
    ("scripts", "cause"),
    [
        ([f"echo serving; {PANIC}"], "panic: nil pointer"),
        ([f"{PANIC}; seq 500"], "panic: nil pointer"),
        (["echo \"thread 'main' panicked at a.rs\"; echo note"], "thread 'main' panicked at a.rs"),
        (["echo Traceback; echo KeyError: csi; echo"], "KeyError: csi"),
        ([PANIC, "echo no driver"], "no driver"),
        ([PANIC, "true"], ""),
        ([PANIC, "seq 400000"], "400000"),
        ([f"echo {'x' * 390}{SECRET}"], f"{'x' * 390}<redacted>"),
    ],
    ids=["go", "long trace", "rust", "python", "later", "silent", "cut log", "secret at the cut"],
)
def test_what_an_exit_quotes(scripts, cause):
    assert exits_of(*scripts)[-1].cause == cause


@pytest.mark.parametrize("flood", ["yes a line of a log", "cat /dev/zero"])
def test_a_flood_of_output_takes_little_memory(flood):
    tracemalloc.start()
    try:
        [exit] = exits_of(f"{flood} | head -c 100000000; echo; echo the end")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert exit.cause == "the end"
    assert peak < 20_000_000


def test_a_kill_is_no_exit():
    with closing(CapturedOutput()) as output:
        supervisor = Supervisor(["sleep", "600"], os.environ, output)
        supervisor.start()
        assert (supervisor.running, supervisor.reap()) == (True, None)
        supervisor.close()
        assert (supervisor.running, supervisor.reap(), supervisor.exits) == (False, None, [])


def test_a_program_that_cannot_run_is_named():
    with (
        closing(CapturedOutput()) as output,
        pytest.raises(SetupError, match="cannot run /no/such"),
    ):
        Supervisor(["/no/such"], {}, output).start()
