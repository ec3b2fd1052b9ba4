"""A StorageClass and its Secrets, read as external-provisioner does. No error quotes a value."""

import base64
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from conformance.driver.sanity_files import SECRET_RPCS, Secrets, string_map
from conformance.errors import UsageError
from conformance.history.events import PUBLISH, UNPUBLISH
from conformance.kube.manifests import KubeObject, read_objects
from mockdriver.support.spelling import closest, did_you_mean, find, printable, show_key, unknown

Topologies = tuple[dict[str, str], ...]
"""The places in which a volume may be made."""
MAX_TOPOLOGIES = 1000

_RESERVED = "csi.storage.k8s.io/"
"""Parameters with this prefix are for Kubernetes, and never reach a driver."""
_FS_TYPE = f"{_RESERVED}fstype"
# The keys that name a Secret, each with its older form. Add "space" for its namespace.
_DEFAULT = (f"{_RESERVED}secret-name",)
_PROVISIONER = (f"{_RESERVED}provisioner-secret-name", "csiProvisionerSecretName")
_PUBLISHER = (f"{_RESERVED}controller-publish-secret-name", "csiControllerPublishSecretName")
_SECRET_KEYS = (*_DEFAULT, *_PROVISIONER, *_PUBLISHER)
_READ = (_FS_TYPE, *_SECRET_KEYS, *(f"{key}space" for key in _SECRET_KEYS))
_TOKEN = re.compile(r"\$\{([^}]*)\}")
_KNOWN_TOKEN = re.compile(r"pv\.name|pvc\.name(space)?|pvc\.annotations\['.*'\]")
_FIELDS = {
    "StorageClass": (
        *("provisioner", "parameters", "mountOptions", "allowedTopologies", "reclaimPolicy"),
        *("allowVolumeExpansion", "volumeBindingMode"),
    ),
    "Secret": ("data", "stringData", "type", "immutable"),
}


@dataclass(frozen=True)
class SecretReference:
    """Either part may be a template, such as `${pvc.name}-key`."""

    name: str
    namespace: str


@dataclass(frozen=True)
class StorageClass:
    parameters: dict[str, str] = field(default_factory=dict, repr=False)
    fs_type: str = ""
    mount_flags: tuple[str, ...] = field(default=(), repr=False)
    topologies: Topologies = ()
    secrets: dict[str, SecretReference] = field(default_factory=dict)
    """By the name of the call that gets it."""


def load_storage_class(path: Path, name: str = "") -> StorageClass:
    found = _one_class(_objects(path, "--storage-class", "StorageClass"), path, name)
    body, where = _fields(found), found.where
    given = string_map(body.get("parameters"), f"{where}: parameters")
    for key in given:
        # Kubernetes has more of these, and gains new ones, so only a near miss is an error.
        if not find(key, _READ) and closest(key, _READ, 0.93):
            raise UsageError(f"{where}: {unknown(key, _READ, 'parameter')}")
    default = _reference(given, _DEFAULT, where)
    provisioner = _reference(given, _PROVISIONER, where) or default
    publisher = _reference(given, _PUBLISHER, where) or default
    references = {r: publisher if r in (PUBLISH, UNPUBLISH) else provisioner for r in SECRET_RPCS}
    terms = _list(body.get("allowedTopologies"), f"{where}: allowedTopologies")
    places = [place for term in terms for place in _places(term, f"{where}: allowedTopologies")]
    if len(places) > MAX_TOPOLOGIES:
        raise _too_many(f"{where}: allowedTopologies")
    return StorageClass(
        parameters={k: v for k, v in given.items() if not k.lower().startswith(_RESERVED)},
        fs_type=_parameter(given, (_FS_TYPE, "fstype"), where),
        mount_flags=_texts(body.get("mountOptions"), f"{where}: mountOptions"),
        topologies=tuple({frozenset(place.items()): place for place in places}.values()),
        secrets={rpc: reference for rpc, reference in references.items() if reference},
    )


def combinations(segments: Mapping[str, Sequence[str]], source: str) -> Topologies:
    """Each way to give every key one of its values."""
    values = [list(dict.fromkeys(each)) for each in segments.values()]
    if math.prod(map(len, values)) > MAX_TOPOLOGIES:
        raise _too_many(source)
    return tuple(dict(zip(segments, each, strict=True)) for each in product(*values) if each)


def load_secret(path: Path, storage_class: StorageClass | None) -> Secrets:
    """Each call gets the Secret that the class names for it. With no class, all get the one."""
    source = f"--secret {path}"
    found = _objects(path, "--secret", "Secret")
    if storage_class is None and len(found) > 1:
        raise UsageError(
            f"{source} has {len(found)} Secrets; keep one, or name them in a --storage-class"
        )
    if storage_class is None:
        chosen = dict.fromkeys(SECRET_RPCS, found[0])
    elif references := storage_class.secrets:
        named = {reference.name for reference in references.values()}
        chosen = {rpc: _resolve(each, found, named, source) for rpc, each in references.items()}
    else:
        raise UsageError(
            f"Kubernetes would send {source} with no call, as the class names no Secret; add "
            f"{_DEFAULT[0]} and {_DEFAULT[0]}space to its parameters"
        )
    by_rpc = {rpc: _secret_data(secret) for rpc, secret in chosen.items()}
    values: list[str] = []
    for secret in found:  # A driver may know and echo one that no call gets.
        with suppress(UsageError):
            values += _secret_data(secret).values()
    return Secrets(by_rpc, tuple(values))


