"""The one schema behind the configuration file, the command line, Python and the control API."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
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
from mockdriver.config import fields
from mockdriver.protocol.codes import ERROR_CODES
from mockdriver.protocol.methods import METHODS, OPAQUE_METHODS
from mockdriver.protocol.redact import REDACTED, scrub
from mockdriver.support import spelling
from mockdriver.support.durations import MAX_SECONDS, parse_duration
from mockdriver.support.errors import MockError
from mockdriver.support.spelling import show_key

REPLIES = ("OK", *ERROR_CODES, "timeout", "hold", "disconnect")
QUIRKS = (
    "internal-when-missing",
    "error-when-detached",
    "ok-without-detach",
    "ok-before-detach",
    "ignores-node-id",
    "rejects-empty-node-id",
    "late-detach",
    "publish-steals",
    "wrong-conflict-code",
    "unlisted-attachment",
)
Effect = Literal["apply", "skip", "late"]
Missing = Literal["ok", "not_found", "timeout"]
Expansion = Literal["online", "offline"]

_RPCS = (*METHODS, *OPAQUE_METHODS)
_RPCS_WITH_SECRETS = [
    name
    for name, method in METHODS.items()
    if "secrets" in method.request.DESCRIPTOR.fields_by_name
]
_MAX_COUNT = 2**31 - 1


def _spelt(known: Collection[str], what: str) -> BeforeValidator:
    def spell(value: Any) -> Any:
        name = value.name if isinstance(value, StatusCode) else value
        return spelling.choose(name, known, what) if isinstance(name, str) else name

    return BeforeValidator(spell)


def _enum(known: Collection[str]) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "enum": list(known)})


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return float(value)
    except ValueError:
        return parse_duration(value)


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int) else value


def _all_as_list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if spelling.fold(value) != "all":
        raise ValueError("must be all, or a list such as [a, b]")
    return [value]


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _plugin_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9.-]{0,61}[A-Za-z0-9])?", name):
        raise ValueError(
            "must be at most 63 letters, digits, dots and dashes, "
            "and start and end with a letter or digit"
        )
    return name


_Id = Annotated[str, Field(min_length=1)]
_Nodes = Annotated[
    tuple[_Id, ...],
    BeforeValidator(_one_or_more),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string", "minLength": 1}}),
]
_UnknownCapability = Annotated[int, Field(gt=known_capabilities.HIGHEST_NUMBER, le=_MAX_COUNT)]
_Count = Annotated[int, Field(ge=0, le=_MAX_COUNT)]
_Scalar = Annotated[
    str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
_Duration = Annotated[
    float,
    Field(ge=0, le=MAX_SECONDS, allow_inf_nan=False),
    BeforeValidator(_seconds),
    WithJsonSchema({"type": ["string", "number"], "minimum": 0, "examples": ["200ms", "1m30s"]}),
]
_Reply = Annotated[str, _spelt(REPLIES, "reply"), _enum(REPLIES)]
_Quirk = Annotated[str, _spelt(QUIRKS, "quirk"), _enum(QUIRKS)]
_Missing = Annotated[Missing, _spelt(get_args(Missing), "answer")]
_CAPABILITIES = (*known_capabilities.KNOWN, "all")
_Capabilities = Annotated[
    tuple[Annotated[str, _spelt(_CAPABILITIES, "capability")], ...],
    BeforeValidator(_all_as_list),
    AfterValidator(known_capabilities.expand_all),
    WithJsonSchema(
        {"anyOf": [{"const": "all"}, {"type": "array", "items": {"enum": list(_CAPABILITIES)}}]}
    ),
]
_SecretRpc = Annotated[str, _spelt(_RPCS_WITH_SECRETS, "method"), _enum(_RPCS_WITH_SECRETS)]


def _about_key(key: str, reason: str) -> PydanticCustomError:
    """An error that names its key, so that the message can give that key's line."""
    return PydanticCustomError("key", "{reason}", {"key": key, "reason": reason})


