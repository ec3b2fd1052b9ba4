"""Finds and hides secret values, in the spellings that programs print them in."""

import base64
import re

REDACTED = "<redacted>"


class Redactor:
    """For long random values only: a short one would turn up in innocent text."""

    def __init__(self) -> None:
        self._spellings: list[str] = []
        self._pattern: re.Pattern[str] | None = None

    @property
    def planted(self) -> bool:
        return self._pattern is not None

    def add(self, value: str) -> None:
        data = value.encode()
        self._spellings += [value, data.hex(), " ".join(map(str, data))]
        self._spellings.append(base64.b64encode(data).decode().rstrip("="))
        for shift in range(3):  # In the base64 of a longer text, it may start at any offset.
            self._spellings.append(base64.b64encode(b"\0" * shift + data).decode()[4:-4])
        self._pattern = re.compile("|".join(map(re.escape, self._spellings)))

    def finds(self, text: str) -> bool:
        return self._pattern is not None and self._pattern.search(text) is not None

    def hide(self, text: str) -> str:
        return self._pattern.sub(REDACTED, text) if self._pattern else text
