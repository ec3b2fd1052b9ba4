"""The options of the suites, each declared once.

The field `time_scale` is `--time-scale` of the command, `--csi-time-scale` of pytest, `time-scale`
in a config file, and `settings.time_scale` in every process of a run. This module imports nothing
of ours, because the pytest plugin loads it in every project.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

Given = Mapping[str, str | Sequence[str] | bool]
"""The options that the user set, as typed, by the names of their fields."""
Words = tuple[str, ...]
"""A command, split as a shell would."""

Kind = Literal[
    "flag", "text", "prose", "choice", "factor", "duration", "size", "prefix",
    "path", "image", "address", "url", "command", "argument",
]  # fmt: skip
"""How a value is checked, and which type it gets: see `READERS` in values.py."""
Repeat = Literal["", "list", "named"]
"""A `list` is a tuple of values. With `named`, each is NAME=VALUE, and the field is a mapping."""
Needs = Literal["", "tests", "cases"]
Shown = Literal["as given", "command", "hook", "keys", "url", "never"]

_ATTACHER = ("attacher", "pair")
_DRIVER = ("driver", "pair")
_CLUSTER = (*_ATTACHER, "orchestrator")
_HOOKED = (*_DRIVER, "orchestrator")
_ALL = ("attacher", "driver", "pair", "orchestrator")

_A_VENDORS = ("endpoint", "driver_command")
"""A self-test that took the options of a vendor's driver would look like a test of that driver."""
ACCESS_MODES = (
    "SINGLE_NODE_WRITER",
    "SINGLE_NODE_READER_ONLY",
    "SINGLE_NODE_SINGLE_WRITER",
    "SINGLE_NODE_MULTI_WRITER",
    "MULTI_NODE_READER_ONLY",
    "MULTI_NODE_SINGLE_WRITER",
    "MULTI_NODE_MULTI_WRITER",
)
SITUATIONS = (
    "volume-deleted-while-attached",
    "node-deleted-while-attached",
    "node-deleted-after-detach",
    "node-stopped",
    "detached-by-hand",
    "second-node",
    "backend-failure",
)
"""What a vendor may declare impossible. Each needs something of the back end, not of the driver."""


@dataclass(frozen=True)
class Option:
    kind: Kind
    metavar: str
    suites: tuple[str, ...]
    help: str
    default: str = ""
    """As the user would type it."""
    repeat: Repeat = ""
    several: bool = False
    """Whether a name of a `named` option may repeat. Each then has a tuple of values."""
    choices: tuple[str, ...] = ()
    """The values of a `choice`, or the names of a `named` option."""
    requires: tuple[str, ...] = ()
    """It is refused unless one of these options is set too."""
    excludes: tuple[str, ...] = ()
    shown: Shown = "as given"
    """How a report shows the value, which may hold a password."""
    again: bool = True
    """Whether the command that runs a failure again needs it."""
    needs: Needs = ""
    """If it is set, pytest must collect built-in cases, or any test of its suite, or else fail."""

    @property
    def full_help(self) -> str:
        default = f" Default: {self.default}." if self.default else ""
        return self.help + default + (" Repeatable." if self.repeat else "")


def _option(kind: Kind, metavar: str, suites: tuple[str, ...], help: str, **more: Any) -> Any:
    """`more` are further fields of `Option`. Unset, a path is None and the rest are empty."""
    return field(repr=False, metadata={"option": Option(kind, metavar, suites, help, **more)})


