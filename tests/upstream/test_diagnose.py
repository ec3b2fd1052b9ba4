"""Each cause of `diagnose`, produced by v4.12.0 and the controller manager. It takes 4 minutes.

It needs `kubectl`. With CSI_RECORD_DUMPS=1 it also replaces the dumps that CI judges.
"""

import os
import subprocess
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import yaml

from conformance.kube.client import MERGE_PATCH, ApiError
from mockdriver import Config, MockDriver
from mockdriver.support.loop import run
from tests.support.cluster import NAMESPACE, eventually, users_cluster
from tests.support.running import ROOT
from tests.support.stuck import DUMPS, STUCK, causes

KINDS = "volumeattachments,pv,nodes,csinodes,csidrivers,leases,pods,pvc"
STORAGE, CORE, DEFAULT = "/apis/storage.k8s.io/v1", "/api/v1", "/api/v1/namespaces/default"
NODE_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
UNPUBLISH, PUBLISH = "ControllerUnpublishVolume", "ControllerPublishVolume"
EBS = "ebs.csi.aws.com"
NODES = ("old", "new", "replaced", "gone", "unknown", "dead")
FIRST_NODE = {
    "node-replaced": "replaced",
    "node-replaced-in-use": "replaced",
    "node-gone": "gone",
    "node-id-unknown": "unknown",
    "still-in-use": "dead",
}
VOLUMES = [
    *dict.fromkeys(name for _, name in STUCK if "/" not in name and "-next" not in name),
    "still-in-use",
    "healthy",
]
OWN_DRIVER = ("no-attacher", "attach-not-required", "pv-held")
"""These change their attacher, so they cannot share one."""


def driver_of(volume):
    if volume in ("in-tree", "inline"):
        return EBS
    return f"{volume if volume in OWN_DRIVER else 'disk'}.csi.example.org"


def handle_of(volume):
    return {"in-tree": "vol-0a1", "inline": "vol-0b2"}.get(volume, f"vol-{volume}")


