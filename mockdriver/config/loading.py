"""Configuration from files, options and requests."""

import json
import os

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


def changed(config: Config, given: Config) -> Config:
    """`config` with the keys that were set in `given` replaced."""
    return config.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})


def json_schema() -> str:
    schema = Config.model_json_schema()
    schema["properties"]["$schema"] = {"type": "string", "description": "For editors; ignored."}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=2) + "\n"
