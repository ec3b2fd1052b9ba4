"""A back end with the few EC2 actions that a driver needs, and a driver for it on boto3.

The back end speaks only TLS, and checks each request's Signature Version 4, which covers its host.
`python -m tests.support.drivers.ec2 URL [QUIRK...]` is the driver. With no quirk it is correct.
"""

import hashlib
import hmac
import os
import re
import secrets
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import grpc
import trustme

from mockdriver.protocol.methods import METHODS

INSTANCES = ("i-0a1b2c3d4e5f60718", "i-0f9e8d7c6b5a43210")
VARIABLES = {
    "AWS_ACCESS_KEY_ID": "AKIAPLANTED0EXAMPLE0",
    "AWS_SECRET_ACCESS_KEY": "planted/secret+key0",
    "AWS_SESSION_TOKEN": "planted/session+token0",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Ec2(ThreadingHTTPServer):
    def __init__(self, authority_file):
        super().__init__(("127.0.0.1", 0), _Handler)
        authority, self._tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("localhost").configure_cert(self._tls)
        authority.cert_pem.write_to_path(authority_file)
        self.url = f"https://localhost:{self.server_port}"
        self.volumes, self.signatures, self.forged = {}, [], 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, address):
        with self._tls.wrap_socket(request, server_side=True) as peer:
            super().finish_request(peer, address)

    def handle_error(self, *_):
        """Drivers are killed with their connections open."""

    def answer(self, form):
        action, id = form["Action"], form.get("VolumeId") or form.get("VolumeId.1")
        if action == "CreateVolume":
            self.volumes[id := f"vol-0{secrets.token_hex(8)}"] = ""
            return 200, f"<volumeId>{id}</volumeId>"
        if id not in self.volumes:
            return 400, "InvalidVolume.NotFound"
        if action == "DescribeVolumes":
            held = self.volumes[id] and f"<item><instanceId>{self.volumes[id]}</instanceId></item>"
            return 200, f"<volumeSet><item><attachmentSet>{held}</attachmentSet></item></volumeSet>"
        if action != "DetachVolume" and self.volumes[id]:
            return 400, "VolumeInUse"
        if action == "DeleteVolume":
            del self.volumes[id]
        else:
            self.volumes[id] = form["InstanceId"] if action == "AttachVolume" else ""
        return 200, ""


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self._signed(body):
            status, text = self.server.answer(dict(parse_qsl(body.decode())))
        else:
            self.server.forged += 1
            status, text = 401, "AuthFailure"
        text = text if status == 200 else f"<Errors><Error><Code>{text}</Code></Error></Errors>"
        self.send_response(status)
        self.send_header("Content-Length", len(text := f"<Response>{text}</Response>"))
        self.end_headers()
        self.wfile.write(text.encode())

    def _signed(self, body):
        pattern = r"Credential=\w+/(.*), SignedHeaders=(.*), Signature=(\w+)"
        scope, names, signature = re.search(pattern, self.headers["Authorization"]).groups()
        self.server.signatures.append(signature)
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        request = "\n".join(["POST", self.path, "", headers, names, _sha(body)])
        text = f"AWS4-HMAC-SHA256\n{self.headers['X-Amz-Date']}\n{scope}\n{_sha(request.encode())}"
        key = f"AWS4{VARIABLES['AWS_SECRET_ACCESS_KEY']}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex() == signature and self.headers["Host"] in self.server.url

    def log_message(self, *_):
        pass


def _sha(data):
    return hashlib.sha256(data).hexdigest()


class Ec2Driver:
    """Its quirk is error-is-gone. It prints each request, credentials and all."""

    def __init__(self, url, *quirks):
        import boto3
        from botocore.config import Config

        self.quirks = quirks
        self.ec2 = boto3.client("ec2", endpoint_url=url, config=Config(retries={"max_attempts": 0}))
        self.ec2.meta.events.register(
            "before-send", lambda request, **_: print(request.headers, os.environ, flush=True)
        )

    def holder(self, volume):
        [found] = self.ec2.describe_volumes(VolumeIds=[volume])["Volumes"]
        return "".join(attachment["InstanceId"] for attachment in found["Attachments"])

    def ControllerPublishVolume(self, request, context):
        if not (holder := self.holder(request.volume_id)):
            ids = {"VolumeId": request.volume_id, "InstanceId": request.node_id}
            self.ec2.attach_volume(Device="/dev/xvdf", **ids)
        elif holder != request.node_id:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"{holder} has the volume")

    def ControllerUnpublishVolume(self, request, context):
        try:
            holder = self.holder(request.volume_id)
        except Exception as error:
            if "InvalidVolume.NotFound" in str(error) or "error-is-gone" in self.quirks:
                return
            raise
        if holder and request.node_id in ("", holder):
            self.ec2.detach_volume(VolumeId=request.volume_id)

    def CreateVolume(self, request, context):
        return {"volume": {"volume_id": self.ec2.create_volume(AvailabilityZone="a")["VolumeId"]}}

    def DeleteVolume(self, request, context):
        self.ec2.delete_volume(VolumeId=request.volume_id)


def serve(driver):
    """Serve the object's methods, with the usual identity and capabilities, on $CSI_ENDPOINT."""
    rpcs = ("CREATE_DELETE_VOLUME", "PUBLISH_UNPUBLISH_VOLUME")
    fixed = {
        "Probe": {},
        "GetPluginInfo": {"name": "disks.csi.example.org"},
        "GetPluginCapabilities": {"capabilities": [{"service": {"type": "CONTROLLER_SERVICE"}}]},
        "ControllerGetCapabilities": {"capabilities": [{"rpc": {"type": rpc}} for rpc in rpcs]},
    }

    class Service(grpc.GenericRpcHandler):
        def service(self, details):
            name = details.method.rpartition("/")[2]
            if name not in fixed and not hasattr(driver, name):
                return None
            method, answer = METHODS[name], getattr(driver, name, lambda *_: fixed[name])
            return grpc.unary_unary_rpc_method_handler(
                lambda request, context: method.response(**answer(request, context) or {}),
                method.request.FromString,
                method.response.SerializeToString,
            )

    server = grpc.server(ThreadPoolExecutor(8), [Service()])
    server.add_insecure_port(os.environ["CSI_ENDPOINT"])
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    serve(Ec2Driver(*sys.argv[1:]))
