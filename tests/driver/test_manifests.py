"""A StorageClass and its Secrets are read as external-provisioner reads them."""

from dataclasses import replace

import pytest

from conformance.driver.options import DriverOptions
from conformance.errors import UsageError
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.run.settings import Settings
from mockdriver.config import capabilities
from tests.support.drivers.running import run_with

K = "csi.storage.k8s.io"
ZONE = "mock.csi.example.org/zone"
MANIFESTS = f"""\
kind: StorageClass
metadata: {{name: fast}}
parameters:
  tier: 1.10
  {K}/fstype: xfs
  {K}/provisioner-secret-name: admin
  {K}/controller-publish-secret-name: attacher
mountOptions: [noatime]
allowedTopologies:
- matchLabelExpressions: [{{key: {ZONE}, values: [zone-2, zone-1]}}]
---
kind: List
items:
- {{kind: Secret, metadata: {{name: admin}}, data: {{key: aHVudGVyMg==}}}}
- {{kind: Secret, metadata: {{name: attacher}}, data: {{key: b2xk}}, stringData: {{key: 0755}}}}
"""
SECRETS = """\
---
{kind: Secret, metadata: {name: admin, namespace: a}, stringData: {key: admin-a}}
---
{kind: Secret, metadata: {name: admin, namespace: b}, stringData: {key: admin-b}}
---
{kind: Secret, metadata: {name: shared}, stringData: {key: shared}}
---
{kind: Secret, metadata: {name: claim-key}, stringData: {key: claim}}
---
{kind: Secret, metadata: {name: binary}, data: {key: /w==}}
"""