class World:
    """Plays the kubelets and the users. The controller manager and the attachers are real."""

    def __init__(self, cluster, attacher, stack):
        self.cluster, self.request, self.stack = cluster, cluster.request, stack
        self.attacher, self.attachers, self.mocks = attacher, {}, {}
        self.alive = list(NODES)
        self.admin = cluster.directory / "admin.kubeconfig"
        for driver in dict.fromkeys(map(driver_of, VOLUMES)):
            config = Config(
                name=driver,
                nodes=[f"i-{node}" for node in NODES],
                volumes=[*map(handle_of, VOLUMES), "vol-fresh"],
                missing_volume="not_found",
                missing_node="not_found",
            )
            self.mocks[driver] = stack.enter_context(MockDriver(config))
            self.add_driver(driver, attach_required=True)
            self.start_attacher(driver)
        for node in NODES:
            self.add_node(node)
        secret = {"metadata": {"name": "login"}, "stringData": {"key": "value"}}
        self.request("POST", f"{DEFAULT}/secrets", secret)
        eventually(lambda: self.request("GET", f"{DEFAULT}/serviceaccounts")["items"])

    def patch(self, path, body):
        return run(self.cluster.api.request("PATCH", path, body, None, MERGE_PATCH))

    def add_driver(self, name, attach_required):
        body = {"metadata": {"name": name}, "spec": {"attachRequired": attach_required}}
        self.request("POST", f"{STORAGE}/csidrivers", body)

    def start_attacher(self, driver, *flags):
        flags = flags or ("--leader-election", f"--leader-election-namespace={NAMESPACE}")
        argv = [self.attacher, f"--csi-address={self.mocks[driver].endpoint}", "--timeout=5s"]
        argv += [f"--kubeconfig={self.admin}", *flags]
        self.attachers[driver] = self.cluster.start(driver, argv)
        self.stack.callback(self.attachers[driver].kill)

    def add_node(self, name):
        annotations = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": now()}
        status = {"conditions": [ready | {"lastTransitionTime": now()}]}
        body = {"metadata": {"name": name, "annotations": annotations}, "status": status}
        self.request("POST", f"{CORE}/nodes", body)
        self.request("POST", NODE_LEASES, {"metadata": {"name": name}, "spec": {}})
        self.register(name, f"i-{name}")

    def register(self, node, node_id):
        annotations = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
        drivers = [{"name": driver, "nodeID": node_id} for driver in self.mocks]
        body = {"metadata": {"name": node, "annotations": annotations}}
        self.request("POST", f"{STORAGE}/csinodes", body | {"spec": {"drivers": drivers}})

    def remove_node(self, name):
        self.alive.remove(name)
        for path in (f"{CORE}/nodes", f"{STORAGE}/csinodes", NODE_LEASES):
            self.request("DELETE", f"{path}/{name}")

    def heartbeat(self):
        for node in self.alive:
            self.patch(f"{NODE_LEASES}/{node}", {"spec": {"renewTime": now(".%f")}})

    def wait(self, condition):
        return eventually(lambda: self.heartbeat() or condition() or time.sleep(2), 200)

    def add_volume(self, name):
        size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"]}
        source = {"csi": {"driver": driver_of(name), "volumeHandle": handle_of(name)}}
        if name == "secret-gone":
            source["csi"]["controllerPublishSecretRef"] = {"name": "login", "namespace": "default"}
        if name == "in-tree":
            source = {"awsElasticBlockStore": {"volumeID": f"aws://zone-a/{handle_of(name)}"}}
        claim = {"claimRef": {"name": name, "namespace": "default"}}
        named = {"metadata": {"name": name}}
        spec = {"capacity": size} | modes | source | claim
        self.request("POST", f"{CORE}/persistentvolumes", named | {"spec": spec})
        spec = {"resources": {"requests": size}, "volumeName": name} | modes
        self.request("POST", f"{DEFAULT}/persistentvolumeclaims", named | {"spec": spec})

    def add_pod(self, name, volume, node):
        source = {"persistentVolumeClaim": {"claimName": volume}}
        if volume == "inline":
            source = {"awsElasticBlockStore": {"volumeID": handle_of(volume)}}
        spec = {
            "nodeName": node,
            "automountServiceAccountToken": False,
            "containers": [{"name": "app", "image": "app"}],
            "volumes": [{"name": "data"} | source],
        }
        self.request("POST", f"{DEFAULT}/pods", {"metadata": {"name": name}, "spec": spec})

    def delete_pod(self, name):
        self.request("DELETE", f"{DEFAULT}/pods/{name}", gracePeriodSeconds="0")

    def attachment(self, volume):
        for each in self.request("GET", f"{STORAGE}/volumeattachments")["items"]:
            if each["spec"]["source"].get("persistentVolumeName", "inline") == volume:
                return each | {"path": f"{STORAGE}/volumeattachments/{each['metadata']['name']}"}
        return {}

    def run_pods(self, volumes):
        for volume in volumes:
            if volume != "inline":
                self.add_volume(volume)
            self.add_pod(volume, volume, FIRST_NODE.get(volume, "old"))
        for volume in volumes:
            self.wait(lambda v=volume: self.attachment(v).get("status", {}).get("attached"))
            self.patch(f"{DEFAULT}/pods/{volume}/status", {"status": {"phase": "Running"}})

    def judged(self, name, reader):
        """What `diagnose` finds in the cluster, and in its dump."""
        self.heartbeat()
        argv = ["kubectl", f"--kubeconfig={self.admin}", "get", "-A", "-o", "yaml", KINDS]
        argv.append(f"--cache-dir={self.cluster.directory}")
        text = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
        path = (DUMPS if os.environ.get("CSI_RECORD_DUMPS") else self.cluster.directory) / name
        path.write_text(text)
        objects = yaml.load(text, yaml.CSafeLoader)["items"]
        return causes(objects, "--kubeconfig", reader), causes(objects, path)


def now(fraction=""):
    return datetime.now(UTC).strftime(f"%Y-%m-%dT%H:%M:%S{fraction}Z")


