"""An exit is recorded with the line of the attacher's output that says why."""

import pytest

from conformance.attacher.runtime.exits import explain_exits
from conformance.history.events import Process
from conformance.recording.log import EventLog

PANIC = "panic: nil pointer\n\ngoroutine 1 [running]:\nmain.main()\n"


@pytest.mark.parametrize(
    ("at_start", "at_exit", "message"),
    [
        ("", f"serving\n{PANIC}", "panic: nil pointer"),
        ("", "Traceback (most recent call last):\n  ...\nKeyError: 'csi'\n\n", "KeyError: 'csi'"),
        (PANIC, f"{PANIC}no driver\n", "no driver"),
        (PANIC, PANIC, ""),
        ("head\n" + "old\n" * 99, f"head\n[cut]\n{PANIC}", "panic: nil pointer"),
        ("", f"{'x' * 290}{'s3cret' * 5}\n", f"{'x' * 290}<redacted>"),
    ],
    ids=["go", "python", "after a panic", "silent", "a log that was cut", "a secret at the cut"],
)
def test_what_an_exit_quotes(at_start, at_exit, message):
    log = EventLog()
    log.redactor.planted.append("s3cret" * 5)
    explain_exits(log, iter([at_start, at_exit]).__next__)
    log.add(Process(0, "start"))
    log.add(Process(1, "exit", 2))
    assert log.events[-1] == Process(1, "exit", 2, message=message)
