"""Names as people type them: `NotFound`, `not-found` and `NOT_FOUND` are one name."""

import difflib
import re
from collections.abc import Collection


def show_key(key: str) -> str:
    """A key for a message. With a space missing, `{password:hunter2}` is all one key."""
    return repr(re.sub(r"(?s)([:=]|(?<=\S)\s).+", r"\1...", key)[:80])[1:-1]


def fold(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).casefold()


def find(name: str, known: Collection[str]) -> str | None:
    """The one of `known` that `name` spells."""
    if name in known:
        return name
    folded = fold(name)
    return next((candidate for candidate in known if fold(candidate) == folded), None)


def choose(name: str, known: Collection[str], what: str) -> str:
    if (found := find(name, known)) is None:
        raise ValueError(unknown(name, known, what))
    return found


def closest(name: str, known: Collection[str], cutoff: float = 0.7) -> str | None:
    """What `name` is probably a misspelling of."""
    by_fold = {fold(candidate): candidate for candidate in known}
    close = difflib.get_close_matches(fold(name[:80]), by_fold, n=1, cutoff=cutoff)
    return by_fold[close[0]] if close else None


def did_you_mean(name: str, known: Collection[str], otherwise: str = "") -> str:
    """The end of a message about an unknown name. `otherwise` defaults to a list of `known`."""
    if (close := closest(name, known)) is not None:
        return f"did you mean '{close}'?"
    return otherwise or f"use one of {', '.join(known)}"


def unknown(name: str, known: Collection[str], what: str) -> str:
    return f"unknown {what} '{show_key(name)}'; {did_you_mean(name, known)}"


def printable(text: str) -> str:
    """`text` with escapes in place of whatever a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
