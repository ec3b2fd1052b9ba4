"""Messages and text in a form that is safe to record."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from google.protobuf.message import Message

from mockdriver.support.credentials import fields_of, is_harmless
from mockdriver.support.secret_search import replace_secrets

REDACTED = "<redacted>"
_TOKENS_KEY = "csi.storage.k8s.io/serviceAccount.tokens"
"""The kubelet's tokens travel in the volume context, outside the secrets."""


def to_dict(message: Message) -> dict[str, Any]:
    """A CSI message as plain data, with the keys of its secrets but not their values.

    Fields have their proto names and defaults are left out. Enums are names, or numbers if
    unknown. Unlike in proto JSON, 64-bit integers stay integers. This runs twice in every call,
    and json_format would take several times as long.
    """
    plain = {}
    for field, value in message.ListFields():
        name, convert = _conversion(field)
        plain[name] = convert(value) if convert else value
    return plain


@cache
def _conversion(field: Any) -> tuple[str, Callable[[Any], Any] | None]:
    is_plain = field.message_type is None and field.enum_type is None and not is_repeated(field)
    return field.name, None if is_plain else _converter(field)


def _converter(field: Any) -> Callable[[Any], Any]:
    if field.name == "secrets":
        return lambda secrets: dict.fromkeys(sorted(secrets), REDACTED)
    if field.name == "mount_flags":
        return lambda flags: [shown_mount_flag(flag) for flag in flags]
    if is_map(field):
        return lambda pairs: {k: REDACTED if k == _TOKENS_KEY else pairs[k] for k in sorted(pairs)}
    convert = _item_converter(field)
    if is_repeated(field):
        return lambda items: [convert(item) for item in items]
    return convert


def _item_converter(field: Any) -> Callable[[Any], Any]:
    if field.enum_type is not None:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, number)
    if field.message_type is None:
        return lambda value: value
    if field.message_type.file.name == "google/protobuf/wrappers.proto":
        return lambda wrapper: wrapper.value
    return to_dict


def is_map(field: Any) -> bool:
    return field.message_type is not None and bool(field.message_type.GetOptions().map_entry)


def is_repeated(field: Any) -> bool:
    # protobuf 5 has only `label`, and protobuf 7 only `is_repeated`.
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return bool(field.label == field.LABEL_REPEATED)


def shown_mount_flag(flag: str) -> str:
    """A flag may be a list. From its first value that is not harmless, the rest is left out."""
    shown: list[str] = []
    for option in re.split(r',(?![^"=]*")', flag):  # Not at the comma of `context="a,b"`.
        name, equals, value = option.partition("=")
        if not (is_harmless(name, value) if equals else is_harmless("", option)):
            named = value.strip("=") and re.fullmatch("[a-z_.-]+", name)
            return ",".join([*shown, f"{name}={REDACTED}" if named else REDACTED])
        shown.append(option)
    return flag


def scrub(text: str, secrets: Iterable[str]) -> str:
    """`text` without the secrets or their fields, in any spelling."""
    return replace_secrets(text, _markers(tuple(secrets))) if text else text


@lru_cache(maxsize=64)
def _markers(secrets: tuple[str, ...]) -> dict[str, str]:
    return {part: REDACTED for secret in secrets for part in (secret, *fields_of(secret))}
