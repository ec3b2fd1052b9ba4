"""The TLS context and Authorization header that follow from a kubeconfig's entries.

The small client libraries do not serve: lightkube refuses exec plugins of version v1, kr8s ignores
`tokenFile` and leaves private keys in /tmp, and neither sets KUBERNETES_EXEC_INFO.
"""

import base64
import json
import os
import secrets
import ssl
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from conformance.errors import SetupError
from conformance.kube.certificates import trusting
from conformance.kube.entries import ClusterEntry, Credential, ExecPlugin, UserEntry, not_blank
from conformance.kube.oidc import id_token

_PLUGIN_SECONDS = 300


class Login:
    """One user's credentials for one cluster. Paths are relative to the file, as in kubectl.

    It can be pickled. Its copies share what a plugin gave through a file in `scratch`, so one of
    them renews a token for all.
    """

    def __init__(
        self, cluster: ClusterEntry, user: UserEntry, name: str, kubeconfig: Path, scratch: Path
    ) -> None:
        self._cluster, self._user, self._folder = cluster, user, kubeconfig.parent
        self._shared = scratch / f"login-{secrets.token_hex(8)}"
        self._authority = cluster.certificate_authority_data or self._read(
            cluster.certificate_authority
        )
        self._certificate = user.client_certificate_data or self._read(user.client_certificate)
        self._key = user.client_key_data or self._read(user.client_key)
        self._token = user.token
        self._renew: Callable[[], Credential] | None = None
        if provider := user.auth_provider:
            if provider.name != "oidc":
                raise SetupError(
                    f"kubectl no longer has the auth-provider {provider.name}; use an exec plugin"
                )
            self._renew = partial(id_token, provider, name, kubeconfig)
        elif user.exec and not (user.token or user.token_file):
            self._renew = partial(self._ask_plugin, user.exec)
        self._begin()

    def _begin(self) -> None:
        self._lock = threading.RLock()
        self._tls: ssl.SSLContext | None = None
        self._current: Credential | None = None
        self._serial = self._refused = ""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_tls": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._begin()

    @property
    def has_certificate(self) -> bool:
        return bool(self._certificate)

    def tls(self) -> ssl.SSLContext:
        with self._lock:
            if self._tls is None:
                self._tls = trusting(self._authority, "certificate-authority")
                if self._cluster.insecure_skip_tls_verify:
                    self._tls.check_hostname, self._tls.verify_mode = False, ssl.CERT_NONE
                self._present(self._certificate, self._key)
            return self._tls

    def headers(self) -> dict[str, str]:
        """For the next request. A token that has expired is renewed first."""
        with self._lock:
            if self._renew:
                if not self._usable(self._serial, self._current):
                    self._take_shared(self._renew)
            elif self._user.token_file:  # It may be rotated at any time.
                try:
                    self._token = self._read(self._user.token_file).decode("utf-8-sig")
                except (OSError, ValueError):
                    if not self._token:
                        raise
            token = "".join(self._token.split())
        return {"Authorization": f"Bearer {token}"} if token else {}

    def expire(self, headers: dict[str, str]) -> None:
        """The server refused these headers, so get another token, whatever its expiry says."""
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        if token == "".join(self._token.split()):  # Otherwise it has been renewed since.
            self._refused = self._serial

    def _usable(self, serial: str, credential: Credential | None) -> bool:
        if credential is None or serial == self._refused:
            return False
        return credential.expiry is None or datetime.now(UTC) < credential.expiry

    def _take_shared(self, renew: Callable[[], Credential]) -> None:
        serial, credential = "", None
        with FileLock(self._shared.with_suffix(".lock")):
            with suppress(OSError, ValueError):
                serial, _, text = self._shared.read_text("utf-8").partition(" ")
                credential = Credential.model_validate_json(text)
            if credential is None or not self._usable(serial, credential):
                serial, credential = secrets.token_hex(8), renew()
                self._shared.touch(mode=0o600)
                text = credential.model_dump_json(by_alias=True)
                self._shared.write_text(f"{serial} {text}", "utf-8")
        self._present(credential.certificate.encode(), credential.key.encode())
        self._serial, self._current, self._token = serial, credential, credential.token

    def _read(self, name: str) -> bytes:
        return not_blank((self._folder / name).read_bytes(), f"{name} is empty") if name else b""

    def _present(self, certificate: bytes, key: bytes) -> None:
        if not certificate:
            return
        with tempfile.NamedTemporaryFile(dir=self._shared.parent, buffering=0) as file:
            file.write(certificate + b"\n" + key)  # ssl takes a key only from a file.
            try:
                self.tls().load_cert_chain(file.name)
            except ssl.SSLError:
                raise SetupError(
                    "its client-certificate and client-key are not a PEM pair"
                ) from None
        self._certificate, self._key = certificate, key

    def _ask_plugin(self, plugin: ExecPlugin) -> Credential:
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
            return Credential.model_validate(json.loads(output)["status"])
        except (ValueError, LookupError, TypeError):
            raise SetupError(
                f"the exec plugin {plugin.command} printed no ExecCredential"
            ) from None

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
