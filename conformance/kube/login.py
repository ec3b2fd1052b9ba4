"""A kubeconfig's entries, and the TLS context and Authorization header that follow from them.

The small client libraries do not serve: lightkube refuses exec plugins of version v1, kr8s ignores
`tokenFile` and leaves private keys in /tmp, and neither sets KUBERNETES_EXEC_INFO.
"""

import base64
import json
import math
import os
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from pydantic import AfterValidator, AwareDatetime, Base64Bytes, BaseModel, Field, model_validator

from conformance.errors import SetupError

_PLUGIN_SECONDS = 300


def _not_blank(data: bytes, problem: str) -> bytes:
    """A blank certificate authority would pass for none, and the system's would be trusted."""
    if not data.strip():
        raise ValueError(problem)
    return data


_Data = Annotated[Base64Bytes, AfterValidator(lambda data: _not_blank(data, "it is not base64"))]


class _KubeconfigModel(BaseModel, alias_generator=lambda name: name.replace("_", "-")):
    @model_validator(mode="before")
    @classmethod
    def _empty_is_unset(cls, given: object) -> object:
        return {k: v for k, v in given.items() if v} if isinstance(given, dict) else given


class ContextEntry(_KubeconfigModel):
    cluster: str
    user: str = ""
    namespace: str = "default"


class ClusterEntry(_KubeconfigModel):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: _Data = b""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None
    extensions: list[dict[str, Any]] = Field([], exclude=True)


class _Variable(_KubeconfigModel):
    name: str
    value: str = ""


class _ExecPlugin(_KubeconfigModel):
    api_version: str = Field(alias="apiVersion")
    command: str
    args: list[str] = Field([])
    env: list[_Variable] = Field([])
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")


class _ExecStatus(_KubeconfigModel):
    token: str = ""
    certificate: bytes = Field(b"", alias="clientCertificateData")
    key: bytes = Field(b"", alias="clientKeyData")
    expiry: AwareDatetime | None = Field(None, alias="expirationTimestamp")


class _AuthProvider(_KubeconfigModel):
    name: str
    config: dict[str, str | None] = Field({})


class UserEntry(_KubeconfigModel):
    token: str = ""
    token_file: str = Field("", alias="tokenFile")
    client_certificate: str = ""
    client_certificate_data: _Data = b""
    client_key: str = ""
    client_key_data: _Data = b""
    username: str = ""
    password: str = ""
    exec: _ExecPlugin | None = None
    auth_provider: _AuthProvider | None = None


