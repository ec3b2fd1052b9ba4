import bz2
import hashlib
import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from click.testing import CliRunner
from rattler import Subdir

from conformance.cli import setup
from conformance.errors import SetupError, UsageError
from conformance.install.assets import Cache, control_plane_programs, crane, kubelet
from conformance.install.channel import without_credentials
from tests.install.images import BuiltImage, file, layer, serving

SERVERS = ("1.20.3", "1.21.2", "1.34.0", "1.34.3", "1.34.10", "1.34.11rc1")


def printing(text):
    return f"#!/bin/sh\necho '{text}'\n".encode()


class Mirror(ThreadingHTTPServer):
    """A conda channel whose programs only print their versions."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mirror"
        self.files, self.index, self.requests, self.logins = {}, {}, [], set()
        self.stalled, self.resume = threading.Event(), None
        for version in SERVERS:
            programs = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
            self.add("kubernetes-server", version, programs, depends=["kubernetes-node"])
        self.add("kubernetes-node", "1.34.3", ["kubelet"])
        self.add("etcd", "3.4.16", ["etcd"])
        self.add("crane", "0.21.0", ["crane"])

    def add(self, name, version, programs, depends=(), content=None):
        content = content or printing(f"{name} v{version}")
        data = bz2.compress(layer(*(file(f"bin/{program}", content) for program in programs)))
        self.files[f"{name}-{version}-0.tar.bz2"] = data
        self.index[f"{name}-{version}-0.tar.bz2"] = {
            "name": name,
            "version": version,
            "build": "0",
            "build_number": 0,
            "depends": depends,
            "subdir": str(Subdir.current()),
            "size": len(data),
            "sha256": hashlib.sha256(data).hexdigest(),
        }
        self.files["repodata.json"] = json.dumps({"packages": self.index}).encode()

    @property
    def downloads(self):
        return [name for name in self.requests if name.endswith(".tar.bz2")]

    def handle_error(self, *_):
        """Some tests hang up on purpose."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        self.server.requests.append(name)
        self.server.logins.add(self.headers["Authorization"])
        data = self.server.files.get(name)
        self.send_response(404 if data is None else 200)
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        if self.server.resume and name.endswith(".tar.bz2"):
            self.wfile.write(data[:10])
            self.server.stalled.set()
            self.server.resume.wait()
        elif self.command == "GET":
            self.wfile.write(data or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror():
    with serving(Mirror()) as server:
        yield server


@pytest.fixture
def cache(tmp_path, mirror):
    return Cache(tmp_path / "cache", mirror.url)


def python(cache, code="", **environment):
    """A process of its own, because the HTTP client may read its environment only once."""
    install = "from conformance.install.assets import *; control_plane_programs(Cache(), None)"
    environment["CSI_CONFORMANCE_CACHE_DIR"] = str(cache.directory)
    environment["CSI_CONFORMANCE_CHANNEL"] = cache.channel
    return subprocess.Popen(
        [sys.executable, "-c", f"{install}; {code}"],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.parametrize(
    ("asked", "installed"),
    [(None, "1.34.10"), ("V1.34", "1.34.10"), ("v1.34.3", "1.34.3"), (" 1.21", "1.21.2")],
)
def test_installs_only_what_is_needed(asked, installed, cache, mirror, capsys):
    programs = control_plane_programs(cache, asked)
    assert (programs.kubernetes_version, programs.etcd_version) == (installed, "3.4.16")
    assert installed in subprocess.check_output([programs.controller_manager], text=True)
    assert mirror.downloads == [f"kubernetes-server-{installed}-0.tar.bz2", "etcd-3.4.16-0.tar.bz2"]
    assert not list(cache.root.rglob("kube-scheduler"))
    printed = capsys.readouterr()
    assert (printed.out, "\x1b" in printed.err) == ("", False)
    assert f"Downloading kubernetes-server {installed}" in printed.err


def test_cached_path_needs_no_network_and_no_rattler(cache, mirror):
    programs = control_plane_programs(cache, None)
    mirror.requests.clear()
    assert control_plane_programs(Cache(cache.directory, offline=True), "1.34") == programs
    said, _ = python(cache, "import sys; print('rattler' in sys.modules)").communicate()
    assert (said, mirror.requests) == ("False\n", [])


def test_offline_with_another_version_cached(cache):
    control_plane_programs(cache, "1.34.3")
    with pytest.raises(SetupError, match=r"lacks kubernetes-server 1\.34\.0; .* setup"):
        control_plane_programs(Cache(cache.directory, offline=True), "1.34.0")


def test_killed_install_heals(cache, mirror):
    mirror.resume = resume = threading.Event()
    with python(cache) as process:
        stalled = mirror.stalled.wait(60)
        process.kill()
    mirror.resume = None
    resume.set()
    assert stalled
    assert control_plane_programs(cache, None).kubernetes_version == "1.34.10"
    assert not list(cache.root.rglob("*.tar.bz2"))


@pytest.mark.parametrize("harm", [os.remove, lambda p: p.write_text(""), lambda p: p.chmod(0o644)])
def test_damaged_program_is_installed_again(harm, cache):
    harm(control_plane_programs(cache, None).etcd)
    assert b"3.4.16" in subprocess.check_output([control_plane_programs(cache, None).etcd])


def test_simultaneous_runs_download_once(cache, mirror):
    with ThreadPoolExecutor(3) as pool:
        found = set(pool.map(lambda _: control_plane_programs(cache, None), range(3)))
    assert (len(found), len(mirror.downloads)) == (1, 2)


def test_unavailable_version_lists_the_others(cache, mirror):
    with pytest.raises(SetupError, match=r"no kubernetes-server 1\.27 .*has 1\.21\.2, 1\.34\.10$"):
        control_plane_programs(cache, "1.27")
    assert mirror.downloads == []


@pytest.mark.parametrize("asked", ["", "latest", "1", "1.20", "1.3", "1.34.3.1", "1.34.*", "../x"])
def test_bad_version(asked, cache):
    with pytest.raises(UsageError, match="--kubernetes"):
        control_plane_programs(cache, asked)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda m: m.files.pop("etcd-3.4.16-0.tar.bz2"), "cannot download .*404"),
        (lambda m: m.files.update({"etcd-3.4.16-0.tar.bz2": b"x"}), "SHA-256"),
        (lambda m: m.files.update({"repodata.json": b"<html>"}), "cannot download"),
        (lambda m: m.files.clear(), "cannot download|has no"),
        (lambda m: m.add("etcd", "3.4.16", ["other"]), "has no bin/etcd"),
        (lambda m: m.add("etcd", "3.4.16", ["etcd"], content=b"\0"), "cannot run"),
    ],
)
def test_failed_download_is_one_message_without_credentials(harm, message, cache, mirror, capsys):
    harm(mirror)
    url = mirror.url.replace("//", "//me:hunter2@").replace("/mirror", "/t/tk-hunter3/mirror")
    with pytest.raises(SetupError, match=message) as error:
        control_plane_programs(Cache(cache.directory, url), None)
    stored = b"".join(path.read_bytes() for path in cache.root.rglob("*") if path.is_file())
    assert "hunter" not in f"{error.value}{capsys.readouterr()}{stored}{Cache(channel=url)}"
    assert not list(cache.root.rglob("etcd/*/etcd"))


