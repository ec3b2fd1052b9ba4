"""A StorageClass and a Secret, read as Kubernetes reads them. No error quotes a value."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.driver.sanity_files import SECRET_RPCS, Secrets, string_map
from conformance.errors import UsageError
from conformance.history.events import PUBLISH, UNPUBLISH
from mockdriver.support.inputs import Location, load_documents, show_key
from mockdriver.support.spelling import closest, find, unknown

_RESERVED = "csi.storage.k8s.io/"
"""Parameters with this prefix are for Kubernetes, and never reach a driver."""
_FS_TYPE = f"{_RESERVED}fstype"
_PROVISIONER = f"{_RESERVED}provisioner-secret-name"
_PUBLISHER = f"{_RESERVED}controller-publish-secret-name"
_READ = (_FS_TYPE, _PROVISIONER, _PUBLISHER)
_FIELDS = {
    "StorageClass": (
        *("provisioner", "parameters", "mountOptions", "allowedTopologies", "reclaimPolicy"),
        *("allowVolumeExpansion", "volumeBindingMode"),
    ),
    "Secret": ("data", "stringData", "type", "immutable"),
}


@dataclass(frozen=True)
class StorageClass:
    parameters: dict[str, str] = field(default_factory=dict, repr=False)
    fs_type: str = ""
    mount_flags: tuple[str, ...] = field(default=(), repr=False)
    topology: dict[str, str] = field(default_factory=dict)
    """The first place that `allowedTopologies` names."""
    provisioner_secret: str = ""
    publish_secret: str = ""


@dataclass(frozen=True)
class _Part:
    """A value in a manifest, which knows its line. An absent one has that of its parent."""

    value: Any = field(repr=False)
    at: Location
    lines: dict[Location, int]
    source: str

    @property
    def where(self) -> str:
        at = self.at if self.at in self.lines else self.at[:-1]
        return f"{self.source}, line {self.lines.get(at, 1)}"

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.where}: {problem}")

    @property
    def keys(self) -> list[str]:
        return list(self.value) if isinstance(self.value, dict) else []

    def __getitem__(self, name: str) -> "_Part":
        key = find(name, self.keys)
        return _Part(key and self.value[key], (*self.at, key or name), self.lines, self.source)

    def only(self, *known: str) -> "_Part":
        """Refuse any other key, as kubectl does: its value would be lost without a word."""
        if not isinstance(self.value, dict):
            raise self.error(f"expected a mapping with {known[0]}")
        for key in self.keys:
            if not (name := find(key, known)):
                raise self[key].error(unknown(key, known, "key"))
            if self[name].at != self[key].at:
                raise self[key].error(f"{name} is given twice")
        return self

    def items(self) -> list["_Part"]:
        if not isinstance(self.value, list | None):
            raise self.error(f"{self.at[-1]} must be a list")
        items = enumerate(self.value or ())
        return [_Part(item, (*self.at, i), self.lines, self.source) for i, item in items]

    def texts(self) -> list[str]:
        for item in self.items():
            if not isinstance(item.value, str):
                raise item.error(f"each entry of {self.at[-1]} must be text")
        return list(self.value or ())

    def strings(self) -> dict[str, str]:
        return string_map(self.value, f"{self.where}: {self.at[-1]}")


def load_storage_class(path: Path) -> StorageClass:
    found, *others = _objects(path, "--storage-class", "StorageClass")
    if others:
        raise others[0].error("a second StorageClass; keep one")
    part = found["parameters"]
    parameters = part.strings()
    for key in parameters:
        # Kubernetes has more of these, and gains new ones, so only a near miss is an error.
        if not find(key, _READ) and not key.endswith("space") and closest(key, _READ, 0.93):
            raise part[key].error(unknown(key, _READ, "parameter"))
    topology = {}
    for term in found["allowedTopologies"].items()[:1]:
        for label in term.only("matchLabelExpressions")["matchLabelExpressions"].items():
            name, values = label.only("key", "values")["key"].value, label["values"].texts()
            if not (isinstance(name, str) and values):
                raise label.error("each entry of allowedTopologies needs a key and values")
            topology[name] = values[0]
    return StorageClass(
        parameters={k: v for k, v in parameters.items() if not k.lower().startswith(_RESERVED)},
        fs_type=part[_FS_TYPE].value or "",
        mount_flags=tuple(found["mountOptions"].texts()),
        topology=topology,
        provisioner_secret=part[_PROVISIONER].value or "",
        publish_secret=part[_PUBLISHER].value or "",
    )


def load_secret(path: Path, storage_class: StorageClass) -> Secrets:
    """One Secret goes with every call. Of several, each call gets the one that the class names."""
    source = f"--secret {path}"
    found = _objects(path, "--secret", "Secret")
    data = [_secret_data(secret) for secret in found]
    values = tuple(value for each in data for value in each.values())
    if len(found) == 1:
        return Secrets(dict.fromkeys(SECRET_RPCS, data[0]), values)
    provisioner, publish = storage_class.provisioner_secret, storage_class.publish_secret
    if not (provisioner or publish):
        raise UsageError(
            f"{source} has {len(found)} Secrets; keep one, or name them in a --storage-class"
        )
    names = [secret["metadata"]["name"].value for secret in found]
    by_rpc = {}
    for rpc in SECRET_RPCS:
        if name := publish if rpc in (PUBLISH, UNPUBLISH) else provisioner:
            if names.count(name) != 1:
                many = "more than one" if name in names else "no"
                raise UsageError(f"{source} has {many} Secret {name!r}, which the class names")
            by_rpc[rpc] = data[names.index(name)]
    return Secrets(by_rpc, values)


def _secret_data(secret: _Part) -> dict[str, str]:
    data = {}
    for key, text in secret["data"].strings().items():
        try:
            data[key] = base64.b64decode("".join(text.split()), validate=True).decode()
        except ValueError:
            raise secret["data"][key].error(
                f"'{show_key(key)}' is not text in base64; plain text goes under stringData"
            ) from None
    data |= secret["stringData"].strings()
    if not data:
        raise secret.error("the Secret has neither data nor stringData")
    return data


def _objects(path: Path, option: str, kind: str) -> list[_Part]:
    """The file's objects of this kind, also from a List, as `kubectl get -o yaml` prints one."""
    documents = load_documents(path, option)
    parts = [_Part(value, (), lines, f"{option} {path}") for value, lines in documents]
    parts += [item for part in parts for item in part["items"].items()]
    fields = ("apiVersion", "kind", "metadata", *_FIELDS[kind])
    if found := [part.only(*fields) for part in parts if find(str(part["kind"].value), [kind])]:
        return found
    for part in parts:
        if closest(named := str(part["kind"].value), [kind], 0.8):
            raise part["kind"].error(unknown(named, [kind], "kind"))
        for key in part.keys:
            if part.value[key] == kind:
                raise part[key].error(unknown(key, ["kind"], "key"))
    other = "--secrets" if kind == "Secret" else "--parameters"
    raise UsageError(
        f"{option} {path} has no object with `kind: {kind}`; csi-sanity's file goes to {other}"
    )
