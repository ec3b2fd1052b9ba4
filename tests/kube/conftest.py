"""A TLS server that stands in for an API server, and kubeconfigs that lead to it."""

import base64
import json
import os
import ssl
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
import yaml

from conformance.kube.client import Api
from conformance.kube.kubeconfig import load_cluster
from mockdriver.support.loop import run
from tests.install.images import serving

AUTHORITY = trustme.CA()


def encoded(blob):
    return base64.b64encode(blob.bytes()).decode()


class Handler(BaseHTTPRequestHandler):
    """Answers with who is asking, once the server's queue of `replies` is empty."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        names = (self.connection.getpeercert() or {}).get("subjectAltName", [("", None)])
        who = self.headers.get("Authorization", names[0][1])
        self.server.requests.append((self.path, who, body))
        usual = 200, {}, {"kind": "Who", "who": who}
        status, headers, reply = self.server.replies.pop(0) if self.server.replies else usual
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("127.0.0.1", "api.test").configure_cert(tls)
    AUTHORITY.configure_trust(tls)
    tls.verify_mode = ssl.CERT_OPTIONAL
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.url, server.requests, server.replies = f"https://127.0.0.1:{server.server_port}", [], []
    with serving(server):
        yield server


@pytest.fixture
def load(server, tmp_path):
    """Write a kubeconfig with this user and these changes to its cluster, and load it."""

    def load(user, cluster=(), context=None):
        entry = {"server": server.url, "certificate-authority-data": encoded(AUTHORITY.cert_pem)}
        config = {
            "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": entry | dict(cluster)}],
            "users": [{"name": "u", "user": user}, {"name": "unused", "user": {"exec": "junk"}}],
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        (tmp_path / "scratch").mkdir(exist_ok=True)
        return load_cluster(tmp_path / "config", context, tmp_path / "scratch").cluster

    return load


def who(cluster):
    async def ask():
        async with aclosing(Api(cluster)) as api:
            return (await api.request("GET", "/who"))["who"]

    return run(ask())


def plugin(folder, **status):
    """A user whose exec plugin prints `status`, and adds a line to the file `runs` each time."""
    version = "client.authentication.k8s.io/v1"
    reply = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    (folder / "reply").write_text(json.dumps(reply))
    (folder / "plugin").write_text('#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$LOG"\ncat "$1"\n')
    (folder / "plugin").chmod(0o755)
    variables = [{"name": "LOG", "value": "runs"}, {"name": "EMPTY", "value": ""}]
    return {
        "exec": {"apiVersion": version, "command": "./plugin", "args": ["reply"], "env": variables}
    }