def reader_of(cluster):
    cluster.apply(ROOT / "examples/diagnose-rbac.yaml")
    account = {"name": "reader", "namespace": NAMESPACE}
    cluster.request("POST", f"{CORE}/namespaces/{NAMESPACE}/serviceaccounts", {"metadata": account})
    binding = {
        "metadata": {"name": "reader"},
        "roleRef": {"kind": "ClusterRole", "name": "csi-conformance-diagnose"},
        "subjects": [{"kind": "ServiceAccount"} | account],
    }
    cluster.request("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
    return cluster.kubeconfig("reader")


def break_everything(world):
    request, disk = world.request, world.mocks[driver_of("healthy")]

    def fault(rpc, volume, **keys):
        match = {"volume_id": handle_of(volume)}
        world.mocks[driver_of(volume)].add_fault({"rpc": rpc, "match": match} | keys)

    disk.delete_volume(handle_of("driver-not-found"))
    request("DELETE", f"{STORAGE}/csinodes/replaced")
    world.register("replaced", "i-replacement")  # The driver does not know it.
    for node, volume in (("gone", "node-gone"), ("dead", "still-in-use")):
        in_use = [f"kubernetes.io/csi/{driver_of(volume)}^{handle_of(volume)}"]
        world.patch(f"{CORE}/nodes/{node}/status", {"status": {"volumesInUse": in_use}})
    world.alive.remove("dead")
    world.remove_node("gone")
    world.remove_node("unknown")
    world.patch(world.attachment("node-id-unknown")["path"], {"metadata": {"annotations": None}})
    request("DELETE", f"{CORE}/persistentvolumes/pv-gone")
    world.patch(f"{CORE}/persistentvolumes/pv-gone", {"metadata": {"finalizers": None}})
    request("DELETE", f"{DEFAULT}/secrets/login")
    fault(UNPUBLISH, "timeouts", reply="timeout")
    for volume in ("detach-error", "in-tree", "inline"):
        fault(UNPUBLISH, volume, reply="INTERNAL", message="the array is in maintenance")
    fault(PUBLISH, "attach-error", reply="RESOURCE_EXHAUSTED", message="no free slot")
    world.add_volume("attach-error")
    world.add_pod("attach-error", "attach-error", "old")
    world.attachers[driver_of("no-attacher")].kill()
    held = world.attachment("foreign-finalizer")
    finalizers = [*held["metadata"]["finalizers"], "backup.example.org/keep"]
    world.patch(held["path"], {"metadata": {"finalizers": finalizers}})

    driver = driver_of("attach-not-required")
    world.attachers[driver].kill()
    world.mocks[driver].configure(capabilities=["CREATE_DELETE_VOLUME"])
    request("DELETE", f"{STORAGE}/csidrivers/{driver}")
    world.add_driver(driver, attach_required=False)
    world.start_attacher(driver, "--leader-election=false")
    request("DELETE", world.attachment("attach-not-required")["path"])

    for volume in VOLUMES:
        if volume not in ("healthy", "attach-error", "node-replaced-in-use"):
            with suppress(ApiError):  # The pods of a node that is gone are collected.
                world.delete_pod(volume)
        if ("Pod", f"default/{volume}-next") in STUCK:
            world.add_pod(f"{volume}-next", volume, "new")
    world.wait(lambda: not world.attachment("pv-held"))
    world.attachers[driver_of("pv-held")].kill()
    for volume in ("pv-held", "driver-not-found"):
        request("DELETE", f"{DEFAULT}/persistentvolumeclaims/{volume}")
        request("DELETE", f"{CORE}/persistentvolumes/{volume}")


def test_each_cause_is_named_from_the_cluster_and_from_its_dump(binary):
    with users_cluster() as cluster, ExitStack() as stack:
        world, reader = World(cluster, binary("v4.12.0"), stack), reader_of(cluster)
        for kind in (f"{STORAGE}/volumeattachments", f"{CORE}/persistentvolumes"):
            world.patch(f"{kind}/precious", {"metadata": {"finalizers": None}})
            cluster.request("DELETE", f"{kind}/precious")
        world.run_pods([volume for volume in VOLUMES if volume != "attach-error"])
        disk = world.mocks[driver_of("fresh")]
        with disk.fault(rpc=PUBLISH, reply="hold") as hold:
            world.add_volume("fresh")
            world.add_pod("fresh", "fresh", "new")
            world.wait(lambda: hold.fired)
            assert world.judged("healthy.yaml", reader) == ({}, {})

        break_everything(world)
        end = time.monotonic() + 130  # Silence becomes a finding after two minutes.
        world.wait(lambda: time.monotonic() > end)
        assert world.judged("stuck.yaml", reader) == (STUCK, STUCK)
