"""Checks what a user wrote against a model, and says in plain words what is wrong, and where."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mockdriver.support.errors import InputError
from mockdriver.support.inputs import Location
from mockdriver.support.spelling import fold, printable, show_key

Model = TypeVar("Model", bound=BaseModel)

_MAX_ERRORS = 10
_PLAIN_WORDS = {
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "tuple_type": "must be a list, such as [a, b]",
    "string_type": "must be text",
    "string_too_short": "must not be empty",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
}


def validate(
    model: type[Model], data: Any, source: str, lines: Mapping[Location, int] | None = None
) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        errors = invalid.errors()
    folded = {_fold(at): line for at, line in (lines or {}).items()}
    messages = [_explain(error, source, folded) for error in errors[:_MAX_ERRORS]]
    if len(errors) > _MAX_ERRORS:
        messages.append(f"and {len(errors) - _MAX_ERRORS} more")
    raise InputError("\n".join(messages))


def _explain(error: ErrorDetails, source: str, lines: Mapping[Location, int]) -> str:
    at = tuple(part for part in error["loc"] if part != "[key]")
    reason = _PLAIN_WORDS.get(error["type"], error["msg"])
    reason = reason.removeprefix("Value error, ").replace("Input should", "must")
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{show_key(part)}" for part in at)

    nearest = _fold((*at, error["ctx"]["key"]) if error["type"] == "key" else at)
    while nearest and nearest not in lines:
        nearest = nearest[:-1]
    where = f"{source}, line {lines[nearest]}" if nearest in lines else source
    return printable(": ".join(filter(None, [where, path.removeprefix("."), reason])))


def _fold(at: Location) -> Location:
    return tuple(fold(part) if isinstance(part, str) else part for part in at)
