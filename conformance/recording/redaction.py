"""Takes secret values out of events, and out of what a subject or a hook prints."""

import re
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

from conformance.history.events import Event
from mockdriver.protocol.redact import scrub, spellings

# An ID that contains a shorter secret, as `node-1` contains `no`, does so by chance.
_MIN_IN_ID = 8
# In text, a shorter secret is taken out only where it stands as a word.
_MIN_IN_WORD = 4
_MAPS = {"parameters", "publish_context", "volume_context", "manifest", "volumeAttributes"}
_TEXTS = {"message", "attach_error", "detach_error"}
# Rules compare these with fixed words, which a user's secret such as `kubernetes` may match.
_FIXED = {"action", "caller", "code", "ending", "fault", "finalizers", "keys", "kind", "mode"}
_FIXED |= {"by", "rpc", "type"}


class Redactor:
    """Each of the user's secrets has a marker of its own, so values that differed still differ.

    Redacting twice gives the same as redacting once.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.planted: list[str] = []
        """Long random values that the case made up. They are hidden wherever they stand."""
        self.sent_to_mock: list[str] = []
        """Those of the user's secrets that the mock sees, and so hides in its own journal."""
        self._markers: dict[str, str] = {}
        long: list[str] = []
        distinct = dict.fromkeys(secret for secret in secrets if secret.strip())
        for number, secret in enumerate(distinct, 1):
            marker = f"[secret {number}]"
            for form in (marker, *spellings(secret)):
                self._markers.setdefault(form, marker)
                if len(secret) >= _MIN_IN_ID:
                    long.append(form)
        self._in_text = _pattern(self._markers)
        self._in_id = _pattern(long)

    def finds_planted(self, text: str) -> bool:
        return scrub(text, self.planted) != text

    def text(self, text: str) -> str:
        """For free text, in which even a short secret is hidden."""
        return self._in_text.sub(lambda match: self._markers[match[0]], scrub(text, self.planted))

    def id(self, id: str) -> str:
        """For an ID, or a sentence of the suite's that contains one."""
        return self._in_id.sub(lambda match: self._markers[match[0]], scrub(id, self.planted))

    def event(self, event: Event) -> Event:
        if not self._markers and not self.planted:
            return event
        hidden = {}
        for field in fields(event):
            name, value = field.name, getattr(event, field.name)
            if name == "metadata":
                # Rules compare it with the publish context, which comes from the mock's journal.
                value = {key: scrub(text, self.sent_to_mock) for key, text in value.items()}
                name = "publish_context"
            hidden[field.name] = self._value(value, name)
        return replace(event, **hidden)

    def _value(self, value: Any, key: str) -> Any:
        if isinstance(value, dict) and key in _MAPS:
            return {self.id(name): self.text(text) for name, text in value.items()}
        if isinstance(value, dict):
            return {scrub(name, self.planted): self._value(v, name) for name, v in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self._value(item, key) for item in value)
        if not isinstance(value, str):
            return value
        if key in _FIXED:
            return scrub(value, self.planted)
        return self.text(value) if key in _TEXTS else self.id(value)


def _pattern(forms: Iterable[str]) -> re.Pattern[str]:
    alternatives = [
        re.escape(form) if len(form) >= _MIN_IN_WORD else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        for form in sorted(forms, key=len, reverse=True)
    ]
    return re.compile("|".join(alternatives) or "(?!)")
