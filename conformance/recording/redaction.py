"""Finds and hides the secrets that a case has planted."""

from mockdriver.protocol.redact import scrub


class Redactor:
    """For long random values only: a short one would turn up in innocent text."""

    def __init__(self) -> None:
        self._values: list[str] = []

    @property
    def planted(self) -> bool:
        return bool(self._values)

    def add(self, value: str) -> None:
        self._values.append(value)

    def finds(self, text: str) -> bool:
        return self.hide(text) != text

    def hide(self, text: str) -> str:
        return scrub(text, self._values)
