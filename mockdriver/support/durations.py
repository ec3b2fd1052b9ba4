"""Durations as Go and Kubernetes write them."""

import re

from mockdriver.support.errors import InputError

MAX_SECONDS = 365 * 24 * 3600

_UNITS_PER_HOUR = {
    "ns": 3600 * 10**9,
    "us": 3600 * 10**6,
    "\N{MICRO SIGN}s": 3600 * 10**6,
    "\N{GREEK SMALL LETTER MU}s": 3600 * 10**6,
    "ms": 3600 * 10**3,
    "s": 3600,
    "m": 60,
    "h": 1,
}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+) ?({'|'.join(_UNITS_PER_HOUR)}) ?")


def parse_duration(text: str) -> float:
    """The seconds in text such as `200ms` or `1m30s`."""
    spelt = text.strip().lower()
    if spelt == "0":
        return 0.0
    if not spelt or len(spelt) > 64 or _TERM.sub("", spelt):
        raise InputError(
            f"{text[:64]!r} is not a duration: write a number and a unit, such as 200ms or 1m30s"
        )
    seconds = sum(float(n) * 3600 / _UNITS_PER_HOUR[unit] for n, unit in _TERM.findall(spelt))
    if seconds > MAX_SECONDS:
        raise InputError(f"{text!r} is longer than the limit of a year")
    return seconds
