"""Both ends see, through the relay, the bytes and the hang-ups that they would see without it."""

import gzip
import queue
import socket
from urllib.parse import urlsplit

import pytest

from conformance.driver.launch.requests import RequestFault
from tests.support.drivers.relay import PATIENCE, Relay, backend, read_until

DRIVER, BACKEND, HANGS_UP = "driver", "backend", None
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
PACKED = gzip.compress(b"{}" * 50)
LARGE = bytes(range(256)) * 4096


def request(line=b"GET /a", headers=b"", body=b""):
    return DRIVER, b"%s HTTP/1.1\r\nHost: HOST\r\n%s\r\n%s" % (line, headers, body)


def reply(line, headers=b"", body=b""):
    return BACKEND, b"HTTP/1.1 %s\r\n%s\r\n%s" % (line, headers, body)


def sized(body):
    return b"Content-Length: %d\r\n" % len(body), body


GET = [request(), (BACKEND, OK)]
EXPECTING = request(b"PUT /a", b"Expect: 100-continue\r\nContent-Length: 3\r\n")
# Who sends what, in turn. Each waits until the other has got the last bytes.
EXCHANGES = {
    "keep-alive": GET * 3,
    "reason": [request(), reply(b"500 does not exist", *sized(b""))],
    "no content type": [request(b"POST /a", *sized(b"x=1")), reply(b"200 ", *sized(b"x"))],
    "no body, no length": [request(b"POST /a"), reply(b"204 No Content"), *GET],
    "odd target": [request(b"GET //a/%2e%2E/b;c=%7e?x=%2f&&y=+|"), (BACKEND, OK)],
    "odd headers": [
        request(b"PURGE /a", b"x-b: 1\r\nX-a: \xe9\r\nx-b: 2\r\nTE: trailers\r\nX-None: \r\n"),
        reply(b"299 \xe9", b"Set-Cookie: a=1\r\nset-cookie: b=2\r\nContent-Length: 0\r\n"),
    ],
    "long header": [request(b"GET /a", b"X-Token: %s\r\n" % (b"t" * 100_000)), (BACKEND, OK)],
    "head": [request(b"HEAD /a"), reply(b"200 OK", b"Content-Length: 99\r\n"), *GET],
    "not modified": [request(), reply(b"304 Not Modified", b"Content-Length: 9\r\n"), *GET],
    "redirect": [request(), reply(b"302 Found", b"Location: /b\r\nContent-Length: 0\r\n"), *GET],
    "compressed": [
        request(b"POST /a", b"Content-Encoding: gzip\r\n" + sized(PACKED)[0], PACKED),
        reply(b"200 OK", b"Content-Encoding: gzip\r\n" + sized(PACKED)[0], PACKED),
    ],
    "large": [request(b"PUT /a", *sized(LARGE)), reply(b"200 OK", *sized(LARGE)), *GET],
    "chunks and trailers": [
        request(b"POST /a", CHUNKED, b"2;sig=1\r\nab\r\n1\r\nc\r\n0\r\nSum: 7\r\n\r\n"),
        reply(b"200 OK", CHUNKED, b"A\r\n0123456789\r\n0\r\nStatus: 0\r\n\r\n"),
        *GET,
    ],
    "streamed reply": [request(), reply(b"200 OK", CHUNKED), (BACKEND, b"1\r\na\r\n")],
    "interim": [request(), reply(b"103 Early Hints", b"Link: </a>\r\n"), (BACKEND, OK)],
    "continue": [EXPECTING, reply(b"100 Go on"), (DRIVER, b"abc"), (BACKEND, OK), *GET],
    "do not continue": [EXPECTING, reply(b"417 No", *sized(b"")), (BACKEND, HANGS_UP)],
    "answer before the body": [
        request(b"PUT /a", b"Content-Length: 3\r\n"),
        (BACKEND, OK),
        (DRIVER, b"abc"),
        *GET,
    ],
    "upgrade": [
        request(b"GET /a", b"Connection: Upgrade\r\nUpgrade: websocket\r\n"),
        reply(b"101 Switching", b"Connection: Upgrade\r\nUpgrade: websocket\r\n", b"\x81\x00"),
        (DRIVER, b"\x89\x00"),
        (BACKEND, b"\x8a\x00"),
    ],
    "upgrade refused": [request(b"GET /a", b"Upgrade: h2c\r\n"), (BACKEND, OK), *GET],
    "http 1.0": [request(), (BACKEND, b"HTTP/1.0 200 OK\r\n\r\nall"), (BACKEND, HANGS_UP)],
    "idle close": [*GET, (BACKEND, HANGS_UP)],
    "put is not replayed": [*GET, request(b"PUT /a"), (BACKEND, HANGS_UP)],
    "delete is not replayed": [*GET, request(b"DELETE /a"), (BACKEND, HANGS_UP)],
    "cut reply": [request(), (BACKEND, OK[:-1]), (BACKEND, HANGS_UP)],
    "not http": [request(), (BACKEND, b"SSH-2.0-x\r\n\r\n"), (BACKEND, HANGS_UP)],
    "long poll given up": [request(), (DRIVER, HANGS_UP)],
    "upload given up": [request(b"PUT /a", b"Content-Length: 3\r\n", b"a"), (DRIVER, HANGS_UP)],
}
# While a fault waits for its request, the relay reads each one whole before it passes it on.
BUFFERED = ("continue", "do not continue", "answer before the body", "upload given up")


