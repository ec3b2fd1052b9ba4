"""Configuration from files, options and requests."""

import json
import os
from collections.abc import Mapping
from typing import Any

from mockdriver.config.schema import Config, Fault
from mockdriver.support.errors import InputError
from mockdriver.support.inputs import load_document, parse_document
from mockdriver.support.validation import validate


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


def json_schema() -> str:
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema"
    } | Config.model_json_schema()
    properties: Any = schema["properties"]
    properties["$schema"] = {"type": "string", "description": "For editors; ignored."}
    return json.dumps(schema, indent=2) + "\n"
