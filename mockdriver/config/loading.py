"""Configuration from files, options and requests, with errors that say where and what."""

import json
import os
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mockdriver.config.schema import Config, Fault
from mockdriver.protocol.redact import printable
from mockdriver.support import spelling
from mockdriver.support.errors import InputError
from mockdriver.support.inputs import Location, load_document, parse_document, show_key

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


def load_config(path: str | os.PathLike[str]) -> Config:
    value, lines = load_document(path, "config file")
    if value is None:
        raise InputError(f"config file {path} is empty; for the defaults, write {{}} in it")
    return validate(Config, value, f"config file {path}", lines)


def parse_fault(text: str, source: str) -> Fault:
    """A fault in YAML's flow style, as on the command line."""
    return validate(Fault, parse_document(text, source).value, source)


def changed(config: Config, changes: Mapping[str, Any], source: str) -> Config:
    """`config` with some keys replaced."""
    given = validate(Config, changes, source)
    return config.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})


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


def json_schema() -> str:
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema"
    } | Config.model_json_schema()
    properties: Any = schema["properties"]
    properties["$schema"] = {"type": "string", "description": "For editors; ignored."}
    return json.dumps(schema, indent=2) + "\n"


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
    return tuple(spelling.fold(part) if isinstance(part, str) else part for part in at)
