"""Reads the manifests of `--rbac`, and stores their roles in the suite's own cluster."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from conformance.errors import SetupError, UsageError
from conformance.kube.client import Api, ApiError, Object
from conformance.report.text import printable
from mockdriver.support import spelling
from mockdriver.support.inputs import InputError, load_documents

_GROUP = "rbac.authorization.k8s.io"
_ROLES = ("ClusterRole", "Role")
_BINDINGS = ("ClusterRoleBinding", "RoleBinding")
_KINDS = (*_ROLES, *_BINDINGS, "ServiceAccount")
_NAMES = ("apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs")
_SHAPES: dict[str, dict[str, Any]] = {
    "rules": dict.fromkeys(_NAMES, list),
    "subjects": dict.fromkeys(("kind", "apiGroup", "name", "namespace"), str),
    "roleRef": dict.fromkeys(("kind", "apiGroup", "name"), str),
}
_TOP_KEYS = ("apiVersion", "kind", "metadata", *_SHAPES)
_OWN_NAME = "csi-conformance-secrets"
_MAX_POLLS = 600


@dataclass(frozen=True)
class Account:
    namespace: str
    name: str
    judge_leases: bool = True
    """False if the attacher is deployed with no election, which only the suite switches on."""

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.name}"

    async def may(self, api: Api, attributes: Mapping[str, str]) -> bool:
        groups = ["system:authenticated", "system:serviceaccounts"]
        groups.append(f"system:serviceaccounts:{self.namespace}")
        spec = {"user": self.user, "groups": groups, "resourceAttributes": attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return bool((await api.request("POST", path, {"spec": spec}))["status"]["allowed"])


class Manifest(NamedTuple):
    where: str
    """The file and line, for errors."""
    kind: str
    namespace: str
    name: str
    body: Object
    """Its rules, or its subjects and roleRef."""


@dataclass(frozen=True)
class Roles:
    account: Account
    manifests: Sequence[Manifest]


def load_roles(path: Path, elects: bool) -> Roles:
    """Other kinds in the file are ignored. `elects` says that the user asked for an election."""
    try:
        documents = load_documents(path, "--rbac")
        manifests = [
            manifest
            for value, lines in documents
            for manifest in _manifests(value, f"--rbac {path}, line {lines[()]}")
        ]
        namespace, name = _choose_account(manifests, f"--rbac {path}")
    except InputError as error:
        raise UsageError(printable(str(error))) from None
    leases = "leases" in _resources_of(manifests, (namespace, name))
    stored = [manifest for manifest in manifests if manifest.kind != "ServiceAccount"]
    return Roles(Account(namespace, name, judge_leases=elects or leases), stored)


async def grant(api: Api, roles: Roles) -> None:
    """Store them. The account may also get the suite's Secrets, as any driver's deployer allows."""
    account, namespace = roles.account, api.cluster.namespace
    subject = {"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    binding = {"subjects": [subject], "roleRef": {"kind": "Role", "name": _OWN_NAME}}
    ours = [
        Manifest("--rbac", "Role", namespace, _OWN_NAME, {"rules": rules}),
        Manifest("--rbac", "RoleBinding", namespace, _OWN_NAME, binding),
    ]
    for manifest in (*sorted(roles.manifests, key=lambda m: m.kind in _BINDINGS), *ours):
        try:
            await _store(api, manifest)
        except ApiError as error:
            if not 400 <= error.status < 500:
                raise
            reason = str(error).partition(f" with {error.status}: ")[2]
            raise UsageError(printable(f"{manifest.where}: {reason}")) from None
    # The authorizer works from a cache, and ours were stored last.
    for _ in range(_MAX_POLLS):
        if await account.may(api, {"verb": "get", "resource": "secrets", "namespace": namespace}):
            return
        await asyncio.sleep(0.05)
    raise SetupError("--rbac: the API server stored the roles, but does not apply them")


async def _store(api: Api, manifest: Manifest) -> None:
    def collection(kind: str) -> str:
        scope = "" if kind.startswith("Cluster") else f"/namespaces/{manifest.namespace}"
        return f"/apis/{_GROUP}/v1{scope}/{kind.lower()}s"

    if manifest.namespace:
        try:
            namespace = {"metadata": {"name": manifest.namespace}}
            await api.request("POST", "/api/v1/namespaces", namespace)
        except ApiError as error:
            if error.status != 409:
                raise
    body = manifest.body | {"metadata": {"name": manifest.name}}
    await api.request("POST", collection(manifest.kind), body)
    if role := manifest.body.get("roleRef"):  # A binding to nothing is stored with no complaint.
        await api.request("GET", f"{collection(role['kind'])}/{role['name']}")


def _manifests(value: Any, where: str) -> Iterator[Manifest]:
    kind = value.get("kind") if isinstance(value, dict) else None
    if not isinstance(kind, str):
        raise InputError(f"{where}: a manifest is a mapping with a `kind`, in just that spelling")
    if kind.endswith("List") and isinstance(value.get("items"), list):
        for item in value["items"]:
            yield from _manifests(item, where)
    if kind not in _KINDS:
        if meant := spelling.find(kind, _KINDS):
            raise InputError(f"{where}: Kubernetes spells this kind {meant}")
        return
    metadata = value.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(name := metadata.get("name"), str):
        raise InputError(f"{where}: the {kind} has no metadata.name")
    namespace = "" if kind.startswith("Cluster") else metadata.get("namespace") or "default"
    if not isinstance(namespace, str) or not re.fullmatch("[a-z0-9-]*", namespace):
        raise InputError(f"{where}: metadata.namespace is not the name of a namespace")
    if "aggregationRule" in value:
        raise InputError(f"{where}: aggregationRule is not supported; write the rules out")
    body = {}
    if kind != "ServiceAccount":
        _require_known(value, _TOP_KEYS, where)
        keys = ("rules",) if kind in _ROLES else ("subjects", "roleRef")
        body = {key: _checked(key, value.get(key), where) for key in keys}
    yield Manifest(where, kind, namespace, name, body)


def _checked(key: str, value: Any, where: str) -> Any:
    """The API server would drop a misspelt key in silence, and the attacher would be blamed."""
    items = [value] if key == "roleRef" else value or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        shape = "a mapping" if key == "roleRef" else "a list of mappings"
        raise InputError(f"{where}: {key} must be {shape}")
    for item in items:
        _require_known(item, list(_SHAPES[key]), f"{where}: {key}")
        for name, given in item.items():
            texts = given if isinstance(given, list) else [given]
            fits = isinstance(given, _SHAPES[key][name]) and all(isinstance(t, str) for t in texts)
            if given is not None and not fits:
                shape = 'a list such as ["a", "b"]' if key == "rules" else "text"
                raise InputError(f"{where}: {key}: {name} must be {shape}")
    return value if key == "roleRef" else items


def _require_known(keys: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    if unknown := [key for key in keys if key not in known]:
        raise InputError(f"{where}: {spelling.unknown(unknown[0], known, 'key')}")


def _accounts_of(binding: Manifest) -> list[tuple[str, str]]:
    return [
        (subject.get("namespace") or binding.namespace, subject.get("name") or "")
        for subject in binding.body.get("subjects", ())
        if subject.get("kind") == "ServiceAccount"
    ]


def _resources_of(manifests: Sequence[Manifest], account: tuple[str, str]) -> set[str]:
    references = [m.body["roleRef"] for m in manifests if account in _accounts_of(m)]
    bound = {(reference.get("kind"), reference.get("name")) for reference in references}
    rules = [r for m in manifests if (m.kind, m.name) in bound for r in m.body.get("rules", ())]
    return {resource for rule in rules for resource in rule.get("resources") or ()}


def _choose_account(manifests: Sequence[Manifest], source: str) -> tuple[str, str]:
    accounts = list(dict.fromkeys(each for m in manifests for each in _accounts_of(m)))
    if not accounts:
        raise InputError(f"{source}: no RoleBinding or ClusterRoleBinding names a ServiceAccount")
    # A driver's whole deployment has accounts for its other parts too.
    for resource in ("volumeattachments/status", "volumeattachments"):
        accounts = [a for a in accounts if resource in _resources_of(manifests, a)] or accounts
    if len(accounts) > 1:
        names = " and ".join("/".join(account) for account in accounts[:2])
        raise InputError(f"{source}: {names} could each be the attacher's ServiceAccount; keep one")
    return accounts[0]
