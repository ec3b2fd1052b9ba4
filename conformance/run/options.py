"""The options of the suites, each declared once.

The field `time_scale` is `--time-scale` of the command and `--csi-time-scale` of pytest. This
module imports nothing of ours, because the pytest plugin loads it in every project.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

Given = Mapping[str, str | Sequence[str] | bool]
"""The options that the user set, as typed, by the names of their fields."""
Kind = Literal["text", "path", "number", "many", "flag"]
Needs = Literal["", "tests", "cases"]
Shown = Literal["as given", "command", "hook", "url", "never"]

_ATTACHER = ("attacher", "pair")
_DRIVER = ("driver", "pair")
_CLUSTER = (*_ATTACHER, "orchestrator")
_HOOKED = (*_DRIVER, "orchestrator")
_ALL = ("attacher", "driver", "pair", "orchestrator")


@dataclass(frozen=True)
class Option:
    kind: Kind
    metavar: str
    suites: tuple[str, ...]
    help: str
    shown: Shown
    """How a report shows the value, which may hold a password."""
    repeated: bool
    """Whether the command that runs a failure again needs it."""
    needs: Needs
    """If it is set, pytest must collect built-in cases, or any test of its suite, or else fail."""


def _option(
    kind: Kind,
    metavar: str,
    suites: tuple[str, ...],
    help: str,
    *,
    default: object = None,
    shown: Shown = "as given",
    repeated: bool = True,
    needs: Needs = "",
) -> Any:
    if kind == "many":
        help, default = f"{help} Repeatable.", ()
    elif kind == "flag":
        default = False
    elif default is not None:
        help = f"{help} Default: {default}."
    option = Option(kind, metavar, suites, help, shown, repeated, needs)
    return field(default=default, metadata={"option": option})


# fmt: off
@dataclass(frozen=True)
class Options:
    command: str | None = _option(
        "text", "COMMAND", _CLUSTER, "The attacher to start. No shell runs it.",
        shown="command", needs="tests")
    image: str | None = _option(
        "text", "REF", _CLUSTER, "The attacher's image: a reference, an archive or a folder.",
        needs="tests")
    attacher_arg: tuple[str, ...] = _option(
        "many", "ARG", _CLUSTER, "One more argument for the attacher.", shown="command")
    previous_command: str | None = _option(
        "text", "COMMAND", ("attacher",), "The release to upgrade from.",
        shown="command", needs="tests")
    previous_image: str | None = _option(
        "text", "REF", ("attacher",), "The image of the release to upgrade from.",
        needs="tests")
    rbac: Path | None = _option(
        "path", "FILE", ("attacher",),
        "Manifests. The attacher gets only the rights of their ServiceAccount.", needs="tests")
    kubeconfig: Path | None = _option(
        "path", "FILE", ("attacher",), "Use this cluster, and start no control plane.",
        needs="tests")
    context: str | None = _option(
        "text", "NAME", ("attacher",), "The kubeconfig's context, if not its current one.")
    mock_control: str | None = _option(
        "text", "ADDRESS", ("attacher",),
        "The control API of the mock that a running attacher serves.", needs="tests")
    kubernetes: str | None = _option(
        "text", "VERSION", _CLUSTER, "The control plane's version. Default: 1.34.")
    cache_dir: Path | None = _option(
        "path", "DIR", _CLUSTER, "Where downloaded programs are kept.")
    channel: str | None = _option(
        "text", "URL", _CLUSTER, "A mirror of conda-forge.", shown="never")
    offline: bool = _option("flag", "", _CLUSTER, "Use only what the cache holds.")

    endpoint: str | None = _option(
        "text", "ADDRESS", _DRIVER, "The driver: a socket path, unix://PATH or HOST:PORT.",
        needs="tests")
    driver_command: str | None = _option(
        "text", "COMMAND", _DRIVER,
        "Start the driver, on {csi_socket} or $CSI_ENDPOINT, in place of --endpoint.",
        shown="command", needs="tests")
    backend: str | None = _option(
        "text", "URL", _DRIVER,
        "The driver's HTTP(S) API. {backend} in --driver-command becomes a relay to it.",
        shown="url")
    node_endpoint: str | None = _option(
        "text", "ADDRESS", _DRIVER, "The Node service, if it is served elsewhere.")
    node_id: tuple[str, ...] = _option("many", "ID", _DRIVER, "A node to publish to.")
    secrets: Path | None = _option("path", "FILE", _DRIVER, "Secrets, in csi-sanity's format.")
    parameters: Path | None = _option(
        "path", "FILE", _DRIVER, "CreateVolume parameters, in csi-sanity's format.")
    secret: Path | None = _option(
        "path", "FILE", _DRIVER, "A Secret's manifest, in place of --secrets.")
    storage_class: Path | None = _option(
        "path", "FILE", _DRIVER, "A StorageClass's manifest, in place of --parameters.")
    topology: tuple[str, ...] = _option(
        "many", "KEY=VALUE", _DRIVER, "A segment of the topology in which to create volumes.")
    volume_name_prefix: str | None = _option(
        "text", "PREFIX", _DRIVER, "Put before every name that the suite makes up.")
    volume_size: str = _option(
        "text", "SIZE", _DRIVER, "Bytes, or a quantity such as 10Gi.", default="1Gi")
    access_type: str = _option(
        "text", "mount|block", _DRIVER, "How volumes are used.", default="mount")
    access_mode: str = _option(
        "text", "MODE", _DRIVER, "A CSI access mode.", default="SINGLE_NODE_WRITER")
    volume_id: str | None = _option(
        "text", "ID", _DRIVER, "Use this volume, and create none. It is never deleted.")
    volume_context: tuple[str, ...] = _option(
        "many", "KEY=VALUE", _DRIVER, "Context of --volume-id.")
    absent_node_id: str | None = _option(
        "text", "ID", _DRIVER, "A well-formed ID of a node that does not exist.")
    absent_volume_id: str | None = _option(
        "text", "ID", _DRIVER, "A well-formed ID of a volume that does not exist.")
    hook: tuple[str, ...] = _option(
        "many", "NAME=COMMAND", _HOOKED,
        "A driver's command for is-attached, detach, delete-volume, create-node, delete-node, "
        "break-backend, mend-backend or restart-driver; "
        "an orchestrator's for setup, use, release, restart, remove-node or teardown.",
        shown="hook")
    cannot_arise: tuple[str, ...] = _option(
        "many", "SITUATION=REASON", ("driver",),
        "Declare that a situation, such as volume-deleted-while-attached, never arises on this "
        "back end. The report shows the reason.")
    call_timeout: str = _option(
        "text", "DURATION", _HOOKED, "How long one call or hook may take.", default="2m")

    profile: Literal["baseline", "proposed", "strict"] = _option(
        "text", "baseline|proposed|strict", _ALL, "Which rules are required; the others warn.",
        default="proposed")
    rule: tuple[str, ...] = _option(
        "many", "ID", _ALL, "Only this rule and its cases. A glob works.",
        repeated=False, needs="cases")
    case: tuple[str, ...] = _option(
        "many", "NAME", _ALL, "Only this case. A glob works.", repeated=False, needs="cases")
    known_failures: Path | None = _option(
        "path", "FILE", _ALL, "YAML, from `rule` or `rule/case` to a reason.", repeated=False)
    require_complete: bool = _option(
        "flag", "", _ALL, "Do not accept a `partial` verdict.", repeated=False, needs="cases")
    require_extended: bool = _option(
        "flag", "", _ALL, "Do not accept an untested extended rule.",
        repeated=False, needs="cases")
    report_dir: Path | None = _option(
        "path", "DIR", _ALL, "Where to write the reports and histories.", repeated=False)
    label: tuple[str, ...] = _option(
        "many", "KEY=VALUE", _ALL, "Goes into every report, such as a commit.", repeated=False)
    config: Path | None = _option(
        "path", "FILE", _ALL, "YAML with these options' names as keys. Flags win.")
    debug: bool = _option(
        "flag", "", _ALL,
        "One case at a time, with no time limits and the subject's log. Stop before clean-up.",
        repeated=False)
    time_scale: float = _option("number", "FACTOR", _ALL, "Multiplies every wait.", default=1)
# fmt: on


OPTIONS: dict[str, Option] = {item.name: item.metadata["option"] for item in fields(Options)}


def flag(key: str, prefix: str = "") -> str:
    return f"--{prefix}{key.replace('_', '-')}"
