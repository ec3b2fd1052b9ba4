"""The parts of a kubeconfig that the suite reads, and what an exec plugin prints."""

from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, Base64Bytes, BaseModel, Field, model_validator


def not_blank(data: bytes, problem: str) -> bytes:
    """A blank certificate authority would pass for none, and the system's would be trusted."""
    if not data.strip():
        raise ValueError(problem)
    return data


_Data = Annotated[Base64Bytes, AfterValidator(lambda data: not_blank(data, "it is not base64"))]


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


class ExecPlugin(_KubeconfigModel):
    api_version: str = Field(alias="apiVersion")
    command: str
    args: list[str] = Field([])
    env: list[_Variable] = Field([])
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")


class Credential(_KubeconfigModel):
    """The status of an ExecCredential."""

    token: str = ""
    certificate: str = Field("", alias="clientCertificateData")
    key: str = Field("", alias="clientKeyData")
    expiry: AwareDatetime | None = Field(None, alias="expirationTimestamp")


class AuthProvider(_KubeconfigModel):
    name: str
    config: dict[str, str | None] = Field({})


class UserEntry(_KubeconfigModel):
    token: str = ""
    token_file: str = Field("", alias="tokenFile")
    client_certificate: str = ""
    client_certificate_data: _Data = b""
    client_key: str = ""
    client_key_data: _Data = b""
    exec: ExecPlugin | None = None
    auth_provider: AuthProvider | None = None
