"""The cluster that a user named with `--kubeconfig`."""

import logging
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yarl import URL

from conformance.errors import SetupError, UsageError
from conformance.history.events import CSI_NODE, PV, VA
from conformance.kube.client import PLURALS, SECRET, Api, ApiError, Cluster, group_of
from conformance.report.text import printable
from mockdriver.support.inputs import InputError, load_yaml


@dataclass(frozen=True)
class NamedCluster:
    cluster: Cluster
    context: str

    def __str__(self) -> str:
        return printable(f"context {self.context} at {self.cluster.server}")


def load_cluster(path: Path, context: str | None, scratch: Path) -> NamedCluster:
    """Read a kubeconfig. `scratch` is a private folder for the keys that it holds inline."""
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    # The client's own reader would quote a bad line, which may be a token.
    try:
        document = load_yaml(path, what="kubeconfig")
    except InputError as error:
        raise UsageError(str(error)) from None
    contexts = document.get("contexts") if isinstance(document, dict) else None
    if not isinstance(contexts, list) or not all(isinstance(entry, dict) for entry in contexts):
        raise UsageError(f"{path} is not a kubeconfig: it lists no contexts")
    names = [str(entry.get("name")) for entry in contexts]
    chosen = document.get("current-context") if context is None else context
    if chosen not in names:
        problem = f"has no context {chosen!r}" if chosen is not None else "has no current context"
        raise UsageError(f"{path} {problem}; choose with --context from {printable(str(names))}")

    _restore_booleans(document)
    logging.getLogger().addHandler(logging.NullHandler())  # It logs an exec plugin's output.
    settings = Configuration()
    try:
        loader = KubeConfigLoader(
            document, chosen, config_base_path=str(path.parent), temp_file_path=str(scratch)
        )
        loader.load_and_set(settings)
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Older clusters' CAs do not meet it.
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        entry = _named(document, "cluster", loader.current_context["context"]["cluster"])
        user = _named(document, "user", loader.current_context["context"].get("user"))
        if user.keys() & {"as", "as-groups", "as-uid"}:
            raise ValueError("its user impersonates another, which the suite cannot do")
        if user and not settings.api_key and not settings.cert_file:
            cause = "its exec plugin failed" if "exec" in user else "its user has no usable ones"
            raise ValueError(f"there are no credentials: {cause}")
        server = URL(settings.host)
        if server.scheme not in ("http", "https"):
            raise ValueError("the server is not an https:// address")
    except Exception as error:  # The client raises a dozen kinds.
        raise UsageError(f"cannot use {path}, context {chosen}: {printable(str(error))}") from None

    def credentials() -> dict[str, str]:
        token = settings.auth_settings().get("BearerToken", {}).get("value")
        return {"Authorization": " ".join(token.split())} if token else {}

    cluster = Cluster(
        str(server.with_user(None)),
        tls,
        credentials,
        loader.current_context["context"].get("namespace") or "default",
        entry.get("tls-server-name"),
        entry.get("proxy-url"),
    )
    return NamedCluster(cluster, str(chosen))


def _named(document: dict[str, Any], kind: str, name: str | None) -> dict[str, Any]:
    entries = [entry for entry in document.get(f"{kind}s") or () if entry.get("name") == name]
    if name and not entries:
        raise ValueError(f"there is no {kind} {name!r}")
    return dict(entries[0].get(kind) or {}) if entries else {}


def _restore_booleans(value: object) -> None:
    """Every scalar was read as text, and "false" must not turn off certificate checks."""
    if isinstance(value, dict):
        for key in value.keys() & {"insecure-skip-tls-verify", "provideClusterInfo"}:
            value[key] = str(value[key]).lower() == "true"
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _restore_booleans(item)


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
