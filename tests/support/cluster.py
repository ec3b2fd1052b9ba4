"""A stand-in for a user's cluster: controllers, the example's RBAC, and objects of its own."""

import json
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from conformance.history.events import CSI_NODE, PV, VA
from conformance.install.assets import Cache, control_plane_programs
from conformance.kube.client import Api, connect
from conformance.kube.control_plane import ControlPlane, control_plane
from conformance.process.children import Child, child_environment, private_directory
from mockdriver import Client
from mockdriver.support.loop import run
from tests.support.running import ROOT

NAMESPACE = "csi-conformance"


def eventually(condition, seconds=60):
    limit = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < limit, "waited in vain"
        time.sleep(0.05)
    return result


@dataclass
class UsersCluster:
    plane: ControlPlane
    api: Api
    directory: Path

    def request(self, method, path, body=None, **query):
        return run(self.api.request(method, path, body, query))

    def apply(self, manifest):
        for item in yaml.safe_load_all(manifest.read_text()):
            root = "/apis" if "/" in item["apiVersion"] else "/api"
            namespace = item["metadata"].get("namespace")
            scope = f"/namespaces/{namespace}" if namespace else ""
            path = f"{root}/{item['apiVersion']}{scope}/{item['kind'].lower()}s"
            self.request("POST", path, item, fieldValidation="Strict")

    def kubeconfig(self, account):
        tokens = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token"
        token = self.request("POST", tokens, {"spec": {}})["status"]["token"]
        path = self.directory / f"{account}.kubeconfig"
        self.plane.credentials.write_kubeconfig(path, self.plane.server, token)
        config = json.loads(path.read_text())
        config["contexts"][0]["context"]["namespace"] = NAMESPACE
        path.write_text(yaml.safe_dump(config))
        return path

    def objects(self):
        """The version of every object of the kinds that the suite or an attacher could touch."""
        paths = [self.api.path(kind) for kind in (VA, PV, CSI_NODE, "Node")]
        paths.append("/api/v1/secrets")
        return {
            (path, item["metadata"]["name"]): item["metadata"]["resourceVersion"]
            for path in paths
            for item in self.request("GET", path)["items"]
        }

    def start(self, name, argv):
        return Child(argv, self.directory / f"{name}.log", env=child_environment())

    @contextmanager
    def mock_and_attacher(self, attacher=None):
        """Start them as the example's pod does. Yield the mock's control address."""
        with private_directory() as folder, ExitStack() as stack:
            socket = folder / "csi.sock"
            serve = ["serve", f"--endpoint={socket}", "--control=127.0.0.1:0"]
            log = self.directory / "mock.log"
            log.unlink(missing_ok=True)
            stack.callback(self.start("mock", [sys.executable, "-m", "mockdriver", *serve]).kill)
            ready = eventually(lambda: [x for x in log.read_text().splitlines() if x[:1] == "{"])
            if attacher:
                flags = [f"--csi-address={socket}", f"--kubeconfig={self.kubeconfig('attacher')}"]
                stack.callback(self.start("attacher", [*attacher, *flags]).kill)
            yield json.loads(ready[0])["control"]


def mock_contents(control):
    with Client(control) as mock:
        state = mock.state()
        return state.volumes, state.nodes, mock.list_faults()


@contextmanager
def users_cluster():
    programs = control_plane_programs(Cache(), None)
    with (
        control_plane(programs, with_controllers=True) as plane,
        private_directory() as directory,
        ExitStack() as stack,
    ):
        cluster = UsersCluster(plane, run(connect(plane.cluster())), directory)
        stack.callback(lambda: run(cluster.api.aclose()))
        plane.credentials.write_kubeconfig(directory / "admin.kubeconfig", plane.server)
        controllers = [
            programs.controller_manager,
            f"--kubeconfig={directory / 'admin.kubeconfig'}",
            f"--flex-volume-plugin-dir={directory / 'flex'}",
            "--secure-port=0",
            "--leader-elect=false",
        ]
        stack.callback(cluster.start("controllers", controllers).kill)
        for name in ("mock-and-attacher.yaml", "suite-rbac.yaml"):
            cluster.apply(ROOT / "examples" / name)
        _add_bystanders(cluster)
        yield cluster


def _add_bystanders(cluster):
    source = {"driver": "precious.example", "volumeHandle": "precious"}
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": source}
    metadata = {"name": "precious", "finalizers": ["precious.example/keep"]}
    cluster.request("POST", cluster.api.path(PV), {"metadata": metadata, "spec": spec})
    spec = {
        "attacher": source["driver"],
        "nodeName": "n",
        "source": {"persistentVolumeName": "precious"},
    }
    cluster.request("POST", cluster.api.path(VA), {"metadata": metadata, "spec": spec})
    # Once the PV is available, the controller manager is at work.
    path = cluster.api.path(PV, "precious")
    eventually(lambda: cluster.request("GET", path)["status"]["phase"] == "Available")
