"""The certificates with which the proxy opens a driver's TLS, and those that the relay trusts."""

import os
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

CA_VARIABLES = (
    "SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
)


def trusted_certificates() -> bytes:
    """This machine's authorities, and those of each CA variable that the user has set."""
    paths = [ssl.get_default_verify_paths().cafile, *map(os.environ.get, CA_VARIABLES)]
    bundles = []
    for path in dict.fromkeys(filter(None, paths)):
        with suppress(OSError):  # OpenSSL and Go ignore such a file too.
            bundles.append(Path(path).read_bytes())
    return b"\n".join(bundles)


def client_context() -> ssl.SSLContext:
    return _client_context(tuple(filter(None, map(os.environ.get, CA_VARIABLES))))


@lru_cache(maxsize=1)
def _client_context(bundles: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 began to refuse certificates that drivers accept, such as those of many arrays.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for path in bundles:
        with suppress(OSError):
            context.load_verify_locations(path)
    return context


def issue_certificates(hosts: Iterable[str]) -> tuple[bytes, dict[str, ssl.SSLContext]]:
    """A new authority's certificate, and a server's context for each host.

    No key is ever written to a file, and the authority's is gone when this returns.
    """
    import trustme

    authority, contexts = trustme.CA(organization_name="csi-conformance"), {}
    for host in hosts:
        contexts[host] = context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        issued = authority.issue_cert(host)
        with (
            _piped(issued.cert_chain_pems[0].bytes()) as certificate,
            _piped(issued.private_key_pem.bytes()) as key,
        ):
            context.load_cert_chain(certificate, key)
    return authority.cert_pem.bytes(), contexts


@contextmanager
def _piped(content: bytes) -> Iterator[str]:
    """A path that can be read once, since `ssl` loads only paths. The content must fit a pipe."""
    reader, writer = os.pipe()
    try:
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(content)
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
