"""A StorageClass and a Secret, read as Kubernetes reads them. No error quotes a value."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.driver.sanity_files import SECRET_RPCS, Secrets, string_map
from conformance.errors import UsageError
from conformance.history.calls import mapping, mappings, texts
from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver.support.inputs import InputError, load_documents, show_key
from mockdriver.support.spelling import fold

_RESERVED = "csi.storage.k8s.io/"
"""Parameters with this prefix are for Kubernetes, and never reach a driver."""


@dataclass(frozen=True)
class StorageClass:
    parameters: dict[str, str] = field(default_factory=dict, repr=False)
    fs_type: str = ""
    mount_flags: tuple[str, ...] = field(default=(), repr=False)
    topology: dict[str, str] = field(default_factory=dict)
    """The first place that `allowedTopologies` names."""
    provisioner_secret: str = ""
    publish_secret: str = ""


def load_storage_class(path: Path) -> StorageClass:
    source = f"--storage-class {path}"
    found = _objects(path, "--storage-class", "StorageClass")
    if len(found) > 1:
        raise UsageError(f"{source} has {len(found)} StorageClasses; keep one")
    parameters = string_map(found[0].get("parameters"), f"{source}: parameters")
    terms = mappings(found[0].get("allowedtopologies"))[:1]
    labels = [
        label for term in terms for label in mappings(_folded(term).get("matchlabelexpressions"))
    ]
    topology = {}
    for label in map(_folded, labels):
        if not (isinstance(label.get("key"), str) and texts(label.get("values"))):
            raise UsageError(f"{source}: each entry of allowedTopologies needs a key and values")
        topology[label["key"]] = texts(label["values"])[0]
    return StorageClass(
        parameters={k: v for k, v in parameters.items() if not k.startswith(_RESERVED)},
        fs_type=parameters.get(f"{_RESERVED}fstype", ""),
        mount_flags=tuple(texts(found[0].get("mountoptions"))),
        topology=topology,
        provisioner_secret=parameters.get(f"{_RESERVED}provisioner-secret-name", ""),
        publish_secret=parameters.get(f"{_RESERVED}controller-publish-secret-name", ""),
    )


def load_secret(path: Path, storage_class: StorageClass) -> Secrets:
    """One Secret goes with every call. Of several, each call gets the one that the class names."""
    source = f"--secret {path}"
    found = _objects(path, "--secret", "Secret")
    named = {_folded(s.get("metadata")).get("name"): _secret_data(s, source) for s in found}
    values = tuple(value for data in named.values() for value in data.values())
    if len(found) == 1:
        return Secrets(dict.fromkeys(SECRET_RPCS, next(iter(named.values()))), values)
    provisioner, publish = storage_class.provisioner_secret, storage_class.publish_secret
    if not (provisioner or publish):
        raise UsageError(
            f"{source} has {len(found)} Secrets; keep one, or name them in a --storage-class"
        )
    by_rpc = {}
    for rpc in SECRET_RPCS:
        if name := publish if rpc in (PUBLISH, UNPUBLISH) else provisioner:
            if name not in named:
                raise UsageError(f"{source} has no Secret {name!r}, which --storage-class names")
            by_rpc[rpc] = named[name]
    return Secrets(by_rpc, values)


def _secret_data(secret: dict[str, Any], source: str) -> dict[str, str]:
    data = {}
    for key, text in string_map(secret.get("data"), f"{source}: data").items():
        try:
            data[key] = base64.b64decode("".join(text.split()), validate=True).decode()
        except ValueError:
            raise UsageError(
                f"{source}: data: '{show_key(key)}' is not text in base64; "
                "plain text goes under stringData"
            ) from None
    data |= string_map(secret.get("stringdata"), f"{source}: stringData")
    if not data:
        raise UsageError(f"{source} has a Secret with neither data nor stringData")
    return data


def _objects(path: Path, option: str, kind: str) -> list[dict[str, Any]]:
    """The file's objects of this kind, also from a List, as `kubectl get -o yaml` prints one."""
    try:
        documents = [_folded(document.value) for document in load_documents(path, option)]
    except InputError as error:
        raise UsageError(str(error)) from None
    items = [_folded(item) for document in documents for item in mappings(document.get("items"))]
    found = [item for item in documents + items if fold(str(item.get("kind"))) == fold(kind)]
    if not found:
        other = "--secrets" if kind == "Secret" else "--parameters"
        raise UsageError(
            f"{option} {path} has no object with `kind: {kind}`; csi-sanity's file goes to {other}"
        )
    return found


def _folded(value: object) -> dict[str, Any]:
    return {fold(key): item for key, item in mapping(value).items()}