def play(me, peer, turns, host):
    """Return what it got at each of the other's turns, and after its own last one."""
    got = []
    for who, data in turns:
        data = data and data.replace(b"HOST", host)
        if who == me and data is HANGS_UP:
            return got
        if who == me:
            peer.sendall(data)
        else:
            got.append(read_exactly(peer, len(data)) if data else read_until(peer, None))
    return got


def host_of(port):
    return b"localhost:%d" % port


def read_exactly(peer, size):
    data = b""
    while len(data) < size and (part := peer.recv(size - len(data))):
        data += part
    return data


@pytest.mark.parametrize(
    ("how", "tls", "armed"),
    [("gateway", False, False), ("gateway", True, True), ("proxy", True, False)],
)
def test_an_exchange_is_the_same_as_a_direct_one(tmp_path, monkeypatch, how, tls, armed):
    def serve(peer):
        got = play(BACKEND, peer, turns := scripts.get(), host_of(peer.getsockname()[1]))
        seen.put(got if turns[-1] == (BACKEND, HANGS_UP) else [*got, read_until(peer, None)])

    def outcome(turns, url, peer):
        scripts.put(turns)
        host = host_of(urlsplit(url).port)
        with peer:
            got = play(DRIVER, peer, turns, host)
        return [data.replace(host, b"HOST") for data in [*got, *seen.get(timeout=PATIENCE)]]

    scripts, seen = queue.Queue(), queue.Queue()
    with (
        backend(serve) as plain,
        backend(serve, tls) as url,
        Relay(how, tmp_path, monkeypatch, url) as relay,
    ):
        relay.inject(RequestFault("500", "no such shape") if armed else None)
        for name, turns in EXCHANGES.items():
            if not (armed and name in BUFFERED):
                direct = socket.create_connection(("127.0.0.1", urlsplit(plain).port), PATIENCE)
                expected = outcome(turns, plain, direct)
                assert (name, outcome(turns, url, relay.connect(url))) == (name, expected)
        assert len(relay.engine.requests) >= len(EXCHANGES)


def test_pipelined_requests_are_answered_in_order(tmp_path, monkeypatch):
    def echo(peer):
        while head := read_until(peer, b"\r\n\r\n"):
            peer.sendall(reply(b"200 OK", *sized(head.split()[1]))[1])

    with backend(echo) as url, Relay("gateway", tmp_path, monkeypatch, url) as relay:
        peer = relay.connect(url)
        peer.sendall(request(b"GET /1")[1] + request(b"GET /2")[1])
        assert b"\r\n\r\n/1HTTP" in read_until(peer, b"/2")


def test_a_request_that_expects_100_gets_it_once_while_a_fault_waits(tmp_path, monkeypatch):
    def serve(peer):
        read_until(peer, b"\r\n\r\n")
        peer.sendall(reply(b"100 Continue")[1])
        peer.sendall(OK if read_until(peer, b"abc") == b"abc" else b"")

    with backend(serve) as url, Relay("gateway", tmp_path, monkeypatch, url) as relay:
        relay.inject(RequestFault("500", "no such shape"))
        peer = relay.connect(url)
        peer.sendall(EXPECTING[1])
        assert read_until(peer, b"\r\n\r\n") == reply(b"100 Continue")[1]
        peer.sendall(b"abc")
        assert read_until(peer, None) == OK
