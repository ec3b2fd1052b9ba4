"""A fault's `match` and `response`, checked against the fields of the CSI messages."""

from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from mockdriver.protocol.redact import is_map, is_repeated
from mockdriver.support import spelling


def resolve(descriptor: Any, path: str) -> str:
    """The proper spelling of a dotted path to a value. What follows a map is all one key."""
    head, _, rest = path.partition(".")
    field = descriptor.fields_by_name[spelling.choose(head, descriptor.fields_by_name, "field")]
    if field.message_type is None:
        if rest:
            raise ValueError(f"{field.name} has no fields")
        return str(field.name)
    if not rest:
        raise ValueError(f"{field.name} is not a single value; name a part, as {field.name}.KEY")
    return f"{field.name}.{rest if is_map(field) else resolve(field.message_type, rest)}"


def values(message: Any, path: str) -> Iterator[str]:
    """What stands at a resolved path, as text: nothing, one value, or each of a list."""
    head, _, rest = path.partition(".")
    field = message.DESCRIPTOR.fields_by_name.get(head)
    if field is None:
        return
    value = getattr(message, head)
    if is_map(field):
        if rest in value:
            yield value[rest]
        return
    for item in value if is_repeated(field) else [value]:
        if field.message_type is not None:
            yield from values(item, rest)
        elif field.enum_type is not None and item in field.enum_type.values_by_number:
            yield field.enum_type.values_by_number[item].name
        else:
            yield str(item).lower() if isinstance(item, bool) else str(item)


def build(kind: type[Message], data: Mapping[str, Any]) -> Message:
    """A message from proto JSON, in which any scalar may have been read as text."""
    try:
        return json_format.ParseDict(_typed(kind.DESCRIPTOR, data), kind())
    except (json_format.ParseError, TypeError, OverflowError) as error:
        raise ValueError(f"not a {kind.DESCRIPTOR.name}: {str(error).splitlines()[0]}") from None


def _typed(descriptor: Any, data: Any) -> Any:
    if descriptor.full_name == "google.protobuf.BoolValue":
        return _boolean(data)
    if not isinstance(data, Mapping):
        if data is not None and descriptor.file.package != "google.protobuf":
            raise ValueError(f"{descriptor.name} must be a mapping")
        return data
    typed = {}
    for key, value in data.items():
        name = spelling.choose(str(key), descriptor.fields_by_name, f"{descriptor.name} field")
        field = descriptor.fields_by_name[name]
        if field.type == field.TYPE_BOOL:
            typed[name] = _boolean(value)
        elif field.message_type is None or is_map(field):
            typed[name] = value
        elif isinstance(value, list | tuple):
            typed[name] = [_typed(field.message_type, item) for item in value]
        else:
            typed[name] = _typed(field.message_type, value)
    return typed


def _boolean(value: Any) -> Any:
    return {"true": True, "false": False}.get(str(value).lower(), value)
