"""What happened in one case: a header and a list of events.

The position of an event in the list is its order. `t`, in seconds from the start of the case, is
for measuring pauses and for display; rules never sort by it. These docstrings make
docs/history.md.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

PUBLISH = "ControllerPublishVolume"
UNPUBLISH = "ControllerUnpublishVolume"
VA = "VolumeAttachment"
PV = "PersistentVolume"
CSI_NODE = "CSINode"
SECRET = "Secret"

SuiteName = Literal["attacher", "driver", "pair", "orchestrator"]
Gap = Literal["set-up", "scope", "extended", "long"]
"""Why something was not tested. That decides what it does to the verdict.

set-up: the user could give what is missing, such as a hook. `partial`, with exit code 3.
scope: the user left it out, or this way of running cannot test it. `partial`, with exit code 0.
extended: it is about more than the subject, such as its roles. The verdict is unchanged.
long: it needs `--long`. The verdict is unchanged.
"""


@dataclass(frozen=True, slots=True)
class Subject:
    """What was tested. It is here for reports: no rule reads more than `kind`, the suite."""

    kind: SuiteName
    name: str
    version: str = "unknown"
    self_test: bool = False
    command: str = ""
    image: str = ""
    digest: str = ""
    checksum: str = ""


@dataclass(frozen=True, slots=True)
class Header:
    case: str
    subject: Subject
    rules: tuple[str, ...]
    """The rules that judge the case. Each must find its situation in the events."""
    summary: str = ""
    driver: str = ""
    """The driver's name."""
    proxied: bool = False
    """Whether the attacher's API traffic was seen, so that no `Change` is recorded late."""
    retry_cap: float | None = None
    """The longest pause between retries that the attacher was told to use, if it was told."""
    time_scale: float = 1.0
    noticed: tuple[str, ...] = ()
    """Those of `rules` that the case was not written for, but that were broken in it."""
    retried: tuple[str, ...] = ()
    """For each earlier attempt at the case, why it proved nothing."""
    own_test: Literal["", "passed", "failed"] = ""
    """For a test of the user's own: how its assertions came out."""


@dataclass(frozen=True, slots=True)
class Step:
    """The suite is about to do something, or has just learnt something.

    Rules read `action` and the fields after `text`; people read `text`.
    """

    t: float
    action: str
    text: str
    kind: str = ""
    name: str = ""
    data: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Call:
    """A CSI call reached the driver. `request` has proto field names and no secret values.

    A request or response of over 256 Ki characters is cut, and a digest stands for the rest.
    """

    t: float
    id: int
    rpc: str
    request: dict[str, Any] = field(default_factory=dict)
    timeout: float | None = None
    """The seconds until the caller's deadline, if it set one."""
    fault: str = ""
    """What the mock was to do with the call."""
    caller: Literal["attacher", "suite"] = "attacher"
    rested: float | None = None
    """For how long the attacher was seen idle since the volume's last call failed, if it was."""
    node: str = ""
    """The node whose own Node service was called, if the mock gave each node one."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A CSI call ended. Unless it was `answered`, the caller cannot know what the driver did."""

    t: float
    id: int
    code: str
    message: str = ""
    response: dict[str, Any] = field(default_factory=dict)
    ending: Literal["answered", "abandoned", "disconnected"] = "answered"


@dataclass(frozen=True, slots=True)
class Backend:
    """The mock's back end really attached or detached a volume."""

    t: float
    volume: str
    node: str
    published: bool


@dataclass(frozen=True, slots=True)
class Change:
    """The API server stored a new version of an object, or removed it (`gone`).

    `spec` is set on the first version, on each that changes it, and on every version of a CSINode.
    The first has the `labels` that a scenario chose, and each has the keys of the `annotations`.
    """

    t: float
    kind: str
    name: str
    uid: str
    version: int
    by: Literal["suite", "attacher", "cluster"]
    gone: bool = False
    deleting: bool = False
    finalizers: tuple[str, ...] = ()
    attached: bool = False
    metadata: dict[str, str] = field(default_factory=dict)
    attach_error: str | None = None
    detach_error: str | None = None
    spec: dict[str, Any] = field(default_factory=dict)
    attach_error_code: int | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Write:
    """The attacher's write to the API server ended. `status` is 0 if it got no reply."""

    t: float
    method: str
    kind: str
    name: str
    status: int
    subresource: str = ""
    changed: bool = False
    """Whether the API server stored a new version."""
    fault: str = ""


@dataclass(frozen=True, slots=True)
class Process:
    """The attacher's process was started, was killed by the suite, or exited by itself.

    A `stop` is an exit that is due: after SIGTERM, or once a replica has lost its lease or driver.
    """

    t: float
    what: Literal["start", "kill", "exit", "stop"]
    code: int | None = None
    replica: int = 0
    """Its number, from 1, if the case runs several."""
    message: str = ""
    """For an exit, the line of its output that best says why."""


@dataclass(frozen=True, slots=True)
class Forbidden:
    """The attacher's roles did not allow a request. `message` is the API server's."""

    t: float
    method: str
    path: str
    message: str


@dataclass(frozen=True, slots=True)
class Doubt:
    """Evidence is lacking, so no rule passes. If it `spoils` the record, none fails either."""

    t: float
    reason: str
    spoils: bool = False


@dataclass(frozen=True, slots=True)
class Skip:
    """The case was deselected, or this set-up cannot run it. `reason` says what would."""

    t: float
    reason: str
    gap: Gap = "set-up"
    """Which kind of untested this is, for the verdict."""


@dataclass(frozen=True, slots=True)
class End:
    """The case ran to its end. A history without this was cut short, and proves nothing."""

    t: float


Event = Step | Call | Reply | Backend | Change | Write | Process | Forbidden | Doubt | Skip | End


@dataclass(frozen=True, slots=True)
class History:
    header: Header
    events: tuple[Event, ...]


@dataclass(frozen=True, slots=True)
class Recording:
    history: History
    log: str = ""
    """What the subject printed meanwhile."""
    files: dict[str, str] = field(default_factory=dict)
    """More text files for the case's folder in the report, by name."""
