"""Which HTTP proxy leads to a cluster, by kubectl's rules."""

import os
from ipaddress import ip_address, ip_network

from yarl import URL


def choose_proxy(server: URL, configured: str | None) -> str | None:
    """`configured` is the kubeconfig's `proxy-url`, which wins over the environment."""
    source, proxy = "proxy-url", configured
    if not proxy:
        source = f"{server.scheme.upper()}_PROXY"
        exceptions = ["localhost", "127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
        proxy = _variable(source)
        if not proxy or any(_matches(entry.strip(), server) for entry in exceptions):
            return None
    try:
        url = URL(proxy if "://" in proxy else f"http://{proxy}")
    except ValueError:  # Its text may quote a password.
        raise ValueError(f"{source} is not a URL") from None
    if url.scheme not in ("http", "https"):
        raise ValueError(
            f"{source} names a {url.scheme}:// proxy, and the suite can use only http:// and "
            "https:// ones; forward a local port instead, and set tls-server-name"
        )
    return str(url)


def _variable(name: str) -> str:
    return (os.environ.get(name) or os.environ.get(name.lower(), "")).strip()


def _matches(entry: str, server: URL) -> bool:
    """Whether one entry of NO_PROXY covers the server. urllib knows no CIDR blocks."""
    host = server.host or ""
    if entry.count(":") == 1 or entry.startswith("["):
        entry = entry.removesuffix(f":{server.port}").strip("[]")
    try:
        return entry == "*" or ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        domain = entry.removeprefix("*")  # With a leading dot it covers only subdomains.
        return bool(domain) and (host == domain or host.endswith("." + domain.removeprefix(".")))
