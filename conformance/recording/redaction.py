"""Takes secret values out of events, and out of what a subject or a hook prints."""

import os
import re
from collections.abc import Iterable
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from conformance.history.events import Event
from mockdriver.protocol.redact import scrub, shown_mount_flag
from mockdriver.support.credentials import credentials_in, fields_of, is_harmless
from mockdriver.support.secret_search import replace_secrets

# An ID that contains a shorter secret, as `node-1` contains `no`, does so by chance.
_MIN_IN_ID = 8
# An argument such as `previous` may be a word that the suite itself records, and a rule looks for.
_WORDS = re.compile(r"[a-z-]+|[A-Z_]+|([A-Z][a-z]{2,})+")
_MOUNT_FLAGS = {"mount_flags", "mountOptions"}
_MAPS = {"parameters", "publish_context", "volume_context", "manifest", "volumeAttributes"}
_TEXTS = {"message", "attach_error", "detach_error"}
# Rules compare these with fixed words, which a user's secret such as `kubernetes` may match.
_FIXED = {"action", "caller", "code", "ending", "fault", "finalizers", "keys", "kind", "mode"}
_FIXED |= {"by", "rpc", "type"}


class Redactor:
    """Each of the user's secrets has a marker of its own, so values that differed still differ.

    `secrets` are the values of Secrets. `given` are other values that may be credentials, such as
    arguments and parameters. A subject inherits our variables, so those leave its text too.
    Redacting twice gives the same as redacting once.
    """

    def __init__(self, secrets: Iterable[str] = (), given: Iterable[str] = ()) -> None:
        self.planted: list[str] = []
        """Long random values that the case made up. They are hidden wherever they stand."""
        self.sent_to_mock: list[str] = []
        """Those of the user's secrets that the mock sees, and so hides in its own journal."""
        self._secrets = tuple(secrets)
        self._given: tuple[str, ...] = ()
        self.add(given)

    def add(self, given: Iterable[str]) -> None:
        self._given += tuple(given)
        markers, certain = _markers(self._secrets + self._given), _markers(self._secrets)
        # Another thread may remove a variable meanwhile, as pytest does between tests.
        variables = tuple((name, os.environ.get(name, "")) for name in list(os.environ))
        self._in_text = _inherited(variables) | markers
        self._in_id = {
            value: marker
            for value, marker in markers.items()
            if len(value) >= _MIN_IN_ID and (value in certain or not _WORDS.fullmatch(value))
        }

    def finds_planted(self, text: str) -> bool:
        return scrub(text, self.planted) != text

    def text(self, text: str) -> str:
        """For free text, in which even a short secret is hidden."""
        return text and replace_secrets(scrub(text, self.planted), self._in_text, cut=True)

    def id(self, id: str) -> str:
        """For an ID, or a sentence of the suite's that contains one."""
        return replace_secrets(scrub(id, self.planted), self._in_id)

    def event(self, event: Event) -> Event:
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
        if not value:
            return value
        if isinstance(value, dict) and key in _MAPS:
            return {self.id(name): self.text(text) for name, text in value.items()}
        if isinstance(value, dict):
            return {scrub(name, self.planted): self._value(v, name) for name, v in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self._value(item, key) for item in value)
        if not isinstance(value, str):
            return value
        if key in _MOUNT_FLAGS:  # As the mock's journal has them, since a rule compares the two.
            return self.id(shown_mount_flag(value))
        if key in _FIXED:
            return scrub(value, self.planted)
        return self.text(value) if key in _TEXTS else self.id(value)


@lru_cache(maxsize=8)
def _markers(secrets: tuple[str, ...]) -> dict[str, str]:
    distinct = dict.fromkeys(secret for secret in secrets if secret.strip())
    markers = {secret: f"[secret {number}]" for number, secret in enumerate(distinct, 1)}
    for number, secret in enumerate(distinct, 1):
        for position, field in enumerate(fields_of(secret), 1):
            markers.setdefault(field, f"[secret {number}.{position}]")
    return markers


@lru_cache(maxsize=1)
def _inherited(variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {
        part: f"[${name}]"
        for name, value in variables
        if not is_harmless(name, value)
        for part in (value, *credentials_in(value))
        if len(part) >= _MIN_IN_ID
    }
