"""What a credential is: any value that a user gives, unless it is known to be harmless.

A list of suspicious names would always miss one. Commands, URLs, variables, parameters, mount
flags and a driver's requests are all judged here.
"""

import json
import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

_HARMLESS_NAMES = (
    # Flags of sidecars, drivers, the mock and the programs that start them.
    r"v|vmodule|(log|logging)(level|format)|stderrthreshold|timeout|port|signal",
    r"(csi|node)?(address|endpoint)|httpendpoint|metrics(address|path)|control|forward|mode",
    r"leaderelection(namespace|type)|defaultfstype|fstype|drivername|quirk|capability",
    r"missing(volume|node)|kubeapi(qps|burst)|workerthreads|maxentries|maxgrpcloglength",
    # What a back end calls its objects.
    r"(volume|disk|node|instance|server|droplet|vm|snapshot|device)s?(name|ids?)?\d*",
    r"id|name|type|size|status|state|action|version|region|(availability)?zone",
    # Mount options.
    r"(nfs)?vers|proto|[rw]size|timeo|[ug]id|(dir|file)mode|context",
    # HTTP headers.
    r"host|accept(encoding)?|content(type|length|encoding)|transferencoding|connection|date",
    r"useragent|cachecontrol|vary|retryafter|location|etag|server",
)
# Those of shells, pods and CI jobs, in just this spelling: `pwd` is something else.
_HARMLESS_VARIABLES = (
    r"(LD_LIBRARY_|PYTHON)?PATH|HOME|(OLD)?PWD|TMPDIR|SHELL|TERM|LANG|LC_[A-Z]+|TZ|USER|LOGNAME",
    r"HOSTNAME|POD_(NAME|NAMESPACE|IP)|NAMESPACE|GOMAXPROCS|GOMEMLIMIT|AWS_(DEFAULT_)?REGION",
    r"GITHUB_(JOB|WORKFLOW|REPOSITORY(_OWNER)?|(BASE_|HEAD_)?REF(_NAME)?|ACTION|EVENT_NAME)",
    r"RUNNER_(NAME|ENVIRONMENT)|CI_(JOB|PROJECT|COMMIT_REF)_(NAME|SLUG|STAGE)|TOX_ENV_NAME",
)
_HARMLESS_VALUES = (
    r"|true|false|True|False|-?\d{1,3}(\.\d{1,3})?|(\d{1,4}(\.\d+)?(ms|s|m|h))+|\d{1,4}[KMGT]i",
    r"(https?://|tcp://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\]|(?=:))(:\d{1,5})?/?",
    r"(unix:(//)?)?\{[a-z_]+\}(/(api|v\d+))*/?",  # A placeholder in a command.
    r"(unix://)?\$\(\w+\)",  # A variable in a container's argument.
    r"([A-Z][A-Za-z0-9]*=(true|false),?)+",  # Feature gates.
    # Mount options that take no value.
    r"ro|rw|defaults|hard|soft|_netdev|[ad]?sync|dirsync|nouuid|nofail|noresvport",
    r"(no)?((dir|rel|strict)?atime|lazytime|exec|suid|dev|discard|acl|lock|barrier)",
)
_NAME, _VALUE = re.compile("|".join(_HARMLESS_NAMES)), re.compile("|".join(_HARMLESS_VALUES))
_VARIABLE = re.compile("|".join(_HARMLESS_VARIABLES))
_PLAIN = re.compile(r'[\w./:{},+*"\[\]-]*')  # With no room for a login or a list of settings.
_URL = re.compile(r"([a-z][a-z0-9+.-]*://)(.*@)?([^?#]*)([?#].*)?", re.DOTALL)
# `key = value` to the end of the line, as in INI and YAML; and as one item of a list or a query.
_LINE = re.compile(r"""^[ \t-]*(?:export )?["']?([\w. -]{1,80}?)["']? *[=:](?!//)(.+)""", re.M)
_ITEM = re.compile(r"(?<![\w.-])([\w.-]{1,80})=([^\s,;&]+)")
_SHORTEST_FIELD = 4
_MAX_DEPTH = 8


def is_harmless(name: str, value: str) -> bool:
    """Whether the value may be shown. `name` is that of its flag, variable or key, or ""."""
    if _VALUE.fullmatch(value) or name == "PYTEST_CURRENT_TEST":  # pytest prints that itself.
        return True
    if "/" in value and os.path.lexists(value):
        return True
    known = _VARIABLE.fullmatch(name) or _NAME.fullmatch(re.sub(r"[-_.]", "", name).lower())
    return bool(known and _PLAIN.fullmatch(value))


def split_url(url: str) -> tuple[str, list[str]]:
    """The URL without its user, password, query and fragment; and those."""
    if not (parts := _URL.fullmatch(url)):
        return "", [url]
    login, query = (parts[2] or "").removesuffix("@"), (parts[4] or "")[1:]
    removed = [login, login.partition(":")[2], query]
    return parts[1] + parts[3], [form for text in removed if text for form in (text, unquote(text))]


def fields_of(secret: str) -> list[str]:
    """The parts of a secret that a program may print alone, as the password in a JSON file."""
    return [field for field in credentials_in(secret, trust_names=False) if field != secret]


def credentials_in(text: str, trust_names: bool = True) -> list[str]:
    """The values in a structured text that are not known to be harmless."""
    pairs = ((name, value.strip().strip("\"'")) for name, value in _named_values(text))
    found = (value for name, value in pairs if not is_harmless(name if trust_names else "", value))
    return [value for value in dict.fromkeys(found) if len(value) >= _SHORTEST_FIELD]


def _named_values(text: str, name: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """The values in JSON, INI, YAML, XML, a form, a URL or a list of options, with their keys."""
    if depth > _MAX_DEPTH:
        return
    try:
        document = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict | list):
        pairs = list(_leaves(document, name))
    elif _URL.fullmatch(text) and not re.search(r"\s", text):
        pairs = [("", part) for part in split_url(text)[1]]
    else:
        pairs = _LINE.findall(text) + re.findall(r"<(\w+)>([^<]+)</", text)
        items = _ITEM.findall(text)
        pairs += items + [(key, unquote(value)) for key, value in items]
        pairs += [(name, token) for token in re.findall(r"(?i)^(?:bearer|basic) (\S+)$", text)]
    for key, value in dict.fromkeys(pairs):
        yield key, value
        if key and re.search(r"^\s*[{\[]|://|\n", value) and value != text:
            yield from _named_values(value.strip(), key, depth + 1)
        elif not key:
            yield from _ITEM.findall(value)


def _leaves(document: object, name: str) -> Iterator[tuple[str, str]]:
    pending = [(name, document)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += [(key, item) for item in reversed(value)]
        elif isinstance(value, str):
            yield key, value
