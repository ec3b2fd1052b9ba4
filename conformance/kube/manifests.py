"""Kubernetes objects, as `helm template`, `kustomize build` and `kubectl get` print them.

Every scalar stays the text that was typed, even `true`. A repeated key takes its last value,
as it does for Helm, unless `kubectl get -o yaml >>` began a new object with it. No error quotes a
value: the file may hold Secrets.

A cluster's dump is a hundred times larger than the files that `mockdriver.support.inputs` is made
for, so this reader keeps no line for each key, and leaves JSON to `json`.
"""

import gc
import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from conformance.errors import UsageError
from conformance.report.text import printable
from mockdriver.support import spelling
from mockdriver.support.inputs import likely_cause

STANDARD_INPUT = "-"
MAX_MEBIBYTES = 512
MAX_DEPTH = 200
"""The schemas in a CustomResourceDefinition nest deeply."""
MAX_ALIASED = 1_000_000
"""The values that a YAML file's aliases may stand for, in all."""

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_NO_KEY = object()
# What Helm prints before the manifests, with the same file descriptor or after `2>&1`.
_HELM_LINES = re.compile(r"\A(?:(?:Pulled|Digest|WARNING): .*\n)+")
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True, slots=True)
class KubeObject:
    kind: str
    name: str
    namespace: str
    """Empty if the object names none."""
    body: dict[str, Any] = field(repr=False)
    where: str
    """The file, and the object's line or its place in a List, for errors."""


class _BadInputError(Exception):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line}: {reason}")


def read_objects(path: str | Path, option: str, may_be_empty: bool = True) -> list[KubeObject]:
    """Those of a file, or of standard input for `-`, with Lists flattened. Raises `UsageError`."""
    piped = str(path) == STANDARD_INPUT
    source = printable(f"{option} {'(standard input)' if piped else path}".strip())
    try:
        with nullcontext(sys.stdin.buffer) if piped else Path(path).open("rb") as file:
            data = file.read(MAX_MEBIBYTES * 2**20 + 1)
        if len(data) > MAX_MEBIBYTES * 2**20:
            raise UsageError(f"{source} is larger than the limit of {MAX_MEBIBYTES} MiB")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{source} is not text; save the file as UTF-8") from None
    del data
    text = _HELM_LINES.sub(lambda lines: "\n" * lines[0].count("\n"), text)
    try:
        with _collector_paused():
            documents = [
                (line, item)
                for line, value in _json_documents(text) or _yaml_documents(text)
                for item in (value if isinstance(value, list) else [value])
            ]
            if not documents and not may_be_empty:
                raise UsageError(f"{source} is empty")
            return [
                o for line, value in documents for o in _objects(value, f"{source}, line {line}")
            ]
    except _BadInputError as error:
        raise UsageError(f"{source}, {error}") from None


def of_kinds(objects: Iterable[KubeObject], kinds: Collection[str]) -> list[KubeObject]:
    """An object whose kind is misspelt would be lost without a word, so it is refused."""
    found = []
    for each in objects:
        if each.kind in kinds:
            found.append(each)
        elif meant := spelling.find(each.kind, kinds):
            raise UsageError(f"{each.where}: Kubernetes spells this kind {meant}")
    return found


