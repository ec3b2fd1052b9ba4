"""The cluster that a user named with `--kubeconfig`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yarl import URL

from conformance.errors import SetupError, UsageError
from conformance.history.events import CSI_NODE, PV, SECRET, VA
from conformance.kube.client import PLURALS, Api, ApiError, Cluster, group_of
from conformance.kube.entries import ClusterEntry, ContextEntry, UserEntry
from conformance.kube.http_proxy import choose_proxy
from conformance.kube.login import Login
from conformance.report.text import printable
from mockdriver.support.inputs import InputError, load_yaml
from mockdriver.support.validation import validate


@dataclass(frozen=True)
class NamedCluster:
    cluster: Cluster
    context: str

    def __str__(self) -> str:
        return printable(f"context {self.context} at {self.cluster.server}")


def load_cluster(path: Path, context: str | None, scratch: Path) -> NamedCluster:
    """Read a kubeconfig. `scratch` is a private folder that outlives every copy of the result."""
    try:
        document = load_yaml(path, what="kubeconfig")
    except InputError as error:
        raise UsageError(str(error)) from None
    if not (names := [str(entry.get("name")) for entry in _entries(document, "context")]):
        raise UsageError(f"{path} is not a kubeconfig: it lists no contexts")
    chosen = document.get("current-context") if context is None else context
    if chosen not in names:
        problem = f"has no context {chosen!r}" if chosen is not None else "has no current context"
        raise UsageError(f"{path} {problem}; choose with --context from {printable(str(names))}")
    try:
        return NamedCluster(_cluster(document, chosen, path.absolute(), scratch), chosen)
    except (ValueError, OSError, SetupError, InputError) as error:
        reason = str(error).splitlines()[0]
    raise UsageError(printable(f"cannot use {path}, context {chosen}: {reason}"))


def _cluster(document: object, name: str, path: Path, scratch: Path) -> Cluster:
    context = validate(ContextEntry, _named(document, "context", name), "its context")
    entry = validate(ClusterEntry, _named(document, "cluster", context.cluster), "its cluster")
    user = _named(document, "user", context.user) if context.user else {}
    if any(user.get(key) for key in ("as", "as-groups", "as-uid", "as-user-extra")):
        raise ValueError("its user impersonates another, which the suite cannot do")
    server = URL(entry.server)
    if server.scheme not in ("http", "https") or not server.host:
        raise ValueError("the server is not an https:// address")
    proxy_url = choose_proxy(server, entry.proxy_url)
    if server.scheme == "http":  # As client-go does, since they would travel in clear.
        user = {}
    login = Login(entry, validate(UserEntry, user, "its user"), context.user, path, scratch)
    login.tls()
    if not login.headers() and user and not login.has_certificate:
        raise ValueError("its user has no token, client certificate or exec plugin")
    return Cluster(
        server=str(server.with_user(None)),
        tls=login.tls,
        credentials=login.headers,
        on_rejected=login.expire,
        namespace=context.namespace,
        server_name=entry.tls_server_name,
        proxy_url=proxy_url,
    )


def _entries(document: object, kind: str) -> list[dict[str, Any]]:
    entries = document.get(f"{kind}s") if isinstance(document, dict) else None
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []


def _named(document: object, kind: str, name: str) -> dict[str, Any]:
    """Only the entries in use are checked, so a fault in another context does no harm."""
    found = [
        entry.get(kind) or {} for entry in _entries(document, kind) if entry.get("name") == name
    ]
    if len(found) != 1:
        raise ValueError(f"there is {'more than one' if found else 'no'} {kind} {name!r}")
    if not isinstance(found[0], dict):
        raise ValueError(f"the {kind} {name!r} is not a mapping")
    return found[0]


async def require_permissions(api: Api, who: NamedCluster, proxied: bool) -> None:
    """Behind the proxy the attacher acts with the same credentials, so it takes a few more."""
    verbs = "create get list watch patch delete" + " update" * proxied
    needs = [(kind, "", verbs) for kind in (VA, PV, CSI_NODE)]
    needs.append((VA, "status", "patch" + " update" * proxied))
    needs.append((SECRET, "", "create list delete" + " get" * proxied))
    missing = []
    for kind, subresource, verbs in needs:
        plural = PLURALS[kind]
        resource = f"{plural}/{subresource}".rstrip("/")
        namespace = api.cluster.namespace if kind == SECRET else ""
        denied = []
        for verb in verbs.split():
            attributes = {
                "group": group_of(kind),
                "resource": plural,
                "subresource": subresource,
                "namespace": namespace,
                "verb": verb,
            }
            try:
                review = await api.request(
                    "POST",
                    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                    {"spec": {"resourceAttributes": attributes}},
                )
            except ApiError as error:
                raise SetupError(f"cannot use {who}: {error}") from None
            if not review.get("status", {}).get("allowed"):
                denied.append(verb)
        if denied:
            missing.append(f"{', '.join(denied)} {resource}" + (namespace and f" in {namespace}"))
    if missing:
        raise SetupError(
            f"the user of {who} may not: {'; '.join(missing)}. "
            "examples/suite-rbac.yaml grants what the suite needs"
        )
