"""A storage array with an HTTP API, for `array_driver`.

It attaches and detaches through jobs. A job advances when it is asked about, not as time passes,
so a race that the suite forces comes out the same on a busy machine. The API has what a relay can
get wrong: a path prefix, keep-alive, chunked and compressed replies, and absolute URLs.
"""

import gzip
import json
import math
import secrets
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import trustme

from conformance.driver.client.hooks import Result
from tests.support.drivers.running import driver_options

HOSTS = ("11", "12", "13", "14")
DRIVER = Path(__file__).with_name("array_driver.py")


class Array(ThreadingHTTPServer):
    request_queue_size = 64
    _tls = None

    def __init__(self, seconds=0):
        """With `seconds`, a job takes that long, however often it is asked about."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/v1"
        self.hosts, self.disks, self.jobs = set(HOSTS), {}, {}
        self.down, self.refuse_every, self.disks_a_host = False, 0, 99
        self.refuse_first, self.strict_hosts = 0, False
        self.idle_ends_jobs, self._asked = math.inf, 0
        """After this many seconds with no request, every job has ended."""
        self.seconds, self.steps, self.seen = seconds, 3, []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def use_tls(self, authority_file):
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(authority_file)
        self._tls, self.url = context, self.url.replace("http:", "https:")

    def finish_request(self, request, address):
        with self._tls.wrap_socket(request, server_side=True) if self._tls else request as peer:
            super().finish_request(peer, address)

    def handle_error(self, *_):
        """Drivers are killed with their connections open."""

    def command(self, *quirks):
        return (sys.executable, str(DRIVER), "{backend}", *quirks)

    def options(self, *quirks, **more):
        hooks = {"is-attached": self.is_attached}
        given = {"backend": (self.url,), "node_id": HOSTS[:2], "hooks": hooks, "call_timeout": 30}
        return driver_options(driver_command=self.command(*quirks), **given | more)

    def is_attached(self, disk, host):
        """It stands for a slow hook: by the time that it answers, the disk's job has ended."""
        with self.lock:
            for id in [id for id, job in self.jobs.items() if job["disk"] == disk]:
                self._advance(id, self.steps)
            return Result(int(self.disks.get(disk) != host))

    def answer(self, method, kind, id, body):
        for job in list(self.jobs) if self.seconds else ():
            self._advance(job)
        idle, self._asked = time.monotonic() - self._asked, time.monotonic()
        for job in list(self.jobs) if idle > self.idle_ends_jobs else ():
            self._advance(job, self.steps)
        if self.down or (self.refuse_every and len(self.seen) % self.refuse_every == 0):
            return (503 if self.down else 429), {}
        if len(self.seen) <= self.refuse_first:
            return 429, {}
        if kind == "hooks":
            return (200 if self._hook(*id.split("/")) else 404), {}
        if kind == "login":
            return 200, {"session": secrets.token_hex(8)}
        if kind == "hosts" and self.strict_hosts and len(id) != 2:
            return 400, {}
        if kind == "hosts":
            return (200 if id in self.hosts else 404), {}
        if kind == "jobs":
            return self._start(body) if method == "POST" else (200, {"done": self._advance(id)})
        if method == "PUT":
            self.disks.setdefault(id, None)
        if id not in self.disks:
            return 404, {}
        busy = [not self._advance(n) for n, job in list(self.jobs.items()) if job["disk"] == id]
        if method == "DELETE" and (any(busy) or self.disks[id]):
            return 409, {}
        if method == "DELETE":
            return 200, {"host": self.disks.pop(id)}
        return 200, {"host": self.disks[id], "busy": any(busy)}

    def _hook(self, name, first, host=None):
        """A node that is switched off is like any other here."""
        if name == "is-attached":
            return self.disks.get(first) == host
        if name == "detach":
            self.disks[first] = None
        if name == "delete-volume":
            del self.disks[first]
        if name == "create-node":
            self.hosts.add(first)
        if name == "delete-node":
            self.hosts.remove(first)
            self.disks |= {disk: None for disk, held in self.disks.items() if held == first}
        return True

    def _start(self, job):
        for key, status in (("disk", 409), ("host", 423)):
            if others := [id for id, other in self.jobs.items() if other[key] == job[key]]:
                self._advance(others[0])
                return status, {}
        if job["attach"] and list(self.disks.values()).count(job["host"]) >= self.disks_a_host:
            return 507, {}
        id = f"job-0{secrets.token_hex(4)}"
        self.jobs[id] = job | {"steps": self.steps, "ends": time.monotonic() + self.seconds}
        return 202, {"job": id}

    def _advance(self, id, steps=1):
        if job := self.jobs.get(id):
            job["steps"] -= steps
            if time.monotonic() >= job["ends"] if self.seconds else job["steps"] <= 0:
                self.disks[job["disk"]] = job["host"] if job["attach"] else None
                del self.jobs[id]
        return id not in self.jobs


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def serve(self):
        array, sent = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        kind, _, id = urlsplit(self.path).path.removeprefix("/api/v1/").partition("/")
        with array.lock:
            array.seen.append((self.command, self.path, dict(self.headers), sent))
            status, body = array.answer(self.command, kind, id, json.loads(sent or "{}"))
        self.send_response(status)
        if "job" in body:
            self.send_header("Location", f"{array.url}/jobs/{body['job']}")
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        packed = gzip.compress(json.dumps(body).encode())
        for part in (packed[:9], packed[9:], b""):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with Array(float(sys.argv[1])) as served:
        print(served.url, flush=True)
        sys.stdin.read()
