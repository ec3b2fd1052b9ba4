"""Builds small OCI images in memory, and serves or saves them.

with served_image(Path("attacher.sh")) as image:
    run("--image", image.ref)
run("--image", image.pinned)  # the registry has stopped
"""

import gzip
import hashlib
import io
import json
import tarfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from conformance.install.images import this_platform

OCI = "application/vnd.oci.image"


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def file(name, data, mode=0o755):
    member = tarfile.TarInfo(name)
    member.size, member.mode = len(data), mode
    return member, data


def link(name, target, kind=tarfile.SYMTYPE):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, target
    return member, b""


def layer(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for member, data in entries:
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


class BuiltImage:
    def __init__(self, *layers, platform=None, **launch):
        self.layers = layers
        os, architecture = (platform or this_platform()).split("/")
        self.platform = {"os": os, "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [digest_of(data) for data in layers]}
        self.config = json.dumps({**self.platform, "config": launch, "rootfs": rootfs}).encode()

    def entries(self, prefix=""):
        names = [f"{prefix}{number}/layer.tar" for number in range(len(self.layers))]
        files = [file(f"{prefix}config.json", self.config), *map(file, names, self.layers)]
        return {"Config": f"{prefix}config.json", "RepoTags": None, "Layers": names}, files

    def save(self, path, *others):
        """Write what `docker save` would."""
        parts = [image.entries(f"{n}-") for n, image in enumerate((self, *others))]
        manifest = json.dumps([entry for entry, _ in parts]).encode()
        files = [entry for _, files in parts for entry in files]
        path.write_bytes(layer(*files, file("manifest.json", manifest)))
        return str(path)


def image_of(executable, *arguments):
    """An image whose entry point is this file."""
    content = layer(file(executable.name, executable.read_bytes()))
    return BuiltImage(content, Entrypoint=[f"/{executable.name}", *arguments])


@dataclass(frozen=True)
class Pushed:
    ref: str
    digest: str

    @property
    def pinned(self):
        return f"{self.ref.rpartition(':')[0]}@{self.digest}"


class Blobs:
    """Images as a registry and an OCI layout both keep them: by digest."""

    def __init__(self):
        self.content = {}

    def add(self, *images):
        """Several images become one index, with a variant for each platform."""
        manifests = [self._manifest(image) | {"platform": image.platform} for image in images]
        return manifests[0] if len(images) == 1 else self._document("index", manifests=manifests)

    def add_artifact(self):
        return self._document(
            "manifest", config=self._store("application/vnd.oci.empty.v1+json", b"{}")
        )

    def write_layout(self, folder, *descriptors):
        (folder / "blobs/sha256").mkdir(parents=True)
        for digest, (_, data) in self.content.items():
            (folder / "blobs" / digest.replace(":", "/")).write_bytes(data)
        (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
        (folder / "index.json").write_text(
            json.dumps({"schemaVersion": 2, "manifests": descriptors})
        )
        return folder

    def _manifest(self, image):
        layers = [
            self._store(f"{OCI}.layer.v1.tar+gzip", gzip.compress(data, 1, mtime=0))
            for data in image.layers
        ]
        config = self._store(f"{OCI}.config.v1+json", image.config)
        return self._document("manifest", config=config, layers=layers)

    def _document(self, kind, **fields):
        media_type = f"{OCI}.{kind}.v1+json"
        document = {"schemaVersion": 2, "mediaType": media_type, **fields}
        return self._store(media_type, json.dumps(document).encode())

    def _store(self, media_type, data):
        self.content[digest_of(data)] = media_type, data
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


class Registry(ThreadingHTTPServer, Blobs):
    """The part of the distribution API that a pull needs."""

    def __init__(self):
        ThreadingHTTPServer.__init__(self, ("127.0.0.1", 0), _Handler)
        Blobs.__init__(self)
        self.requests = []

    def push(self, *images, tag="v1"):
        top = self.add(*images)
        self.content[tag] = self.content[top["digest"]]
        return Pushed(f"127.0.0.1:{self.server_port}/csi-attacher:{tag}", top["digest"])


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        # A client tries TLS first, and falls back as soon as it is turned away.
        if self.rfile.peek(1)[:1] != b"\x16":
            super().handle()

    def do_GET(self):
        self.server.requests.append(self.path)
        found = self.server.content.get(self.path.rpartition("/")[2])
        media_type, data = found or ("application/json", b"{}")
        self.send_response(200 if found or self.path == "/v2/" else 404)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Docker-Content-Digest", digest_of(data))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


@contextmanager
def served_image(executable, *arguments):
    with serving(Registry()) as registry:
        yield registry.push(image_of(executable, *arguments))
