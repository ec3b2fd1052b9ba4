"""What happened in one case: a header and a list of events, and their JSON Lines form.

The position of an event in the list is its order. `t`, in seconds from the start of the case, is
for measuring pauses and for display; rules never sort by it. docs/architecture.md says which
orders the recorder guarantees.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from typing import Any, Literal, get_args

FORMAT_VERSION = 1
MAX_LINE_LENGTH = 4 * 1024 * 1024

PUBLISH = "ControllerPublishVolume"
UNPUBLISH = "ControllerUnpublishVolume"
VA = "VolumeAttachment"
PV = "PersistentVolume"
CSI_NODE = "CSINode"

Suite = Literal["attacher", "driver", "pair"]


@dataclass(frozen=True, slots=True)
class Subject:
    """What was tested. It is here for reports: no rule may read it."""

    kind: Suite
    name: str
    version: str = "unknown"
    self_test: bool = False
    command: str = ""
    image: str = ""
    digest: str = ""


@dataclass(frozen=True, slots=True)
class Header:
    case: str
    subject: Subject
    rules: tuple[str, ...]
    """The rules that judge the case. Each must find its situation in the events."""
    summary: str = ""
    driver: str = ""
    proxied: bool = False
    """Whether the attacher's API traffic was seen, so that no `Change` is recorded late."""
    retry_cap: float | None = None
    """The longest pause between retries that the attacher was told to use, if it was told."""
    time_scale: float = 1.0
    noticed: tuple[str, ...] = ()
    """Those of `rules` that the case was not written for, but that were broken in it."""


@dataclass(frozen=True, slots=True)
class Step:
    """The suite is about to do something, or has just learnt something.

    Rules read `action` and the fields after `text`; people read `text`.
    """

    t: float
    action: str
    text: str
    kind: str = ""
    name: str = ""
    data: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Call:
    """A CSI call reached the driver. `request` has proto field names and no secret values."""

    t: float
    id: int
    rpc: str
    request: dict[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    fault: str = ""
    caller: Literal["attacher", "suite"] = "attacher"


@dataclass(frozen=True, slots=True)
class Reply:
    """A CSI call ended. Unless it was `answered`, the caller cannot know what the driver did."""

    t: float
    id: int
    code: str
    message: str = ""
    response: dict[str, Any] = field(default_factory=dict)
    ending: Literal["answered", "abandoned", "disconnected"] = "answered"


@dataclass(frozen=True, slots=True)
class Backend:
    """The mock's back end really attached or detached a volume."""

    t: float
    volume: str
    node: str
    published: bool


@dataclass(frozen=True, slots=True)
class Change:
    """The API server stored a new version of an object, or removed it (`gone`).

    `spec` is set on the first version, and on every version of a CSINode.
    """

    t: float
    kind: str
    name: str
    uid: str
    version: int
    by: Literal["suite", "attacher", "cluster"]
    gone: bool = False
    deleting: bool = False
    finalizers: tuple[str, ...] = ()
    attached: bool = False
    metadata: dict[str, str] = field(default_factory=dict)
    attach_error: str | None = None
    detach_error: str | None = None
    spec: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Write:
    """The attacher's write to the API server ended. `status` is 0 if it got no reply."""

    t: float
    method: str
    kind: str
    name: str
    status: int
    subresource: str = ""
    changed: bool = False
    fault: str = ""


@dataclass(frozen=True, slots=True)
class Process:
    """The attacher's process was started, was killed by the suite, or exited by itself."""

    t: float
    what: Literal["start", "kill", "exit"]
    code: int | None = None


@dataclass(frozen=True, slots=True)
class Doubt:
    """Evidence is lacking, so no rule passes. If it `spoils` the record, none fails either."""

    t: float
    reason: str
    spoils: bool = False


@dataclass(frozen=True, slots=True)
class Skip:
    """The case was deselected, or this set-up cannot run it. `reason` says what would."""

    t: float
    reason: str


@dataclass(frozen=True, slots=True)
class End:
    """The case ran to its end. A history without this was cut short, and proves nothing."""

    t: float


Event = Step | Call | Reply | Backend | Change | Write | Process | Doubt | Skip | End
_EVENT_TYPES: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in get_args(Event)}


@dataclass(frozen=True, slots=True)
class History:
    header: Header
    events: tuple[Event, ...]


@dataclass(frozen=True, slots=True)
class Recording:
    history: History
    log: str = ""
    """What the subject printed meanwhile."""


class HistoryError(ValueError):
    """The text is not a history that this release can read. The message names the line."""


def dump_lines(history: History) -> Iterator[str]:
    """Yield the JSON Lines form, each line with its newline. Default values are left out."""
    header = _plain(history.header) | {"subject": _plain(history.header.subject)}
    yield json.dumps({"type": "header", "version": FORMAT_VERSION, **header}) + "\n"
    for event in history.events:
        yield json.dumps({"type": type(event).__name__.lower(), **_plain(event)}) + "\n"


def parse_lines(lines: Iterable[str]) -> History:
    header: Header | None = None
    events: list[Event] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = _record(line)
            if header is None:
                header = _header(record)
            else:
                events.append(_event(record))
        except HistoryError as error:
            raise HistoryError(f"line {number}: {error}") from None
    if header is None:
        raise HistoryError("it is empty")
    return History(header, tuple(events))


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {
        f.name: f.default if f.default_factory is MISSING else f.default_factory()
        for f in fields(kind)
    }


def _plain(record: Event | Header | Subject) -> dict[str, Any]:
    kind: type = type(record)
    return {
        name: value
        for name, default in _defaults(kind).items()
        if (value := getattr(record, name)) != default
    }


def _record(line: str) -> dict[str, Any]:
    if len(line) > MAX_LINE_LENGTH:
        raise HistoryError(f"longer than {MAX_LINE_LENGTH} characters")
    try:
        record = json.loads(line)
    except RecursionError:
        raise HistoryError("nested too deeply") from None
    except ValueError as error:
        raise HistoryError(f"not JSON ({getattr(error, 'msg', error)})") from None
    if not isinstance(record, dict):
        raise HistoryError("not a JSON object")
    return record


def _header(record: dict[str, Any]) -> Header:
    if record.pop("type", None) != "header":
        raise HistoryError('a history starts with a line of type "header"')
    if (version := record.pop("version", None)) != FORMAT_VERSION:
        raise HistoryError(f"format version {version!r}; this release reads {FORMAT_VERSION}")
    header: Header = _validated(Header, record)
    return header


def _event(record: dict[str, Any]) -> Event:
    name = record.pop("type", None)
    if not isinstance(name, str) or name not in _EVENT_TYPES:
        raise HistoryError(f"unknown event type {name!r}")
    event: Event = _validated(_EVENT_TYPES[name], record)
    return event


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _validated(kind: type, record: dict[str, Any]) -> Any:
    from pydantic import ValidationError

    if unknown := sorted(record.keys() - _defaults(kind).keys()):
        raise HistoryError(f"unknown key {unknown[0]!r}")
    try:
        return _adapter(kind).validate_python(record)
    except ValidationError as error:
        first = error.errors()[0]
        raise HistoryError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
