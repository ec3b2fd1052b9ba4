"""Which roles in some manifests are the attacher's."""

import json

import pytest

from conformance.errors import UsageError
from conformance.kube.manifests import read_objects
from conformance.kube.rbac import Account, find_roles
from tests.support.running import RBAC

ROLES = RBAC.read_text()


@pytest.fixture
def roles_from(tmp_path):
    def roles_from(text, elects=False, namespace=""):
        (path := tmp_path / "rbac.yaml").write_bytes(text.encode())
        return find_roles(read_objects(path, "--rbac"), namespace, elects, f"--rbac {path}")

    return roles_from


def binding(name, subject):
    role = {"kind": "ClusterRole", "name": "view"}
    return {
        "kind": "RoleBinding",
        "metadata": {"name": name},
        "subjects": [subject],
        "roleRef": role,
    }


def test_only_what_is_bound_to_the_attachers_account_is_taken(roles_from):
    node = binding("node", {"kind": "ServiceAccount", "name": "node"})
    everyone = binding("everyone", {"kind": "Group", "name": "system:serviceaccounts:storage"})
    others = json.dumps({"kind": "List", "items": [node, everyone, {"kind": "DaemonSet"}]})
    roles = roles_from(f"{others}\n---\n{ROLES}---\n{ROLES}")
    assert roles.account == Account("storage", "attacher")
    names = [each.name.partition(":")[2] for each in roles.objects]
    assert names == ["attacher", "election", "everyone", "attacher", "election"]


@pytest.mark.parametrize("namespace", ["", "storage"])
def test_a_role_with_no_namespace_lands_in_the_accounts(namespace, roles_from):
    roles = roles_from(ROLES.replace("election, namespace: storage", "election"), False, namespace)
    assert {each.namespace for each in roles.objects if each.kind == "Role"} == {"storage"}
    assert roles.account.judge_leases


def test_roles_with_no_lease_are_held_to_an_election_only_if_the_user_asks_for_one(roles_from):
    text = ROLES.replace("[leases]", "[]")
    assert not roles_from(text).account.judge_leases
    assert roles_from(text, elects=True).account.judge_leases


def test_cluster_roles_are_aggregated(roles_from):
    selector = "aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: attacher}}]}\n"
    part = (
        "---\nkind: ClusterRole\nmetadata: {name: %s, labels: {to: %s}}\nrules: [{verbs: [%s]}]\n"
    )
    text = ROLES.replace("rules:", f"{selector}rules:", 1)
    text += part % ("a", "attacher", "bind") + part % ("b", "other", "escalate")
    assert roles_from(text).objects[0].body["rules"][3:] == [{"verbs": ["bind"]}]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (ROLES, "", "no RoleBinding or ClusterRoleBinding names a ServiceAccount"),
        ("kind: ClusterRole\n", "kind: clusterrole\n", "line 6: Kubernetes spells this kind"),
        ("verbs: [get]", "verb: [get]", "line 6: rules: unknown key 'verb'; did you mean 'verbs'"),
        ("verbs: [get]", "verbs: get", "verbs must be a list"),
        ("rules:", "rule:", "did you mean 'rules'"),
        ("{name: attacher}", "{}", "has no metadata.name"),
        ("election, namespace: storage", "a, namespace: ../b", "not the name of a namespace"),
        ("subjects:", "subjects:\n  - {kind: ServiceAccount, name: b, namespace: a}", "keep one"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_manifest_is_named(old, new, message, roles_from):
    with pytest.raises(UsageError, match=f"--rbac .*rbac.yaml.*{message}"):
        roles_from(ROLES.replace(old, new, 1))
