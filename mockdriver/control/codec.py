"""The control API's messages to and from Python's objects, both directions side by side."""

import json
from typing import TYPE_CHECKING, Any

from google.protobuf.json_format import MessageToDict, ParseDict

from mockdriver.protocol import control
from mockdriver.protocol.journal import (
    AttachmentChanged,
    CallEnded,
    CallStarted,
    Entry,
    JournalPage,
)

if TYPE_CHECKING:
    from mockdriver.config.schema import Fault

SERVICE = "mockdriver.control.v1.Control"

_EVENTS: dict[type[Entry], str] = {
    CallStarted: "call_started",
    CallEnded: "call_ended",
    AttachmentChanged: "attachment_changed",
}
_JSON = ("request", "response")


def encode_fault(fault: "Fault") -> control.Fault:
    keys = fault.model_dump(exclude_defaults=True)
    if "delay" in keys:
        keys["delay"] = repr(fault.delay)
    message = ParseDict(keys, control.Fault())
    if fault.response is not None:
        message.response.SetInParent()  # an empty response is not an absent one
    return message


def decode_fault(message: control.Fault) -> dict[str, Any]:
    """The fault's keys, still to be validated."""
    return MessageToDict(message, preserving_proto_field_name=True)


def encode_page(page: JournalPage) -> control.ReadJournalResponse:
    response = control.ReadJournalResponse(
        cursor=page.cursor, more=page.more, dropped=page.dropped, now=page.now
    )
    for entry in page.entries:
        event: dict[str, Any] = {}
        for name in entry.__match_args__[2:]:  # the fields after seq and time
            value = getattr(entry, name)
            event |= {f"{name}_json": json.dumps(value)} if name in _JSON else {name: value}
        response.entries.add(seq=entry.seq, time=entry.time, **{_EVENTS[type(entry)]: event})
    return response


def decode_page(response: control.ReadJournalResponse) -> JournalPage:
    entries = tuple(map(_decode_entry, response.entries))
    return JournalPage(entries, response.cursor, response.more, response.dropped, response.now)


def _decode_entry(entry: Any) -> Entry:
    kind, event = next((k, getattr(entry, f)) for k, f in _EVENTS.items() if entry.HasField(f))
    fields = {
        name: json.loads(getattr(event, f"{name}_json")) if name in _JSON else getattr(event, name)
        for name in kind.__match_args__[2:]
    }
    if kind is CallStarted and not event.HasField("timeout"):
        fields["timeout"] = None
    return kind(entry.seq, entry.time, **fields)
