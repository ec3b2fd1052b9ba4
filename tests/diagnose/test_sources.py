"""Reading a cluster, and the dumps that tests/upstream/test_diagnose.py recorded."""

import json
import os
import threading
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from conformance.diagnose.causes import WORST_FIRST
from conformance.diagnose.objects import KINDS
from conformance.errors import RunError
from tests.diagnose.objects import NOW, csi_node, dump, node, pv, reply, va
from tests.support.running import ROOT
from tests.support.stuck import DUMPS, STUCK, causes, diagnose, findings


def recorded(name):
    return yaml.load((DUMPS / name).read_text(), yaml.CSafeLoader)["items"]


@pytest.fixture
def cluster(tmp_path):
    """An API server that gives one object a page, and notes every request."""

    class Handler(BaseHTTPRequestHandler):
        def parse_request(self):
            parsed = super().parse_request()
            server.requests.append((self.command, urlsplit(self.path).path))
            return parsed

        def do_GET(self):
            url = urlsplit(self.path)
            resource = url.path.rpartition("/")[2]
            items = [each for each in server.objects if KINDS[each["kind"]][1] == resource]
            start = int(parse_qs(url.query).get("continue", [0])[0])
            more = {"continue": str(start + 1)} if start + 1 < len(items) else {}
            self.send_response_only(server.statuses.get(resource, 200))
            self.send_header("Date", format_datetime(NOW, usegmt=True))
            self.end_headers()
            page = {"kind": "List", "metadata": more, "items": items[start : start + 1]}
            self.wfile.write(json.dumps(page).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.objects, server.statuses = [], [], {}
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [
                {"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
            ],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        server.option = f"--kubeconfig={tmp_path / 'kubeconfig'}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_each_cause_is_named_in_a_real_dump():
    assert causes(recorded("stuck.yaml"), DUMPS / "stuck.yaml") == STUCK
    assert set(STUCK.values()) == set(WORST_FIRST)


def test_a_healthy_cluster_with_an_attach_under_way_has_no_finding():
    pending = [
        each for each in recorded("healthy.yaml") if each.get("status") == {"attached": False}
    ]
    assert len(pending) == 1
    result = diagnose(DUMPS / "healthy.yaml")
    assert (result.exit_code, result.output) == (0, "Found nothing stuck.\n")


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "VolumeAttachment"])
def test_a_kind_that_a_dump_lacks_is_not_taken_for_gone(tmp_path, kind):
    path = dump(tmp_path, [each for each in recorded("healthy.yaml") if each["kind"] != kind])
    os.utime(path, (0, 2**32))  # As if it had been copied long after.
    assert findings(path) == []


def test_it_sends_nothing_but_get_and_needs_only_the_example_role(cluster):
    cluster.objects = [va("young", deleted=5), va(deleted=5, error=reply("NotFound")), pv(), node()]
    assert [(each["name"], each["cause"]) for each in findings(cluster.option)] == [
        ("va", "driver-not-found")
    ]
    assert {method for method, _ in cluster.requests} == {"GET"}
    role = yaml.safe_load((ROOT / "examples/diagnose-rbac.yaml").read_text())
    allowed = {resource for rule in role["rules"] for resource in rule["resources"]}
    assert {path.rpartition("/")[2] for _, path in cluster.requests} == allowed | {"version"}
    assert "secrets" not in allowed


def test_what_may_not_be_read_is_unknown_and_not_absent(cluster):
    cluster.objects = [va()]
    assert [each["cause"] for each in findings(cluster.option)] == ["node-gone"]
    cluster.statuses = {"nodes": 403, "csinodes": 403, "persistentvolumes": 403}
    result = diagnose(cluster.option)
    assert result.exit_code == 0
    assert "allowed to list persistentvolumes" in result.output


@pytest.mark.parametrize("statuses", [{"volumeattachments": 403}, {"nodes": 500}, {"pods": 401}])
def test_a_cluster_that_cannot_be_read_is_not_called_healthy(cluster, statuses):
    cluster.statuses = statuses
    with pytest.raises(RunError, match=f"{next(iter(statuses))} with"):
        diagnose(cluster.option)


@pytest.mark.parametrize(
    "objects", [[pv(deleted=600)], [pv(deleted=600), csi_node(), node(attached=["id-pv"])]]
)
def test_a_held_pv_is_not_explained_without_volume_attachments(tmp_path, objects):
    with pytest.raises(RunError, match="add volumeattachments"):
        diagnose(dump(tmp_path, objects))
