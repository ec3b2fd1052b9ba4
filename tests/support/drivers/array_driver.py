"""A CSI driver for `storage_array`: array_driver.py URL [QUIRK...]. With no quirk it is correct.

Like many real drivers, it prints a request that fails, credentials and all.
"""

import base64
import gzip
import http.client
import json
import os
import select
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from mockdriver.protocol.methods import METHODS

CREDENTIALS = {"header": "h3ader-planted", "query": "qu3ry-planted", "body": "b0dy-planted"}
QUIRKS = {
    # Wrong.
    "unreadable-is-gone": "a disk that cannot be looked up counts as deleted",
    "lost-job-is-done": "a detach job that cannot be polled counts as finished",
    "repeat-is-done": "it repeats a request that got no reply, and takes the conflict for success",
    "unreachable-host-is-gone": "after a failed job, a host that cannot be read counts as gone",
    "keeps-lock": "a failed request leaves the disk's lock held",
    "busy-host-is-done": "a detach that the host is too busy for counts as finished",
    "forgets-jobs": "it trusts its lock, and never asks whether a disk has a job",
    "leaves-with-caller": "it stops polling, and unlocks, when its caller has gone",
    "rolls-back-late": "it undoes an attach whose caller has gone, just after the retry's OK",
    "fires-and-forgets": "it does not wait for a detach job",
    "attaches-later": "it does not wait for an attach job",
    "denied-is-gone": "a disk that it may not read counts as deleted",
    "one-login": "it keeps a session that has been refused",
    "rests-when-denied": "once the array has refused it, it refuses calls for an hour",
    "missing-host-is-internal": "a publish to a host that does not exist gets INTERNAL",
    "dies-on-missing-host": "it exits on an unpublish for a host that does not exist",
    "dies-on-dropped": "it exits when the array drops a connection",
    # Awkward, but right.
    "retries": "it repeats a look-up that fails",
    "strict-hosts": "it cannot find a host whose ID is not a number",
    "strict-names": "it creates only disks whose names start with k8s-",
    "logs-in": "it logs in once it has opened its socket, and exits if that fails",
    "has-session": "it sends a session with each request, and renews one that is refused",
    "parses-hosts": "it publishes only to hosts of two digits, and looks no other up",
    "backs-off": "it hangs up when its caller has gone, and refuses calls for a while after that",
    "cleans-up": "it detaches after an attach that the array was too busy for",
    "slow": "it polls slowly",
    "takes-unclaimed": "it takes a disk from a host that has no VolumeAttachment in $KUBECONFIG",
}


class Failure(Exception):
    """A status code's name, and a message."""


def _readable(peer):
    return select.select([peer], [], [], 0.02)[0]


def _claiming_nodes():
    if "KUBECONFIG" not in os.environ:
        return []
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    tls = ssl.create_default_context(cadata=authority)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    api = http.client.HTTPSConnection(urlsplit(cluster["server"]).netloc, context=tls)
    headers = {"Authorization": f"Bearer {user['token']}"}
    api.request("GET", "/apis/storage.k8s.io/v1/volumeattachments", headers=headers)
    return [each["spec"]["nodeName"] for each in json.load(api.getresponse())["items"]]


