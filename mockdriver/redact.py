"""Messages and text in a form that is safe to record."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any
from urllib.parse import quote, quote_plus

from google.protobuf.message import Message

REDACTED = "<redacted>"

# Credentials also travel outside the secrets: the kubelet's tokens, and passwords for mounting.
_TOKENS_KEY = "csi.storage.k8s.io/serviceAccount.tokens"
_SECRET_FLAG = re.compile(r"(?is)((?:^|,)[\w.-]{0,32}(?:pass|secret|token|key)\w{0,8}=).*")


def to_dict(message: Message) -> dict[str, Any]:
    """A CSI message as plain data, with the keys of its secrets but not their values.

    Fields have their proto names and defaults are left out. Enums are names, or numbers if
    unknown. Unlike in proto JSON, 64-bit integers stay integers. This runs twice in every call,
    and json_format would take several times as long.
    """
    return {field.name: _converter(field)(value) for field, value in message.ListFields()}


@cache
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
    """`text` without the secrets, whether they stand as sent, quoted, URL-encoded or in base64."""
    found = {form for secret in secrets for form in _forms(secret) if form and form in text}
    if not found:
        return text
    longest_first = sorted(found, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), REDACTED, text)


def _forms(secret: str) -> set[str]:
    quoted = json.dumps(secret, ensure_ascii=False)[1:-1]
    return {
        secret,
        secret.strip(),
        quoted,
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", quoted),  # Go's JSON
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        quote(secret, safe=""),
        quote_plus(secret),
        base64.b64encode(secret.encode()).decode(),
    }


def printable(text: str) -> str:
    """`text` with escapes in place of whatever a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
