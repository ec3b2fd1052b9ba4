"""Messages and text in a form that is safe to record."""

import base64
import json
import math
import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from google.protobuf.message import Message

REDACTED = "<redacted>"
_DISTINCTIVE = 8
"""The least length at which a secret's single lines, or its hex form, are redacted too."""

# Credentials also travel outside the secrets: the kubelet's tokens, and passwords for mounting.
_TOKENS_KEY = "csi.storage.k8s.io/serviceAccount.tokens"
_SECRET_FLAG = re.compile(r"(?is)((?:^|,)[\w.-]{0,32}(?:pass|secret|token|key)\w{0,8}=).*")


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
        return lambda flags: [_SECRET_FLAG.sub(rf"\1{REDACTED}", flag) for flag in flags]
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


def scrub(text: str, secrets: Iterable[str]) -> str:
    """`text` without the secrets, in any of their `spellings`."""
    found = {form for secret in secrets for form in spellings(secret) if form in text}
    if not found:
        return text
    longest_first = sorted(found, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), REDACTED, text)


@lru_cache(maxsize=64)
def spellings(secret: str) -> frozenset[str]:
    """The secret, and the forms in which programs commonly print it."""
    forms = {line.strip() for line in secret.splitlines() if len(line.strip()) >= _DISTINCTIVE}
    for value in (secret, secret.strip()):
        data = value.encode(errors="replace")
        quoted = json.dumps(value, ensure_ascii=False)[1:-1]
        forms |= {
            value,
            quoted,
            re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", quoted),  # Go's JSON
            json.dumps(value)[1:-1],
            repr(value)[1:-1],
            quote(data, safe=""),
            quote_plus(data),
            base64.b64encode(data).decode(),
        }
        if len(data) >= 4:
            forms.add(base64.b64encode(data).decode().rstrip("="))
        if len(data) >= _DISTINCTIVE:
            forms |= {data.hex(), " ".join(map(str, data))}  # Go's %x and %v of bytes
            forms |= {_inside_base64(data, offset) for offset in range(3)}
    return frozenset(forms - {""})


def _inside_base64(data: bytes, offset: int) -> str:
    """The characters that `data` alone decides in a longer text's base64, such as Basic auth."""
    first, last = math.ceil(offset * 8 / 6), (offset + len(data)) * 8 // 6
    return base64.b64encode(bytes(offset) + data).decode()[first:last]
