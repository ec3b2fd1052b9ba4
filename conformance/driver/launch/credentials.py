"""Keeps what a driver sends to its back end out of its own log and error messages.

The relay records none of it. But a driver whose request fails often prints the request.
"""

import re
from collections.abc import Iterable
from urllib.parse import parse_qsl

from mockdriver.protocol.redact import REDACTED
from mockdriver.support.credentials import credentials_in, is_harmless
from mockdriver.support.secret_search import replace_secrets

_QUERY = re.compile(r"""(?<=[\w/])\?[\w.%\[\]-]+=[^\s"']*""")
_SHORTEST = 6
_LONGEST = 16 * 1024
_BODY_BYTES = 64 * 1024


class Credentials:
    def __init__(self) -> None:
        self._markers: dict[str, str] = {}
        self._from_bodies: dict[str, str] = {}

    def add(self, *values: str) -> None:
        self._markers |= _marked(values)

    def learn(self, headers: Iterable[tuple[str, str]], query: str, body: bytes) -> None:
        """Remember each value of a request that is not known to be harmless."""
        for name, value in [*headers, *parse_qsl(query)]:
            if not is_harmless(name, value):
                self.add(value, *credentials_in(value))
        self._from_bodies |= _marked(credentials_in(body[:_BODY_BYTES].decode(errors="replace")))

    def hide(self, text: str) -> str:
        """Take out the remembered values, and the query of every URL."""
        # The relay learns in another thread, so the search gets a copy.
        return _QUERY.sub(f"?{REDACTED}", replace_secrets(text, self._markers | self._from_bodies))

    def hide_in_path(self, path: str) -> str:
        """A value that stands both in a body and in a path is an ID, and stays."""
        return _QUERY.sub(f"?{REDACTED}", replace_secrets(path, self._markers.copy()))


def _marked(values: Iterable[str]) -> dict[str, str]:
    return {value: REDACTED for value in values if _SHORTEST <= len(value) <= _LONGEST}
