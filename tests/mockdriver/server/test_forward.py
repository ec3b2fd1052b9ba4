"""A mock in front of another driver."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from mockdriver import ControlError, Fault, InputError, MockDriver
from mockdriver.protocol import csi
from mockdriver.protocol.methods import METHODS
from tests.mockdriver.caller import PATIENCE, PUBLISH, UNPUBLISH, attached, wait_until_detached

UNKNOWN_FIELD = b"\xfa\x3e\x03new"
SECRET = 'hunter"2'


@pytest.fixture
def front(mock):
    with MockDriver(forward=mock.endpoint) as front:
        yield front


@pytest.fixture
def through(front, connect):
    return connect(front.endpoint)


@pytest.fixture
def in_front_of(folder, cleanup, connect):
    """Serve one method with plain grpc, and give a forwarding mock and a caller of it."""

    def start(path, handler):
        _, service, rpc = path.split("/")
        handlers = [grpc.method_handlers_generic_handler(service, {rpc: handler})]
        driver = grpc.server(cleanup.enter_context(ThreadPoolExecutor(1)), handlers)
        driver.add_insecure_port(f"unix:{folder}/driver")
        driver.start()
        cleanup.callback(lambda: driver.stop(None).wait())
        front = cleanup.enter_context(MockDriver(forward=f"{folder}/driver"))
        return front, connect(front.endpoint)

    return start


def test_calls_and_errors_pass_and_are_journalled(mock, front, through):
    mock.configure(required_secrets={PUBLISH: {"pin": "0755"}})
    assert through.publish(secrets={"pin": "0755"}) == "OK"
    assert through.publish("gone", secrets={"pin": "0755"}) == "NOT_FOUND"
    assert attached(mock) == ["node-1"]
    for ours, theirs in zip(front.calls(), mock.calls(), strict=True):
        for part in ("request", "code", "message", "response"):
            assert getattr(ours, part) == getattr(theirs, part)
        assert theirs.timeout < PATIENCE * 1.1


@pytest.mark.parametrize(
    "path", [METHODS["Probe"].path, "/csi.v1.GroupController/GetVolumeGroupSnapshot"]
)
def test_unknown_fields_methods_and_metadata_arrive_intact(in_front_of, path):
    def echo(body, context):
        context.set_trailing_metadata([("seen", dict(context.invocation_metadata())["trace"])])
        return body * 2

    front, caller = in_front_of(path, grpc.unary_unary_rpc_method_handler(echo))
    send = caller.channel.unary_unary(path)
    body, call = send.with_call(UNKNOWN_FIELD, metadata=[("trace", "t1")], timeout=PATIENCE)
    assert (body, dict(call.trailing_metadata())) == (UNKNOWN_FIELD * 2, {"seen": "t1"})
    assert [call.code for call in front.calls()] == ["OK"]


def test_a_stream_passes(in_front_of):
    path = "/csi.v1.SnapshotMetadata/GetMetadataDelta"
    handler = grpc.unary_stream_rpc_method_handler(lambda body, _: iter([body, b"2"]))
    front, caller = in_front_of(path, handler)
    assert list(caller.channel.unary_stream(path)(b"1", timeout=PATIENCE)) == [b"1", b"2"]
    assert [call.code for call in front.calls("GetMetadataDelta")] == ["OK"]


def test_an_echoed_secret_reaches_the_caller_but_not_the_record(in_front_of, caplog):
    caplog.set_level("INFO", "mockdriver")
    leak = f"{SECRET} {json.dumps(SECRET)} {base64.b64encode(SECRET.encode()).decode()}"

    def publish(body, context):
        if b"vol-2" in body:
            context.abort(grpc.StatusCode.INTERNAL, leak)
        response = csi.ControllerPublishVolumeResponse(publish_context={"name": SECRET})
        return response.SerializeToString()

    front, caller = in_front_of(METHODS[PUBLISH].path, grpc.unary_unary_rpc_method_handler(publish))
    context = caller.call(PUBLISH, volume_id="vol-1", secrets={"pw": SECRET}).publish_context
    later = caller.start(PUBLISH, volume_id="vol-2", volume_context=context)
    assert (context["name"], later.details()) == (SECRET, leak)
    assert front.calls()[1].message == '<redacted> "<redacted>" <redacted>'
    assert "hunter" not in f"{front.calls()} {caplog.text}"


def test_a_short_secret_does_not_garble_ids(front, through):
    through.publish(secrets={"version": "1"})
    assert front.calls()[0].request["volume_id"] == "vol-1"


def test_the_error_text_of_an_undecoded_call_is_withheld(front, through):
    with pytest.raises(grpc.RpcError):
        through.channel.unary_unary("/csi.v1.GroupController/GetVolumeGroupSnapshot")(
            b"", timeout=PATIENCE
        )
    assert [(c.code, c.message) for c in front.calls()] == [("UNIMPLEMENTED", "<redacted>")]


def test_a_skipped_call_never_reaches_the_driver(mock, front, through):
    front.add_fault(Fault(reply="NOT_FOUND"))
    assert through.unpublish() == "NOT_FOUND"
    assert mock.calls() == []


@pytest.mark.parametrize("effect", ["apply", "late"])
def test_an_effect_outlives_its_caller(mock, front, through, effect):
    through.publish()
    mock.add_fault(Fault(rpc=UNPUBLISH, reply="hold"))
    front.add_fault(Fault(rpc=UNPUBLISH, reply="timeout", effect=effect))
    call = through.start_unpublish()
    front.wait_for_call(UNPUBLISH)
    call.cancel()
    assert front.wait_for_call(UNPUBLISH, ended=True).ending == "abandoned"
    mock.wait_for_call(UNPUBLISH)
    mock.release()
    wait_until_detached(mock)


def test_giving_up_reaches_the_driver(mock, through):
    mock.add_fault(Fault(reply="hold"))
    call = through.start_unpublish()
    mock.wait_for_call()
    call.cancel()
    assert mock.wait_for_call(ended=True).ending == "abandoned"


def test_a_driver_that_is_down_is_unavailable(folder, connect):
    with MockDriver(forward=f"{folder}/nobody") as front:
        assert connect(front.endpoint).code("Probe") == "UNAVAILABLE"


def test_there_is_no_back_end_to_steer(front):
    with pytest.raises(ControlError, match="no back end of its own"):
        front.add_volume("v")


def test_forwarding_to_itself_is_refused(folder):
    with pytest.raises(InputError, match="forward to itself"):
        MockDriver(endpoint=f"{folder}/s", forward=f"unix://{folder}/s")
