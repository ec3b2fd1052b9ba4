"""The event log: what it hides, and who may write to it."""

import asyncio
import threading

import grpc

from conformance.history.events import PUBLISH, VA, Backend, Call, Change, Reply
from conformance.recording.log import EventLog
from conformance.recording.recorder import Recorder
from mockdriver import Config, MockDriver
from mockdriver.control.client import AsyncClient
from mockdriver.protocol import csi
from mockdriver.protocol.methods import METHODS
from mockdriver.support.loop import run


def logged(log, event):
    return log.events[log.add(event)]


def change(**fields):
    return Change(0, VA, "va-1", "uid", 1, "attacher", **fields)


def test_a_planted_secret_is_hidden_in_any_field():
    log, secret = EventLog(), "5f" * 16
    log.redactor.planted.append(secret)
    log.add(change(finalizers=(f"a/{secret}",), attach_error=secret, metadata={secret: secret}))
    log.add(Call(0, 1, PUBLISH, {"node_id": secret, "unknown": {secret: [secret]}}))
    log.step("note", secret, name=secret, type=secret)
    log.doubt(secret)
    log.note(secret)
    assert secret not in repr([log.events, log.notes])


def test_a_users_secret_leaves_alone_the_words_that_rules_compare():
    log = EventLog(["kubernetes", "answered"])
    event = logged(log, change(finalizers=("kubernetes.io/x",), attach_error="I am kubernetes"))
    assert (event.finalizers, event.attach_error) == (("kubernetes.io/x",), "I am [secret 1]")
    assert logged(log, Reply(0, 1, "OK")).ending == "answered"


def test_text_that_is_already_redacted_stays_as_it_is():
    log = EventLog(["secret", "1"])
    once = log.redactor.text("a secret, 1")
    assert logged(log, Reply(0, 1, "INTERNAL", once)).message == "a [secret 1], [secret 2]"


def test_metadata_is_hidden_as_the_mock_hides_a_publish_context():
    log = EventLog(["sent-value", "other-value"])
    log.redactor.sent_to_mock.append("sent-value")
    reply = Reply(0, 1, "OK", response={"publish_context": {"a": "<redacted> other-value"}})
    stored = logged(log, change(metadata={"a": "sent-value other-value"})).metadata
    assert stored == logged(log, reply).response["publish_context"]
    assert stored == {"a": "<redacted> [secret 2]"}


def test_the_journal_alone_feeds_a_log_and_another_thread_wakes_its_waiters():
    log = EventLog()

    async def record(mock):
        client = AsyncClient(mock.control)
        recorder = Recorder(log, client)
        await recorder.start()
        await client.detach("vol", "node-1")
        await recorder.drain()
        threading.Thread(target=log.step, args=("relay", "pass a request on")).start()
        async with asyncio.timeout(60):
            await recorder.notified()
        await recorder.aclose()
        await client.close()

    capability = {"block": {}, "access_mode": {"mode": "SINGLE_NODE_WRITER"}}
    request = csi.ControllerPublishVolumeRequest(
        volume_id="vol", node_id="node-1", volume_capability=capability
    )
    with (
        MockDriver(Config(volumes=["vol"])) as mock,
        grpc.insecure_channel(mock.endpoint) as channel,
    ):
        stub = channel.unary_unary(METHODS[PUBLISH].path)
        stub(request.SerializeToString())
        run(record(mock))
    assert isinstance(log.events[0], Backend)
    assert log.events[1].action == "relay"


def test_what_is_left_of_a_secret_in_a_line_that_was_cut_is_hidden():
    redactor = EventLog(["password/AKx7Qm29zzPp41Lw"]).redactor
    assert redactor.text("the password is AKx7Qm29zz...") == "the password is [secret 1]..."


def test_an_argument_that_is_one_of_the_suites_words_is_hidden_only_in_a_subjects_text():
    log = EventLog(given=["previous", "pool-0042"])
    log.step("switch", "", name="pool-0042/vol", release="previous")
    assert (log.events[0].name, log.events[0].data) == ("[secret 2]/vol", {"release": "previous"})
    assert log.redactor.text("--key previous") == "--key [secret 1]"
