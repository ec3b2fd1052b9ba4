"""Makes up the ID of a node that does not exist, in the shape of those that do."""

import ipaddress
import re
import secrets
import string
from collections.abc import Sequence
from contextlib import suppress

_WORD = re.compile(r"([A-Za-z0-9]+)")
_ALPHABETS = (string.digits, "abcdef", "ABCDEF", string.ascii_lowercase, string.ascii_uppercase)


def like(nodes: Sequence[str]) -> str:
    """An ID that none of these nodes has. It may still be that of another real node."""
    with suppress(ValueError):
        ipaddress.IPv4Address(nodes[0])
        return f"192.0.2.{1 + secrets.randbelow(254)}"  # These are reserved for documentation.
    # The part before the last slash is a project or a zone, which must stay real.
    place, slash, name = nodes[0].rpartition("/")
    parts = _WORD.split(name)
    changing = _identifying(parts, [_WORD.split(node.rpartition("/")[2]) for node in nodes[1:]])
    for _ in range(100):
        words = [_another(part) if i in changing else part for i, part in enumerate(parts)]
        if (made := place + slash + "".join(words)) not in nodes:
            return made
    return max(nodes, key=len) + "9"


def _identifying(parts: list[str], others: list[list[str]]) -> list[int]:
    """Those words that differ between nodes, or else those with a digit, or else the last."""
    words = range(1, len(parts), 2)
    alike = [other for other in others if len(other) == len(parts)]
    return (
        [i for i in words if any(other[i] != parts[i] for other in alike)]
        or [i for i in words if re.search(r"\d", parts[i])]
        or list(words[-1:])
    )


def _another(word: str) -> str:
    """A word of the same length and kinds of character. Names keep their stem, as in node7."""
    if word.isdigit() and len(word) < 10 and len(word) != 4:
        # Numbers are mostly handed out from below. Longer ones could overflow, and four digits
        # may be a part of a UUID.
        return "9" + "".join(map(_same_kind, word[1:]))
    if (named := re.fullmatch(r"([A-Za-z]*[G-Zg-z][A-Za-z]*)(\d+)", word)) is not None:
        return named[1] + _another(named[2])
    kept = min(1, len(word) - 1)  # The first character may be a version.
    return word[:kept] + "".join(map(_same_kind, word[kept:]))


def _same_kind(character: str) -> str:
    return secrets.choice(next(alphabet for alphabet in _ALPHABETS if character in alphabet))
