"""Journal entries put together into calls, for tests to look through."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mockdriver.protocol.journal import CallEnded, CallStarted, Ending, Entry
from mockdriver.protocol.methods import METHODS, OPAQUE_METHODS
from mockdriver.support import spelling
from mockdriver.support.errors import InputError


@dataclass(frozen=True, slots=True)
class RecordedCall:
    id: int
    rpc: str
    request: dict[str, Any]
    """By proto field name, without defaults, and with secrets redacted."""
    time: float
    timeout: float | None
    fault: str
    code: str | None = None
    """None, like `ending`, while the call is open."""
    message: str = ""
    response: dict[str, Any] = field(default_factory=dict)
    ending: Ending | None = None
    node: str = ""
    """The node whose own socket the call reached. Empty for the main endpoint."""


def merge(calls: dict[int, RecordedCall], entries: Iterable[Entry]) -> None:
    for entry in entries:
        if isinstance(entry, CallStarted):
            calls[entry.call] = RecordedCall(
                entry.call,
                entry.rpc,
                entry.request,
                entry.time,
                entry.timeout,
                entry.fault,
                node=entry.node,
            )
        elif isinstance(entry, CallEnded) and entry.call in calls:
            calls[entry.call] = replace(
                calls[entry.call],
                code=entry.code,
                message=entry.message,
                response=entry.response,
                ending=entry.ending,
            )


class Query:
    """A filter for calls. A misspelt name is an error, since it would silently match nothing."""

    def __init__(self, rpc: str | None, request: Mapping[str, Any]) -> None:
        try:
            self._rpc = rpc and spelling.choose(rpc, [*METHODS, *OPAQUE_METHODS], "method")
            known = {
                name: None
                for method in METHODS.values()
                if self._rpc in (None, method.name)
                for name in method.request.DESCRIPTOR.fields_by_name
            }
            self._request = {spelling.choose(key, known, "field"): request[key] for key in request}
        except ValueError as error:
            raise InputError(str(error)) from None

    def matches(self, call: RecordedCall) -> bool:
        return self._rpc in (None, call.rpc) and all(
            call.request[key] == value if key in call.request else not value
            for key, value in self._request.items()
        )
