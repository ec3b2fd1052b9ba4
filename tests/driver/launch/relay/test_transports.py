"""What the two transports change in a request, and what the proxy opens."""

import ssl

import pytest

from conformance.driver.launch.relay.origin import Origin
from conformance.driver.launch.relay.transports import move_urls
from conformance.driver.launch.relay.trust import issue_certificates
from tests.support.drivers.relay import AUTHORITY, Relay, backend, read_until


def echo(peer):
    head = read_until(peer, b"\r\n\r\n")
    peer.sendall(b"HTTP/1.0 200 OK\r\nSet-Cookie: a=1; Secure; Domain=x; Path=/\r\n\r\n" + head)


@pytest.mark.parametrize(
    ("value", "moved"),
    [
        ("https://api.example/a", "http://127.0.0.1:9/a"),
        ("HTTPS://API.example:443/a", "http://127.0.0.1:9/a"),
        ("<https://api.example?page=2>; rel=next", "<http://127.0.0.1:9?page=2>; rel=next"),
        ("https://api.example:4430/a", None),
        ("https://api.example.org/a", None),
        ("/login?back=https://api.example/a", None),
    ],
)
def test_the_gateway_moves_the_back_ends_urls_in_headers(value, moved):
    old, new = Origin.of("https://api.example"), Origin.of("http://127.0.0.1:9")
    assert move_urls([(b"A", value.encode())], old, new) == [(b"A", (moved or value).encode())]


def test_the_gateway_names_the_real_host_and_frees_cookies(tmp_path, monkeypatch):
    with backend(echo, tls=True) as url, Relay("gateway", tmp_path, monkeypatch, url) as relay:
        peer = relay.connect(url)
        peer.sendall(b"GET /a HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        got = read_until(peer, None).decode()
    assert "Set-Cookie: a=1; Path=/\r\n" in got
    assert f"Host: {url.removeprefix('https://')}\r\n" in got


@pytest.mark.parametrize("named", [True, False])
def test_a_request_in_clear_text_loses_only_what_was_for_the_proxy(tmp_path, monkeypatch, named):
    with (
        backend(echo) as url,
        Relay("proxy", tmp_path, monkeypatch, url if named else "http://localhost:1") as relay,
    ):
        peer = relay.socket()
        peer.sendall(
            b"GET %s?a HTTP/1.1\r\nHost: h\r\n%s\r\n" % (url.encode(), relay.authorization)
        )
        assert read_until(peer, None).endswith(b"\r\n\r\nGET /?a HTTP/1.1\r\nHost: h\r\n\r\n")
    assert (len(relay.engine.requests), relay.engine.unopened) == (
        (1, set()) if named else (0, {url})
    )


def test_a_host_that_is_not_named_is_tunnelled_unopened(tmp_path, monkeypatch):
    with (
        backend(echo, tls=True) as named,
        backend(echo, tls=True) as other,
        Relay("proxy", tmp_path, monkeypatch, named) as relay,
    ):
        issuers = []
        for url in (named, other):
            peer = relay.connect(url)
            issuers.append(str(peer.getpeercert()["issuer"]))
            peer.sendall(b"GET /a HTTP/1.1\r\nHost: h\r\n\r\n")
            assert b"GET /a" in read_until(peer, None)
    assert ["csi-conformance" in issuer for issuer in issuers] == [True, False]
    assert [request.origin for request in relay.engine.requests] == [named]
    assert relay.engine.unopened == {other}
    assert not [path for path in tmp_path.iterdir() if "PRIVATE KEY" in path.read_text()]


@pytest.mark.parametrize("login", [b"", b"Proxy-Authorization: Basic ZHJpdmVyOng=\r\n"])
@pytest.mark.parametrize("line", ["CONNECT {host}", "GET http://{host}/"])
def test_the_proxy_needs_its_password(tmp_path, monkeypatch, line, login):
    seen = []
    with backend(seen.append) as url, Relay("proxy", tmp_path, monkeypatch, url) as relay:
        peer, line = relay.socket(), line.format(host=url.removeprefix("http://")).encode()
        peer.sendall(b"%s HTTP/1.1\r\nHost: h\r\n%s\r\n" % (line, login))
        assert read_until(peer, None).startswith(b"HTTP/1.1 407")
    assert seen == []


def test_a_driver_that_does_not_trust_the_proxy_is_told_how_to(tmp_path, monkeypatch):
    with Relay("proxy", tmp_path, monkeypatch, "https://localhost:1") as relay:
        peer, context = relay.socket(), ssl.create_default_context()
        AUTHORITY.configure_trust(context)
        peer.sendall(b"CONNECT localhost:1 HTTP/1.0\r\n%s\r\n" % relay.authorization)
        read_until(peer, b"\r\n\r\n")
        with peer.dup() as plain:
            with pytest.raises(ssl.SSLCertVerificationError):
                context.wrap_socket(peer, server_hostname="localhost")
            plain.settimeout(None)
            read_until(plain, None)
    assert "SSL_CERT_FILE" in relay.engine.trouble


def test_a_hosts_key_passes_through_no_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    _, contexts = issue_certificates(["api.example", "192.0.2.1"])
    assert len(contexts) == 2
