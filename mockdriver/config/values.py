"""The types of the configuration's values, which accept them as people spell them."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, get_args

from grpc import StatusCode
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    WithJsonSchema,
)

from mockdriver.config import capabilities as known_capabilities
from mockdriver.config.quirks import QUIRKS
from mockdriver.protocol.codes import ERROR_CODES
from mockdriver.protocol.methods import METHODS
from mockdriver.support import spelling
from mockdriver.support.durations import MAX_SECONDS, parse_duration

REPLIES = ("OK", *ERROR_CODES, "timeout", "hold", "disconnect")
Effect = Literal["apply", "skip", "late"]
Missing = Literal["ok", "not_found", "timeout"]
Expansion = Literal["online", "offline"]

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


Id = Annotated[str, Field(min_length=1)]
Nodes = Annotated[
    tuple[Id, ...],
    BeforeValidator(_one_or_more),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string", "minLength": 1}}),
]
UnknownCapability = Annotated[int, Field(gt=known_capabilities.HIGHEST_NUMBER, le=_MAX_COUNT)]
Count = Annotated[int, Field(ge=0, le=_MAX_COUNT)]
Scalar = Annotated[
    str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})
]
Duration = Annotated[
    float,
    Field(ge=0, le=MAX_SECONDS, allow_inf_nan=False),
    BeforeValidator(_seconds),
    WithJsonSchema({"type": ["string", "number"], "minimum": 0, "examples": ["200ms", "1m30s"]}),
]
Reply = Annotated[str, _spelt(REPLIES, "reply"), _enum(REPLIES)]
Quirk = Annotated[str, _spelt(QUIRKS, "quirk"), _enum(QUIRKS)]
MissingName = Annotated[Missing, _spelt(get_args(Missing), "answer")]
_CAPABILITIES = (*known_capabilities.KNOWN, "all")
Capabilities = Annotated[
    tuple[Annotated[str, _spelt(_CAPABILITIES, "capability")], ...],
    BeforeValidator(_all_as_list),
    AfterValidator(known_capabilities.expand_all),
    WithJsonSchema(
        {"anyOf": [{"const": "all"}, {"type": "array", "items": {"enum": list(_CAPABILITIES)}}]}
    ),
]
SecretRpc = Annotated[str, _spelt(_RPCS_WITH_SECRETS, "method"), _enum(_RPCS_WITH_SECRETS)]


EffectName = Annotated[Effect, _spelt(get_args(Effect), "effect")]
ExpansionName = Annotated[Expansion, _spelt(get_args(Expansion), "expansion")]
PluginName = Annotated[str, AfterValidator(_plugin_name)]
Positive = Annotated[int, Field(ge=1, le=_MAX_COUNT)]
