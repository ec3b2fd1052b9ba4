"""The driver options, checked."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from conformance.driver.client.hooks import Hook, parse_hooks
from conformance.driver.sanity_files import Secrets, load_parameters, load_secrets
from conformance.errors import UsageError
from conformance.run.options import Options, flag
from conformance.run.settings import Settings
from mockdriver.protocol.endpoints import parse_endpoint
from mockdriver.support.durations import parse_duration
from mockdriver.support.errors import InputError
from mockdriver.support.spelling import choose

ACCESS_MODES = (
    "SINGLE_NODE_WRITER",
    "SINGLE_NODE_READER_ONLY",
    "SINGLE_NODE_SINGLE_WRITER",
    "SINGLE_NODE_MULTI_WRITER",
    "MULTI_NODE_READER_ONLY",
    "MULTI_NODE_SINGLE_WRITER",
    "MULTI_NODE_MULTI_WRITER",
)
# These describe a vendor's driver. A self-test that took them would look like a test of it.
_NEED_ENDPOINT = (
    "node_endpoint",
    "node_id",
    "secrets",
    "parameters",
    "volume_id",
    "volume_context",
    "absent_node_id",
    "absent_volume_id",
    "hook",
)
_UNITS = {"": 1} | {
    letter + binary: base**power
    for power, letter in enumerate("kmgtp", 1)
    for binary, base in (("", 1000), ("i", 1024))
}


@dataclass(frozen=True)
class DriverOptions:
    endpoint: str = ""
    """Empty in a self-test, until the mock has started."""
    node_endpoint: str = ""
    node_ids: tuple[str, ...] = ()
    secrets: Secrets = field(default_factory=Secrets)
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    volume_size: int = 1024**3
    access_type: str = Options.access_type
    access_mode: str = Options.access_mode
    volume_id: str = ""
    volume_context: Mapping[str, str] = field(default_factory=dict)
    absent_node_id: str = ""
    absent_volume_id: str = ""
    hooks: Mapping[str, Hook] = field(default_factory=dict, repr=False)
    call_timeout: float = 120.0
    time_scale: float = 1.0

    @classmethod
    def parse(cls, settings: Settings) -> "DriverOptions":
        """Raises `UsageError`."""
        _check_combination(settings)
        timeout = parse_call_timeout(settings.call_timeout)
        secrets, parameters = settings.secrets, settings.parameters
        return cls(
            endpoint=_endpoint("endpoint", settings.endpoint),
            node_endpoint=_endpoint("node_endpoint", settings.node_endpoint),
            node_ids=tuple(dict.fromkeys(settings.node_id)),
            secrets=load_secrets(secrets) if secrets else Secrets(),
            parameters=load_parameters(parameters) if parameters else {},
            volume_size=_size(settings.volume_size),
            access_type=_choice("access_type", settings.access_type, ("mount", "block")),
            access_mode=_choice("access_mode", settings.access_mode, ACCESS_MODES),
            volume_id=settings.volume_id or "",
            volume_context=_context(settings.volume_context),
            absent_node_id=settings.absent_node_id or "",
            absent_volume_id=settings.absent_volume_id or "",
            hooks=parse_hooks(settings.hook, timeout),
            call_timeout=timeout,
            time_scale=settings.time_scale,
        )


def _check_combination(settings: Settings) -> None:
    given = settings.given
    for key in _NEED_ENDPOINT:
        if key in given and "endpoint" not in given:
            raise UsageError(f"{flag(key)} needs --endpoint; without it, only the mock is tested")
    if "volume_context" in given and "volume_id" not in given:
        raise UsageError("--volume-context needs --volume-id")
    if "volume_id" in given and given["volume_id"] == given.get("absent_volume_id"):
        raise UsageError("--absent-volume-id is the same as --volume-id")
    for key in ("node_id", "volume_id", "volume_context", "absent_node_id", "absent_volume_id"):
        texts = getattr(settings, key) or ()
        if not "".join(texts).isprintable():
            raise UsageError(f"{flag(key)} has a line break or another unprintable character")


def _endpoint(key: str, text: str | None) -> str:
    try:
        return str(parse_endpoint(text)) if text else ""
    except InputError as error:
        raise UsageError(f"{flag(key)}: {error}") from None


def _choice(key: str, text: str, known: Collection[str]) -> str:
    try:
        return choose(text, known, "value")
    except ValueError as error:
        raise UsageError(f"{flag(key)}: {error}") from None


def parse_call_timeout(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except InputError as error:
        raise UsageError(f"--call-timeout: {error}") from None
    if seconds <= 0:
        raise UsageError("--call-timeout must be more than 0")
    return seconds


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,19}(?:\.[0-9]{1,9})?) ?([kmgtp]i?)?b?", text.strip().lower())
    size = math.ceil(Fraction(found[1]) * _UNITS[found[2] or ""]) if found else 0
    if not 0 < size < 2**63:
        raise UsageError(f"--volume-size is {text!r}; give bytes, or a quantity such as 10Gi")
    return size


def _context(pairs: Collection[str]) -> dict[str, str]:
    context: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise UsageError("--volume-context takes KEY=VALUE")
        if context.setdefault(key, value) != value:
            raise UsageError(f"--volume-context has two values for {key!r}")
    return context
