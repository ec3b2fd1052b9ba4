"""Each way in which a kubeconfig names a user reaches the server as that user, or is explained."""

import base64
import json
import pickle
import time

import pytest
import yaml

from conformance.errors import UsageError
from conformance.kube.client import ApiError
from tests.kube.conftest import AUTHORITY, encoded, plugin, who

CLIENT = AUTHORITY.issue_cert("client.test")
CERTIFICATE, KEY = CLIENT.cert_chain_pems[0], CLIENT.private_key_pem


def jwt(expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode())
    return f"h.{claims.decode().rstrip('=')}.s"


def provider(name, config):
    return {"auth-provider": {"name": name, "config": config}}


VALID = jwt(4_000_000_000)
USERS = {
    "token": ({"token": "0755\n"}, "Bearer 0755"),
    "token file": ({"tokenFile": "token"}, "Bearer from-file"),
    "certificate files": ({"client-certificate": "crt", "client-key": "key"}, "client.test"),
    "inline certificate": (
        {"client-certificate-data": encoded(CERTIFICATE), "client-key-data": encoded(KEY)},
        "client.test",
    ),
    "empty fields": ({"token": "t", "exec": None, "client-key": "", "as": ""}, "Bearer t"),
    "oidc": (provider("oidc", {"id-token": VALID}), f"Bearer {VALID}"),
    "nobody": ({}, None),
}


@pytest.mark.parametrize("name", USERS)
def test_user(name, load, tmp_path):
    (tmp_path / "token").write_text("from-file\r\n")
    CERTIFICATE.write_to_path(tmp_path / "crt")
    KEY.write_to_path(tmp_path / "key")
    user, expected = USERS[name]
    assert who(load(user)) == expected
    assert who(pickle.loads(pickle.dumps(load(user)))) == expected


def test_exec_plugin_is_told_of_the_cluster(load, server, tmp_path):
    user = plugin(tmp_path, token="t")
    user["exec"]["provideClusterInfo"] = True
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    assert who(load(user, {"extensions": [extension]})) == "Bearer t"
    assert json.loads((tmp_path / "runs").read_text())["spec"]["cluster"] == {
        "server": server.url,
        "certificate-authority-data": encoded(AUTHORITY.cert_pem),
        "config": {"audience": "a"},
    }


def test_exec_plugin_may_give_a_certificate(load, tmp_path):
    pair = {"clientCertificateData": CERTIFICATE, "clientKeyData": KEY}
    user = plugin(tmp_path, **{key: pem.bytes().decode() for key, pem in pair.items()})
    assert who(load(user)) == "client.test"


def expired_oidc(server):
    config = {
        "id-token": jwt(time.time() - 1),
        "refresh-token": "r",
        "client-id": "a",
        "client-secret": "b",
        "idp-issuer-url": server.url,
        "idp-certificate-authority-data": encoded(AUTHORITY.cert_pem),
    }
    return provider("oidc", config)


def test_expired_oidc_token_is_refreshed_once_and_saved(load, server, tmp_path):
    server.replies += [(200, {}, {"token_endpoint": f"{server.url}/token"})]
    server.replies += [(200, {}, {"id_token": VALID, "refresh_token": "rotated"})]
    user = expired_oidc(server)
    cluster = load(user, {"insecure-skip-tls-verify": False})
    assert who(pickle.loads(pickle.dumps(cluster))) == f"Bearer {VALID}"
    assert server.requests[1:-1] == [
        ("/token", "Basic YTpi", "grant_type=refresh_token&refresh_token=r")
    ]
    saved = yaml.safe_load((tmp_path / "config").read_text())
    user["auth-provider"]["config"] |= {"id-token": VALID, "refresh-token": "rotated"}
    assert [entry["user"] for entry in saved["users"]] == [user, {"exec": "junk"}]
    assert saved["clusters"][0]["cluster"]["insecure-skip-tls-verify"] is False
    assert not (tmp_path / "config.lock").exists()