def _one_class(found: list[KubeObject], path: Path, name: str) -> KubeObject:
    source, names = f"--storage-class {path}", [printable(each.name) for each in found]
    chosen = [each for each in found if name in ("", each.name)]
    if not chosen:
        raise UsageError(f"{source} has no class {name!r}; {did_you_mean(name, names)}")
    if len(chosen) > 1 and name:
        raise UsageError(f"{chosen[1].where}: a second class {name!r}; keep one")
    if len(chosen) > 1:
        raise UsageError(
            f"{source} has {len(found)} classes; choose with --storage-class-name: "
            + ", ".join(names[:20])
        )
    return chosen[0]


def _parameter(given: Mapping[str, str], spellings: Sequence[str], where: str) -> str:
    keys = [key for key in given if find(key, spellings)]
    if len(keys) > 1:
        raise UsageError(f"{where}: {keys[0]} and {keys[1]} set the same thing; keep one")
    return given[keys[0]] if keys else ""


def _reference(given: Mapping[str, str], keys: Sequence[str], where: str) -> SecretReference | None:
    name = _parameter(given, keys, where)
    namespace = _parameter(given, [f"{key}space" for key in keys], where)
    if namespace and not name:
        raise UsageError(f"{where}: {keys[0]}space needs {keys[0]}")
    for token in _TOKEN.findall(name + namespace):
        if not _KNOWN_TOKEN.fullmatch(token):
            raise UsageError(
                f"{where}: {keys[0]} has the unknown template ${{{show_key(token)}}}; Kubernetes "
                "fills in pv.name, pvc.name, pvc.namespace and pvc.annotations['KEY']"
            )
    return SecretReference(name, namespace) if name else None


def _resolve(
    reference: SecretReference, found: list[KubeObject], named: Collection[str], source: str
) -> KubeObject:
    """The suite makes no claim, so a template stands for whichever Secret fits it."""
    fitting = [secret for secret in found if _fits(reference.name, secret.name)]
    if len(fitting) > 1:
        fitting = [s for s in fitting if s.name == reference.name or s.name not in named] or fitting
        fitting = [s for s in fitting if _fits(reference.namespace, s.namespace)] or fitting
    if len(fitting) != 1:
        many = "more than one" if fitting else "no"
        raise UsageError(f"{source} has {many} Secret {reference.name!r}, which the class names")
    return fitting[0]


def _fits(template: str, name: str) -> bool:
    first, *others = _TOKEN.split(template)[::2]
    # Atomic groups, so that many templates in one name cannot make the search slow.
    middle = "".join(f"(?>.+?{re.escape(text)})" for text in others[:-1])
    last = "".join(f".+{re.escape(text)}" for text in others[-1:])
    return bool(re.fullmatch(re.escape(first) + middle + last, name))


def _places(term: object, where: str) -> Topologies:
    segments = {}
    expressions = _only(term, ["matchLabelExpressions"], where).get("matchLabelExpressions")
    for expression in _list(expressions, f"{where}: matchLabelExpressions"):
        label = _only(expression, ["key", "values"], where)
        key, values = label.get("key"), _texts(label.get("values"), f"{where}: values")
        if not (isinstance(key, str) and values):
            raise UsageError(f"{where}: each entry needs a key and values")
        segments[key] = values
    return combinations(segments, where)


def _too_many(source: str) -> UsageError:
    return UsageError(f"{source} allows more than the limit of {MAX_TOPOLOGIES:,} places")


def _secret_data(secret: KubeObject) -> dict[str, str]:
    body, where, data = _fields(secret), secret.where, {}
    for key, text in string_map(body.get("data"), f"{where}: data").items():
        try:
            data[key] = base64.b64decode("".join(text.split()), validate=True).decode()
        except ValueError:
            raise UsageError(
                f"{where}: '{show_key(key)}' is not text in base64; put plain text in stringData"
            ) from None
    data |= string_map(body.get("stringData"), f"{where}: stringData")
    if not data:
        raise UsageError(f"{where}: the Secret has neither data nor stringData")
    return data


def _objects(path: Path, option: str, kind: str) -> list[KubeObject]:
    other = "--secrets" if kind == "Secret" else "--parameters"
    advice = f"csi-sanity's file goes to {other}"
    try:
        objects = read_objects(path, option)
    except UsageError as error:
        raise UsageError(f"{error}; {advice}" if "`kind`" in str(error) else str(error)) from None
    if found := [each for each in objects if find(each.kind, [kind])]:
        return found
    for each in objects:
        if closest(each.kind, [kind], 0.8):
            raise UsageError(f"{each.where}: {unknown(each.kind, [kind], 'kind')}")
    raise UsageError(f"{option} {path} has no object with `kind: {kind}`; {advice}")


def _fields(found: KubeObject) -> dict[str, Any]:
    known = _FIELDS[find(found.kind, _FIELDS) or ""]
    return _only(found.body, ("apiVersion", "kind", "metadata", *known), found.where)


def _only(value: object, known: Sequence[str], where: str) -> dict[str, Any]:
    """Refuse any other key, as kubectl does: its value would be lost without a word."""
    if not isinstance(value, dict):
        raise UsageError(f"{where}: expected a mapping with {known[0]}")
    fields: dict[str, Any] = {}
    for key, item in value.items():
        if not (name := find(key, known)):
            raise UsageError(f"{where}: {unknown(key, known, 'key')}")
        if name in fields:
            raise UsageError(f"{where}: {name} is given twice")
        fields[name] = item
    return fields


def _list(value: object, where: str) -> Iterable[object]:
    if not isinstance(value, list | None):
        raise UsageError(f"{where} must be a list")
    return value or ()


def _texts(value: object, where: str) -> tuple[str, ...]:
    items = list(_list(value, where))
    if len(texts := tuple(item for item in items if isinstance(item, str))) < len(items):
        raise UsageError(f"{where} must be a list of texts")
    return texts
