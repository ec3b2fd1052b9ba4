"""The driver options, checked."""

import math
import re
import shlex
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from os.path import expanduser
from urllib.parse import urlsplit

from conformance.driver.client.hooks import Hook, parse_hooks
from conformance.driver.manifests import StorageClass, load_secret, load_storage_class
from conformance.driver.sanity_files import Secrets, load_parameters, load_secrets
from conformance.errors import UsageError
from conformance.run.config_file import with_line
from conformance.run.options import Options, flag
from conformance.run.settings import Settings
from mockdriver.protocol.endpoints import parse_endpoint
from mockdriver.support.durations import parse_duration
from mockdriver.support.errors import InputError
from mockdriver.support.spelling import choose

SOCKET, BACKEND = "{csi_socket}", "{backend}"
SITUATIONS = (
    "volume-deleted-while-attached",
    "node-deleted-while-attached",
    "node-deleted-after-detach",
    "detached-by-hand",
    "second-node",
    "backend-failure",
)
"""What a vendor may declare impossible. Each needs something of the back end, not of the driver."""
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
    "secret",
    "storage_class",
    "topology",
    "cannot_arise",
)
_ALTERNATIVES = (
    ("endpoint", "driver_command"),
    ("secrets", "secret"),
    ("parameters", "storage_class"),
)
_UNITS = {"": 1} | {
    letter + binary: base**power
    for power, letter in enumerate("kmgtp", 1)
    for binary, base in (("", 1000), ("i", 1024))
}


@dataclass(frozen=True)
class DriverOptions:
    endpoint: str = ""
    """Empty in a self-test or with a `driver_command`, until the driver has started."""
    driver_command: tuple[str, ...] = field(default=(), repr=False)
    backend: str = field(default="", repr=False)
    supervisor: str = ""
    """Where the process that runs `driver_command` is reached, once it has started."""
    node_endpoint: str = ""
    node_ids: tuple[str, ...] = ()
    secrets: Secrets = field(default_factory=Secrets)
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    fs_type: str = ""
    mount_flags: tuple[str, ...] = field(default=(), repr=False)
    topology: Mapping[str, str] = field(default_factory=dict)
    name_prefix: str = ""
    cannot_arise: Mapping[str, str] = field(default_factory=dict)
    """The vendor's reasons, by situation."""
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
    debug: bool = False

    @classmethod
    def parse(cls, settings: Settings) -> "DriverOptions":
        """Raises `UsageError`."""
        try:
            return cls._parse(settings)
        except (UsageError, InputError) as error:
            raise UsageError(with_line(settings.flags, str(error))) from None

    @classmethod
    def _parse(cls, settings: Settings) -> "DriverOptions":
        _check_combination(settings)
        timeout = parse_call_timeout(settings.call_timeout)
        manifest, parameters = settings.storage_class, settings.parameters
        storage_class = load_storage_class(manifest) if manifest else StorageClass()
        return cls(
            endpoint=_endpoint("endpoint", settings.endpoint),
            driver_command=_command(settings.driver_command, settings.backend),
            backend=_url(settings.backend),
            node_endpoint=_endpoint("node_endpoint", settings.node_endpoint),
            node_ids=tuple(dict.fromkeys(settings.node_id)),
            secrets=_secrets(settings, storage_class),
            parameters=load_parameters(parameters) if parameters else storage_class.parameters,
            fs_type=storage_class.fs_type,
            mount_flags=storage_class.mount_flags,
            topology=_pairs("topology", settings.topology) or storage_class.topology,
            name_prefix=_prefix(settings.volume_name_prefix or ""),
            cannot_arise=_declarations(settings.cannot_arise),
            volume_size=_size(settings.volume_size),
            access_type=_choice("access_type", settings.access_type, ("mount", "block")),
            access_mode=_choice("access_mode", settings.access_mode, ACCESS_MODES),
            volume_id=settings.volume_id or "",
            volume_context=_pairs("volume_context", settings.volume_context),
            absent_node_id=settings.absent_node_id or "",
            absent_volume_id=settings.absent_volume_id or "",
            hooks=parse_hooks(settings.hook, timeout, debug=settings.debug),
            call_timeout=timeout,
            time_scale=settings.time_scale,
            debug=settings.debug,
        )