class InvalidKeys(ValidationError, MockError):
    """What `Config(...)` and `Fault(...)` raise: pydantic's error, which is also ours."""


class _Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, use_attribute_docstrings=True
    )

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

    name: _Id | None = None
    """Identifies the fault in the journal and the control API. Made up if left out."""
    rpc: str = Field("*", examples=list(METHODS))
    """The method's name, or a glob pattern."""
    match: dict[str, _Scalar] = {}
    """Glob patterns for request fields, by dotted path. All must match."""
    after_calls: _Count = 0
    """How many matching calls to let by first."""
    times: Annotated[int, Field(ge=1, le=_MAX_COUNT)] | None = None
    """How many calls to affect. Left out, all."""
    probability: float = Field(1.0, ge=0, le=1, allow_inf_nan=False)
    """The chance that a matching call is affected, drawn from the top-level seed."""
    delay: _Duration = 0.0
    """A pause before anything else happens: a duration such as 200ms, or seconds."""
    reply: _Reply | None = None
    """What the caller sees. Left out, the true answer."""
    message: str = ""
    """The text of an error reply."""
    effect: Annotated[Effect, _spelt(get_args(Effect), "effect")] | None = None
    """What the back end does. Left out, skip for an error, timeout or disconnect, else apply."""
    response: Annotated[dict[str, Any], WithJsonSchema({"type": "object"})] | None = None
    """Replaces the body of an OK reply. In proto JSON."""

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
    def resolved_effect(self) -> Effect:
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

    name: Annotated[str, AfterValidator(_plugin_name)] = "mock.csi.example.org"
    """The plugin's name."""
    capabilities: _Capabilities = known_capabilities.DEFAULT
    """What the plugin advertises and serves: a list that replaces the default, or all."""
    unknown_capabilities: tuple[_UnknownCapability, ...] = ()
    """Capability numbers of a later CSI, such as 99, which each service advertises too."""
    nodes: tuple[_Id, ...] = ("node-1", "node-2")
    """The nodes that exist at the start. The Node service speaks as the first."""
    volumes: tuple[_Id, ...] = ()
    """The volumes that exist at the start."""
    attachments: dict[_Id, _Nodes] = {}
    """The volumes that start attached, as {vol-1: [node-1]}. They need not be in volumes."""
    missing_volume: _Missing = "ok"
    """ControllerUnpublishVolume's answer for a volume that does not exist. timeout gives none."""
    missing_node: _Missing = "ok"
    """ControllerUnpublishVolume's answer for a node that does not exist. timeout gives none."""
    max_volumes_per_node: _Count = 0
    """How many volumes a node can have attached. 0 sets no limit."""
    page_size: _Count = 0
    """The most entries in a page of a listing, whatever the caller asks for. 0 sets no limit."""
    snapshot_ready_after: _Duration = 0.0
    """How long a new snapshot is not ready to use: a duration such as 2s, or seconds."""
    expansion: Annotated[Expansion, _spelt(get_args(Expansion), "expansion")] = "online"
    """With offline, a volume that is published to a node cannot be expanded."""
    mutable_parameters: tuple[_Id, ...] = ("iops", "throughput")
    """The keys that CreateVolume and ControllerModifyVolume accept as mutable parameters."""
    required_secrets: dict[_SecretRpc, dict[str, _Scalar]] = Field({}, repr=False)
    """By method, the secrets without which a call gets UNAUTHENTICATED."""
    quirks: tuple[_Quirk, ...] = ()
    """Misbehaviours of real drivers to imitate."""
    faults: tuple[Fault, ...] = ()
    """In order: the first that matches a call and is not used up applies."""
    seed: int = Field(0, ge=0, le=2**53)
    """Makes the faults' probabilities repeatable."""
    journal_size: int = Field(50_000, ge=1, le=_MAX_COUNT)
    """How many entries the journal keeps."""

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