class ArrayDriver:
    def __init__(self, url, quirks):
        assert set(quirks) <= QUIRKS.keys()
        self.url, self.quirks, self.to_undo = url, quirks, False
        self.locks, self.local = {}, threading.local()
        self.session, self.rests_until = "", 0

    def http(self, method, url, body=None):
        for _ in range(2):
            if "has-session" in self.quirks and not self.session:
                self.session = self.request("POST", "login")[1].get("session", "")
            reply = self.request(method, url, body)
            if reply[0] != 401 or "one-login" in self.quirks:
                break
            self.session = ""
        if reply[0] in (401, 403) and "denied-is-gone" in self.quirks:
            return 404, {}, {}
        if reply[0] == 401 and "rests-when-denied" in self.quirks:
            self.rests_until = time.monotonic() + 3600
        if reply[0] in (400, 401, 403):
            raise Failure("INTERNAL", f"the array answered {reply[0]}")
        return reply

    def request(self, method, url, body=None):
        url = urlsplit(url if "://" in url else f"{self.url}/{url}")
        target = f"{url.path}?signature={CREDENTIALS['query']}"
        headers = {"Authorization": f"Bearer {CREDENTIALS['header']}", "X-Session": self.session}
        sent = json.dumps(body | {"password": CREDENTIALS["body"]}) if body else None
        for _ in range(3 if "retries" in self.quirks and method == "GET" else 1):
            connection = vars(self.local).setdefault(
                url.netloc, http.client.HTTPConnection(url.netloc)
            )
            try:
                connection.request(method, target, sent, headers)
                while "backs-off" in self.quirks and not _readable(connection.sock):
                    if not self.local.context.is_active():
                        raise ConnectionAbortedError
                reply = connection.getresponse()
                data, problem = reply.read(), reply.status
                if reply.status in (401, 403):
                    return reply.status, {}, {}
                if reply.status not in (429, 500, 503):
                    return reply.status, json.loads(gzip.decompress(data)), reply.headers
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                problem = type(error).__name__
                if "dies-on-dropped" in self.quirks:
                    os._exit(3)
        print(message := f"{problem} from {method} {target} {headers} {sent}", flush=True)
        raise Failure("INTERNAL", message)

    @contextmanager
    def locked(self, disk):
        lock = self.locks.setdefault(disk, threading.Lock())
        if time.monotonic() < self.rests_until:
            raise Failure("UNAVAILABLE", "backing off")
        if not lock.acquire(blocking=False):
            raise Failure("ABORTED", "another call has the disk")
        try:
            yield
        except Failure as failure:
            if "backs-off" in self.quirks and failure.args[0] == "CANCELLED":
                self.rests_until = time.monotonic() + 0.5
            if "keeps-lock" in self.quirks and failure.args[0] == "INTERNAL":
                lock = threading.Semaphore()
            raise
        finally:
            lock.release()

    def disk(self, id):
        status, disk, _ = self.http("GET", f"disks/{id}")
        if disk.get("busy") and "forgets-jobs" not in self.quirks:
            raise Failure("ABORTED", "the disk has a job")
        return disk if status == 200 else None

    def run_job(self, disk, host, attach, context):
        wrong = () if attach else self.quirks
        job = {"disk": disk, "host": host, "attach": attach}
        try:
            status, _, headers = self.http("POST", "jobs", job)
        except Failure:
            if "repeat-is-done" in wrong and self.http("POST", "jobs", job)[0] == 409:
                return
            if "unreachable-host-is-gone" in wrong:
                try:
                    self.http("GET", f"hosts/{host}")
                except Failure:
                    return
            raise
        if status == 423 and "busy-host-is-done" in wrong:
            return
        if status == 423 and attach and "cleans-up" in self.quirks:
            self.run_job(disk, host, False, context)
        if status != 202:
            raise Failure("RESOURCE_EXHAUSTED" if status == 507 else "ABORTED", str(status))
        while ("attaches-later" if attach else "fires-and-forgets") not in self.quirks:
            time.sleep(0.1 if "slow" in self.quirks else 0.005)
            if "leaves-with-caller" in self.quirks and not context.is_active():
                raise Failure("CANCELLED", "the caller has gone")
            try:
                if self.http("GET", headers["Location"])[1]["done"]:
                    return
            except Failure:
                if "lost-job-is-done" in wrong:
                    return
                raise

    def ControllerPublishVolume(self, request, context):
        id, host = request.volume_id, request.node_id
        if not (id and host and request.HasField("volume_capability")):
            raise Failure("INVALID_ARGUMENT", "the request is incomplete")
        with self.locked(id):
            if not (disk := self.disk(id)) or ("parses-hosts" in self.quirks and len(host) != 2):
                raise Failure("NOT_FOUND", "there is no such disk or host")
            if self.http("GET", f"hosts/{host}")[0] == 404:
                wrong = "missing-host-is-internal" in self.quirks
                raise Failure("INTERNAL" if wrong else "NOT_FOUND", "there is no such host")
            holder = disk["host"] if disk["host"] != host else None
            if holder and "takes-unclaimed" in self.quirks and holder not in _claiming_nodes():
                self.run_job(id, holder, False, context)
                disk["host"] = None
            if disk["host"] is None:
                self.run_job(id, host, True, context)
                self.to_undo = "rolls-back-late" in self.quirks and not context.is_active()
            elif disk["host"] == host and self.to_undo:
                job, self.to_undo = {"disk": id, "host": host, "attach": False}, False
                threading.Timer(0.05, self.http, ("POST", "jobs", job)).start()
            elif disk["host"] != host:
                raise Failure("FAILED_PRECONDITION", f"{disk['host']} has the disk")

    def ControllerUnpublishVolume(self, request, context):
        id, host = request.volume_id, request.node_id
        if not id:
            raise Failure("INVALID_ARGUMENT", "the request is incomplete")
        if "strict-hosts" in self.quirks and host and not host.isdigit():
            raise Failure("NOT_FOUND", "that is no host's ID")
        if "dies-on-missing-host" in self.quirks and host:  # noqa: SIM102
            if self.http("GET", f"hosts/{host}")[0] == 404:
                print("fatal: the host has no ports", flush=True)
                os._exit(7)
        with self.locked(id):
            try:
                disk = self.disk(id)
            except Failure as failure:
                if "unreadable-is-gone" not in self.quirks or failure.args[0] != "INTERNAL":
                    raise
                disk = None
            if disk and disk["host"] and host in ("", disk["host"]):
                self.run_job(id, disk["host"], False, context)

    def CreateVolume(self, request, context):
        if "strict-names" in self.quirks and not request.name.startswith("k8s-"):
            raise Failure("UNKNOWN", "names start with k8s-")
        if request.volume_capabilities[0].access_mode.mode != 1:
            raise Failure("INVALID_ARGUMENT", "a disk has one host")
        self.http("PUT", f"disks/{request.name}")
        return {"volume": {"volume_id": request.name}}

    def DeleteVolume(self, request, context):
        if self.http("DELETE", f"disks/{request.volume_id}")[0] == 409:
            raise Failure("FAILED_PRECONDITION", "the disk is in use")

    def serve(self, method, request, context):
        self.local.context = context
        rpcs = ("CREATE_DELETE_VOLUME", "PUBLISH_UNPUBLISH_VOLUME")
        fixed = {
            "Probe": {},
            "GetPluginInfo": {"name": "array.csi.example.org"},
            "GetPluginCapabilities": {
                "capabilities": [{"service": {"type": "CONTROLLER_SERVICE"}}]
            },
            "ControllerGetCapabilities": {"capabilities": [{"rpc": {"type": r}} for r in rpcs]},
        }
        try:
            if method.name in fixed:
                return method.response(**fixed[method.name])
            if not hasattr(self, method.name):
                raise Failure("UNIMPLEMENTED", method.name)
            return method.response(**getattr(self, method.name)(request, context) or {})
        except Failure as failure:
            return context.abort(grpc.StatusCode[failure.args[0]], failure.args[1])

    def service(self, details):
        if method := METHODS.get(details.method.rpartition("/")[2]):
            return grpc.unary_unary_rpc_method_handler(
                lambda request, context: self.serve(method, request, context),
                method.request.FromString,
                method.response.SerializeToString,
            )
        return None


if __name__ == "__main__":
    driver = ArrayDriver(sys.argv[1], sys.argv[2:])
    server = grpc.server(ThreadPoolExecutor(16), [driver])
    server.add_insecure_port(os.environ["CSI_ENDPOINT"])
    if "logs-in" in driver.quirks:
        time.sleep(0.1)
        driver.http("POST", "login")
    server.start()
    server.wait_for_termination()
