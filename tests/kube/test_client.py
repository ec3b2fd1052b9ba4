"""What our own client does about throttling, tokens that change, and HTTP proxies."""

import pickle
import socket
from datetime import UTC, datetime, timedelta

import pytest
from yarl import URL

from conformance.errors import UsageError
from conformance.kube.client import ApiError
from conformance.kube.http_proxy import choose_proxy
from tests.kube.conftest import plugin, who

THROTTLED = 429, {"Retry-After": "0"}, {"kind": "Status", "message": "slow down"}
REFUSED = 401, {}, {"kind": "Status", "message": "Unauthorized"}


def runs(folder):
    return len((folder / "runs").read_text().splitlines())


def test_a_throttled_request_is_retried_but_not_for_ever(load, server):
    server.replies += [THROTTLED] * 3
    assert who(load({"token": "t"})) == "Bearer t"
    server.replies += [THROTTLED] * 11
    with pytest.raises(ApiError, match="429: slow down"):
        who(load({"token": "t"}))


@pytest.mark.parametrize(("seconds", "expected"), [(240, 1), (None, 1), (-1, 4)])
def test_an_exec_token_is_kept_until_it_expires(seconds, expected, load, tmp_path):
    expiry = seconds and f"{datetime.now(UTC) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"
    cluster = load(plugin(tmp_path, token="t", expirationTimestamp=expiry))
    assert [who(cluster) for _ in range(3)] == ["Bearer t"] * 3
    assert runs(tmp_path) == expected


def test_a_refused_token_is_renewed_once(load, server, tmp_path):
    cluster = load(plugin(tmp_path, token="old"))
    plugin(tmp_path, token="new")
    server.replies += [REFUSED]
    assert who(cluster) == "Bearer new"
    server.replies += [REFUSED] * 2
    with pytest.raises(ApiError, match="401"):
        who(cluster)
    assert runs(tmp_path) == 3


def test_copies_of_a_cluster_share_each_run_of_the_plugin(load, server, tmp_path):
    cluster = load(plugin(tmp_path, token="old"))
    workers = [pickle.loads(pickle.dumps(cluster)) for _ in range(3)]
    assert [who(worker) for worker in workers] == ["Bearer old"] * 3
    assert runs(tmp_path) == 1
    plugin(tmp_path, token="new")
    for worker in workers:
        server.replies += [REFUSED]
        assert who(worker) == "Bearer new"
    assert runs(tmp_path) == 2


def test_a_token_file_is_read_again_and_may_be_missing_for_a_moment(load, tmp_path):
    (file := tmp_path / "token").write_text("first")
    cluster = load({"tokenFile": "token", "token": "stale"})
    assert who(cluster) == "Bearer first"
    file.write_text("second\n")
    assert who(cluster) == "Bearer second"
    file.write_text("")
    assert who(cluster) == "Bearer second"
    file.unlink()
    assert who(cluster) == "Bearer second"


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("10.1.2.3:6443", "", False),
        ("10.1.2.3:6443", "a.test, 10.0.0.0/8", True),
        ("11.1.2.3:6443", "10.0.0.0/8", False),
        ("10.1.2.3:6443", "10.1.2.3:6443", True),
        ("10.1.2.3:6443", "10.1.2.3:443", False),
        ("[fd00::1]:6443", "fd00::/8", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
        ("[fd00::1]:6443", "[fd00::1]:443", False),
        ("[fd00::1]:6443", "fd00::1,10.0.0.0/8", True),
        ("api.k8s.test", "API.k8s.test:443", True),
        ("api.k8s.test:6443", "api.k8s.test:443", False),
        ("api.k8s.test", "k8s.test", True),
        ("api.k8s.test", "*.k8s.test", True),
        ("k8s.test", ".k8s.test", False),
        ("notk8s.test", "k8s.test,", False),
        ("api.k8s.test", "*", True),
        ("localhost:6443", "", True),
        ("127.0.0.2", "", True),
        ("[::1]", "", True),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(server, no_proxy, direct, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    expected = None if direct else "http://proxy.test:3128"
    assert choose_proxy(URL(f"https://{server}"), None) == expected


def test_requests_go_to_the_proxy_and_its_password_is_not_shown(load):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        with pytest.raises(ApiError, match=f"cannot reach .*{port}") as error:
            who(load({"token": "t"}, {"proxy-url": f"http://me:hunter2@127.0.0.1:{port}"}))
    assert "hunter2" not in str(error.value)


def test_a_socks_proxy_is_refused_by_name(load, monkeypatch):
    proxy = "socks5://me:hunter2@127.0.0.1:1"
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    for cluster, source in (
        ({"proxy-url": proxy}, "proxy-url"),
        ({"server": "https://api.test"}, "HTTPS_PROXY"),
    ):
        with pytest.raises(UsageError, match=f"{source} names a socks5:// proxy") as error:
            load({"token": "t"}, cluster)
        assert "hunter2" not in str(error.value)
