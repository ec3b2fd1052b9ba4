"""Cuts a huge request or reply down to what a history can hold."""

import hashlib
from dataclasses import replace
from typing import Any

from conformance.history.events import Call, Change, Event, Reply, Step

_MAX_CHARACTERS = 256 * 1024
"""For one field. JSON spells a character in up to 12, and a history's line may have 4 Mi."""
_KEPT = 200
_PARTS: dict[type, tuple[str, ...]] = {
    Call: ("request",),
    Reply: ("message", "response"),
    Step: ("text", "data"),
    Change: ("metadata", "spec"),
}


def bounded(event: Event) -> Event:
    """A value that is cut gets a digest of the whole, so values that differed still differ."""
    parts = {name: getattr(event, name) for name in _PARTS.get(type(event), ())}
    cut = {name: _cut(part) for name, part in parts.items() if len(str(part)) > _MAX_CHARACTERS}
    return replace(event, **cut) if cut else event


def _cut(value: Any) -> Any:
    """Keep the structure that rules read, and shorten the texts, maps and lists inside it."""
    if len(text := str(value)) <= 10 * _KEPT:
        return value
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
    note = f"[{len(text):,} characters, SHA-256 {digest}]"
    if isinstance(value, str):
        return f"{value[:_KEPT]}... {note}"
    if isinstance(value, dict) and len(value) <= 16:
        return {_cut(key): _cut(item) for key, item in value.items()}
    return {"cut": note} if isinstance(value, dict) else [note]
