"""A kubeconfig's `auth-provider: oidc`.

An issuer may accept each refresh token only once. So, as in client-go, new tokens are saved in the
user's file, which would otherwise stop working.
"""

import base64
import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import yaml

from conformance.errors import SetupError
from conformance.kube.certificates import trusting
from conformance.kube.entries import AuthProvider, Credential

_MARGIN_SECONDS = 10
_ISSUER_SECONDS = 20
_NEVER = 2**33


def id_token(provider: AuthProvider, user: str, kubeconfig: Path) -> Credential:
    config = {key: value for key, value in provider.config.items() if value}
    try:
        if _expiry(config) <= time.time():
            # kubectl, or this run, may have refreshed the tokens since the file was first read.
            with _editing(kubeconfig, user) as config:
                if _expiry(config) <= time.time():
                    config |= _refresh(config, kubeconfig.parent)
        status = {"token": config["id-token"], "expirationTimestamp": _expiry(config)}
        return Credential.model_validate(status)
    except (ValueError, LookupError, TypeError, AttributeError, OSError, yaml.YAMLError):
        raise SetupError(
            "the kubeconfig's auth-provider oidc gave no token; log in with kubectl"
        ) from None


def _expiry(config: dict[str, str]) -> float:
    if not (token := config.get("id-token")):
        return 0
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    return float(claims.get("exp", _NEVER)) - _MARGIN_SECONDS


@contextmanager
def _editing(kubeconfig: Path, user: str) -> Iterator[dict[str, str]]:
    """The provider's settings, which are saved after the block. It takes kubectl's lock."""
    lock = kubeconfig.with_name(f"{kubeconfig.name}.lock")
    with ExitStack() as stack:
        try:
            lock.touch(exist_ok=False)
            stack.callback(lock.unlink)
            file = stack.enter_context(kubeconfig.open("r+b"))
        except OSError as error:
            raise SetupError(
                "the kubeconfig's OIDC token has expired, and a new one could not be saved "
                f"({error.filename}: {error.strerror}); log in with kubectl"
            ) from None
        document = yaml.safe_load(file)
        [entry] = [entry for entry in document["users"] if str(entry["name"]) == user]
        config = entry["user"]["auth-provider"]["config"]
        before = dict(config)
        yield config
        if config != before:  # In place, to keep the file's owner, mode and links.
            text = yaml.safe_dump(document, sort_keys=False, encoding="utf-8")
            file.seek(0)
            file.write(text)
            file.truncate()


def _refresh(config: dict[str, str], folder: Path) -> dict[str, str]:
    key = "idp-certificate-authority"
    authority = base64.b64decode(config.get(f"{key}-data") or "")
    if not authority and config.get(key):
        authority = (folder / config[key]).read_bytes()
    tls = trusting(authority, key)
    discovery = config["idp-issuer-url"].rstrip("/") + "/.well-known/openid-configuration"
    with urlopen(discovery, timeout=_ISSUER_SECONDS, context=tls) as reply:
        endpoint = json.load(reply)["token_endpoint"]
    form = urlencode({"grant_type": "refresh_token", "refresh_token": config["refresh-token"]})
    client = base64.b64encode(f"{config['client-id']}:{config.get('client-secret') or ''}".encode())
    request = Request(endpoint, form.encode(), {"Authorization": f"Basic {client.decode()}"})
    with urlopen(request, timeout=_ISSUER_SECONDS, context=tls) as reply:
        tokens = json.load(reply)
    return {k.replace("_", "-"): tokens[k] for k in ("id_token", "refresh_token") if tokens.get(k)}
