"""Finds a ServiceAccount's roles in manifests, and stores them in the suite's own cluster."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conformance.errors import SetupError, UsageError
from conformance.kube.client import SECOND_NAMESPACE, Api, ApiError, Object
from conformance.kube.manifests import KubeObject, of_kinds, read_objects
from conformance.report.text import printable
from mockdriver.support import spelling

_GROUP = "rbac.authorization.k8s.io"
_ROLES = ("ClusterRole", "Role")
_BINDINGS = ("ClusterRoleBinding", "RoleBinding")
_KINDS = (*_ROLES, *_BINDINGS)
_NAMES = ("apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs")
_SHAPES: dict[str, dict[str, Any]] = {
    "rules": dict.fromkeys(_NAMES, list),
    "subjects": dict.fromkeys(("kind", "apiGroup", "name", "namespace"), str),
    "roleRef": dict.fromkeys(("kind", "apiGroup", "name"), str),
}
_TOP_KEYS = ("apiVersion", "kind", "metadata", "aggregationRule", *_SHAPES)
_PREFIX = "csi-conformance:"
"""Before each stored name, since a cluster's dump has the API server's built-in roles too."""
_DNS_LABEL = re.compile("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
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

    @property
    def groups(self) -> list[str]:
        everyone = "system:serviceaccounts"
        return ["system:authenticated", everyone, f"{everyone}:{self.namespace}"]

    async def may(self, api: Api, attributes: Mapping[str, str]) -> bool:
        spec = {"user": self.user, "groups": self.groups, "resourceAttributes": attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return bool((await api.request("POST", path, {"spec": spec}))["status"]["allowed"])


@dataclass(frozen=True)
class Roles:
    account: Account
    objects: Sequence[KubeObject]
    """The roles that are bound to the account, and then the bindings, as they are to be stored."""


class Policy:
    """The roles and bindings among some manifests. Objects that name no namespace get this one."""

    def __init__(self, objects: Iterable[KubeObject], namespace: str) -> None:
        found = {}
        for each in of_kinds(objects, _KINDS):
            scope = "" if each.kind.startswith("Cluster") else each.namespace or namespace
            found[each.kind, scope, each.name] = _well_formed(replace(each, namespace=scope))
        self.bindings = [each for each in found.values() if each.kind in _BINDINGS]
        self._roles = {key: each for key, each in found.items() if each.kind in _ROLES}

    def accounts(self) -> list[Account]:
        """Those that a binding names."""
        return list(dict.fromkeys(a for binding in self.bindings for a in _accounts_of(binding)))

    def attachers(self) -> list[Account]:
        """Those that may be an attacher's. A driver has accounts for its other parts too."""
        resources: dict[Account, set[str]] = {}
        for binding in self.bindings:
            for account in _accounts_of(binding):
                resources.setdefault(account, set()).update(self._resources_of(binding))
        accounts = list(resources)
        for resource in ("volumeattachments/status", "volumeattachments"):
            accounts = [a for a in accounts if resource in resources[a]] or accounts
        return accounts

    def roles_of(self, account: Account, elects: bool) -> Roles:
        """`elects` says that the attacher's own arguments turn leader election on."""
        bindings = [binding for binding in self.bindings if _applies(binding, account)]
        roles, stored = {}, []
        for binding in bindings:
            body = {key: binding.body.get(key) for key in ("subjects", "roleRef")}
            if role := self._role_of(binding):
                rules = {"rules": self._rules_of(role)}
                roles[id(role)] = replace(role, name=_PREFIX + role.name, body=rules)
                body["roleRef"] = {"kind": role.kind, "name": _PREFIX + role.name}
            stored.append(replace(binding, name=_PREFIX + binding.name, body=body))
        leases = elects or any("leases" in self._resources_of(binding) for binding in bindings)
        return Roles(replace(account, judge_leases=leases), [*roles.values(), *stored])

    def _role_of(self, binding: KubeObject) -> KubeObject | None:
        kind, name = (binding.body["roleRef"].get(key) for key in ("kind", "name"))
        return self._roles.get((kind, binding.namespace if kind == "Role" else "", name))

    def _resources_of(self, binding: KubeObject) -> set[str]:
        rules = self._rules_of(role) if (role := self._role_of(binding)) else []
        return {resource for rule in rules for resource in rule.get("resources") or ()}

    def _rules_of(self, role: KubeObject) -> list[Object]:
        """The suite's cluster has no controller to aggregate ClusterRoles, so it is done here."""
        parts = [role]
        rules: list[Object] = []
        for part in parts:
            rules += part.body.get("rules") or []
            for wanted in _selectors(part):
                parts += [
                    other
                    for other in self._roles.values()
                    if other.kind == "ClusterRole"
                    and _has_labels(other, wanted)
                    and other not in parts
                ]
        return rules


def find_roles(objects: Sequence[KubeObject], namespace: str, elects: bool, source: str) -> Roles:
    """For manifests that have no pod to say which account is the attacher's."""
    if not namespace:  # A ClusterRoleBinding has to say where the account is.
        named = {account.namespace for account in Policy(objects, "").attachers()} - {""}
        namespace = min(named, default="default")
    policy = Policy(objects, namespace)
    if not (accounts := policy.attachers()):
        raise _error(source, "no RoleBinding or ClusterRoleBinding names a ServiceAccount")
    if len(accounts) > 1:
        names = " and ".join(f"{account.namespace}/{account.name}" for account in accounts[:2])
        raise _error(source, f"{names} could each be the attacher's ServiceAccount; keep one")
    return policy.roles_of(accounts[0], elects)