def _check_combination(settings: Settings) -> None:
    given = settings.given
    for key in _NEED_ENDPOINT:
        if key in given and "endpoint" not in given and "driver_command" not in given:
            raise UsageError(
                f"{flag(key)} needs --endpoint or --driver-command; "
                "without one, only the mock is tested"
            )
    for one, other in _ALTERNATIVES:
        if one in given and other in given:
            raise UsageError(f"give either {flag(one)} or {flag(other)}")
    if "volume_context" in given and "volume_id" not in given:
        raise UsageError("--volume-context needs --volume-id")
    if "volume_id" in given and given["volume_id"] == given.get("absent_volume_id"):
        raise UsageError("--absent-volume-id is the same as --volume-id")
    for key in (
        "node_id",
        "volume_id",
        "volume_context",
        "absent_node_id",
        "absent_volume_id",
        "topology",
    ):
        texts = getattr(settings, key) or ()
        if not "".join(texts).isprintable():
            raise UsageError(f"{flag(key)} has a line break or another unprintable character")


def _endpoint(key: str, text: str | None) -> str:
    try:
        return str(parse_endpoint(text)) if text else ""
    except InputError as error:
        raise UsageError(f"{flag(key)}: {error}") from None


def _choice(key: str, text: str, known: Collection[str], what: str = "value") -> str:
    try:
        return choose(text, known, what)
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


def _pairs(option: str, texts: Collection[str], form: str = "KEY=VALUE") -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise UsageError(f"{flag(option)} takes {form}")
        if pairs.setdefault(key, value) != value:
            raise UsageError(f"{flag(option)} has two values for {key!r}")
    return pairs


def _declarations(texts: Collection[str]) -> dict[str, str]:
    pairs = _pairs("cannot_arise", texts, "SITUATION=REASON")
    if not all(reason.strip() for reason in pairs.values()):
        raise UsageError("--cannot-arise needs a reason after the =, for the report to show")
    return {
        _choice("cannot_arise", key, SITUATIONS, "situation"): why.strip()
        for key, why in pairs.items()
    }


def _secrets(settings: Settings, storage_class: StorageClass) -> Secrets:
    if settings.secret:
        return load_secret(settings.secret, storage_class)
    return load_secrets(settings.secrets) if settings.secrets else Secrets()


def _prefix(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{0,64}", text, re.ASCII):
        raise UsageError("--volume-name-prefix takes up to 64 letters, digits, '.', '-' and '_'")
    return text


def _command(text: str | None, backend: str | None) -> tuple[str, ...]:
    if backend and BACKEND not in (text or ""):
        raise UsageError(f"--backend needs a --driver-command that has {BACKEND} for the API's URL")
    if not text:
        return ()
    if BACKEND in text and not backend:
        raise UsageError(f"--driver-command has {BACKEND}, so it needs --backend URL")
    try:
        program, *arguments = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--driver-command: {str(error).lower()}") from None
    if re.match(r"\w+=", program):  # Its value may be a password.
        raise UsageError("--driver-command: no shell runs it, so write `env NAME=... PROGRAM`")
    if not shutil.which(program := expanduser(program)):  # noqa: PTH111 (Path would drop "./")
        raise UsageError(f"--driver-command: {program!r} is not an executable program")
    return (program, *arguments)


def _url(text: str | None) -> str:
    if not text:
        return ""
    try:
        url = urlsplit(text := text.strip())
        fit = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        fit = False
    if not fit or re.search(r"\s", text):  # It may hold a password, so it is not quoted.
        raise UsageError("--backend must be a URL such as https://api.example.org")
    return text
