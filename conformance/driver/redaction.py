"""Takes secret values out of what a driver or a hook says."""

import re
from collections.abc import Iterable
from typing import Any

from mockdriver.protocol.redact import spellings

# An ID that contains a shorter secret, as `node-1` contains `no`, does so by chance.
_MIN_IN_ID = 8
# In text, a shorter secret is taken out only where it stands as a word.
_MIN_IN_WORD = 4
_MAPS = frozenset({"parameters", "publish_context", "volume_context", "manifest"})
_TEXTS = frozenset({"message"})
_ENUMS = frozenset({"mode", "type"})


class Redactor:
    """Each secret has a marker of its own, so values that differed still differ."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._markers: dict[str, str] = {}
        long: list[str] = []
        distinct = dict.fromkeys(secret for secret in secrets if secret.strip())
        for number, secret in enumerate(distinct, 1):
            for form in spellings(secret):
                self._markers.setdefault(form, f"[secret {number}]")
                if len(secret) >= _MIN_IN_ID:
                    long.append(form)
        self._in_text = _pattern(self._markers)
        self._in_id = _pattern(long)

    def text(self, text: str) -> str:
        return self._in_text.sub(lambda match: self._markers[match[0]], text)

    def id(self, id: str) -> str:
        return self._in_id.sub(lambda match: self._markers[match[0]], id)

    def fields(self, value: Any, key: str = "") -> Any:
        """A CSI message as a dictionary, or a step's data. Field names stay."""
        if isinstance(value, dict) and key in _MAPS:
            return {self.id(name): self.text(text) for name, text in value.items()}
        if isinstance(value, dict):
            return {name: self.fields(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.fields(item, key) for item in value]
        if not isinstance(value, str) or key in _ENUMS or key == "code":
            return value
        return self.text(value) if key in _TEXTS else self.id(value)


def _pattern(forms: Iterable[str]) -> re.Pattern[str]:
    alternatives = [
        re.escape(form) if len(form) >= _MIN_IN_WORD else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        for form in sorted(forms, key=len, reverse=True)
    ]
    return re.compile("|".join(alternatives) or "(?!)")