def load_roles(path: Path, elects: bool) -> Roles:
    return find_roles(read_objects(path, "--rbac"), "", elects, f"--rbac {path}")


def check_namespace(namespace: str, where: str) -> None:
    if namespace and not _DNS_LABEL.fullmatch(namespace):
        raise _error(where, f"{namespace[:80]!r} is not the name of a namespace")


async def grant(api: Api, roles: Roles) -> list[KubeObject]:
    """Store them, and return the bindings whose role is neither among them nor built in.

    The account may also get the suite's Secrets, as any driver's deployer allows.
    """
    account, namespace = roles.account, api.cluster.namespace
    name = f"csi-conformance-secrets:{account.name}"
    subject = {"kind": "ServiceAccount", "namespace": account.namespace, "name": account.name}
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}]
    binding = {"subjects": [subject], "roleRef": {"kind": "Role", "name": name}}
    ours = [
        KubeObject(kind, name, where, body, what)
        for where in (SECOND_NAMESPACE, namespace)
        for kind, body, what in (
            ("Role", {"rules": rules}, "the suite's role"),
            ("RoleBinding", binding, "the attacher's ServiceAccount"),
        )
    ]
    dangling = []
    for each in (*roles.objects, *ours):
        try:
            await _store(api, each)
        except ApiError as error:
            if error.status == 404:
                dangling.append(each)
            elif 400 <= error.status < 500:
                reason = str(error).partition(f" with {error.status}: ")[2]
                raise _error(each.where, reason.replace(_PREFIX, "")) from None
            else:
                raise
    # The authorizer works from a cache, and ours were stored last.
    for _ in range(_MAX_POLLS):
        if await account.may(api, {"verb": "get", "resource": "secrets", "namespace": namespace}):
            return dangling
        await asyncio.sleep(0.05)
    raise SetupError("the API server stored the attacher's roles, but does not apply them")


def missing_role(binding: KubeObject) -> str:
    return printable("{kind} {name}".format_map(binding.body["roleRef"]))


async def _store(api: Api, stored: KubeObject) -> None:
    def collection(kind: str) -> str:
        scope = "" if kind.startswith("Cluster") else f"/namespaces/{stored.namespace}"
        return f"/apis/{_GROUP}/v1{scope}/{kind.lower()}s"

    if stored.namespace:
        try:
            namespace = {"metadata": {"name": stored.namespace}}
            await api.request("POST", "/api/v1/namespaces", namespace)
        except ApiError as error:
            if error.status != 409:
                raise
    body = stored.body | {"metadata": {"name": stored.name}}
    await api.request("POST", collection(stored.kind), body)
    if role := stored.body.get("roleRef"):  # A binding to nothing is stored with no complaint.
        await api.request("GET", f"{collection(role['kind'])}/{role['name']}")


def _error(where: str, problem: str) -> UsageError:
    return UsageError(printable(f"{where}: {problem}"))


def _well_formed(found: KubeObject) -> KubeObject:
    if not found.name:
        raise _error(found.where, f"the {found.kind} has no metadata.name")
    check_namespace(found.namespace, found.where)
    _require_known(found.body, _TOP_KEYS, found.where)
    for key in ("rules",) if found.kind in _ROLES else ("subjects", "roleRef"):
        _check_shape(key, found.body.get(key), found.where)
    return found


def _selectors(role: KubeObject) -> list[dict[str, str]]:
    """In a dump the rules are aggregated already, so a selector of another form does no harm."""
    match role.body.get("aggregationRule"):
        case None:
            return []
        case {"clusterRoleSelectors": [*selectors]} if all(
            isinstance(s, dict)
            and s.keys() == {"matchLabels"}
            and isinstance(s["matchLabels"], dict)
            for s in selectors
        ):
            return [selector["matchLabels"] for selector in selectors]
    if role.body.get("rules"):
        return []
    raise _error(role.where, "an aggregationRule may use only matchLabels; write the rules out")


def _has_labels(found: KubeObject, wanted: Mapping[str, str]) -> bool:
    labels = found.body["metadata"].get("labels")
    return isinstance(labels, dict) and all(labels.get(key) == wanted[key] for key in wanted)


def _check_shape(key: str, value: Any, where: str) -> None:
    """The API server would drop a misspelt key in silence, and the attacher would be blamed."""
    items = [value] if key == "roleRef" else value or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        shape = "a mapping" if key == "roleRef" else "a list of mappings"
        raise _error(where, f"{key} must be {shape}")
    for item in items:
        _require_known(item, list(_SHAPES[key]), f"{where}: {key}")
        for name, given in item.items():
            texts = given if isinstance(given, list) else [given]
            fits = isinstance(given, _SHAPES[key][name]) and all(isinstance(t, str) for t in texts)
            if given is not None and not fits:
                shape = 'a list such as ["a", "b"]' if key == "rules" else "text"
                raise _error(where, f"{key}: {name} must be {shape}")


def _require_known(keys: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    if unknown := [key for key in keys if key not in known]:
        raise _error(where, spelling.unknown(unknown[0], known, "key"))


def _accounts_of(binding: KubeObject) -> list[Account]:
    return [
        Account(subject.get("namespace") or binding.namespace, subject.get("name") or "")
        for subject in binding.body.get("subjects") or ()
        if subject.get("kind") == "ServiceAccount"
    ]


def _applies(binding: KubeObject, account: Account) -> bool:
    names = {("User", account.user), *(("Group", group) for group in account.groups)}
    subjects = binding.body.get("subjects") or ()
    return account in _accounts_of(binding) or any(
        (subject.get("kind"), subject.get("name")) in names for subject in subjects
    )
