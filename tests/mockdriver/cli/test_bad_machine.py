"""The command when its output is unread or unwritable, the disk is full, or Ctrl-C comes early."""

import errno
import fcntl
import json
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from mockdriver import InputError, MockDriver
from mockdriver.cli import log
from tests.mockdriver.caller import PATIENCE, environment, python, serving

COMMAND = [sys.executable, "-m", "mockdriver"]


@pytest.fixture
def full():
    with Path("/dev/full").open("w") as device:
        yield device


def run(*arguments, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    buffered = environment(PYTHONUNBUFFERED="")
    return subprocess.run([*COMMAND, *arguments], **streams, env=buffered, text=True, timeout=120)


def test_an_error_that_cannot_be_shown_is_not_taken_for_detached(folder, full):
    assert run("is-attached", f"--control={folder}/no", "v", "n", stderr=full).returncode == 2
    assert run("is-attached", stderr=full).returncode == 2


def test_output_to_a_full_disk_is_one_line_and_leaves_nothing(folder, full):
    result = run("serve", f"--endpoint={folder}/csi", f"--control={folder}/control", stdout=full)
    assert result.stderr == "Error: cannot write the output: No space left on device\n"
    assert (result.returncode, list(folder.iterdir())) == (2, [])


def test_output_whose_reader_has_gone(cleanup):
    reading, writing = os.pipe()
    os.close(reading)
    cleanup.callback(os.close, writing)
    result = run("--help", stdout=writing)
    assert (result.returncode, result.stderr) == (2, "")


def test_a_full_temporary_folder_is_explained(monkeypatch):
    def mkdtemp(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "mkdtemp", mkdtemp)
    with pytest.raises(InputError, match=r"cannot make a temporary folder .*: No space left"):
        MockDriver().start()


def test_serving_goes_on_without_a_log(folder, full, connect):
    serve = [*COMMAND, "serve", f"--endpoint={folder}/csi"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=full, env=environment()) as process:
        try:
            assert connect(json.loads(process.stdout.readline())["endpoint"]).code("Probe") == "OK"
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_log_that_nobody_reads_stops_neither_calls_nor_sigterm(folder, connect):
    with serving(f"--endpoint={folder}/csi") as (process, ready):
        room = fcntl.fcntl(process.stderr, fcntl.F_GETPIPE_SZ)
        caller = connect(ready["endpoint"])
        for _ in range(2 * room // 600):
            assert caller.unpublish("v" * 300, "n" * 300) == "OK"
        process.terminate()
        assert process.wait(PATIENCE) == 0


def test_dropped_lines_are_counted(monkeypatch):
    reading, writing = os.pipe()
    monkeypatch.setattr(log, "_STDERR", writing)
    monkeypatch.setattr(log, "MAX_WAITING_LINES", 0)
    monkeypatch.setattr(log, "_SECONDS_TO_DRAIN", PATIENCE)
    handler = log.BackgroundLog()
    for room in (0, 0, 10):
        log.MAX_WAITING_LINES = room
        handler.emit(logging.makeLogRecord({"msg": "a call"}))
    handler.close()
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert pipe.read() == "2 lines were dropped, because the log was not read\na call\n"


@pytest.mark.parametrize("module", ["click", "grpc", "pydantic"])
def test_ctrl_c_during_an_import_says_nothing(folder, module):
    script = f"""
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(interrupt)
from mockdriver.cli import main
main()
"""
    result = python("-c", script, "serve", f"--endpoint={folder}/csi")
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")
