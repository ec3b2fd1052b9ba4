"""The containers in manifests, with the arguments and variables that a kubelet would give them."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, Field, model_validator
from pydantic.alias_generators import to_camel

from conformance.errors import UsageError
from conformance.kube.manifests import KubeObject, of_kinds
from conformance.report.text import printable
from mockdriver.support.errors import InputError
from mockdriver.support.validation import validate

_Model = TypeVar("_Model")

_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod")
_REFERENCE = re.compile(r"\$\$|\$\(([^()]+)\)")
_NODE = "csi-conformance"
_UID = "00000000-0000-0000-0000-000000000000"


class _Part(BaseModel, alias_generator=to_camel):
    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, given: object) -> object:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )


class _Reference(_Part):
    name: str = ""
    key: str = ""
    field_path: str = ""


class _ValueSource(_Part):
    field_ref: _Reference | None = None
    config_map_key_ref: _Reference | None = None
    secret_key_ref: _Reference | None = None


class _Variable(_Part):
    name: str
    value: str = ""
    value_from: _ValueSource | None = None


class _VariablesSource(_Part):
    prefix: str = ""
    config_map_ref: _Reference | None = None
    secret_ref: _Reference | None = None


class ContainerSpec(_Part):
    name: str
    image: str = ""
    command: list[str] = Field([])
    args: list[str] = Field([])
    env: list[_Variable] = Field([])
    env_from: list[_VariablesSource] = Field([])


class _Metadata(_Part):
    labels: dict[str, str | None] = Field({})
    annotations: dict[str, str | None] = Field({})


class _Data(_Part):
    data: dict[str, str | None] = Field({})
    string_data: dict[str, str | None] = Field({})


@dataclass(frozen=True)
class Variables:
    values: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: list[str] = field(default_factory=list, repr=False)
    """The values that came from a Secret."""
    unknown: list[str] = field(default_factory=list)
    """The names of those whose source is not in the manifests."""

    def expand(self, text: str) -> str:
        """As a kubelet does: `$$` is a dollar, and a reference to nothing stays as it is."""
        return _REFERENCE.sub(lambda m: self.values.get(m[1], m[0]) if m[1] else "$", text)

    def unknown_in(self, text: str) -> list[str]:
        return [name for name in _REFERENCE.findall(text) if name in self.unknown]


@dataclass(frozen=True)
class Container:
    """Only a container that is used is checked, so a fault in another does no harm."""

    workload: KubeObject
    pod: dict[str, Any] = field(repr=False)
    body: dict[str, Any] = field(repr=False)

    @property
    def name(self) -> str:
        return str(self.body.get("name"))

    @property
    def image(self) -> str:
        return str(self.body.get("image") or "")

    @property
    def account(self) -> str:
        spec = self.pod["spec"]
        return str(spec.get("serviceAccountName") or spec.get("serviceAccount") or "default")

    def spec(self) -> ContainerSpec:
        return _checked(ContainerSpec, self.body, f"{self.workload.where}, container {self.name}")

    def variables(self, objects: Sequence[KubeObject], namespace: str, pod_name: str) -> Variables:
        """`namespace` is the pod's. Its ConfigMaps and Secrets are looked for in `objects`."""
        found, spec = Variables(), self.spec()

        def data(config_map: _Reference | None, secret: _Reference | None) -> dict[str, str] | None:
            if config_map:
                return _data_of(objects, "ConfigMap", namespace, config_map.name)
            return _data_of(objects, "Secret", namespace, secret.name) if secret else None

        for each in spec.env_from:
            values = data(each.config_map_ref, each.secret_ref)
            if values is None and (reference := each.config_map_ref or each.secret_ref):
                found.unknown.append(f"those of {reference.name}")
            found.values.update({each.prefix + key: v for key, v in (values or {}).items()})
            found.secrets.extend(values.values() if values and each.secret_ref else ())
        fields = self._fields(namespace, pod_name)
        for variable in spec.env:
            value: str | None = None
            if not (source := variable.value_from):
                value = None if found.unknown_in(variable.value) else found.expand(variable.value)
            elif source.field_ref:
                value = fields.get(source.field_ref.field_path, "")
            elif reference := source.config_map_key_ref or source.secret_key_ref:
                values = data(source.config_map_key_ref, source.secret_key_ref)
                value = (values or {}).get(reference.key)
                found.secrets.extend([value] if value and source.secret_key_ref else ())
            if value is None:
                found.unknown.append(variable.name)
            else:
                found.values[variable.name] = value
        return found

    def _fields(self, namespace: str, pod_name: str) -> Mapping[str, str]:
        metadata = _checked(_Metadata, self.pod.get("metadata") or {}, self.workload.where)
        fields = {"metadata.name": pod_name, "metadata.namespace": namespace, "metadata.uid": _UID}
        fields |= {"spec.nodeName": _NODE, "spec.serviceAccountName": self.account}
        fields |= {f"status.{ip}": "127.0.0.1" for ip in ("podIP", "podIPs", "hostIP", "hostIPs")}
        for kind, pairs in (("labels", metadata.labels), ("annotations", metadata.annotations)):
            fields |= {f"metadata.{kind}['{key}']": value or "" for key, value in pairs.items()}
        return fields


def containers_in(objects: Sequence[KubeObject]) -> Iterator[Container]:
    """A dump may have a Deployment, its ReplicaSets and their Pods. Only the first counts."""
    workloads = of_kinds(objects, _KINDS)
    present = {(each.kind, each.namespace, each.name) for each in workloads}
    for workload in workloads:
        match workload.body.get("metadata"):
            case {"ownerReferences": [{"kind": str(kind), "name": str(name)}, *_]}:
                if (kind, workload.namespace, name) in present:
                    continue
        match workload.body:
            case {"kind": "Pod", "spec": dict()} as pod:
                pass
            case {"spec": {"template": {"spec": dict()} as pod}}:
                pass
            case _:
                continue
        for key in ("containers", "initContainers"):  # A sidecar may be an init container.
            if isinstance(bodies := pod["spec"].get(key), list):
                yield from (Container(workload, pod, b) for b in bodies if isinstance(b, dict))


def _data_of(
    objects: Sequence[KubeObject], kind: str, namespace: str, name: str
) -> dict[str, str] | None:
    for each in reversed(of_kinds(objects, [kind])):
        if (each.namespace or namespace, each.name) == (namespace, name):
            found = _checked(_Data, each.body, each.where)
            data = {key: value or "" for key, value in found.data.items()}
            if kind == "Secret":
                try:
                    data = {
                        k: base64.b64decode(v).decode(errors="replace") for k, v in data.items()
                    }
                except ValueError:
                    raise UsageError(f"{each.where}: the Secret's data is not base64") from None
            return data | {key: value or "" for key, value in found.string_data.items()}
    return None


def _checked(model: type[_Model], data: object, where: str) -> _Model:
    try:
        return validate(model, data, where)
    except InputError as error:
        raise UsageError(printable(str(error).splitlines()[0])) from None