def test_a_refresh_token_is_not_spent_if_its_successor_cannot_be_saved(load, server, tmp_path):
    (tmp_path / "config.lock").touch()
    with pytest.raises(UsageError, match=r"could not be saved.*config\.lock"):
        load(expired_oidc(server))
    assert not server.requests
    assert (tmp_path / "config.lock").exists()


def test_no_credentials_go_to_a_server_without_tls(load, tmp_path):
    for user in ({"token": "t"}, plugin(tmp_path, token="t")):
        assert load(user, {"server": "http://me:pw@127.0.0.1:1"}).credentials() == {}
    assert not (tmp_path / "runs").exists()


def test_an_intermediate_authority_is_enough(load, server):
    intermediate = AUTHORITY.create_child_ca()
    intermediate.issue_cert("127.0.0.1").configure_cert(server.socket.context)
    cluster = {"certificate-authority-data": encoded(intermediate.cert_pem)}
    assert who(load({"token": "t"}, cluster)) == "Bearer t"


def test_the_servers_certificate_is_checked_unless_the_file_says_true(load, tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca")
    no_authority = {"certificate-authority-data": None}
    for cluster in (
        no_authority | {"insecure-skip-tls-verify": True},
        no_authority | {"certificate-authority": "ca"},
        {"tls-server-name": "api.test"},
    ):
        assert who(load({"token": "t"}, cluster)) == "Bearer t"
    for cluster in (
        no_authority | {"insecure-skip-tls-verify": False},
        no_authority | {"insecure-skip-tls-verify": "false"},
        {"tls-server-name": "other.test"},
    ):
        with pytest.raises(ApiError, match="certificate"):
            who(load({"token": "t"}, cluster))


def running(*argv):
    return {"exec": {"apiVersion": "v1", "command": argv[0], "args": list(argv[1:])}}


@pytest.mark.parametrize(
    ("user", "cluster", "message"),
    [
        ({"token": "hunter2", "as": "admin"}, {}, "impersonates"),
        ({"token": ["hunter2"]}, {}, "token: must be text"),
        ("hunter2", {}, "the user 'u' is not a mapping"),
        ({"tokn": "hunter2"}, {}, "has no token"),
        ({"username": "a", "password": "hunter2"}, {}, "has no token"),
        (provider("gcp", {"access-token": "hunter2"}), {}, "no longer has the auth-provider gcp"),
        ({"tokenFile": "absent"}, {}, "No such file.*absent"),
        ({"client-certificate-data": encoded(CERTIFICATE)}, {}, "not a PEM pair"),
        ({"client-key-data": "hunter2"}, {}, "client-key-data: Base64"),
        (running("sh", "-c", "echo hunter2 >&2; exit 3"), {}, "plugin failed: sh .* code 3"),
        (running("echo", "hunter2"), {}, "echo printed no ExecCredential"),
        (running("./absent"), {}, "./absent cannot start"),
        (provider("oidc", {"id-token": "hunter2"}), {}, "auth-provider oidc gave no token"),
        ({}, {"server": "127.0.0.1:1"}, "not an https:// address"),
        ({}, {"certificate-authority-data": "AAAA"}, "holds no PEM certificate"),
        ({}, {"certificate-authority-data": "\N{SNOWMAN}"}, "authority-data: .*not base64"),
        ({}, {"certificate-authority-data": "", "certificate-authority": "/dev/null"}, "is empty"),
        ({}, {"insecure-skip-tls-verify": "maybe"}, "insecure-skip-tls-verify: "),
    ],
)
def test_what_cannot_work_is_named_and_no_secret_is_quoted(user, cluster, message, load):
    with pytest.raises(UsageError, match=f"cannot use .*config, context x: .*{message}") as error:
        load(user, cluster)
    assert "hunter2" not in str(error.value)


def test_an_empty_context_is_not_the_current_one(load):
    with pytest.raises(UsageError, match="has no context ''"):
        load({}, context="")