@contextmanager
def _collector_paused() -> Iterator[None]:
    """It would scan the growing tree again and again, and reading makes no cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _objects(value: Any, where: str, implied: str = "", depth: int = 0) -> Iterator[KubeObject]:
    """The API server leaves `kind` out of the items of a list such as a RoleList."""
    kind = value.get("kind", implied) if isinstance(value, dict) else None
    if not kind or not isinstance(kind, str):
        raise UsageError(f"{where}: a manifest is a mapping with a `kind`, in just that spelling")
    if kind.endswith("List") and ("items" in value or kind == "List"):
        if not isinstance(items := value.get("items") or [], list) or depth > MAX_DEPTH:
            raise UsageError(f"{where}: items must be a list of objects")
        for number, item in enumerate(items, 1):
            yield from _objects(item, f"{where}, item {number}", kind[:-4], depth + 1)
        return
    metadata = value.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise UsageError(f"{where}: metadata must be a mapping")
    name, namespace = metadata.get("name") or "", metadata.get("namespace") or ""
    if not isinstance(name, str) or not isinstance(namespace, str):
        raise UsageError(f"{where}: metadata.name and metadata.namespace must be text")
    value["kind"] = kind
    yield KubeObject(kind, name, namespace, value, where)


def _json_documents(text: str) -> list[tuple[int, Any]]:
    """One after another, as several `kubectl get -o json` leave them. Empty if it is not JSON."""
    decoder = json.JSONDecoder(object_hook=_with_texts, parse_int=str, parse_float=str)
    documents: list[tuple[int, Any]] = []
    line, start, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        try:
            value, end = decoder.raw_decode(text, start := space.end())
        except ValueError:
            return []
        except RecursionError:
            raise _too_deep(line) from None
        documents.append((line, value))
    return documents


def _with_texts(mapping: dict[str, Any]) -> dict[str, Any]:
    for key, value in mapping.items():
        if value is True or value is False:
            mapping[key] = "true" if value else "false"
    return mapping


def _too_deep(line: int) -> _BadInputError:
    return _BadInputError(line, f"nested deeper than the limit of {MAX_DEPTH} levels")


def _yaml_documents(text: str) -> Iterator[tuple[int, Any]]:
    try:
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        yield from ((line, value) for line, value in _build(events) if value is not None)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        line, cause = likely_cause(text.split("\n", line)[:line], line)
        raise _BadInputError(line, f"not valid YAML or JSON{cause}") from None
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise _BadInputError(line, "a control character; is this a text file?") from None


def _build(events: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    """Values from events. PyYAML's own loader would build a tree of nodes first."""
    parents: list[tuple[Any, Any, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    value: Any
    parent: Any = None
    key: Any = _NO_KEY
    line = count = aliased = 0
    for event in events:
        kind = type(event)
        count += 1
        if kind is yaml.ScalarEvent:
            value = event.value
            if (
                value in _NULLS
                and not event.style
                and (key is not _NO_KEY or type(parent) is not dict)
            ):
                value = None
            if event.anchor:
                anchors[event.anchor] = value, 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if not parents:
                line = event.start_mark.line + 1
            elif len(parents) > MAX_DEPTH:
                raise _too_deep(event.start_mark.line + 1)
            parents.append((parent, key, event.anchor, count))
            parent, key = {} if kind is yaml.MappingStartEvent else [], _NO_KEY
            continue
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value, (parent, key, anchor, began) = parent, parents.pop()
            if anchor:
                anchors[anchor] = value, count - began
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                reason = "an unknown alias; quote a value that starts with *"
                raise _BadInputError(event.start_mark.line + 1, reason)
            value, size = anchors[event.anchor]
            count, aliased = count + size, aliased + size
            if aliased > MAX_ALIASED:
                reason = f"aliases stand for more than the limit of {MAX_ALIASED:,} values"
                raise _BadInputError(event.start_mark.line + 1, reason)
        else:
            continue

        if parent is None:
            yield (event.start_mark.line + 1 if kind is yaml.ScalarEvent else line), value
        elif type(parent) is list:
            parent.append(value)
        elif key is _NO_KEY:
            if type(value) is not str:
                reason = "a key must be text; render a chart with `helm template` first"
                raise _BadInputError(event.start_mark.line + 1, reason)
            key = sys.intern(value)
            if len(parents) == 1 and key == "apiVersion" and _from_kubectl(parent):
                yield line, parent
                parent, line = {}, event.start_mark.line + 1
        else:
            if key == "<<":
                _merge(parent, value, event.start_mark.line + 1)
            else:
                parent[key] = value
            key = _NO_KEY


def _from_kubectl(mapping: dict[str, Any]) -> bool:
    """Whether it is whole and was read from a cluster. kubectl prints no `---` after it."""
    match mapping:
        case {"apiVersion": _, "items": _} | {"apiVersion": _, "status": _}:
            return True
        case {"apiVersion": _, "metadata": {"uid": _}}:
            return True
    return False


def _merge(mapping: dict[str, Any], others: Any, line: int) -> None:
    for other in others if isinstance(others, list) else [others]:
        if not isinstance(other, dict):
            raise _BadInputError(line, "<< can only merge mappings")
        mapping.update(other | mapping)
