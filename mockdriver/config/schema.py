"""The one schema behind the configuration file, the command line, Python and the control API."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any, Self

from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from mockdriver.config import capabilities as known_capabilities
from mockdriver.config import fields, values
from mockdriver.protocol.methods import METHODS, OPAQUE_METHODS
from mockdriver.protocol.redact import REDACTED, scrub
from mockdriver.support import spelling
from mockdriver.support.errors import MockError
from mockdriver.support.spelling import show_key

_RPCS = (*METHODS, *OPAQUE_METHODS)


def _about_key(key: str, reason: str) -> PydanticCustomError:
    """An error that names its key, so that the message can give that key's line."""
    return PydanticCustomError("key", "{reason}", {"key": key, "reason": reason})


class InvalidKeys(ValidationError, MockError):
    """What `Config(...)` and `Fault(...)` raise: pydantic's error, which is also ours."""


class _Model(BaseModel):
    # Descriptions are not docstrings, since pydantic would read this file anew at each start.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            details: list[Any] = [
                {**each, "type": _about_key(**each["ctx"])} if each["type"] == "key" else each
                for each in error.errors()
            ]
            raise InvalidKeys.from_exception_data(error.title, details, hide_input=True) from None

    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, data: Any) -> Any:
        """Accept any letter case, and take a key without a value as left out."""
        if not isinstance(data, Mapping):
            return data
        spelt = {}
        for key, value in data.items():
            if key == "$schema":
                continue
            name = spelling.find(str(key), cls.model_fields)
            if name is None:
                raise _about_key(key, spelling.unknown(str(key), cls.model_fields, "key"))
            if name in spelt:
                raise _about_key(key, f"the key '{name}' is given twice")
            spelt[name] = value
        return {name: value for name, value in spelt.items() if value is not None}


