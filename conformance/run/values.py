"""From what the user typed for an option to its checked, typed value.

No error quotes a value that may hold a password.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any
from urllib.parse import urlsplit

from conformance.errors import UsageError
from conformance.paths import user_path
from conformance.process.commands import split_command
from conformance.run.options import OPTIONS, Kind, Option, flag
from mockdriver.protocol.endpoints import parse_endpoint
from mockdriver.support.durations import parse_duration
from mockdriver.support.errors import InputError
from mockdriver.support.spelling import choose, show_key

_UNSET: Mapping[Kind, object] = {"path": None, "command": (), "duration": 0.0, "size": 0}
_UNITS = {"": 1} | {
    letter + binary: base**power
    for power, letter in enumerate("kmgtp", 1)
    for binary, base in (("", 1000), ("i", 1024))
}


def read_option(key: str, given: str | Sequence[str] | bool | None) -> Any:
    """The value of a field of `Options`. With None, its default."""
    option = OPTIONS[key]
    if option.kind == "flag":
        return bool(given)
    texts = [option.default] * bool(option.default) if given is None else texts_of(given)
    if not all(text.strip() for text in texts):
        raise UsageError(f"{flag(key)} is empty")
    if option.repeat == "named":
        return _named(flag(key), option, texts)
    values = tuple(_read(flag(key), option, text) for text in texts)
    return values if option.repeat else next(iter(values), _UNSET.get(option.kind, ""))


def texts_of(given: str | Sequence[str] | bool) -> Sequence[str]:
    if isinstance(given, bool):
        return ()
    return [given] if isinstance(given, str) else given


def _named(name: str, option: Option, texts: Sequence[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for text in texts:
        key, equals, rest = text.partition("=")
        if not equals or not (key := key.strip()):
            raise UsageError(f"{name} takes {option.metavar}")
        try:
            key = choose(key, option.choices, "name") if option.choices else _text(key)
        except ValueError as error:
            raise UsageError(f"{name}: {error}") from None
        value = _read(f"{name} {show_key(key)}", option, rest)
        if option.several:
            values[key] = (*values.get(key, ()), value)
        elif values.setdefault(key, value) != value:
            raise UsageError(f"{name} {show_key(key)} is given twice")
    return values


def _read(name: str, option: Option, text: str) -> Any:
    try:
        if option.kind == "choice":
            return choose(text, option.choices, "value")
        return READERS[option.kind](text)
    except (ValueError, InputError) as error:
        raise UsageError(f"{name}: {error}") from None


def _prose(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):  # What Python makes of a byte that it cannot decode.
        raise ValueError("it is not UTF-8 text")
    return text


def _text(text: str) -> str:
    if not _prose(text).isprintable():
        raise ValueError("it has a line break or another unprintable character")
    return text


def _factor(text: str) -> float:
    try:
        factor = float(text)
    except ValueError:
        factor = math.nan
    if not 0.1 <= factor <= 100:
        raise ValueError(f"{text!r} is not a number from 0.1 to 100")
    return factor


def _duration(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise ValueError("it must be more than 0")
    return seconds


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?([kmgtp]i?)?b?", text.strip().lower())
    size = math.ceil(Fraction(found[1]) * _UNITS[found[2] or ""]) if found else 0
    if not 0 < size < 2**63:
        raise ValueError(f"{text!r} is no size; give bytes, or a quantity such as 10Gi")
    return size


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", text, re.ASCII):
        raise ValueError("it takes up to 64 letters, digits, '.', '-' and '_'")
    return text


def _url(text: str) -> str:
    try:
        url = urlsplit(text := text.strip())
        fit = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        fit = False
    if not fit or re.search(r"\s", text):
        raise ValueError("it must be a URL such as https://api.example.org")
    return text


READERS: Mapping[Kind, Callable[[str], Any]] = {
    "text": _text,  # one printable line, such as an ID
    "prose": _prose,
    "factor": _factor,
    "duration": _duration,  # seconds
    "size": _size,  # bytes
    "prefix": _prefix,
    "path": user_path,
    "image": str,
    "address": lambda text: str(parse_endpoint(text)),
    "url": _url,
    "command": split_command,
    "argument": str,
}
"""Each raises ValueError. A `flag` is a bool, and a `choice` is one of the option's `choices`."""
