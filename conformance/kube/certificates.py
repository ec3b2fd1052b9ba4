"""One run's certificate authority and tokens, and trust in a user's authority."""

import base64
import json
import secrets
import ssl
from functools import cached_property
from pathlib import Path

from conformance.errors import SetupError

# A run makes 2,000 handshakes. With OpenSSL 3.0's default, X25519, each took four times as long.
_CURVE = "prime256v1"


class RunCredentials:
    """Files in a private folder, so that every process of the run can use them."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.authority = directory / "ca.crt"
        self.certificate = directory / "server.crt"
        self.key = directory / "server.key"

    @classmethod
    def create(cls, directory: Path) -> "RunCredentials":
        import trustme

        directory.mkdir(mode=0o700)
        self = cls(directory)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.authority)
        server = authority.issue_cert("127.0.0.1", "localhost")
        server.cert_chain_pems[0].write_to_path(self.certificate)
        server.private_key_pem.write_to_path(self.key)
        for name in ("token", "proxy-token"):
            (directory / name).write_text(secrets.token_hex(24))
        return self

    @cached_property
    def token(self) -> str:
        return (self.directory / "token").read_text()

    @cached_property
    def proxy_token(self) -> str:
        """The attacher's. It is not the API server's, so the attacher cannot go round the proxy."""
        return (self.directory / "proxy-token").read_text()

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        context.set_ecdh_curve(_CURVE)
        context.num_tickets = 0  # No attacher resumes a session.
        return context

    def client_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.authority)
        context.set_ecdh_curve(_CURVE)
        return context

    def write_kubeconfig(self, path: Path, server: str, token: str | None = None) -> None:
        authority = base64.b64encode(self.authority.read_bytes()).decode()
        name = "csi-conformance"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [
                {
                    "name": name,
                    "cluster": {"server": server, "certificate-authority-data": authority},
                }
            ],
            "users": [{"name": name, "user": {"token": token or self.token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
        path.touch(mode=0o600)
        path.write_text(json.dumps(config))


def trusting(authority: bytes, key: str) -> ssl.SSLContext:
    """Trust the certificates of a kubeconfig's `key`; or the system's, if there are none."""
    try:
        tls = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
    except ssl.SSLError:
        raise SetupError(f"its {key} holds no PEM certificate") from None
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Older clusters' CAs do not meet it.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in Go, an intermediate CA is enough.
    return tls
