"""Checks what a user wrote against a type, and says in plain words what is wrong, and where."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from mockdriver.support.errors import InputError
from mockdriver.support.inputs import Location
from mockdriver.support.spelling import fold, printable, show_key

T = TypeVar("T")

_MAX_ERRORS = 10
_MAPPING = "must be a mapping of keys to values"
_LIST = "must be a list, such as [a, b]"
_TIME = "must be a time, such as 2026-03-01T12:00:00Z"
_PLAIN_WORDS = {
    "model_type": _MAPPING,
    "dataclass_type": _MAPPING,
    "dict_type": _MAPPING,
    "tuple_type": _LIST,
    "list_type": _LIST,
    "string_type": "must be text",
    "string_too_short": "must not be empty",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
    "datetime_type": _TIME,
    "datetime_from_date_parsing": _TIME,
    "finite_number": "must be a finite number",
    "greater_than": "must be greater than {gt}",
    "greater_than_equal": "must be greater than or equal to {ge}",
    "less_than_equal": "must be less than or equal to {le}",
    "literal_error": "must be {expected}",
    "missing": "is missing",
    "extra_forbidden": "is not a known key",
    "value_error": "{error}",
}
"""By pydantic's documented error types, with the names of their contexts."""


def validate(
    kind: type[T], data: Any, source: str, lines: Mapping[Location, int] | None = None
) -> T:
    """`data` as a `kind`. The `InputError` quotes no value, since any may be a secret."""
    try:
        valid: T = _adapter(kind).validate_python(data)  # type: ignore[arg-type]
        return valid
    except ValidationError as invalid:
        errors = invalid.errors()
    folded = {_fold(at): line for at, line in (lines or {}).items()}
    messages = [_explain(error, source, folded) for error in errors[:_MAX_ERRORS]]
    if len(errors) > _MAX_ERRORS:
        messages.append(f"and {len(errors) - _MAX_ERRORS} more")
    raise InputError("\n".join(messages))


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _explain(error: ErrorDetails, source: str, lines: Mapping[Location, int]) -> str:
    at = tuple(part for part in error["loc"] if part != "[key]")
    words = _PLAIN_WORDS.get(error["type"])
    context = error.get("ctx", {})
    context = {key: f"{v:.15g}" if isinstance(v, float) else v for key, v in context.items()}
    reason = words.format_map(context) if words else error["msg"]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{show_key(part)}" for part in at)

    nearest = _fold((*at, context["key"]) if error["type"] == "key" else at)
    while nearest and nearest not in lines:
        nearest = nearest[:-1]
    where = f"{source}, line {lines[nearest]}" if nearest in lines else source
    return printable(": ".join(filter(None, [where, path.removeprefix("."), reason])))


def _fold(at: Location) -> Location:
    return tuple(fold(part) if isinstance(part, str) else part for part in at)
