"""Which requests a fault meets, and what is recorded of them."""

import asyncio
import gzip

import pytest

from conformance.driver.launch import credentials
from conformance.driver.launch.credentials import Credentials
from conformance.driver.launch.relay.engine import REFUSALS, FaultEngine
from conformance.driver.launch.relay.origin import Origin
from conformance.driver.launch.requests import RequestFault, aimed_at
from mockdriver.support.loop import run
from tests.support.drivers.relay import Relay, backend, read_until

API = Origin.of("https://api.example")


@pytest.fixture
def engine():
    return FaultEngine([API], Credentials())


def send(engine, line, headers=(), body=b"", reply=b"", reply_headers=()):
    """Return the fault that it met."""
    method, target = line.split()
    exchange = engine.begin(method, API, target, list(dict(headers).items()))
    exchange.add_sent(body)
    fault = run(engine.decide(exchange))
    engine.record(exchange, REFUSALS.get(fault, 200), list(dict(reply_headers).items()))
    engine.learn_reply(exchange, reply)
    engine.end_reply(exchange)
    return fault


def test_ec2s_requests_are_named_and_failed_apart(engine):
    actions = [b"DescribeVolumes", b"DetachVolume", b"DescribeVolumes"]
    bodies = [b"Action=%s&Version=2016-11-15&VolumeId=vol-1" % action for action in actions]
    for body in bodies:
        send(engine, "POST /", body=body)
    assert [(request.operation, request.writes) for request in engine.requests[:2]] == [
        ("DescribeVolumes", False),
        ("DetachVolume", True),
    ]
    run(engine.inject(aimed_at(engine.requests, 2, "403")))
    assert [send(engine, "POST /", body=body) for body in bodies] == ["", "", "403"]


@pytest.mark.parametrize(
    ("line", "background"),
    [
        ("PUT /apis/coordination.k8s.io/v1/namespaces/a/leases/b", True),
        ("GET /api/v1/nodes?limit=5&watch=true", True),
        ("POST /session/heartbeat", True),
        ("POST /disks/disk-7/lease", False),
        ("GET /disks/disk-7?watch=1", False),
        ("GET /releases/1", False),
    ],
)
def test_watches_and_leases_are_neither_failed_nor_recorded(engine, line, background):
    engine.volumes.add("zones/a/disks/disk-7")
    run(engine.inject(RequestFault("500", lasting=True)))
    assert (send(engine, line), len(engine.requests)) == (("", 0) if background else ("500", 1))


@pytest.mark.parametrize(
    ("login", "handed", "carried"),
    [
        ("POST /login", {"reply": b'"t0k3n-abc"'}, {"authorization": "t0k3n-abc"}),
        (
            "POST /v3/auth/tokens",
            {"reply_headers": {"x-subject-token": "t0k3n-abc"}},
            {"x-auth-token": "t0k3n-abc"},
        ),
        (
            "POST /oauth2/token",
            {
                "reply": gzip.compress(b'{"access_token": "t0k\\/3n.abc"}'),
                "reply_headers": {"content-encoding": "gzip"},
            },
            {"authorization": "Bearer t0k/3n.abc"},
        ),
        (
            "GET /api?command=login",
            {"reply_headers": {"set-cookie": "s=t0k3n-abc; Path=/"}},
            {"cookie": "a=1; s=t0k3n-abc"},
        ),
    ],
)
def test_a_session_stays_expired_until_the_next_login(engine, login, handed, carried):
    send(engine, login, **handed)
    assert not engine.sessions.used
    send(engine, "GET /disks", carried)
    assert engine.sessions.used
    run(engine.inject(RequestFault("expired", lasting=True)))
    assert [send(engine, "GET /disks", carried) for _ in range(2)] == ["expired"] * 2
    assert send(engine, login, carried, **handed) == ""
    assert send(engine, "GET /disks", carried) == ""


