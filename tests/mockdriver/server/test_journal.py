import asyncio
import logging

import pytest

from mockdriver import ControlError, Fault
from mockdriver.control.client import AsyncClient
from mockdriver.protocol.journal import AttachmentChanged, CallEnded, CallStarted
from mockdriver.server import journal
from mockdriver.server.journal import JournalBuffer
from mockdriver.support.loop import run
from tests.mockdriver.caller import PATIENCE, PUBLISH, capability, read_journal


def test_a_call_is_whole_in_the_journal_once_its_reply_is_seen(mock, caller):
    mock.add_fault(Fault(name="label", rpc=PUBLISH))
    request = {"volume_id": "vol-1", "node_id": "node-1", "volume_capability": capability()}
    context = dict(caller.call(PUBLISH, **request).publish_context)
    page = read_journal(mock)
    started, changed, ended = page.entries
    assert started == CallStarted(1, started.time, 1, PUBLISH, request, started.timeout, "label")
    assert changed == AttachmentChanged(2, changed.time, "vol-1", "node-1", True)
    assert ended == CallEnded(3, ended.time, 1, "OK", "", {"publish_context": context}, "answered")
    assert 0 < started.timeout < PATIENCE * 1.1
    assert started.time <= changed.time <= ended.time <= page.now
    assert (page.cursor, page.more, page.dropped) == (3, False, 0)
    assert (read_journal(mock, None).entries, read_journal(mock, None).cursor) == ((), 3)


@pytest.mark.parametrize(
    "steer",
    [
        lambda mock: mock.detach("vol-1"),
        lambda mock: mock.detach("vol-1", "node-1"),
        lambda mock: mock.delete_volume("vol-1"),
        lambda mock: mock.delete_node("node-1"),
        lambda mock: mock.configure(nodes=["node-2"]),
        lambda mock: mock.configure(volumes=[]),
        lambda mock: mock.reset(),
    ],
)
def test_a_detach_behind_the_callers_back_wakes_a_reader(mock, caller, steer):
    caller.publish()
    client = AsyncClient(mock.control)

    async def start_reading():
        return asyncio.create_task(client.read_journal(3, PATIENCE))

    reading = run(start_reading())
    mock.detach("vol-1", "node-2")
    steer(mock)
    (entry,) = run(asyncio.wait_for(reading, None)).entries
    run(client.close())
    assert (entry.volume, entry.node, entry.published) == ("vol-1", "node-1", False)


def test_a_wait_for_nothing_gives_an_empty_page(mock):
    assert read_journal(mock, 0, wait=0.01).entries == ()


def test_a_cursor_from_another_run_is_refused(mock):
    with pytest.raises(ControlError, match="restarted"):
        read_journal(mock, 5)


def test_dropped_entries_are_counted(mock, caller):
    mock.configure(journal_size=4)
    for _ in range(5):
        caller.call("Probe")
    page = read_journal(mock, 1)
    assert (page.dropped, [entry.seq for entry in page.entries]) == (5, [7, 8, 9, 10])
    with pytest.raises(ControlError, match="dropped 6 entries"):
        mock.calls()
    mock.forget_calls()
    assert mock.calls() == []


def test_pages_and_memory_are_bounded_by_count_and_by_size():
    small, large = JournalBuffer(5000), JournalBuffer(5000)
    for _ in range(1500):
        small.record(AttachmentChanged, 1, "v", "n", True)
        large.record(AttachmentChanged, journal.MAX_BYTES // 4, "v", "n", True)
    first, second, other = small.read(0), small.read(1000), large.read(0)
    assert (len(first.entries), first.cursor, first.more) == (1000, 1000, True)
    assert (len(second.entries), second.cursor, second.more) == (500, 1500, False)
    assert (other.dropped, len(other.entries), other.more) == (1496, 1, True)


def test_secrets_reach_neither_journal_nor_log(mock, caller, caplog):
    caplog.set_level(logging.INFO, "mockdriver")
    mock.add_fault(Fault(match={"secrets.pw": "hunter2"}, reply="INTERNAL", message="bad hunter2"))
    caller.publish(
        secrets={"pw": "hunter2"},
        volume_context={"csi.storage.k8s.io/serviceAccount.tokens": "hunter2"},
        volume_capability=capability() | {"mount": {"mount_flags": ["ro,password=hunter2"]}},
    )
    (call,) = mock.calls()
    assert (call.request["secrets"], call.message) == ({"pw": "<redacted>"}, "bad <redacted>")
    assert "-> INTERNAL" in caplog.text
    assert "hunter2" not in f"{call} {caplog.text} {mock.list_faults()}"


def test_a_callers_text_stays_on_its_line_in_the_log(caller, caplog):
    caplog.set_level(logging.INFO, "mockdriver")
    caller.publish("a\n\x1b[2J")
    (line,) = [text for name, _, text in caplog.record_tuples if name.startswith("mockdriver")]
    assert line.startswith(r"#1 ControllerPublishVolume(a\n\x1b[2J, node-1) -> NOT_FOUND in ")
    assert line.isprintable()