# fmt: off
@dataclass(frozen=True, kw_only=True)
class Options:
    command: Words = _option(
        "command", "COMMAND", _CLUSTER, "The attacher to start. No shell runs it.",
        excludes=("image", "mock_control"), shown="command", needs="tests")
    image: str = _option(
        "image", "REF", _CLUSTER, "The attacher's image: a reference, an archive or a folder.",
        excludes=("mock_control",), needs="tests")
    manifest: Path | None = _option(
        "path", "FILE", _CLUSTER,
        "Rendered manifests, or - for standard input. They give the attacher's image, arguments, "
        "variables and roles. --command or --image replaces only the image.",
        excludes=("kubeconfig",), needs="tests")
    container: str = _option(
        "text", "NAME", _CLUSTER,
        "The attacher's container in --manifest, as NAME or WORKLOAD/NAME, if that is not clear.",
        requires=("manifest",))
    namespace: str = _option(
        "text", "NS", _CLUSTER, "The namespace of the manifests' objects that name none.",
        requires=("manifest", "rbac"))
    attacher_arg: tuple[str, ...] = _option(
        "argument", "ARG", _CLUSTER, "One more argument for the attacher.",
        repeat="list", excludes=("mock_control",), shown="command")
    previous_command: Words = _option(
        "command", "COMMAND", ("attacher",), "The release to upgrade from.",
        excludes=("previous_image", "mock_control"), shown="command", needs="tests")
    previous_image: str = _option(
        "image", "REF", ("attacher",), "The image of the release to upgrade from.",
        excludes=("mock_control",), needs="tests")
    rbac: Path | None = _option(
        "path", "FILE", _CLUSTER,
        "Manifests. The attacher gets only the permissions of their ServiceAccount.",
        excludes=("kubeconfig",), needs="tests")  # We would have to store roles in that cluster.
    kubeconfig: Path | None = _option(
        "path", "FILE", ("attacher",), "Use this cluster, and start no control plane.",
        requires=("mock_control", "command", "image"), excludes=("kubernetes",), needs="tests")
    context: str = _option(
        "text", "NAME", ("attacher",), "The kubeconfig's context, if not its current one.",
        requires=("kubeconfig",))
    mock_control: str = _option(
        "address", "ADDRESS", ("attacher",),
        "The control API of the mock that a running attacher serves.",
        requires=("kubeconfig",), needs="tests")
    kubernetes: str = _option(
        "text", "VERSION", _ALL, "The control plane's version, from 1.21. Default: 1.34.")
    kubelet: str = _option(
        "choice", "stand-in|real", ("orchestrator",),
        "Kubernetes' nodes. Real kubelets need Linux with user namespaces.",
        choices=("stand-in", "real"), default="stand-in")
    manager_arg: tuple[str, ...] = _option(
        "argument", "ARG", ("orchestrator",), "One more argument for the controller manager.",
        repeat="list", shown="command")
    cache_dir: Path | None = _option(
        "path", "DIR", _ALL, "Where downloaded programs are kept.")
    channel: str = _option(
        "text", "URL", _ALL, "A mirror of conda-forge.", shown="never")
    offline: bool = _option("flag", "", _ALL, "Use only what the cache holds.")

    endpoint: str = _option(
        "address", "ADDRESS", _DRIVER, "The driver: a socket path, unix://PATH or HOST:PORT.",
        excludes=("driver_command",), needs="tests")
    driver_command: Words = _option(
        "command", "COMMAND", _DRIVER,
        "Start the driver, on {csi_socket} or $CSI_ENDPOINT, in place of --endpoint.",
        shown="command", needs="tests")
    backend: tuple[str, ...] = _option(
        "url", "URL", _DRIVER,
        "An HTTP(S) API of the driver's. The relay to it is the driver's proxy, or {backend} in "
        "--driver-command.",
        repeat="list", requires=("driver_command",), shown="url")
    node_endpoint: str = _option(
        "address", "ADDRESS", _DRIVER, "The Node service, if it is served elsewhere.",
        requires=_A_VENDORS)
    node_id: tuple[str, ...] = _option(
        "text", "ID", _DRIVER, "A node to publish to.", repeat="list", requires=_A_VENDORS)
    secrets: Path | None = _option(
        "path", "FILE", _DRIVER, "Secrets, in csi-sanity's format.",
        requires=_A_VENDORS, excludes=("secret",))
    parameters: Path | None = _option(
        "path", "FILE", _DRIVER, "CreateVolume parameters, in csi-sanity's format.",
        requires=_A_VENDORS, excludes=("storage_class",))
    secret: Path | None = _option(
        "path", "FILE", _DRIVER, "A Secret's manifest, in place of --secrets.",
        requires=_A_VENDORS)
    storage_class: Path | None = _option(
        "path", "FILE", _DRIVER, "A StorageClass's manifest, in place of --parameters.",
        requires=_A_VENDORS)
    storage_class_name: str = _option(
        "text", "NAME", _DRIVER, "Which class, if the file has several.",
        requires=("storage_class",))
    topology: Mapping[str, tuple[str, ...]] = _option(
        "text", "KEY=VALUE", _DRIVER,
        "A segment of the topology in which to create volumes. A key may have several values.",
        repeat="named", several=True, requires=_A_VENDORS)
    volume_name_prefix: str = _option(
        "prefix", "PREFIX", _DRIVER, "Put before every name that the suite makes up.")
    volume_size: int = _option(
        "size", "SIZE", _DRIVER, "Bytes, or a quantity such as 10Gi.", default="1Gi")
    access_type: str = _option(
        "choice", "mount|block", _DRIVER, "How volumes are used.",
        choices=("mount", "block"), default="mount")
    access_mode: str = _option(
        "choice", "MODE", _DRIVER, "A CSI access mode.",
        choices=ACCESS_MODES, default="SINGLE_NODE_WRITER")
    volume_id: str = _option(
        "text", "ID", _DRIVER, "Use this volume, and create none. It is never deleted.",
        requires=_A_VENDORS)
    volume_context: Mapping[str, str] = _option(
        "text", "KEY=VALUE", _DRIVER, "Context of --volume-id.",
        repeat="named", requires=("volume_id",), shown="keys")
    absent_node_id: str = _option(
        "text", "ID", _DRIVER, "A well-formed ID of a node that does not exist.",
        requires=_A_VENDORS)
    absent_volume_id: str = _option(
        "text", "ID", _DRIVER, "A well-formed ID of a volume that does not exist.",
        requires=_A_VENDORS)
    hook: Mapping[str, Words] = _option(
        "command", "NAME=COMMAND", _ALL,
        "A driver's command for is-attached, detach, delete-volume, create-node, stop-node, "
        "delete-node, break-backend, mend-backend or restart-driver; "
        "an orchestrator's for setup, use, release, restart, remove-node or teardown; "
        "a live attacher's for restart-attacher.",
        repeat="named", shown="hook")
    cannot_arise: Mapping[str, str] = _option(
        "prose", "SITUATION=REASON", ("driver",),
        "Declare that a situation, such as volume-deleted-while-attached, never arises on this "
        "back end. The report shows the reason.",
        repeat="named", choices=SITUATIONS, requires=_A_VENDORS)
    call_timeout: float = _option(
        "duration", "DURATION", _HOOKED, "How long one call or hook may take.", default="2m")

    profile: Literal["baseline", "proposed", "strict"] = _option(
        "choice", "baseline|proposed|strict", _ALL, "Which rules are required; the others warn.",
        choices=("baseline", "proposed", "strict"), default="proposed")
    rule: tuple[str, ...] = _option(
        "text", "ID", _ALL, "Only this rule and its cases. A glob works.",
        repeat="list", again=False, needs="cases")
    case: tuple[str, ...] = _option(
        "text", "NAME", _ALL, "Only this case. A glob works.",
        repeat="list", again=False, needs="cases")
    long: bool = _option(
        "flag", "", ("attacher", "orchestrator"),
        "Also run the cases that wait minutes for the subject's own timers.", again=False)
    known_failures: Path | None = _option(
        "path", "FILE", _ALL, "YAML, from `rule` or `rule/case` to a reason.", again=False)
    allow_partial: bool = _option(
        "flag", "", _ALL, "Exit with 0 though the set-up left a required rule untested.",
        excludes=("require_complete",))
    require_complete: bool = _option(
        "flag", "", _ALL, "Do not accept a `partial` verdict.", again=False, needs="cases")
    require_extended: bool = _option(
        "flag", "", _ALL, "Do not accept an untested extended rule.", again=False, needs="cases")
    report_dir: Path | None = _option(
        "path", "DIR", _ALL, "Where to write the reports and histories.", again=False)
    label: Mapping[str, str] = _option(
        "prose", "KEY=VALUE", _ALL, "Goes into every report, such as a commit.",
        repeat="named", again=False)
    config: Path | None = _option(
        "path", "FILE", _ALL, "YAML with these options' names as keys. Flags win.")
    debug: bool = _option(
        "flag", "", _ALL,
        "One case at a time, with no time limits and the subject's log. Stop before clean-up.",
        again=False)
    time_scale: float = _option(
        "factor", "FACTOR", _ALL,
        "Multiplies every wait, and the timers that an attacher is given. From 0.1 to 100.",
        default="1")
# fmt: on


OPTIONS: dict[str, Option] = {item.name: item.metadata["option"] for item in fields(Options)}


def flag(key: str, prefix: str = "") -> str:
    return f"--{prefix}{key.replace('_', '-')}"
