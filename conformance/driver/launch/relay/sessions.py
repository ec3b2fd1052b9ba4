"""Learns which of a driver's credentials its back end handed out, so that they can expire."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qsl, unquote

_LOGIN = re.compile(
    r"(?:^|[/_.-])(?:o?auth\w*|tokens?|log[io]n\w*|sign_?in|sessions?|tickets?|assumerole\w*)"
    r"(?:$|[/_.])|(?:login|session|token)$",
    re.IGNORECASE,
)
_CARRIER = re.compile(r"auth|cookie|token|session|ticket|sid$", re.IGNORECASE)
"""The names of headers and query parameters that may hold a session."""
_VALUE = re.compile(r"[\w.~+/-]{8,}")
_MAX_REMEMBERED = 10_000


def is_login(path: str, operation: str) -> bool:
    return bool(_LOGIN.search(path) or _LOGIN.search(operation))


class Sessions:
    """A session is a value that came first in the reply to a login, and then in a request."""

    def __init__(self) -> None:
        self.used = False
        """Whether the driver has been seen to use one."""
        self._handed_out: dict[str, None] = {}
        self._own: dict[str, None] = {}
        """What the driver sent before any reply had it, such as an API key."""
        self._expired: set[str] = set()

    def see_request(self, headers: Sequence[tuple[str, str]], query: str) -> None:
        values = _carried(headers, query)
        self.used |= not self._handed_out.keys().isdisjoint(values)
        _remember(self._own, values.difference(self._handed_out))

    def hand_out(self, text: str) -> None:
        values = _values(text).difference(self._own)
        _remember(self._handed_out, values)
        self._expired -= values

    def expire(self, all_so_far: bool) -> None:
        """Let every session so far expire, or none."""
        self._expired = set(self._handed_out) if all_so_far else set()

    def is_expired(self, headers: Sequence[tuple[str, str]], query: str) -> bool:
        return not self._expired.isdisjoint(_carried(headers, query))


def _carried(headers: Sequence[tuple[str, str]], query: str) -> set[str]:
    fields = [*headers, *parse_qsl(query)]
    return _values(" ".join(value for name, value in fields if _CARRIER.search(name)))


def _values(text: str) -> set[str]:
    return set(_VALUE.findall(unquote(text)))


def _remember(known: dict[str, None], values: set[str]) -> None:
    for value in values:
        known.pop(value, None)
        known[value] = None
    while len(known) > _MAX_REMEMBERED:
        del known[next(iter(known))]