class Login:
    """One user's credentials for one cluster. Paths are relative to `folder`, as in kubectl."""

    def __init__(self, cluster: ClusterEntry, user: UserEntry, folder: Path, scratch: Path) -> None:
        self._cluster, self._user, self._folder, self._scratch = cluster, user, folder, scratch
        self._token, self._expiry = user.token, 0.0
        self._renewing = threading.Lock()
        self._authority = cluster.certificate_authority_data or self._read(
            cluster.certificate_authority
        )
        self.tls = _trusting(self._authority, "certificate-authority")
        if cluster.insecure_skip_tls_verify:
            self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        self.has_certificate = False
        self._present(
            user.client_certificate_data or self._read(user.client_certificate),
            user.client_key_data or self._read(user.client_key),
        )

    def headers(self) -> dict[str, str]:
        """For the next request. A token that has expired is renewed first."""
        user = self._user
        with self._renewing:
            if time.time() >= self._expiry:
                self._token, self._expiry = self._renew()
        if self._token:
            return {"Authorization": f"Bearer {''.join(self._token.split())}"}
        return _basic_auth(user.username, user.password) if user.username else {}

    def expire(self) -> None:
        """The server refused the token, so get another, whatever its expiry says."""
        self._expiry = 0.0

    def _renew(self) -> tuple[str, float]:
        """A token, and the time at which it expires."""
        user = self._user
        if user.auth_provider and user.auth_provider.name in ("oidc", "gcp"):
            return self._ask_provider(user.auth_provider)
        if user.token_file:  # It is read for each request, since it may be rotated at any time.
            try:
                return self._read(user.token_file).decode("utf-8-sig"), 0.0
            except (OSError, ValueError):
                if not self._token:
                    raise
                return self._token, 0.0
        if user.token:
            return user.token, math.inf
        return self._ask_plugin(user.exec) if user.exec else ("", math.inf)

    def _read(self, name: str) -> bytes:
        return _not_blank((self._folder / name).read_bytes(), f"{name} is empty") if name else b""

    def _present(self, certificate: bytes, key: bytes) -> None:
        if not certificate:
            return
        with tempfile.NamedTemporaryFile(dir=self._scratch, buffering=0) as file:
            file.write(certificate + b"\n" + key)  # ssl takes a key only from a file.
            try:
                self.tls.load_cert_chain(file.name)
            except ssl.SSLError:
                raise SetupError(
                    "its client-certificate and client-key are not a PEM pair"
                ) from None
        self.has_certificate = True

    def _ask_plugin(self, plugin: _ExecPlugin) -> tuple[str, float]:
        spec: dict[str, Any] = {"interactive": sys.stdout.isatty()}
        if plugin.provide_cluster_info:
            cluster = self._cluster.model_dump(by_alias=True, exclude_defaults=True, mode="json")
            authority = base64.b64encode(self._authority).decode()
            spec["cluster"] = cluster | {"certificate-authority-data": authority}
            for extension in self._cluster.extensions:
                if extension.get("name") == "client.authentication.k8s.io/exec":
                    spec["cluster"]["config"] = extension.get("extension")
        request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        variables = {variable.name: variable.value for variable in plugin.env}
        variables["KUBERNETES_EXEC_INFO"] = json.dumps(request)
        output = self._run([plugin.command, *plugin.args], variables)
        try:
            status = _ExecStatus.model_validate(json.loads(output)["status"])
        except (ValueError, LookupError, TypeError):
            raise SetupError(
                f"the exec plugin {plugin.command} printed no ExecCredential"
            ) from None
        self._present(status.certificate, status.key)
        return status.token, status.expiry.timestamp() if status.expiry else math.inf

    def _run(self, argv: list[str], variables: dict[str, str]) -> bytes:
        # What it says may hold a token, so only a person at a terminal gets to see it.
        quiet = None if sys.stdout.isatty() else subprocess.DEVNULL
        try:
            return subprocess.check_output(
                argv,
                stderr=quiet,
                cwd=self._folder,
                env=os.environ | variables,
                timeout=_PLUGIN_SECONDS,
            )
        except subprocess.CalledProcessError as error:
            reason = f"exited with code {error.returncode}; run it yourself to see why"
        except subprocess.TimeoutExpired:
            reason = f"did not end within {_PLUGIN_SECONDS} s"
        except OSError as error:
            reason = f"cannot start: {error.strerror}"
        raise SetupError(f"the kubeconfig's exec plugin failed: {argv[0]} {reason}")

    def _ask_provider(self, provider: _AuthProvider) -> tuple[str, float]:
        """The two auth-providers that came before exec plugins."""
        config = {key: value for key, value in provider.config.items() if value}
        try:
            if provider.name == "gcp":
                if "cmd-path" not in config:
                    return config["access-token"], math.inf
                argv = [config["cmd-path"], *config.get("cmd-args", "").split()]
                credential = json.loads(self._run(argv, {}))["credential"]
                return credential["access_token"], time.time() + 60
            if time.time() >= _expiry_of(config["id-token"]):
                config |= self._refresh_oidc(config)
                provider.config.update(config)
            return config["id-token"], _expiry_of(config["id-token"])
        except (ValueError, LookupError, TypeError, AttributeError, OSError):
            raise SetupError(
                f"the kubeconfig's auth-provider {provider.name} gave no token; log in with kubectl"
            ) from None

    def _refresh_oidc(self, config: dict[str, str]) -> dict[str, str]:
        key = "idp-certificate-authority"
        inline = base64.b64decode(config.get(f"{key}-data", ""))
        tls = _trusting(inline or self._read(config.get(key, "")), key)
        discovery = config["idp-issuer-url"].rstrip("/") + "/.well-known/openid-configuration"
        with urlopen(discovery, timeout=20, context=tls) as reply:
            endpoint = json.load(reply)["token_endpoint"]
        form = urlencode({"grant_type": "refresh_token", "refresh_token": config["refresh-token"]})
        client = _basic_auth(config["client-id"], config.get("client-secret", ""))
        request = Request(endpoint, form.encode(), client)
        with urlopen(request, timeout=20, context=tls) as reply:
            tokens = json.load(reply)
        return {
            k.replace("_", "-"): tokens[k] for k in ("id_token", "refresh_token") if k in tokens
        }


def _basic_auth(name: str, password: str) -> dict[str, str]:
    return {"Authorization": f"Basic {base64.b64encode(f'{name}:{password}'.encode()).decode()}"}


def _expiry_of(jwt: str) -> float:
    claims = json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))
    return float(claims.get("exp", math.inf))


def _trusting(authority: bytes, key: str) -> ssl.SSLContext:
    try:
        tls = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
    except ssl.SSLError:
        raise SetupError(f"its {key} holds no PEM certificate") from None
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Older clusters' CAs do not meet it.
    return tls
