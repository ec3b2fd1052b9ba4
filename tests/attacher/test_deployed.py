"""`--manifest`: the attacher is found, and runs as its chart says."""

import json

import pytest

from conformance.attacher.deployed import find_attacher
from conformance.errors import UsageError
from conformance.kube.manifests import read_objects
from conformance.kube.rbac import Account
from tests.support.running import RBAC

CHART = RBAC.with_name("chart.yaml").read_text()
# As in many charts, only the subject of a ClusterRoleBinding has a namespace.
ROLES = "---\n" + RBAC.read_text().replace("election, namespace: storage", "election")
DEPLOYMENT = CHART.split("---")[-1]


@pytest.fixture
def find(tmp_path):
    def find(text, container="", namespace=""):
        (tmp_path / "chart.yaml").write_text(text)
        objects = read_objects(tmp_path / "chart.yaml", "--manifest")
        return find_attacher(objects, container, namespace)

    return find


def test_addresses_and_timers_are_replaced_and_the_rest_is_kept(find):
    found = find(CHART + ROLES)
    assert found.place == "storage/controller/csi-attacher"
    assert found.image == "registry.example/csi-attacher:v1.0.0"
    assert found.arguments == ["--leader-election", "--leader-election-namespace=storage"]
    assert found.replaced == ["--csi-address=$(ADDRESS)", "--timeout", "6m"]
    assert found.variables == {
        "WORKERS": "3",
        "ADDRESS": "/csi/csi.sock",
        "NAMESPACE": "storage",
        "CLOUD_KEY": "hunter2-key",
    }
    assert found.unset == ["HTTPS_PROXY"]
    assert "hunter2-key" in found.credentials
    roles = found.roles(elects=True)
    assert roles.account == Account("storage", "attacher")
    assert {each.namespace for each in roles.objects} == {"", "storage"}


@pytest.mark.parametrize(
    ("given", "expanded"),
    [
        ("$(WORKERS)$(WORKERS)", "33"),
        ("$$(WORKERS)", "$(WORKERS)"),
        ("$(NEVER_SET) $WORKERS", "$(NEVER_SET) $WORKERS"),
    ],
)
def test_references_are_expanded_as_a_kubelet_does(given, expanded, find):
    assert find(CHART.replace("- --leader-election\n", f"- {given}\n")).arguments[0] == expanded


def test_a_command_names_the_program_and_may_hold_arguments(find):
    found = find(
        CHART.replace("          args:\n", "          command: [/a, -v=2]\n          args:\n")
    )
    assert (found.program, found.arguments[0]) == ("a", "-v=2")


def test_a_dump_with_a_deployments_old_replica_set_and_pods_has_one_attacher(find, tmp_path):
    (tmp_path / "one").write_text(DEPLOYMENT)
    [deployment] = [each.body for each in read_objects(tmp_path / "one", "")]
    template = deployment["spec"]["template"]

    def owned(kind, name, owner_kind, owner, spec):
        metadata = {"name": name, "ownerReferences": [{"kind": owner_kind, "name": owner}]}
        return {"kind": kind, "metadata": metadata, "spec": spec}

    old = owned("ReplicaSet", "old", "Deployment", "controller", deployment["spec"])
    old = json.loads(json.dumps(old).replace("v1.0.0", "v0.9.0"))
    pods = [owned("Pod", name, "ReplicaSet", "new", template["spec"]) for name in "ab"]
    for items in ([old, deployment, *pods], pods):
        assert find(json.dumps({"kind": "List", "items": items})).image.endswith(":v1.0.0")


def test_one_of_several_attachers_is_chosen_by_name(find):
    both = f"{CHART}---{DEPLOYMENT.replace('controller', 'other').replace('6m', '1m')}"
    with pytest.raises(UsageError, match="from controller/csi-attacher, other/csi-attacher"):
        find(both)
    assert find(both, "other/csi-attacher").replaced[-1] == "1m"
    assert find(CHART, "driver", "n").place == "n/controller/driver"


def test_manifests_with_no_bindings_give_no_roles(find):
    assert find(CHART).roles(elects=True) is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (CHART, "", "has no Deployment"),
        ("csi-attacher", "sidecar", "no container like an attacher.*controller/sidecar"),
        ("          args:\n", "          command: [sh, -c]\n          args:\n", "sh starts the"),
        ("- 6m", "- [hunter2]", r"line 16, container csi-attacher: args\[2\]: must be text"),
        ("fieldRef", "resourceFieldRef", r"an argument needs \$\(NAMESPACE\)"),
        ("aHVudGVyMi1rZXk=", "hunter2", "line 10: the Secret's data is not base64"),
        ("  name: controller", "  name: c\n  namespace: other", "is its --namespace storage"),
        (
            "serviceAccountName: attacher",
            "serviceAccount: b",
            "default/b.*add its roles with --rbac",
        ),
    ],
)
def test_what_cannot_run_is_explained(old, new, message, find):
    with pytest.raises(UsageError, match=message) as error:
        find(CHART.replace(old, new) + ROLES).roles(elects=True)
    assert "hunter2" not in str(error.value).rpartition("chart.yaml")[2]
