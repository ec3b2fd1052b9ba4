"""Configuration from files, options and requests."""

import json
import os
from collections.abc import Collection

from mockdriver.config.schema import Config, Fault
from mockdriver.support import spelling
from mockdriver.support.errors import InputError
from mockdriver.support.inputs import load_document, parse_document
from mockdriver.support.validation import validate


def load_config(path: str | os.PathLike[str]) -> Config:
    value, lines = load_document(path, "config file")
    if value is None:
        raise InputError(f"config file {path} is empty; for the defaults, write {{}} in it")
    return validate(Config, value, f"config file {path}", lines)


def check_attachments(config: Config, nodes: Collection[str], source: str) -> None:
    """Not the schema's job: its keys also come one at a time, for a mock that has other nodes."""
    for volume, attached in config.attachments.items():
        for node in attached:
            if node not in nodes:
                problem = spelling.unknown(node, nodes, "node") if nodes else "there is no node"
                raise InputError(f"{source}: attachments.{spelling.show_key(volume)}: {problem}")


def parse_fault(text: str, source: str) -> Fault:
    """A fault in YAML's flow style, as on the command line."""
    return validate(Fault, parse_document(text, source).value, source)


def parse_changes(text: str, source: str) -> Config:
    """Some keys in YAML's flow style, as on the command line."""
    value = parse_document(text, source).value
    if not value or not isinstance(value, dict):
        raise InputError(f"{source} must be keys and values, as in '{{missing_node: timeout}}'")
    return validate(Config, value, source)


def changed(config: Config, given: Config) -> Config:
    """`config` with the keys that were set in `given` replaced."""
    return config.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})


def json_schema() -> str:
    schema = Config.model_json_schema()
    schema["properties"]["$schema"] = {"type": "string", "description": "For editors; ignored."}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=2) + "\n"