def test_password_in_the_channel_reaches_the_mirror(cache, mirror):
    control_plane_programs(Cache(cache.directory, mirror.url.replace("//", "//me:pw@")), None)
    assert mirror.logins == {"Basic bWU6cHc="}


@pytest.mark.parametrize(
    ("channel", "shown"),
    [
        ("https://me:p%40ss@mirror.example/c", "https://***@mirror.example/c"),
        ("https://me:p@s/s@mirror.example/c", "https://***@mirror.example/c"),
        ("https://mirror.example/t/tk-1/c?sig=abc", "https://mirror.example/t/***/c?***"),
        ("conda-forge", "conda-forge"),
    ],
)
def test_without_credentials(channel, shown):
    assert without_credentials(channel, channel) == shown


def test_channel_in_a_folder(tmp_path, mirror):
    for subdir in (str(Subdir.current()), "noarch"):
        (folder := tmp_path / "my mirror" / subdir).mkdir(parents=True)
        for name, data in mirror.files.items():
            (folder / name).write_bytes(data)
    cache = Cache(tmp_path / "cache", str(tmp_path / "my mirror"))
    assert control_plane_programs(cache, None).etcd_version == "3.4.16"


def test_proxy_variable_is_honoured(cache, mirror):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        behind = Cache(cache.directory, f"http://127.0.0.1:{closed.getsockname()[1]}/mirror")
        proxy = mirror.url.removesuffix("/mirror")
        process = python(behind, http_proxy=proxy, HTTP_PROXY=proxy, no_proxy="", NO_PROXY="")
        said, _ = process.communicate()
    assert (process.returncode, len(mirror.downloads)) == (0, 2), said


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", None])
def test_ca_variable_is_honoured(variable, tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    authority, context, server = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Mirror()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    if variable:
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    with serving(server):
        process = python(Cache(tmp_path / "cache", server.url.replace("http", "https")))
        said, _ = process.communicate()
    assert (process.returncode == 0) == bool(variable), said


def test_cache_that_cannot_be_written(tmp_path, mirror):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError, match=r"cannot write to the cache .*--cache-dir"):
        control_plane_programs(Cache(tmp_path / "file", mirror.url), None)


