"""Keeps what a driver sends to its back end out of its own log and error messages.

The relay records none of it. But a driver whose request fails often prints the request.
"""

import re
import threading
from collections.abc import Iterable
from urllib.parse import parse_qsl

from mockdriver.protocol.redact import REDACTED
from mockdriver.support.credentials import credentials_in, is_harmless
from mockdriver.support.secret_search import replace_secrets

_QUERY = re.compile(r"""(?<=[\w/])\?[\w.%\[\]-]+=[^\s"']*""")
_SHORTEST = 6
_LONGEST = 16 * 1024
_BODY_BYTES = 64 * 1024
_RECENT = 100
_PROSE = re.compile(r"(?s).*\s.*|[A-Z_]+|[A-Za-z][a-z-]*")
_ORIGIN = re.compile(r"https?://[\w.-]+(:\d+)?/?")
_TOKEN = re.compile(r"[\w.~+/:!@$|-]+=*")
_CARRIER = re.compile(r"auth|token|session|key", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z0-9]+")
_ESCAPE = re.compile(r"%(?:25)?\w\w|\\(?:u\w{4}|x\w\w|\d{3}|\w)")


class Credentials:
    """The relay learns in one thread while others hide."""

    def __init__(self) -> None:
        self._given: set[str] = set()
        self._from_heads, self._from_bodies = _Learnt(), _Learnt()

    def add(self, *values: str) -> None:
        self._given = self._given.union(_fitting(values))

    def learn(self, headers: Iterable[tuple[str, str]], query: str, body: bytes) -> None:
        """Remember each value of a request that is not known to be harmless."""
        for name, value in [*headers, *parse_qsl(query)]:
            if not is_harmless(name, value):
                self._from_heads.add([value, *credentials_in(value), *_tokens_in(name, value)])
        if body:
            self._from_bodies.add(_values_in(body[:_BODY_BYTES].decode(errors="replace")))

    def learn_reply(self, body: str) -> None:
        """Remember what may be a credential, such as a CHAP secret, but no sentence or word."""
        self._from_bodies.add(value for value in _values_in(body) if not _PROSE.fullmatch(value))

    def hide(self, text: str) -> str:
        """Take out the remembered values, and the query of every URL."""
        return self._without(text, self._from_heads, self._from_bodies)

    def hide_in_path(self, path: str) -> str:
        """A value that stands both in a body and in a path is an ID, and stays."""
        return self._without(path, self._from_heads)

    def _without(self, text: str, *learnt: "_Learnt") -> str:
        values = self._given.union(*(each.candidates(text) for each in learnt))
        return _QUERY.sub(f"?{REDACTED}", replace_secrets(text, dict.fromkeys(values, REDACTED)))


class _Learnt:
    """Signatures and request IDs never repeat, so a search must not try every value in turn.

    The recent ones, which include every credential in use, are searched for in every encoding.
    An older one is looked up by its rarest word, so it is found plain or escaped.
    """

    def __init__(self) -> None:
        self._recent: dict[str, None] = {}
        self._by_word: dict[str, set[str]] = {}
        self._lock = threading.Lock()

    def add(self, values: Iterable[str]) -> None:
        with self._lock:
            for value in _fitting(values):
                if self._recent.pop(value, True):
                    word = max(_WORD.findall(value), key=_rarity, default="")
                    self._by_word.setdefault(word, set()).add(value)
                self._recent[value] = None
                if len(self._recent) > _RECENT:
                    del self._recent[next(iter(self._recent))]

    def candidates(self, text: str) -> set[str]:
        words = {"", *_WORD.findall(text), *_WORD.findall(_ESCAPE.sub(" ", text))}
        with self._lock:
            return set(self._recent).union(*(self._by_word.get(word, ()) for word in words))


def _tokens_in(name: str, value: str) -> list[str]:
    """The words of a header such as Authorization, less its scheme. Vendors invent their own."""
    words = re.split(r"[\s,;]+", value) if _CARRIER.search(name) else []
    if words and _PROSE.fullmatch(words[0]):
        del words[0]
    return [word for word in words if _TOKEN.fullmatch(word) and not is_harmless("", word)]


def _values_in(body: str) -> list[str]:
    """Some logins answer with nothing but the token. A bare host stays, for advice to name."""
    whole = body.strip().strip('"')
    bare = [whole] if _TOKEN.fullmatch(whole) and not is_harmless("", whole) else []
    return [value for value in [*bare, *credentials_in(body)] if not _ORIGIN.fullmatch(value)]


def _rarity(word: str) -> tuple[bool, int]:
    return not word.isalpha(), len(word)


def _fitting(values: Iterable[str]) -> list[str]:
    return [value for value in values if _SHORTEST <= len(value) <= _LONGEST]