class Fault(_Model):
    """A failure to inject. `reply` is what the caller sees, and `effect` is what happens."""

    name: values.Id | None = Field(
        None,
        description="Identifies the fault in the journal and the control API. Made up if left out.",
    )
    rpc: str = Field(
        "*", examples=list(METHODS), description="The method's name, or a glob pattern."
    )
    match: dict[str, values.Scalar] = Field(
        {},
        description="Globs that request fields must all match, by dotted path: volume_id, "
        "secrets.KEY. In a list, one item must match.",
    )
    after_calls: values.Count = Field(0, description="How many matching calls to let by first.")
    times: values.Positive | None = Field(
        None, description="How many calls to affect. Left out, all."
    )
    probability: float = Field(
        1.0,
        ge=0,
        le=1,
        allow_inf_nan=False,
        description="The chance that a matching call is affected, drawn from the top-level seed.",
    )
    delay: values.Duration = Field(
        0.0,
        description="A pause before anything else happens: a duration such as 200ms, or seconds.",
    )
    reply: values.Reply | None = Field(
        None, description="What the caller sees. Left out, the true answer."
    )
    message: str = Field("", description="The text of an error reply. A single space sends none.")
    effect: values.EffectName | None = Field(
        None,
        description="What the back end does. Left out, skip for an error, timeout or "
        "disconnect, else apply.",
    )
    response: Annotated[dict[str, Any], WithJsonSchema({"type": "object"})] | None = Field(
        None,
        description="Replaces the body of an OK reply. In proto JSON; enums may be any number.",
    )

    if TYPE_CHECKING:
        # The fields above are what comes out of validation; this is what may go in.
        def __init__(
            self,
            *,
            name: str | None = None,
            rpc: str = "*",
            match: Mapping[str, str | int | bool] | None = None,
            after_calls: int = 0,
            times: int | None = None,
            probability: float = 1.0,
            delay: float | str = 0.0,
            reply: str | StatusCode | None = None,
            message: str = "",
            effect: str | None = None,
            response: Mapping[str, Any] | None = None,
        ) -> None: ...

    @field_validator("rpc")
    @classmethod
    def _check_rpc(cls, rpc: str) -> str:
        return rpc if _rpcs_matching(rpc) else spelling.choose(rpc, _RPCS, "method")

    @field_validator("match")
    @classmethod
    def _check_match(cls, match: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if "rpc" not in info.data:
            return match
        resolved = {}
        for path, pattern in match.items():
            proper = _resolve_path(info.data["rpc"], path)
            if proper in resolved:
                raise _about_key(path, f"the field '{show_key(proper)}' is given twice")
            resolved[proper] = pattern.lower() if proper == "readonly" else pattern
        return resolved

    @field_validator("response")
    @classmethod
    def _check_response(cls, response: Any, info: ValidationInfo) -> Any:
        if "rpc" not in info.data:
            return response
        if info.data["rpc"] not in METHODS:
            raise ValueError("needs 'rpc' to name one method that the mock implements")
        message = fields.build(METHODS[info.data["rpc"]].response, response)
        return MessageToDict(message, preserving_proto_field_name=True)

    @model_validator(mode="after")
    def _check_reply(self) -> Self:
        if self.response is not None and self.reply not in (None, "OK", "hold"):
            raise _about_key("response", f"a response is never sent with the reply {self.reply}")
        if self.message and self.reply is None:
            raise _about_key("message", "a message needs a 'reply' with an error code")
        return self

    @property
    def rpcs(self) -> frozenset[str]:
        """The methods that `rpc` stands for."""
        return frozenset(_rpcs_matching(self.rpc))

    @property
    def resolved_effect(self) -> values.Effect:
        return self.effect or ("apply" if self.reply in (None, "OK", "hold") else "skip")

    def redacted(self) -> Self:
        """A copy without the patterns for secrets."""
        secret = {path: text for path, text in self.match.items() if path.startswith("secrets.")}
        match = self.match | dict.fromkeys(secret, REDACTED)
        message = scrub(self.message, (text.strip("*") for text in secret.values()))
        return self.model_copy(update={"match": match, "message": message})

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        yield from self.redacted().model_dump(exclude_defaults=True).items()


def _rpcs_matching(pattern: str) -> list[str]:
    return [name for name in _RPCS if fnmatchcase(name, pattern)]


def _resolve_path(rpc: str, path: str) -> str:
    requests = [METHODS[name].request.DESCRIPTOR for name in _rpcs_matching(rpc) if name in METHODS]
    by_field = {name: request for request in requests for name in request.fields_by_name}
    if not by_field:
        raise _about_key(path, f"{rpc} has no request fields to match")
    try:
        head = spelling.choose(path.partition(".")[0], by_field, "field")
        return fields.resolve(by_field[head], path)
    except ValueError as error:
        raise _about_key(path, str(error)) from None


class Config(_Model):
    """The configuration of csi-mockdriver."""

    name: values.PluginName = Field("mock.csi.example.org", description="The plugin's name.")
    capabilities: values.Capabilities = Field(
        known_capabilities.DEFAULT,
        description="What the plugin advertises and serves: a list that replaces the default,"
        " or all.",
    )
    unknown_capabilities: tuple[values.UnknownCapability, ...] = Field(
        (),
        description="Capability numbers of a later CSI, such as 99, which each service "
        "advertises too.",
    )
    nodes: tuple[values.Id, ...] = Field(
        ("node-1", "node-2"),
        description="The nodes that exist at the start. The Node service speaks as the first.",
    )
    volumes: tuple[values.Id, ...] = Field((), description="The volumes that exist at the start.")
    attachments: dict[values.Id, values.Nodes] = Field(
        {},
        description="The volumes that start attached, as {vol-1: [node-1]}. They need not be "
        "in volumes.",
    )
    missing_volume: values.MissingName = Field(
        "ok",
        description="ControllerUnpublishVolume's answer for a volume that does not exist. "
        "timeout gives none.",
    )
    missing_node: values.MissingName = Field(
        "ok",
        description="ControllerUnpublishVolume's answer for a node that does not exist. "
        "timeout gives none.",
    )
    max_volumes_per_node: values.Count = Field(
        0, description="How many volumes a node can have attached. 0 sets no limit."
    )
    page_size: values.Count = Field(
        0,
        description="The most entries in a page of a listing, whatever the caller asks for. 0"
        " sets no limit.",
    )
    snapshot_ready_after: values.Duration = Field(
        0.0,
        description="How long a new snapshot is not ready to use: a duration such as 2s, or "
        "seconds.",
    )
    expansion: values.ExpansionName = Field(
        "online",
        description="With offline, a volume that is published to a node cannot be expanded.",
    )
    mutable_parameters: tuple[values.Id, ...] = Field(
        ("iops", "throughput"),
        description="The keys that CreateVolume and ControllerModifyVolume accept as mutable "
        "parameters.",
    )
    required_secrets: dict[values.SecretRpc, dict[str, values.Scalar]] = Field(
        {},
        repr=False,
        description="By method, the secrets without which a call gets UNAUTHENTICATED.",
    )
    quirks: tuple[values.Quirk, ...] = Field(
        (), description="Misbehaviours of real drivers to imitate."
    )
    faults: tuple[Fault, ...] = Field(
        (), description="In order: the first that matches a call and is not used up applies."
    )
    seed: int = Field(0, ge=0, le=2**53, description="Makes the faults' probabilities repeatable.")
    journal_size: values.Positive = Field(50_000, description="How many entries the journal keeps.")

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str = ...,
            capabilities: Iterable[str] | None = ...,
            unknown_capabilities: Iterable[int] = ...,
            nodes: Iterable[str] = ...,
            volumes: Iterable[str] = ...,
            attachments: Mapping[str, Iterable[str]] = ...,
            missing_volume: str | StatusCode = ...,
            missing_node: str | StatusCode = ...,
            max_volumes_per_node: int | None = ...,
            page_size: int | None = ...,
            snapshot_ready_after: float | str = ...,
            expansion: str = ...,
            mutable_parameters: Iterable[str] = ...,
            required_secrets: Mapping[str, Mapping[str, str]] = ...,
            quirks: Iterable[str] = ...,
            faults: Iterable[Fault | Mapping[str, Any]] = ...,
            seed: int = ...,
            journal_size: int = ...,
        ) -> None: ...

    @field_validator("faults")
    @classmethod
    def _check_names(cls, faults: tuple[Fault, ...]) -> tuple[Fault, ...]:
        for name, count in Counter(fault.name for fault in faults).items():
            if name and count > 1:
                raise ValueError(f"{count} faults have the name {name!r}")
        return faults

    def redacted(self) -> Self:
        """A copy without secret values."""
        secrets = {
            rpc: dict.fromkeys(keys, REDACTED) for rpc, keys in self.required_secrets.items()
        }
        faults = tuple(fault.redacted() for fault in self.faults)
        return self.model_copy(update={"required_secrets": secrets, "faults": faults})
