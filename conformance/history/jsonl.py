"""A history is JSON Lines: a `header`, one event a line, and `end`.

    {"type": "header", "version": 1, "case": "probe", "subject": {...}, "rules": [...]}
    {"type": "call", "t": 0.219, "id": 7, "rpc": "Probe"}
    {"type": "reply", "t": 0.22, "id": 7, "code": "OK"}
    {"type": "end", "t": 1.5}

The order of the lines is the order of the events: a cause is never after its effect. Each event has
`t`, in seconds from the start of the case. A key with its default value is left out. A line has at
most 4 Mi characters.

Later releases read every earlier history. They may add event types and keys within version 1, and a
release refuses a line that it does not know.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from conformance.history import events as kinds
from conformance.history.events import Event, Header, History

FORMAT_VERSION = 1
MAX_LINE_LENGTH = 4 * 1024 * 1024
# Users' files hold these names, so they do not follow the names of the classes.
_EVENT_TYPES: dict[str, type[Event]] = {
    "step": kinds.Step,
    "call": kinds.Call,
    "reply": kinds.Reply,
    "backend": kinds.Backend,
    "change": kinds.Change,
    "write": kinds.Write,
    "process": kinds.Process,
    "forbidden": kinds.Forbidden,
    "doubt": kinds.Doubt,
    "skip": kinds.Skip,
    "end": kinds.End,
}
_TYPE_NAMES = {kind: name for name, kind in _EVENT_TYPES.items()}
_adapter = cache(TypeAdapter[Any])


def dump_lines(history: History) -> Iterator[str]:
    """Yield the JSON Lines form, each line with its newline. Default values are left out."""
    yield json.dumps({"type": "header", "version": FORMAT_VERSION, **_plain(history.header)}) + "\n"
    for event in history.events:
        yield json.dumps({"type": _TYPE_NAMES[type(event)], **_plain(event)}) + "\n"


def parse_lines(
    lines: Iterable[str], check_header: Callable[[Header], None] = lambda header: None
) -> History:
    """A `ValueError` names the line that this release cannot read, or `check_header` refused."""
    header: Header | None = None
    events: list[Event] = []
    for number, line in enumerate(lines, 1):
        try:
            if len(line) > MAX_LINE_LENGTH:
                raise ValueError(f"longer than {MAX_LINE_LENGTH} characters")
            if not line.strip():
                continue
            if header is None:
                header = _header(_record(line))
                check_header(header)
            else:
                events.append(_event(_record(line)))
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    if header is None:
        raise ValueError("it is empty")
    return History(header, tuple(events))


def _plain(record: Event | Header) -> Any:
    kind: type = type(record)
    return _adapter(kind).dump_python(record, exclude_defaults=True, warnings=False)


def _record(line: str) -> dict[str, Any]:
    if not line.isascii() and re.search("[\udc80-\udcff]", line):  # escaped bad bytes
        raise ValueError("not UTF-8 text")
    try:
        record = json.loads(line)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"not JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(record, dict):
        raise ValueError("not a JSON object")
    return record


def _header(record: dict[str, Any]) -> Header:
    if record.pop("type", None) != "header":
        raise ValueError('a history starts with a line of type "header"')
    if (version := record.pop("version", None)) != FORMAT_VERSION:
        raise ValueError(f"format version {version!r}; this release reads {FORMAT_VERSION}")
    header: Header = _validated(Header, record)
    return header


def _event(record: dict[str, Any]) -> Event:
    name = record.pop("type", None)
    if not isinstance(name, str) or name not in _EVENT_TYPES:
        raise ValueError(f"unknown event type {name!r}")
    event: Event = _validated(_EVENT_TYPES[name], record)
    return event


def _validated(kind: Any, record: dict[str, Any]) -> Any:
    if unknown := sorted(record.keys() - kind.__dataclass_fields__.keys()):
        raise ValueError(f"unknown key {unknown[0]!r}")
    try:
        return _adapter(kind).validate_python(record)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
