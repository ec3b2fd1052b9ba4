"""csi-sanity's secrets and parameters files. No error quotes a value."""

from dataclasses import dataclass, field
from pathlib import Path

from conformance.errors import UsageError
from mockdriver.support.inputs import load_yaml, show_key
from mockdriver.support.spelling import closest, find, fold

_SECTIONS = {
    f"{rpc}Secret": rpc
    for rpc in (
        "CreateVolume",
        "DeleteVolume",
        "ControllerPublishVolume",
        "ControllerUnpublishVolume",
    )
} | {"ControllerValidateVolumeCapabilitiesSecret": "ValidateVolumeCapabilities"}
SECRET_RPCS = tuple(_SECTIONS.values())


@dataclass(frozen=True)
class Secrets:
    by_rpc: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    values: tuple[str, ...] = field(default=(), repr=False)
    """Those of every section, used or not: a driver may know and echo any of them."""


def load_secrets(path: Path) -> Secrets:
    source = f"--secrets {path}"
    by_rpc: dict[str, dict[str, str]] = {}
    values: list[str] = []
    sections = _mapping(load_yaml(path, "--secrets"), source)
    for key, section in sections.items():
        if name := find(key, _SECTIONS):
            if _SECTIONS[name] in by_rpc:
                raise UsageError(f"{source}: {name} is given twice")
            by_rpc[_SECTIONS[name]] = string_map(section, f"{source}: {name}")
        elif meant := _misspelt(key):
            raise UsageError(f"{source}: unknown key '{show_key(key)}'; did you mean {meant}?")
        if isinstance(section, dict):
            values += [value for value in section.values() if isinstance(value, str)]
    # Like csi-sanity, ignore the sections for other calls. A file with none is another format.
    named = [value for key, value in sections.items() if fold(key).endswith("secret")]
    if sections and not any(isinstance(value, dict | None) for value in named):
        raise UsageError(f"{source} has none of csi-sanity's sections: {', '.join(_SECTIONS)}")
    return Secrets(by_rpc, tuple(values))


def load_parameters(path: Path) -> dict[str, str]:
    return string_map(load_yaml(path, "--parameters"), f"--parameters {path}")


def _misspelt(key: str) -> str | None:
    # The wrong section for ControllerExpandVolume or NodePublishVolume scores up to 0.87.
    return closest(key, _SECTIONS, cutoff=0.9) or find(f"{key}secret", _SECTIONS)


def _mapping(value: object, source: str) -> dict[str, object]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise UsageError(f"{source} must be a mapping, with a `key: value` on each line")
    return value


def string_map(value: object, source: str) -> dict[str, str]:
    strings = {}
    for key, item in _mapping(value, source).items():
        if item is None and (":" in key or "=" in key):
            raise UsageError(f"{source}: '{show_key(key)}' has no value; write `key: value`")
        if not isinstance(item, str | None):
            raise UsageError(f"{source}: '{show_key(key)}' must be text; put its value in quotes")
        strings[key] = item or ""
    return strings