def test_an_echoed_key_and_a_load_balancers_cookie_are_no_sessions(engine):
    key = {"authorization": "Bearer my-own-key"}
    send(engine, "GET /auth", key, reply=b'{"key": "my-own-key"}')
    send(engine, "GET /disks", key, reply_headers={"set-cookie": "lb=sticky-123"})
    send(engine, "GET /disks", key | {"cookie": "lb=sticky-123"})
    assert not engine.sessions.used


@pytest.mark.parametrize("line", ["POST /token", "GET /targets/1"])
def test_a_credential_in_a_reply_is_hidden(line):
    engine = FaultEngine([API], known := Credentials())
    send(engine, line, reply=b'{"status": "attached", "chap": "s3cret-value"}')
    assert known.hide("attached, with s3cret-value") == "attached, with <redacted>"


@pytest.mark.parametrize("line", ["POST /api/session", "GET /targets/1/chap"])
@pytest.mark.parametrize("reply", [b'"s3cret-value"', b"s3cret-value\n"])
def test_a_credential_that_is_a_whole_reply_is_hidden(line, reply):
    engine = FaultEngine([API], known := Credentials())
    send(engine, line, reply=reply)
    assert known.hide("refused s3cret-value") == "refused <redacted>"


@pytest.mark.parametrize("value", ["Session s3cret==", "s3cret== for host", "Session me, s3cret=="])
def test_a_credential_in_any_scheme_is_hidden(value):
    engine = FaultEngine([API], known := Credentials())
    send(engine, "GET /disks", {"authorization": value})
    assert known.hide("Session refused: s3cret==") == "Session refused: <redacted>"


@pytest.mark.parametrize("line", ["POST /token", "GET /catalogue"])
def test_a_host_that_a_reply_names_can_be_named_in_advice(line):
    engine = FaultEngine([API], known := Credentials())
    send(engine, line, reply=b'{"a": "https://disks.example:8776", "b": "https://me:s3cret@x"}')
    assert known.hide("add https://disks.example:8776") == "add https://disks.example:8776"
    assert "s3cret" not in known.hide("https://me:s3cret@x")


def test_request_ids_do_not_make_each_request_dearer(monkeypatch):
    def counting(text, markers):
        searched.append(len(markers))
        return text

    engine, searched = FaultEngine([API], known := Credentials()), []
    send(engine, "GET /disks", {"authorization": "first+s1gnature"})
    with monkeypatch.context() as patch:
        patch.setattr(credentials, "replace_secrets", counting)
        for number in range(600):
            send(engine, "GET /disks", reply_headers={"x-request-id": f"req-{number:06}"})
    assert searched[-1] == searched[300]
    assert "s1gnature" not in known.hide("a=first%2Bs1gnature")


@pytest.mark.parametrize("how", ["gateway", "proxy"])
def test_what_the_driver_and_the_back_end_see_of_each_fault(tmp_path, monkeypatch, how):
    def serve(peer):
        delivered.append(read_until(peer, b"\r\n\r\n").split()[1].decode())
        peer.sendall(b"HTTP/1.0 202 Accepted\r\n\r\n")

    def ask(path):
        peer = relay.connect(url)
        peer.sendall(b"POST /%s HTTP/1.1\r\nHost: h\r\n\r\n" % path.encode())
        return peer

    async def held():
        while relay.engine.requests[-1].fault != "held":
            await asyncio.sleep(0.001)

    delivered, statuses = [], []
    with backend(serve, tls=True) as url, Relay(how, tmp_path, monkeypatch, url) as relay:
        for kind in ("401", "403", "429", "500", "dropped", "lost"):
            relay.inject(RequestFault(kind))
            statuses.append(read_until(ask(kind), None)[9:12].decode())
        relay.inject(RequestFault("held"))
        ask("held").close()
        run(held())
        run(relay.engine.release_on_request())
        for path in ("login", "look"):
            read_until(ask(path), None)
    assert statuses == ["401", "403", "429", "500", "", ""]
    assert delivered == ["/lost", "/login", "/held", "/look"]
    assert [(r.status, r.fault) for r in relay.engine.requests[4:]] == [
        *((0, "dropped"), (202, "lost"), (0, "held")),
        *((202, ""), (202, "released"), (202, "")),
    ]
