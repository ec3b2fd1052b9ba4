"""The control API's messages to and from Python's objects, both directions side by side."""

import json
from typing import TYPE_CHECKING, Any, cast

from google.protobuf.json_format import MessageToDict, ParseDict

from mockdriver.protocol import control
from mockdriver.server.journal import (
    AttachmentChanged,
    CallEnded,
    CallStarted,
    Ending,
    Entry,
    JournalPage,
)

if TYPE_CHECKING:
    from mockdriver.config.schema import Fault

SERVICE = "mockdriver.control.v1.Control"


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
        response.entries.add(seq=entry.seq, time=entry.time, **_encode_event(entry))
    return response


def decode_page(response: control.ReadJournalResponse) -> JournalPage:
    entries = tuple(map(_decode_entry, response.entries))
    return JournalPage(entries, response.cursor, response.more, response.dropped, response.now)


def _encode_event(entry: Entry) -> dict[str, Any]:
    match entry:
        case CallStarted():
            started = control.JournalEntry.CallStarted(
                call=entry.call,
                rpc=entry.rpc,
                request_json=json.dumps(entry.request),
                timeout=entry.timeout,
                fault=entry.fault,
            )
            return {"call_started": started}
        case CallEnded():
            ended = control.JournalEntry.CallEnded(
                call=entry.call,
                code=entry.code,
                message=entry.message,
                response_json=json.dumps(entry.response),
                ending=entry.ending,
            )
            return {"call_ended": ended}
        case AttachmentChanged():
            changed = control.JournalEntry.AttachmentChanged(
                volume=entry.volume, node=entry.node, published=entry.published
            )
            return {"attachment_changed": changed}


def _decode_entry(entry: control.JournalEntry) -> Entry:
    seq, time = entry.seq, entry.time
    if entry.HasField("call_started"):
        start = entry.call_started
        timeout = start.timeout if start.HasField("timeout") else None
        request = json.loads(start.request_json)
        return CallStarted(seq, time, start.call, start.rpc, request, timeout, start.fault)
    if entry.HasField("call_ended"):
        end = entry.call_ended
        response = json.loads(end.response_json)
        ending = cast(Ending, end.ending)
        return CallEnded(seq, time, end.call, end.code, end.message, response, ending)
    change = entry.attachment_changed
    return AttachmentChanged(seq, time, change.volume, change.node, change.published)
