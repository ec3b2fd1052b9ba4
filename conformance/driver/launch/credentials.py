"""Keeps what a driver sends to its back end out of its own log and error messages.

The relay records none of it. But a driver whose request fails often prints the request.
"""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote

from mockdriver.protocol.redact import REDACTED, spellings

_NAME = r"auth|token|secret|pass|pwd|key|sig|cred|session|cookie|jwt"
_CREDENTIAL = re.compile(f"^x-|{_NAME}", re.IGNORECASE)
# As in JSON ("password": "x"), a form (password=x) or XML (<password>x<).
_IN_BODY = re.compile(
    rf"""(?:{_NAME})[\w-]{{0,32}}(?:"\s*:\s*"((?:[^"\\]|\\.)+)|=([^&\s"]+)|>([^<]+))""",
    re.IGNORECASE,
)
_QUERY = re.compile(r"""(?<=[\w/])\?[\w.%\[\]-]+=[^\s"']*""")
_SHORTEST = 6
_LONGEST = 16 * 1024
_BODY_BYTES = 64 * 1024


class Credentials:
    def __init__(self) -> None:
        self._forms: set[str] = set()

    def add(self, *values: str) -> None:
        for value in values:
            if _SHORTEST <= len(value) <= _LONGEST and value not in self._forms:
                self._forms.update(spellings(value))

    def learn(self, headers: Iterable[tuple[str, str]], query: str, body: bytes) -> None:
        """Remember each value whose name is like a credential's, or is a vendor's own header."""
        for name, value in [*headers, *parse_qsl(query)]:
            if _CREDENTIAL.search(name):
                # The secret part of "Bearer x" or "a=x; b=y" may be printed alone.
                self.add(value, *re.findall(r"[^\s=;,\"]{8,}", value))
        for match in _IN_BODY.finditer(body[:_BODY_BYTES].decode(errors="replace")):
            value = "".join(match.groups(""))
            self.add(value, unquote(value))

    def hide(self, text: str) -> str:
        """Take out the remembered values, and the query of every URL."""
        found = [form for form in list(self._forms) if form in text]
        for form in sorted(found, key=len, reverse=True):
            text = text.replace(form, REDACTED)
        return _QUERY.sub(f"?{REDACTED}", text)
