"""Makes up the ID of a node that does not exist, in the shape of those that do."""

import ipaddress
import math
import re
import secrets
import string
from collections.abc import Sequence
from contextlib import suppress

_WORD = re.compile(r"([A-Za-z0-9]+)")
_NUMBERED = re.compile(r"([A-Za-z]*[G-Zg-z][A-Za-z]*)?(\d+)")
_HEX_PAIRS = re.compile(r"(?:[0-9a-f]{2}[:-]){5,}[0-9a-f]{2}", re.IGNORECASE)
_ALPHABETS = (string.digits, "abcdef", "ABCDEF", string.ascii_lowercase, string.ascii_uppercase)
_ENOUGH_CHOICES = 10**6
# Nine digits fit a signed 32-bit number, and the limit of Proxmox.
_DIGITS = 9
# A zero-padded counter of this width is a fixed-width field, as in an Azure scale set.
_FIXED_WIDTH = 6


def like(nodes: Sequence[str]) -> str:
    """An ID that a driver can parse, and that is too random to be any node's."""
    while (made := _make(nodes)) in nodes:
        pass
    return made


def _make(nodes: Sequence[str]) -> str:
    if _HEX_PAIRS.fullmatch(nodes[0]):  # A MAC address or a WWN. Its start names the vendor.
        pairs = secrets.token_bytes(4).hex(nodes[0][2])
        return nodes[0][: -len(pairs)] + (pairs.upper() if nodes[0].isupper() else pairs)
    with suppress(ValueError):  # Both ranges are reserved for documentation.
        if ipaddress.ip_address(nodes[0]).version == 4:
            return f"192.0.2.{1 + secrets.randbelow(254)}"
        return str(ipaddress.IPv6Address("2001:db8::") + secrets.randbits(64))
    # The part before the last slash is a project or a zone, which must stay real.
    place, slash, name = nodes[0].rpartition("/")
    parts = _WORD.split(name)
    if len(parts) == 1:
        return nodes[0] + _number()
    words = _identifying(parts, [_WORD.split(node.rpartition("/")[2]) for node in nodes[1:]])
    chosen = max(reversed(words), key=lambda i: _choices(parts[i]) >= _ENOUGH_CHOICES)
    parts[chosen] = _another(parts[chosen])
    return place + slash + "".join(parts)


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
    """A random word of the same kinds of character, and longer if there are too few of those."""
    if numbered := _NUMBERED.fullmatch(word):
        stem, digits = numbered[1] or "", numbered[2]
        if len(digits) <= _DIGITS:
            padded = digits.startswith("0") and len(digits) >= _FIXED_WIDTH
            return stem + _number(len(digits) if padded else _DIGITS)
    while _choices(word) < _ENOUGH_CHOICES:
        word += word[-1]
    # The first character may be a version, or keep a long number from overflowing.
    return word[0] + "".join(secrets.choice(_alphabet(character)) for character in word[1:])


def _number(digits: int = _DIGITS) -> str:
    """Numbers are handed out from below, so this is one of the highest."""
    return "9" + "".join(secrets.choice(string.digits) for _ in range(digits - 1))


def _choices(word: str) -> int:
    return math.prod(len(_alphabet(character)) for character in word[1:])


def _alphabet(character: str) -> str:
    return next(alphabet for alphabet in _ALPHABETS if character in alphabet)