@pytest.fixture
def parse(tmp_path):
    def parse(text, options=("storage_class", "secret"), **more):
        (path := tmp_path / "all.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        given = dict.fromkeys(options, str(path)) | {"endpoint": "/csi.sock"} | more
        return DriverOptions.of(Settings.parse(given, "driver"))

    return parse


def with_parameters(parameters):
    return f"{{kind: StorageClass, parameters: {{{parameters}}}}}\n{SECRETS}"


def test_they_reach_the_driver_as_kubernetes_would_send_them(parse, start_mock, tmp_path):
    required = {"CreateVolume": {"key": "hunter2"}, PUBLISH: {"key": "0755"}}
    mock = start_mock(required_secrets=required, capabilities=capabilities.ALL)
    given = replace(parse(MANIFESTS, volume_name_prefix="pvc-"), endpoint=mock.endpoint)
    assert run_with(given, tmp_path, "publish-twice").outcome("publish-idempotent") == "pass"
    [create] = (call.request for call in mock.calls("CreateVolume"))
    assert create["name"].startswith("pvc-csi-conformance-")
    assert create["parameters"] == {"tier": "1.10"}
    nodes_first = [{"segments": {ZONE: zone}} for zone in ("zone-1", "zone-2")]
    assert create["accessibility_requirements"] == dict.fromkeys(
        ("requisite", "preferred"), nodes_first
    )
    mount = create["volume_capabilities"][0]["mount"]
    assert mount == {"fs_type": "xfs", "mount_flags": ["noatime"]}


@pytest.mark.parametrize(
    ("parameters", "provisioner", "publisher"),
    [
        (f"{K}/provisioner-secret-name: shared", "shared", None),
        (f"{K}/controller-publish-secret-name: shared", None, "shared"),
        (f"{K}/secret-name: shared", "shared", "shared"),
        (f"{K}/secret-name: shared, csiControllerPublishSecretName: claim-key", "shared", "claim"),
        ("csiProvisionerSecretName: admin, csiProvisionerSecretNamespace: b", "admin-b", None),
        (
            f"{K}/secret-name: '${{pvc.name}}-key', {K}/secret-namespace: '${{pvc.namespace}}'",
            "claim",
            "claim",
        ),
    ],
)
def test_a_secret_goes_only_with_the_calls_that_the_class_names(
    parse, parameters, provisioner, publisher
):
    secrets = parse(with_parameters(parameters)).call_secrets
    sent = [
        secrets.by_rpc.get(rpc, {}).get("key")
        for rpc in ("CreateVolume", "DeleteVolume", PUBLISH, UNPUBLISH)
    ]
    assert sent == [provisioner, provisioner, publisher, publisher]
    assert set(secrets.values) == {"admin-a", "admin-b", "shared", "claim"}


def test_a_template_leaves_a_secret_that_is_named_outright(parse):
    secrets = parse(
        MANIFESTS.replace("secret-name: attacher", "secret-name: ${pvc.name}")
    ).call_secrets
    assert secrets.by_rpc[PUBLISH] == {"key": "0755"}


def test_the_older_keys_also_reach_the_driver(parse):
    given = parse(with_parameters("fsType: xfs, csiProvisionerSecretName: shared"))
    assert (given.fs_type, set(given.create_parameters)) == (
        "xfs",
        {"fsType", "csiProvisionerSecretName"},
    )


def test_every_allowed_place_counts(parse):
    text = """\
kind: StorageClass
allowedTopologies:
- matchLabelExpressions: [{key: zone, values: [a, b]}, {key: rack, values: [1]}]
- matchLabelExpressions: [{key: zone, values: [c]}]
"""
    places = ({"zone": "a", "rack": "1"}, {"zone": "b", "rack": "1"})
    assert parse(text, ["storage_class"]).topologies == (*places, {"zone": "c"})
    assert (
        parse(text, ["storage_class"], topology=["zone=a", "rack=1", "zone=b"]).topologies == places
    )
    assert parse("topology: {zone: [a, b], rack: 1}", ["config"]).topologies == places


def test_one_class_of_several_is_chosen_by_its_name(parse):
    text = f"{MANIFESTS}---\n{{kind: StorageClass, metadata: {{name: slow}}, parameters: {{a: b}}}}"
    assert parse(text, ["storage_class"], storage_class_name="slow").create_parameters == {"a": "b"}
    with pytest.raises(UsageError, match="--storage-class-name: fast, slow"):
        parse(text)
    with pytest.raises(UsageError, match="no class 'slwo'; did you mean 'slow'"):
        parse(text, storage_class_name="slwo")


@pytest.mark.parametrize(
    ("option", "text", "complaint"),
    [
        ("secret", "CreateVolumeSecret: {a: hunter2}", "goes to --secrets"),
        ("secret", "{kind: Secret, data: {a: hunter2}}", "'a' is not text in base64"),
        ("secret", "kind: Secret\ndate: {a: hunter2}", "line 1: .*did you mean 'data'"),
        ("secret", "kind: Secret\ndata:", "neither data nor stringData"),
        ("secret", "data: {}\nkind: Secrte", "did you mean 'Secret'"),
        ("secret", "kind: Secret\ndata: {}\nData: {}", "data is given twice"),
        ("secret", MANIFESTS, "2 Secrets"),
        *(
            ("storage_class", MANIFESTS.replace(right, wrong), f"line 1: .*mean '.*{right}'")
            for right, wrong in [
                ("parameters", "paramters"),
                ("fstype", "fstyp"),
                ("publish-secret-name", "pubish-secret-name"),
                ("matchLabelExpressions", "matchLabelExpression"),
                ("values", "value"),
            ]
        ),
        ("storage_class", MANIFESTS.replace("[noatime]", "noatime"), "must be a list"),
        ("storage_class", "{kind: StorageClass, parameters: [hunter2]}", "must be a mapping"),
        ("storage_class", with_parameters(f"fstype: a, {K}/fstype: a"), "keep one"),
        ("storage_class", with_parameters(f"{K}/secret-name: '${{pvc.nmae}}'"), "unknown template"),
        ("storage_class", with_parameters(f"{K}/secret-namespace: a"), "needs"),
    ],
)
def test_a_bad_manifest(parse, option, text, complaint):
    with pytest.raises(UsageError, match=f"all.yaml.*{complaint}") as caught:
        parse(text, [option])
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("parameters", "options", "complaint"),
    [
        ("", ["secret"], "with no call"),
        (f"{K}/secret-name: shared", [], "give it with --secret"),
        (f"{K}/secret-name: other", ["secret"], "no Secret 'other'"),
        (f"{K}/secret-name: admin", ["secret"], "more than one Secret 'admin'"),
    ],
)
def test_a_class_and_secrets_that_do_not_fit(parse, parameters, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse(with_parameters(parameters), ["storage_class", *options])