@pytest.fixture
def own(tmp_path):
    (folder := tmp_path / "own").mkdir()
    for name, text in ("kube-apiserver", "Kubernetes v1.31.4"), ("etcd", "etcd Version: 3.5.9"):
        (folder / name).write_bytes(printing(text))
        (folder / name).chmod(0o755)
    return folder


def test_envtest_folder_wins(own, cache, mirror, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(own))
    for asked in (None, "1.31", "1.31.4"):
        programs = control_plane_programs(cache, asked)
        assert (programs.apiserver, programs.controller_manager) == (own / "kube-apiserver", None)
        assert (programs.kubernetes_version, programs.etcd_version) == ("1.31.4", "3.5.9")
    assert mirror.requests == []
    with pytest.raises(UsageError, match=r"1\.34, but KUBEBUILDER_ASSETS gives .* 1\.31\.4"):
        control_plane_programs(cache, "1.34")
    monkeypatch.setenv("TEST_ASSET_ETCD", str(own / "absent"))
    with pytest.raises(UsageError, match="TEST_ASSET_ETCD is set, but"):
        control_plane_programs(cache, None)


def test_one_program_of_the_users_and_one_of_ours(own, cache, mirror, monkeypatch):
    monkeypatch.setenv("TEST_ASSET_KUBE_APISERVER", str(own / "kube-apiserver"))
    programs = control_plane_programs(cache, None)
    assert (programs.kubernetes_version, programs.etcd_version) == ("1.31.4", "3.4.16")
    assert mirror.downloads == ["etcd-3.4.16-0.tar.bz2"]


def test_crane_from_path_else_from_the_channel(cache, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    installed = crane(cache)
    assert installed.is_relative_to(cache.root)
    (tmp_path / "crane").symlink_to(installed)
    assert crane(cache) == tmp_path / "crane"


@pytest.mark.skipif(sys.platform != "linux", reason="images hold Linux programs")
def test_a_kubelet_is_installed_without_being_run(cache, mirror, tmp_path):
    tell_tale = f"#!/bin/sh\n: >{tmp_path}/ran\necho v1.34.4\n".encode()
    mirror.add("kubernetes-node", "1.34.4", ["kubelet"], content=tell_tale)
    arguments = ["--kubelet=real", f"--cache-dir={cache.root}", f"--channel={mirror.url}"]
    assert "kubelet 1.34.4: " in CliRunner().invoke(setup.command, arguments).output
    assert not (tmp_path / "ran").exists()
    with pytest.raises(UsageError, match=r"needs Kubernetes 1\.29 or later"):
        kubelet(cache, "1.25.3")


def test_setup_fills_the_cache_for_offline_use(cache, tmp_path):
    image = BuiltImage(layer(file("app", printing("hi"))), Entrypoint=["/app"])
    options = ["--kubernetes", "1.21", "--kubernetes", "1.34", "--cache-dir", str(cache.root)]
    options += ["--image", image.save(tmp_path / "image.tar")]
    filled = CliRunner().invoke(setup.command, [*options, "--channel", cache.channel])
    checked = CliRunner().invoke(setup.command, [*options, "--offline"])
    assert (filled.exit_code, checked.exit_code, checked.stdout) == (0, 0, filled.stdout)
    assert all(word in filled.stdout for word in ("1.21.2", "1.34.10", "sha256:"))


@pytest.mark.parametrize(("subdir", "advised"), [("linux-64", False), ("osx-arm64", True)])
def test_another_platform_is_told_to_bring_its_own(subdir, advised, cache, mirror, monkeypatch):
    monkeypatch.setattr(Subdir, "current", lambda: Subdir(subdir))
    mirror.files["repodata.json"] = b'{"packages": {}}'
    with pytest.raises(SetupError, match=f"has no kubernetes-server 1.34 for {subdir}") as error:
        control_plane_programs(cache, None)
    assert ("only for Linux on x86-64. Here, set KUBEBUILDER_ASSETS" in str(error.value)) == advised
